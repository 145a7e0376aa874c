"""Watchers and pollers that write down all they are told."""

import contextlib
import random
import threading
from collections.abc import Iterator, Sequence

import grpc

from cluster import Proxy
from cluster.api import Kind, Message, Outcome, State, method, open_channel

from .history import LOST, MISSING, Client, Sighting
from .workload import Submission


def sightings(result: Message) -> Iterator[Sighting]:
    job = result.job
    if result.outcome == Outcome.NOT_FOUND:
        yield Sighting(result.key, MISSING)
    elif result.outcome == Outcome.LOST and job.kind != Kind.ARRAY_RANGE:
        yield Sighting(result.key, LOST, final=True)
    elif result.outcome == Outcome.FOUND and job.kind != Kind.ARRAY_RANGE:
        yield Sighting(result.key, State(job.state).name, job.final, job.restarts, job.exit_code)


class Observer(threading.Thread):
    """Calls the proxy again whenever a call ends, until it is stopped."""

    def __init__(self, proxy: Proxy, client: Client) -> None:
        super().__init__(daemon=True)
        self.client = client
        self.channel = open_channel(proxy)
        self.stopping = threading.Event()

    def run(self) -> None:
        while not self.stopping.wait(0.1):
            # grpc raises ValueError for a call on the channel that `stop` has closed.
            with contextlib.suppress(grpc.RpcError, ValueError):
                self.observe()

    def observe(self) -> None:
        raise NotImplementedError

    def record(self, results: Sequence[Message]) -> None:
        self.client.sightings += [seen for result in results for seen in sightings(result)]

    def stop(self) -> None:
        self.stopping.set()
        self.channel.close()
        self.join()


class Watcher(Observer):
    """Watches jobs by id, or else all jobs through a filter, resuming from its cursor."""

    def __init__(self, proxy: Proxy, name: str, ids: Sequence[str] = ()) -> None:
        super().__init__(proxy, Client(name, ordered=True, awaited=set(ids)))
        self.request: dict[str, object] = {"ids": ids} if ids else {"filter": {"mine": True}}

    def observe(self) -> None:
        if "filter" in self.request:
            # A new proxy's snapshot lacks the jobs that were purged meanwhile, so ask for them.
            latest = {seen.job: seen for seen in self.client.sightings}
            self.request["ids"] = [job for job, seen in latest.items() if not seen.final]
        snapshot: list[Message] | None = []
        watch = method(self.channel, "JobService.WatchJobs")
        for message in watch(self.request, wait_for_ready=True):
            if message.HasField("start"):
                snapshot = []
            if snapshot is None:
                self.record(message.changes.results)
            elif message.HasField("synced"):
                # A client may act on a snapshot only after the marker.
                self.record(list({result.key: result for result in snapshot}.values()))
                snapshot = None
            else:
                snapshot += message.changes.results
            if snapshot is None and message.cursor:
                self.request["cursor"] = message.cursor

    def record(self, results: Sequence[Message]) -> None:
        super().record(results)
        self.client.awaited.update(seen.job for result in results for seen in sightings(result))


class Poller(Observer):
    """Looks up the newest submission and a few older ones."""

    def __init__(
        self, proxy: Proxy, name: str, submissions: Sequence[Submission], rng: random.Random
    ) -> None:
        super().__init__(proxy, Client(name, ordered=False))
        self.submissions = submissions
        self.rng = rng

    def observe(self) -> None:
        if self.submissions:
            chosen = [self.submissions[-1], *self.rng.choices(self.submissions, k=5)]
            ids = [self.rng.choice(submission.surviving) for submission in chosen]
            get = method(self.channel, "JobService.GetJobs")
            self.record(get({"ids": ids}, timeout=60).results)
