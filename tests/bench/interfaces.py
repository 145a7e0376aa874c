"""The other ways in, and another shape of queue: a relay, Python, and very large arrays."""

import statistics
import time
from collections.abc import Callable

import slurm_status
from cluster import Proxy, program

from . import load
from .lab import Lab
from .lookups import flat_out
from .measure import median_ms, resident_kb

_TASKS_AN_ARRAY = 100_000


def relay(lab: Lab) -> None:
    requests = [load.get(job) for job in lab.random.choices(lab.visible, k=20000)]
    with lab.proxy() as origin, Proxy(None, "--upstream", origin.address) as mirror:
        for name, proxy in (("origin", origin), ("relay", mirror)):
            command = [program("bin/statusctl"), "list", "--me"]
            took = median_ms(command, proxy.env, lab.user, lab.seconds / 3)
            rate, _ = flat_out(lab, proxy, proxy.port, lab.token(proxy), requests)
            lab.add("relay", f"{name}, one random id a call", rate, "calls/s")
            lab.add("relay", f"{name}, statusctl list --me", took, "ms")


def _median_call_ms(call: Callable[[], object], seconds: float) -> float:
    times, end = [], time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        call()
        times.append(time.monotonic() - began)
    return statistics.median(times) * 1000


def python(lab: Lab) -> None:
    with lab.proxy() as proxy, slurm_status.Client(address=proxy.address) as client:
        found = [result.job and result.job.id for result in client.get(lab.ids[:200]).results]
        assert found == lab.ids[:200]
        for name, call in (
            ("get of one id", lambda: client.get(lab.ids[0])),
            ("get of 200 ids", lambda: client.get(lab.ids[:200])),
            ("list of all", client.list),
        ):
            lab.add("python", name, _median_call_ms(call, lab.seconds / 5), "ms")


def arrays(lab: Lab) -> None:
    option = f"--array=0-{_TASKS_AN_ARRAY - 1}"
    count = max(1, lab.sizes.runs // _TASKS_AN_ARRAY)
    jobs = [lab.cluster.sbatch("--hold", option, user=lab.user) for _ in range(count)]
    task = f"{jobs[-1]}_77777"
    add, what = lab.report.add, f"{count * _TASKS_AN_ARRAY:,} pending tasks"
    with lab.proxy() as proxy:
        assert proxy.json("get", task)[0]["state"] == "PENDING"
        for name, command in (
            ("squeue -j TASK", ["squeue", "-j", task]),
            ("statusctl get TASK", [program("bin/statusctl"), "get", task]),
            ("statusctl list", [program("bin/statusctl"), "list"]),
        ):
            took = median_ms(command, proxy.env, lab.user, lab.seconds / 5)
            add("arrays", f"{what}: {name}", took, "ms")
        grown = (resident_kb(proxy.pid) - lab.empty_kb) / 1024
        add("arrays", f"{what}: the daemon's growth", grown, "MB")
