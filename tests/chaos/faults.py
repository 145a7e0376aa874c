"""The faults of a chaos run."""

import random
import threading
import time
from collections.abc import Sequence

from cluster import Cluster, Daemon, wait_for

WAYS = ("stopped", "frozen", "killed")


def plan(daemons: Sequence[Daemon], count: int, rng: random.Random) -> list[tuple[Daemon, str]]:
    """Return `count` faults: every daemon has one before any has two, and so for every way."""
    faults: list[tuple[Daemon, str]] = []
    ways = {daemon: rng.sample(WAYS, len(WAYS)) for daemon in daemons}
    for turn in range(count // len(daemons) + 1):
        for daemon in rng.sample(daemons, len(daemons)):
            faults.append((daemon, ways[daemon][turn % len(WAYS)]))
    return faults[:count]


def inject(
    cluster: Cluster, daemon: Daemon, way: str, seconds: float, workload_lock: threading.Lock
) -> None:
    if daemon is cluster.slurmctld and way == "killed":
        with workload_lock:
            _kill_controller_without_loss(cluster)
        time.sleep(seconds)
        daemon.start()
        wait_for(lambda: _set_partition(cluster, "UP"))
    else:
        with getattr(daemon, way)():
            time.sleep(seconds)


def _set_partition(cluster: Cluster, state: str) -> bool:
    update = ["scontrol", "update", "PartitionName=main", f"State={state}"]
    return cluster.run(*update, check=False).returncode == 0


def _kill_controller_without_loss(cluster: Cluster) -> None:
    """A killed slurmctld forgets its last seconds, and its records then contradict each other."""

    def jobs() -> str:
        return cluster.out("squeue", "-h", "-tR,CG", "-o%i %T")

    wait_for(lambda: _set_partition(cluster, "DOWN"))
    while True:
        before = jobs()
        cluster.wait_saved()
        if jobs() == before:
            break
    cluster.slurmctld.kill()
