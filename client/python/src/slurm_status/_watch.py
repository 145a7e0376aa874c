"""Streams that outlive a proxy: reopening, resuming, and finding the endings that were missed."""

import contextlib
import dataclasses
import random
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from . import errors
from . import messages as m
from ._connection import time_left
from ._transport import Transport

T = TypeVar("T")
Lookup = Callable[[Sequence[str]], Awaitable[Sequence[m.JobResult]]]


@dataclasses.dataclass(frozen=True)
class Update:
    """One step of a watch: changes, a heartbeat, or the loss of the proxy."""

    results: Sequence[m.JobResult]
    """What is new since the last update."""
    synced: bool
    """Every id has an answer and no match is missing."""
    freshness: m.Freshness | None
    """How current the jobs are. None while no proxy answers."""
    cursor: str
    """Pass this to a later watch on the same filter, to be sent only what changed since."""


def settled(result: m.JobResult) -> bool:
    """Whether there is nothing more to wait for: the job is final, lost, unknown or malformed."""
    if result.outcome == m.Outcome.FOUND:
        return result.job is not None and result.job.final
    return result.outcome in (m.Outcome.LOST, m.Outcome.NOT_FOUND, m.Outcome.INVALID)


def succeeded(result: m.JobResult) -> bool:
    """Whether the job, or every task of it, ended well. An exit code of 0 alone is no proof."""
    job = result.job
    return job is not None and job.final and job.state == m.JobState.COMPLETED


async def reopening(
    open_stream: Callable[[], AsyncGenerator[T, None]], transport: Transport, deadline: float
) -> AsyncGenerator[T | None, None]:
    """Yield the messages of one stream after another, and None when one breaks.

    Raises if no proxy answers at the start, so that a wrong address is not a silent hang.
    """
    started, failures = False, 0
    while True:
        try:
            async with contextlib.aclosing(open_stream()) as stream:
                count = 0
                async for message in stream:
                    # A server that accepts streams only to drop them is still backed off from.
                    count += 1
                    started, failures = True, 0 if count > 2 else failures
                    yield message
        except (errors.Unreachable, errors.LimitExceeded):
            # After a broken link the proxy may still count the old stream against a limit.
            if not started:
                raise
        except errors.Unavailable:
            time_left(deadline)
        yield None
        # The spread keeps a restarted proxy from meeting all of its clients at once.
        pause = min(0.1 * 2 ** min(failures, 6), 3.0) * random.uniform(0.5, 1)
        failures += 1
        await transport.sleep(min(pause, time_left(deadline)))


class Follower:
    """Turns the messages of successive streams into one sequence of updates."""

    def __init__(self, request: m.WatchJobsRequest, lookup: Lookup) -> None:
        self._request = request
        self._lookup = lookup
        self._cursor = request.cursor
        self._synced = False
        self._resumed = False
        self._answers: dict[str, m.JobResult] = {}
        self._open_ids = set(request.ids)
        self._unfinished: dict[str, m.JobResult] = {}
        # Endings in a snapshot count only once its marker has come.
        self._held: dict[tuple[bool, str], m.JobResult] = {}
        self._in_snapshot: set[str] = set()
        self._missing: set[str] = set()
        # Array ranges' ids before a new snapshot, by key. Even those that it has may have shrunk.
        self._ranges: dict[str, str] = {}

    @property
    def done(self) -> bool:
        return self._synced and self._request.filter is None and not self._open_ids

    def request(self) -> m.WatchJobsRequest:
        return dataclasses.replace(self._request, cursor=self._cursor)

    async def take(self, message: m.WatchJobsResponse | None) -> Update:
        if message is None:
            self._synced = False
            return Update((), False, None, self._cursor)
        results: list[m.JobResult] = []
        if message.start:
            self._synced, self._resumed = False, message.start.resumed
            self._held, self._in_snapshot = {}, set()
            for key, old in () if self._resumed else self._unfinished.items():
                if "[" in key and old.job:
                    self._ranges.setdefault(key, old.job.id)
        elif message.changes:
            results = self._news(self._hold_endings(message.changes.results))
        elif message.synced:
            self._synced = True
            results = self._news(self._held.values())
            if not self._resumed:
                self._missing = self._unfinished.keys() - self._in_snapshot
            self._held = {}
        if self._synced:
            self._cursor = message.cursor or self._cursor
            results += self._news(await self._recover())
        return Update(tuple(results), self._synced, message.freshness, self._cursor)

    def _hold_endings(self, results: Sequence[m.JobResult]) -> Iterable[m.JobResult]:
        for result in results:
            if not self._synced:
                if result.matched:
                    self._in_snapshot.add(result.key)
                if settled(result):
                    self._held[result.matched, result.key] = result
                    continue
                self._held.pop((result.matched, result.key), None)
            yield result

    def _news(self, results: Iterable[m.JobResult]) -> list[m.JobResult]:
        """Remember `results`, and return those that differ from what was last reported."""
        news = []
        for result in results:
            known = self._unfinished if result.matched else self._answers
            if known.get(result.key) != result:
                news.append(result)
            known[result.key] = result
            if result.matched:
                self._missing.discard(result.key)
                if settled(result) or result.outcome == m.Outcome.REMOVED:
                    del known[result.key]
            elif settled(result):
                self._open_ids.discard(result.key)
            else:
                self._open_ids.add(result.key)
        return news

    async def _recover(self) -> list[m.JobResult]:
        """Ask by id for what a new snapshot lacks of the unfinished matches, until answered."""
        ids = {key: key for key in sorted(self._missing)} | self._ranges
        if not ids:
            self._in_snapshot = set()
            return []
        try:
            answers = await self._lookup(list(ids.values()))
        except (errors.Unavailable, errors.LimitExceeded):
            return []
        found: list[m.JobResult] = []
        for key, answer in zip(ids, answers, strict=True):
            if answer.outcome == m.Outcome.UNAVAILABLE:
                continue
            was_range = self._ranges.pop(key, None) is not None
            found += (
                dataclasses.replace(part, matched=True)
                for part in answer.parts
                if settled(part) and part.key not in self._in_snapshot
            )
            if key not in self._missing:
                continue
            result = dataclasses.replace(answer, key=key, matched=True, parts=())
            if was_range and (answer.parts or not settled(answer)):
                result = m.JobResult(key=key, outcome=m.Outcome.REMOVED, matched=True)
            elif not settled(answer):
                result = dataclasses.replace(result, outcome=m.Outcome.REMOVED)
            found.append(result)
        return found
