"""Each feature through each way in: statusctl, C, Python, HTTP, the page and a relay."""

import contextlib
import functools
import http.client
import json
import shutil
import time
from collections.abc import Callable

from playwright.sync_api import expect, sync_playwright

import slurm_status
from cluster import Proxy, program, wait_for
from web import Web

from . import load
from .lab import Lab
from .lookups import flat_out
from .measure import median_call_ms, median_ms, resident_kb

_TASKS_AN_ARRAY = 100_000
# Of one measurement's time, for each of the many figures here.
_SHARE = 0.07


def _ended_job(lab: Lab) -> str:
    job = lab.cluster.sbatch("-o/dev/null", script="true", user=lab.user)
    lab.cluster.wait_accounted(job, "COMPLETED")
    return job


def _statusctl(lab: Lab, proxy: Proxy) -> None:
    pair, ended = ",".join(lab.own[:2]), _ended_job(lab)
    past = f"--to=@{int(time.time()) - 10}"
    tls = {"SLURM_STATUS_ADDRESS": proxy.tls_address, "SLURM_STATUS_CA": str(proxy.ca)}
    for name, arguments, expected, more in (
        ("get a,b", ["get", pair], "PENDING", {}),
        ("get a,b over TLS, signing in through MUNGE", ["get", pair], "PENDING", tls),
        ("get --steps", ["get", "--steps", ended], "batch", {}),
        ("list", ["list"], lab.own[-1], {}),
        ("list --json", ["list", "--json"], lab.own[-1], {}),
        ("watch, of an ended job", ["watch", ended], "COMPLETED", {}),
        ("wait, of an ended job", ["wait", ended], "", {}),
        ("why", ["why", lab.own[0]], "held", {}),
        ("demand", ["demand"], "main", {}),
        ("history", ["history", "--json", past], "covered", {}),
        ("status", ["status"], "slurmctld", {}),
        ("token", ["token", "--json"], "token", {}),
    ):
        printed = proxy.statusctl(*arguments, env=more, user=lab.user, check=True).stdout
        assert expected in printed, f"statusctl {name} printed {printed[:300]}"
        command = [program("bin/statusctl"), *arguments]
        took = median_ms(command, proxy.env | more, lab.user, lab.seconds * _SHARE)
        lab.add_time("statusctl", name, took)


def _library(lab: Lab, proxy: Proxy) -> None:
    command = [program("bin/bench-library"), lab.seconds * _SHARE, *lab.visible[:200]]
    for name, took in json.loads(lab.cluster.out(*command, env=proxy.env, user=lab.user)).items():
        lab.add_time("C", name, took)


def _time_calls(lab: Lab, interface: str, calls: dict[str, Callable[[], object]]) -> None:
    """Each call returns whether its answer was right."""
    for name, call in calls.items():
        lab.add_time(interface, name, median_call_ms(call, lab.seconds * _SHARE))


def _python(lab: Lab, proxy: Proxy) -> None:
    ids, ended = lab.visible[:200], _ended_job(lab)
    with slurm_status.Client(address=proxy.address) as client:

        def snapshot() -> bool:
            with contextlib.closing(client.watch(ids)) as results:
                return [next(results).key for _ in ids] == ids

        calls: dict[str, Callable[[], object]] = {
            "get of one id": lambda: client.get(ids[0]).results[0].job,
            "get of 200 ids": lambda: client.get(ids).results[len(ids) - 1].job,
            "list of all": lambda: len(client.list().jobs) >= len(lab.ids),
            "watch of 200 ids, to the last": snapshot,
            "wait, of an ended job": lambda: client.wait(ended)[0].job,
            "why": lambda: client.why(ids[0]).summary,
            "demand": lambda: client.demand().demand,
            "history": lambda: client.history(lab.began).series,
        }
        _time_calls(lab, "Python", calls)


def _http(lab: Lab, proxy: Proxy) -> None:
    web = Web(proxy, token=lab.token(proxy))
    kept_open = web.connect()

    def request(connection: http.client.HTTPSConnection, path: str) -> http.client.HTTPResponse:
        connection.request("GET", path, headers=web.identity)
        return connection.getresponse()

    def has(path: str, expected: bytes) -> bool:
        return expected in request(kept_open, path).read()

    def snapshot(query: str) -> bool:
        with contextlib.closing(web.connect()) as connection:
            return b"event: synced\n" in request(connection, f"/v1/watch?{query}")

    job = lab.own[0]
    answers = {
        "get of one id": (f"/v1/jobs?id={job}", b"PENDING"),
        "list, a page of 1,000": ("/v1/jobs?page_size=1000", b"PENDING"),
        "why": (f"/v1/why?id={job}", b"held"),
        "demand": ("/v1/demand", b"main"),
        "history": (f"/v1/history?from_time={lab.began}", b"covered"),
        "metrics": ("/metrics", b"slurm_status_"),
    }
    calls: dict[str, Callable[[], object]] = {
        name: functools.partial(has, *answer) for name, answer in answers.items()
    }
    calls["event stream of one id, to its marker"] = lambda: snapshot(f"id={job}")
    calls["event stream of all, to its marker"] = lambda: snapshot("all_partitions")
    with contextlib.closing(kept_open):
        _time_calls(lab, "HTTP", calls)


def _page(lab: Lab, proxy: Proxy) -> None:
    link = proxy.statusctl("page", user=lab.user, check=True).stdout.strip()
    expect.set_options(timeout=300_000)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(ignore_https_errors=True).new_page()
        live = "document.querySelector('#phase').textContent == 'Live'"

        def shows(jobs: int) -> object:
            rows = f"() => {live} && document.querySelector('#jobs').ariaRowCount > {jobs}"
            return page.wait_for_function(rows, timeout=300_000)

        def own_jobs() -> object:
            page.goto("about:blank")
            page.goto(link)
            return shows(len(lab.own))

        def everyones() -> object:
            own_jobs()
            page.get_by_label("Whose jobs").select_option("all")
            return shows(len(lab.visible))

        _time_calls(lab, "page", {"opened, with own jobs": own_jobs, "and then all": everyones})


def features(lab: Lab) -> None:
    with lab.proxy(http=True) as proxy:
        for interface in (_statusctl, _library, _python, _http, _page):
            interface(lab, proxy)
        with Proxy(None, "--upstream", proxy.address) as mirror:
            wait_for(lambda: mirror.statusctl("get", lab.own[0]).returncode == 0, "the relay")
            for name in (f"get {lab.own[0]}", "list", f"why {lab.own[0]}"):
                command = [program("bin/statusctl"), *name.split()]
                took = median_ms(command, mirror.env, lab.user, lab.seconds * _SHARE)
                lab.add_time("relay", f"statusctl {name.split()[0]}", took)
    lab.add_growth()


def relay(lab: Lab) -> None:
    requests = [load.get(job) for job in lab.random.choices(lab.visible, k=20000)]
    with lab.proxy() as origin, Proxy(None, "--upstream", origin.address) as mirror:
        for name, proxy in (("origin", origin), ("relay", mirror)):
            proxy.statusctl("list", check=True)
            rate, _ = flat_out(lab, proxy, proxy.port, lab.token(proxy), requests)
            lab.add("relay", f"{name}, one random id a call", rate, "calls/s")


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
