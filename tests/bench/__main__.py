"""Measures the speed targets. See scripts/bench."""

import argparse
import contextlib
import dataclasses
import resource
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from cluster import build_dir

from . import accounting, commands, controller, interfaces, lookups, streams
from .lab import Lab, Sizes, new_cluster
from .report import Report

Measurement = tuple[str, Callable[[Lab], None]]

FULL = Sizes(
    jobs=(100, 10000, 100000), seconds=10, clients=5000, streams=10000, runs=1000000, chain=10
)
QUICK = Sizes(jobs=(10000,), seconds=3, clients=1000, streams=10000, runs=50000, chain=2)
SMOKE = Sizes(jobs=(60,), seconds=1, clients=20, streams=200, runs=500, chain=1)

# The queue of these is the largest of at most 10,000 jobs.
ON_ONE_QUEUE: list[Measurement] = [
    ("T2", lookups.single),
    ("T3", lookups.batched),
    ("HTTP", lookups.over_http),
    ("T5", streams.fan_out),
    ("T9", controller.sbatch_latency),
    ("flood", lookups.flooded),
    ("relay", interfaces.relay),
    ("soak", streams.soak),
]
ON_EVERY_QUEUE: list[Measurement] = [
    ("T1 T4", controller.load_and_delay),
    ("T7", commands.drop_ins),
    ("T6", streams.memory),
    ("T11 why", commands.why),
    ("features", interfaces.features),
]
ON_EMPTY_QUEUE: list[Measurement] = [
    ("T8", accounting.purged),
    ("T11 history", accounting.history),
    ("arrays", interfaces.arrays),
    ("T10", commands.snakemake),
]
NAMES = {
    name.lower()
    for names, _ in ON_ONE_QUEUE + ON_EVERY_QUEUE + ON_EMPTY_QUEUE
    for name in names.split()
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("targets", nargs="*", type=str.lower)
    parser.add_argument("--quick", dest="sizes", action="store_const", const=QUICK, default=FULL)
    parser.add_argument("--smoke", dest="sizes", action="store_const", const=SMOKE)
    parser.add_argument("--jobs", type=lambda text: tuple(sorted(map(int, text.split(",")))))
    parser.add_argument("--seconds", type=int)
    parser.add_argument("--private", action="store_true")
    parser.add_argument("--json", type=Path, default=build_dir() / "bench.json")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - NAMES:
        parser.error(f"unknown target {unknown.pop()}: choose from {' '.join(sorted(NAMES))}")
    return arguments


def measure(lab: Lab, measurements: list[Measurement], active: bool) -> None:
    """A failure is a row of the report, and the other measurements still run."""
    for names, function in measurements:
        try:
            with lab.activity() if active else contextlib.nullcontext():
                function(lab)
        except Exception as error:
            traceback.print_exc()
            lab.report.fail(names.split()[0], repr(error)[:200])


def main() -> int:
    arguments = parse_arguments()
    left_out = {"soak"} if arguments.sizes is FULL else {"soak", "t10"}
    wanted = set(arguments.targets) or NAMES - left_out
    once, every, empty = (
        [each for each in group if wanted & set(each[0].lower().split())]
        for group in (ON_ONE_QUEUE, ON_EVERY_QUEUE, ON_EMPTY_QUEUE)
    )
    given = {name: value for name in ("jobs", "seconds") if (value := getattr(arguments, name))}
    sizes = dataclasses.replace(arguments.sizes, **given)
    conf = ["PrivateData=jobs"] if arguments.private else []
    report = Report(arguments.json, dataclasses.asdict(sizes) | {"private": arguments.private})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))

    for measurement in empty:
        with new_cluster(*conf, f"FirstJobId={accounting.FIRST_JOB_ID}") as cluster:
            measure(Lab(cluster, sizes, report), [measurement], active=False)
    if once or every:
        with new_cluster(*conf) as cluster:
            lab = Lab(cluster, sizes, report)
            usual = max((jobs for jobs in sizes.jobs if jobs <= 10000), default=sizes.jobs[0])
            for jobs in sizes.jobs if every else [usual]:
                print(f"filling the queue to {jobs:,} jobs", file=sys.stderr, flush=True)
                lab.fill(jobs)
                measure(lab, every + once if jobs == usual else every, active=True)
    print(f"written to {arguments.json}", file=sys.stderr)
    return any(row.verdict == "FAILED" for row in report.rows)


sys.exit(main())
