"""The cluster under test: its queue, its steady activity, and proxies in front of it."""

import contextlib
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cluster import Cluster, Proxy, User, other_users, program, wait_for
from cluster.api import Api

from .measure import resident_kb
from .report import Report

# The hook stays silent until a measurement names a proxy's socket.
_HOOK = """#!/bin/sh
[ -e {dir}/hook-socket ] && read -r socket <{dir}/hook-socket && exec %s --socket "$socket"
exit 0
"""
# T4's bound on Slurm 22.05: the watched jobs belong to 10 owners with 5,000 jobs in all.
_WATCHED_OWNERS, _THEIR_JOBS = 10, 5000
_OTHER_OWNERS = 300
_LONG_NAME = "-with-a-name-that-a-workflow-engine-made-up" * 4
_LONG_PATH = "/results/by-cohort-and-sequencing-run" * 7


@dataclass(frozen=True)
class Sizes:
    jobs: tuple[int, ...]  # the queue grows through these
    seconds: int  # of one measurement
    clients: int
    streams: int
    runs: int  # in accounting, for history
    chain: int  # Snakemake jobs


def new_cluster(*conf: str) -> Cluster:
    hook = ["JobCompType=jobcomp/script", "JobCompLoc={dir}/hook"]
    files = {"hook": _HOOK % program("libexec/slurm-statusd-hook")}
    return Cluster(conf=[*hook, "MaxJobCount=2000000", *conf], files=files)


@contextlib.contextmanager
def repeating(action: Callable[[], object], pause: float, threads: int = 1) -> Iterator[None]:
    """Repeat `action` in the background, and raise what it raised."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause):
            action()

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            stop.set()
    for each in running:
        each.result()


class Lab:
    """As root, the measuring client is an ordinary user, and hundreds of others own most jobs."""

    def __init__(self, cluster: Cluster, sizes: Sizes, report: Report) -> None:
        self.cluster, self.sizes, self.report = cluster, sizes, report
        self.seconds = sizes.seconds
        as_root = os.geteuid() == 0
        self.users: list[User | None] = list(other_users()) if as_root else [None] * 4
        self.user = self.users[0]
        self.private = "PrivateData=jobs" in cluster.conf_file.read_text()
        crowd = [User.numbered(n) if as_root else None for n in range(_OTHER_OWNERS)]
        self.watched_owners = [self.user, *([] if self.private else crowd[: _WATCHED_OWNERS - 1])]
        self.other_owners = crowd[_WATCHED_OWNERS - 1 :]
        self.random = random.Random(1)
        self.began = int(time.time())
        self.times: dict[str, list[tuple[int, float]]] = {}
        self.ids: list[str] = []
        self.own: list[str] = []
        self.watchable: list[str] = []  # the jobs of `watched_owners`
        with self.proxy() as proxy:
            self.empty_kb = resident_kb(proxy.pid)

    @property
    def visible(self) -> list[str]:
        return self.own if self.private else self.ids

    def hold(self, count: int, user: User | None, long: bool = False) -> list[str]:
        """Submit held jobs, each with a name and a folder of its own."""
        name = f"align-sample-@-lane-3{_LONG_NAME * long}"
        folder = f"/scratch/projects/genomics/{user}{_LONG_PATH * long}/work/@"
        submit = ["sbatch", "--parsable", "--hold", f"-J{name}", f"-D{folder}", "--wrap=true"]
        numbers = "".join(f"{number}\n" for number in range(count))
        xargs = ["xargs", "-r", "-P4", "-I@", *submit]
        return self.cluster.out(*xargs, input=numbers, user=user, timeout=3600).split()

    def _share_out(self, count: int, owners: list[User | None]) -> Iterator[list[str]]:
        """Yield each owner's new jobs. Those of every tenth have long names and paths."""
        for place, owner in enumerate(owners):
            if share := (count + len(owners) - 1 - place) // len(owners):
                jobs = self.hold(share, owner, long=place % 10 == 9)
                self.ids += jobs
                yield jobs

    def fill(self, jobs: int) -> None:
        lacking = min(_THEIR_JOBS, jobs // 2) - len(self.watchable)
        shares = list(self._share_out(lacking, self.watched_owners))
        self.own += shares[0] if shares else []
        self.watchable += [job for share in shares for job in share]
        list(self._share_out(jobs - len(self.ids), self.other_owners))
        wait_for(lambda: "DBD Agent queue size: 0" in self.cluster.out("sdiag"), timeout=1800)

    def activity(self) -> contextlib.AbstractContextManager[None]:
        """Run two short jobs a second."""
        return repeating(
            lambda: self.cluster.sbatch("-o/dev/null", script="true", user=self.users[1]), 0.5
        )

    @contextlib.contextmanager
    def proxy(self, *flags: object, http: bool = False) -> Iterator[Proxy]:
        """A warm proxy. One user stands for many here, so their limits are the overall ones."""
        limits = ["--max-streams-per-user", 50000, "--max-calls-per-user", 50000]
        limits += ["--max-connections-per-address", 50000]
        with Proxy(self.cluster, *limits, *flags, http=http) as proxy:
            with Api(proxy) as api:
                api.call("JobService.ListJobs", page_size=1)
            yield proxy

    def token(self, proxy: Proxy, user: int = 0) -> str:
        return proxy.statusctl("token", user=self.users[user], check=True).stdout.strip()

    def add(self, target: str, what: str, value: float, unit: str, goal: str = "") -> None:
        self.report.add(target, f"{len(self.ids):,} jobs: {what}", value, unit, goal)

    def add_time(self, interface: str, what: str, ms: float) -> None:
        """Record a time that add_growth() will set against that on the previous queue."""
        self.add(interface, what, ms, "ms")
        self.times.setdefault(f"{interface} {what}", []).append((len(self.ids), ms))

    def add_growth(self) -> None:
        pairs = {what: times[-2:] for what, times in self.times.items() if len(times) > 1}
        excess = {
            what: (later / earlier) / (more / fewer)
            for what, ((fewer, earlier), (more, later)) in pairs.items()
        }
        if excess:
            what = max(excess, key=excess.__getitem__)
            self.add("growth", f"worst, over the queue's: {what}", excess[what], "x", "<= 1.25")
