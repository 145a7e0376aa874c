"""Finds the broken promises in a history."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .history import LOST, MISSING, Client, Ending, Sighting

FALSE_ENDING = "false ending"
MISSED_ENDING = "missed ending"
REPORTED_MISSING = "job reported missing"
OUT_OF_ORDER = "out of order"


class Violation(NamedTuple):
    kind: str
    client: str
    detail: str


def _is_true_ending(seen: Sighting, truth: Ending) -> bool:
    if seen.time < truth.time:
        return False
    if seen.state == LOST:
        return not truth.recorded
    return seen.state == truth.state and (
        seen.state != "FAILED" or seen.exit_code == truth.exit_code
    )


def _goes_backwards(before: Sighting, after: Sighting) -> bool:
    if before.final:
        return not after.final
    if after.final and after.restarts == 0:
        return False  # Accounting before Slurm 24.11 does not count restarts.
    if after.restarts != before.restarts:
        return after.restarts < before.restarts
    return after.state == "PENDING" and before.state != "PENDING"


def _check_client(client: Client, endings: Mapping[str, Ending]) -> Iterator[Violation]:
    latest: dict[str, Sighting] = {}
    for seen in client.sightings:
        truth = endings.get(seen.job)
        if seen.state == MISSING:
            yield Violation(REPORTED_MISSING, client.name, f"{seen}; Slurm has {truth}")
            continue
        if seen.final and not (truth and _is_true_ending(seen, truth)):
            yield Violation(FALSE_ENDING, client.name, f"{seen}; Slurm has {truth}")
        before = latest.get(seen.job)
        if client.ordered and before and _goes_backwards(before, seen):
            yield Violation(OUT_OF_ORDER, client.name, f"{before}, then {seen}")
        latest[seen.job] = seen
    for job in sorted(client.awaited):
        if job not in latest or not latest[job].final:
            yield Violation(MISSED_ENDING, client.name, f"{job}: last saw {latest.get(job)}")


def check(clients: Iterable[Client], endings: Mapping[str, Ending]) -> list[Violation]:
    """Judge a history in which every job has ended, and clients asked only about real jobs."""
    return [violation for client in clients for violation in _check_client(client, endings)]
