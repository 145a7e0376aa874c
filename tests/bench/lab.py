"""The cluster under test: its queue, its steady activity, and proxies in front of it."""

import contextlib
import os
import random
import threading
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
_OWN_JOBS = 5000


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
    """As root, the measuring client is an ordinary user and three others own most jobs."""

    def __init__(self, cluster: Cluster, sizes: Sizes, report: Report) -> None:
        self.cluster, self.sizes, self.report = cluster, sizes, report
        self.seconds = sizes.seconds
        self.users: list[User | None] = list(other_users()) if os.geteuid() == 0 else [None] * 4
        self.user = self.users[0]
        self.random = random.Random(1)
        self.ids: list[str] = []
        self.own: list[str] = []
        self.private = "PrivateData=jobs" in cluster.conf_file.read_text()
        with self.proxy() as proxy:
            self.empty_kb = resident_kb(proxy.pid)

    @property
    def visible(self) -> list[str]:
        return self.own if self.private else self.ids

    def hold(self, count: int, user: User | None) -> list[str]:
        """Submit held jobs, each with a name of realistic length."""
        submit = ["sbatch", "--parsable", "--hold", "-Jalign-sample-@-lane-3", "--wrap=true"]
        numbers = "".join(f"{number}\n" for number in range(count))
        xargs = ["xargs", "-r", "-P4", "-I@", *submit]
        return self.cluster.out(*xargs, input=numbers, user=user, timeout=3600).split()

    def fill(self, jobs: int) -> None:
        own = self.hold(min(_OWN_JOBS, jobs // 2) - len(self.own), self.user)
        self.own += own
        self.ids += own
        share = -(-(jobs - len(self.ids)) // 3)
        for user in self.users[1:]:
            self.ids += self.hold(min(share, jobs - len(self.ids)), user)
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
        with Proxy(self.cluster, *(flags or limits), http=http) as proxy:
            with Api(proxy) as api:
                api.call("JobService.ListJobs", page_size=1)
            yield proxy

    def token(self, proxy: Proxy, user: int = 0) -> str:
        return proxy.statusctl("token", user=self.users[user], check=True).stdout.strip()

    def add(self, target: str, what: str, value: float, unit: str, goal: str = "") -> None:
        self.report.add(target, f"{len(self.ids):,} jobs: {what}", value, unit, goal)
