"""What clients cost the controller, and how soon they learn of an ending: T1, T4 and T9."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator

from cluster import Proxy, User, wait_for
from cluster.api import Api, Outcome, State, method, open_channel

from . import load, peers
from .lab import Lab, repeating
from .measure import ControllerShare, cpu, median_ms, percentile

_CANCEL_PAUSE = 0.13


class Endings:
    """Cancels held jobs of the watched owners one by one, and notes when a watcher hears."""

    def __init__(self, lab: Lab, seconds: float) -> None:
        self.lab = lab
        each = math.ceil(seconds / _CANCEL_PAUSE / len(lab.watched_owners))
        self.left = [(job, user) for user in lab.watched_owners for job in lab.hold(each, user)]
        lab.random.shuffle(self.left)
        others = min(max(0, 1000 - len(self.left)), len(lab.watchable))
        self.watched = [job for job, _ in self.left] + lab.random.sample(lab.watchable, others)
        self.ended: dict[str, tuple[float, float]] = {}  # when scancel started and returned
        self.heard: dict[str, tuple[float, int]] = {}

    def cancel_one(self) -> None:
        if self.left:
            job, user = self.left.pop()
            started = time.monotonic()
            self.lab.cluster.run("scancel", job, user=user)
            self.ended[job] = started, time.monotonic()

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

    def report(self, label: str, goal: str) -> None:
        """A job ends once scancel has the controller's lock, which can take long on a large queue.

        After that scancel only has to exit, which takes less than the whole of its fastest run.
        """
        fastest = min(returned - started for started, returned in self.ended.values())
        delays = [
            (self.heard[job][0] - (returned - fastest), self.heard[job][0] - started)
            for job, (started, returned) in self.ended.items()
        ]
        from_end, from_start = (percentile(column, 0.99) for column in zip(*delays, strict=True))
        self.lab.add("T4", f"{label}, p99 of {len(delays)} endings", from_end, "s", goal)
        self.lab.add("T4", f"{label}, the same from the start of scancel", from_start, "s")


def _background_share(lab: Lab, seconds: float) -> ControllerShare:
    """Return what the jobs themselves cost slurmctld, with no proxy."""
    endings = Endings(lab, seconds)
    with (
        repeating(endings.cancel_one, _CANCEL_PAUSE),
        repeating(lambda: lab.cluster.sbatch("--hold", user=lab.users[3]), 1),
        ControllerShare(lab.cluster.slurmctld) as share,
    ):
        time.sleep(seconds)
    return share


def _squeue_cpu(lab: Lab) -> float:
    runs = 10
    before = cpu(lab.cluster.slurmctld)
    for _ in range(runs):
        lab.cluster.run("squeue", "-j", ",".join(lab.own[:2]), user=lab.user)
    return (cpu(lab.cluster.slurmctld) - before) / runs


def _under_load(
    lab: Lab, clients: int, seconds: float
) -> tuple[ControllerShare, load.Figures, Endings]:
    a_list = load.request("JobService.ListJobs", filter={"mine": True}, page_size=20)
    requests = [
        a_list if number % 10 == 9 else load.get(lab.random.choice(lab.visible))
        for number in range(20000)
    ]
    endings = Endings(lab, seconds)

    def tokens(proxy: Proxy) -> str:
        """Several users ask, since the proxy slows down one who floods it alone."""
        return ",".join(lab.token(proxy, user) for user in range(1 if lab.private else 3))

    with (
        lab.proxy() as proxy,
        Api(proxy, lab.users[3]) as api,
        load.calls(proxy.port, tokens(proxy), requests, clients, seconds, 5000) as calls,
        endings.watching(proxy),
    ):

        def submit_and_get() -> None:
            job = lab.cluster.sbatch("--hold", user=lab.users[3])
            assert api.result(job).outcome == Outcome.FOUND, f"new job {job} was not found"

        with (
            repeating(endings.cancel_one, _CANCEL_PAUSE),
            repeating(submit_and_get, 1),
            ControllerShare(lab.cluster.slurmctld) as share,
        ):
            figures = calls.run()
    return share, figures, endings


def load_and_delay(lab: Lab) -> None:
    # A load of a very large table is one burst, which the budget holds over a minute.
    seconds = lab.seconds * (6 if len(lab.ids) > 10000 else 1)
    brief = min(seconds, 2 * lab.seconds)
    idle, squeue = _background_share(lab, brief), _squeue_cpu(lab)
    lab.add("T1", "slurmctld with no proxy, in all", idle.whole * 100, "% core")
    lab.add("T1", "slurmctld with no proxy, serving calls", idle.serving * 100, "% core")
    lab.add("T1", "slurmctld for one squeue -j a,b", squeue * 1000, "ms")
    for clients in (1, lab.sizes.clients):
        share, figures, endings = _under_load(lab, clients, seconds)
        added, label = share.serving - idle.serving, f"{clients:,} clients"
        lab.add("T1", f"{label}, answered", figures.rate, "calls/s")
        lab.add("T1", f"{label}, slurmctld in all", share.whole * 100, "% core")
        lab.add("T1", f"{label}, slurmctld serving, above no proxy", added * 100, "% core", "<= 5")
        if clients > 1 and len(lab.ids) >= 10000:
            # Should noise hide what the proxy adds, all the serving gives a lower bound.
            ratio = squeue * figures.rate / (added if added > 0.001 else share.serving)
            lab.add("T1", f"{label}, less slurmctld per answer than squeue", ratio, "x", ">= 1000")
        endings.report(label, "<= 2" if len(lab.ids) > 10000 else "<= 1.2")
    endings, direct = Endings(lab, brief), []

    def ask_slurm() -> None:
        started = time.monotonic()
        lab.cluster.run("squeue", "-j", lab.own[0], user=lab.user)
        direct.append(time.monotonic() - started)

    with lab.proxy() as proxy, endings.watching(proxy):
        switch = lab.cluster.write("hook-socket", f"{proxy.socket}\n")
        with repeating(endings.cancel_one, _CANCEL_PAUSE), repeating(ask_slurm, _CANCEL_PAUSE):
            time.sleep(brief)
    switch.unlink()
    endings.report("with the hook", "<= 0.1")
    lab.add("T4", "p99 of Slurm's own squeue -j a meanwhile", percentile(direct, 0.99), "s")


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
