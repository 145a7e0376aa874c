"""What clients cost the controller, and how soon they learn of an ending: T1, T4 and T9."""

import contextlib
import threading
import time
from collections.abc import Iterator

from cluster import Proxy, User, wait_for
from cluster.api import Api, Outcome, State, method, open_channel

from . import load, peers
from .lab import Lab, repeating
from .measure import cpu, median_ms, percentile

_CANCEL_PAUSE = 0.13


class Endings:
    """Cancels held jobs one by one, and notes when a watcher hears of each."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.left = lab.hold(int(lab.seconds / _CANCEL_PAUSE) + 1, lab.user)
        self.watched = self.left + lab.own[: max(0, 1000 - len(self.left))]
        self.ended: dict[str, float] = {}
        self.heard: dict[str, tuple[float, int]] = {}

    def cancel_one(self) -> None:
        if self.left:
            job = self.left.pop()
            self.ended[job] = time.monotonic()
            self.lab.cluster.run("scancel", job, user=self.lab.user)

    @contextlib.contextmanager
    def watching(self, proxy: Proxy) -> Iterator[None]:
        synced = threading.Event()
        with open_channel(proxy, self.lab.user or User.current()) as channel:
            call = method(channel, "JobService.WatchJobs")({"ids": self.watched})

            def read() -> None:
                with contextlib.suppress(Exception):  # Missing endings fail the wait below.
                    for message in call:
                        if message.HasField("synced"):
                            synced.set()
                        for result in message.changes.results:
                            if result.job.final:
                                heard = (time.monotonic(), result.job.state)
                                self.heard.setdefault(result.key, heard)

            threading.Thread(target=read, daemon=True).start()
            assert synced.wait(120), "the watch got no marker"
            yield
            wait_for(lambda: self.ended.keys() <= self.heard.keys(), "every ending to arrive")
            assert self.heard.keys() == self.ended.keys(), "a job that lives was reported final"
            assert {state for _, state in self.heard.values()} == {State.CANCELLED}

    def p99(self) -> float:
        return percentile([self.heard[job][0] - at for job, at in self.ended.items()], 0.99)


def background_share(lab: Lab) -> float:
    """Return the share of a core that the jobs themselves cost slurmctld, with no proxy."""
    endings = Endings(lab)
    with (
        repeating(endings.cancel_one, _CANCEL_PAUSE),
        repeating(lambda: lab.cluster.sbatch("--hold", user=lab.user), 1),
    ):
        before = cpu(lab.cluster.slurmctld)
        time.sleep(lab.seconds)
        return (cpu(lab.cluster.slurmctld) - before) / lab.seconds


def _squeue_cpu(lab: Lab) -> float:
    runs = 10
    before = cpu(lab.cluster.slurmctld)
    for _ in range(runs):
        lab.cluster.run("squeue", "-j", ",".join(lab.own[:2]), user=lab.user)
    return (cpu(lab.cluster.slurmctld) - before) / runs


def _under_load(lab: Lab, clients: int) -> tuple[float, load.Figures, Endings]:
    """Return slurmctld's whole share of a core while clients ask and watch."""
    a_list = load.request("JobService.ListJobs", filter={"mine": True}, page_size=20)
    requests = [
        a_list if number % 10 == 9 else load.get(lab.random.choice(lab.visible))
        for number in range(20000)
    ]
    endings = Endings(lab)
    with (
        lab.proxy() as proxy,
        Api(proxy, lab.user) as api,
        load.calls(proxy.port, lab.token(proxy), requests, clients, lab.seconds, 5000) as calls,
        endings.watching(proxy),
    ):

        def submit_and_get() -> None:
            job = lab.cluster.sbatch("--hold", user=lab.user)
            assert api.result(job).outcome == Outcome.FOUND, f"new job {job} was not found"

        with repeating(endings.cancel_one, _CANCEL_PAUSE), repeating(submit_and_get, 1):
            before = cpu(lab.cluster.slurmctld)
            figures = calls.run()
            share = (cpu(lab.cluster.slurmctld) - before) / figures.seconds
    return share, figures, endings


def load_and_delay(lab: Lab) -> None:
    background, squeue = background_share(lab), _squeue_cpu(lab)
    lab.add("T1", "slurmctld with no proxy, the same jobs changing", background * 100, "% core")
    lab.add("T1", "slurmctld for one squeue -j a,b", squeue * 1000, "ms")
    goal = "<= 2" if len(lab.ids) > 10000 else "<= 1.2"
    for clients in (1, lab.sizes.clients):
        share, figures, endings = _under_load(lab, clients)
        added, label = share - background, f"{clients:,} clients"
        lab.add("T1", f"{label}, answered", figures.rate, "calls/s")
        lab.add("T1", f"{label}, slurmctld in all", share * 100, "% core")
        lab.add("T1", f"{label}, slurmctld above no proxy", added * 100, "% core", "<= 5")
        if clients > 1:
            # Noise can hide what the proxy adds; the whole share then gives a lower bound.
            ratio = squeue * figures.rate / (added if added > 0.001 else share)
            lab.add("T1", f"{label}, less slurmctld per answer than squeue", ratio, "x", ">= 1000")
        lab.add("T4", f"{label}, p99 of {len(endings.ended)} endings", endings.p99(), "s", goal)
    endings = Endings(lab)
    with lab.proxy() as proxy, endings.watching(proxy):
        switch = lab.cluster.write("hook-socket", f"{proxy.socket}\n")
        with repeating(endings.cancel_one, _CANCEL_PAUSE):
            time.sleep(lab.seconds)
    switch.unlink()
    lab.add(
        "T4", f"with the hook, p99 of {len(endings.ended)} endings", endings.p99(), "s", "<= 0.1"
    )


def sbatch_latency(lab: Lab) -> None:
    def sbatch_ms() -> float:
        command = ["sbatch", "--hold", "-Jlatency", "--wrap=true"]
        return median_ms(command, lab.cluster.env, lab.user, 1)

    def under_calls(port: int, token: str, requests: list[load.Request]) -> float:
        with load.calls(port, token, requests, 16, 6) as calls:
            calls.start()
            latency = sbatch_ms()
            calls.finish()
        return latency

    lab.add("T9", "sbatch, idle", sbatch_ms(), "ms")
    pair = ",".join(lab.own[:2])
    with repeating(lambda: lab.cluster.run("squeue", "-j", pair, user=lab.user), 0, threads=16):
        lab.add("T9", "sbatch under 16 squeue loops", sbatch_ms(), "ms")
    with lab.proxy() as proxy, Api(proxy) as api:
        reply = api.get(*lab.own[:2]).SerializeToString()
        ours = under_calls(proxy.port, lab.token(proxy), [load.get(*lab.own[:2])])
    with peers.floor(reply) as (_, port):
        least = under_calls(port, "", [load.Request("/floor/Get", b"ids")])
    lab.cluster.run("scancel", "--name=latency")
    lab.add("T9", "sbatch under 16 clients of the proxy", ours, "ms")
    lab.add("T9", "sbatch under 16 clients of the floor", least, "ms")
    lab.add("T9", "proxy against floor", ours / least, "x", "<= 1.2")
