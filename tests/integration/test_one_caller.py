"""Promise 1: the load on Slurm does not follow the number of clients. Counted by sdiag."""

import asyncio
import contextlib
import resource
import time

import grpc
import pytest

from cluster import Cluster, Proxy
from cluster.api import Outcome, State, method, open_channel
from cluster.waiting import DEADLINE

pytestmark = pytest.mark.slurm_versions

SECONDS = 3


@pytest.fixture(scope="module")
def cluster():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Cluster() as started:
        yield started


@pytest.fixture
def proxy(cluster):
    """A new one for each test, so that none pays for what another asked."""
    with Proxy(cluster) as started:
        yield started


@pytest.fixture(scope="module")
def jobs(cluster):
    return [cluster.sbatch("--hold") for _ in range(100)]


class Load:
    """What slurmctld did while a `with` block ran."""

    def __init__(self, cluster):
        self.cluster = cluster

    def __enter__(self):
        self.seconds = -time.monotonic()
        self.calls = -self.cluster.status_calls()
        self.cpu = -self.cluster.slurmctld.cpu_seconds()
        return self

    def __exit__(self, *_):
        self.cpu += self.cluster.slurmctld.cpu_seconds()
        self.calls += self.cluster.status_calls()
        self.seconds += time.monotonic()

    def assert_within_budget(self):
        # The allowance is for the budget's burst, slurmctld's own work and the coarse CPU clock.
        assert self.cpu <= 0.05 * self.seconds + 0.25, vars(self)

    def assert_only_refreshes(self):
        """About one round for each TTL, of a few calls."""
        assert 0 < self.calls <= 4 * self.seconds + 8, vars(self)


@contextlib.asynccontextmanager
async def connections(proxy, count):
    channels = [open_channel(proxy, flavour=grpc.aio) for _ in range(count)]
    try:
        yield channels
    finally:
        for channel in channels:
            await channel.close()


def hammer(proxy, clients, name, request, verify):
    """Each client, on a connection of its own, asks over and over. Returns how many answers."""

    async def client(channel, number, until):
        call, answers = method(channel, f"JobService.{name}"), 0
        while answers < 2 or time.monotonic() < until:
            verify(await call(request(number + answers), timeout=DEADLINE, wait_for_ready=True))
            answers += 1
            await asyncio.sleep(0.002 * clients**0.5)
        return answers

    async def everyone():
        async with connections(proxy, clients) as channels:
            until = time.monotonic() + SECONDS
            return sum(await asyncio.gather(*(client(c, i, until) for i, c in enumerate(channels))))

    return asyncio.run(everyone())


@pytest.mark.parametrize("clients", [1, 200, 2000])
def test_lookups_cost_the_same_for_any_number_of_clients(cluster, proxy, api, jobs, clients):
    def verify(response):
        assert response.results[0].job.state == State.PENDING

    api.get(*jobs)
    with Load(cluster) as load:
        hammer(proxy, clients, "GetJobs", lambda n: {"ids": [jobs[n % len(jobs)]]}, verify)
    load.assert_within_budget()
    # Until many of the jobs are wanted, each may be refreshed by a cheap call of its own.
    assert 0 < load.calls <= 60 * load.seconds


def test_clients_that_ask_for_one_job_share_its_refresh(cluster, jobs, proxy):
    def verify(response):
        assert response.results[0].job.id == jobs[0]

    with Load(cluster) as load:
        answers = hammer(proxy, 200, "GetJobs", lambda _: {"ids": jobs[:1]}, verify)
    load.assert_only_refreshes()
    assert answers >= 400


def test_lists_stay_within_the_budget_though_each_needs_a_proof(cluster, proxy, jobs):
    def verify(response):
        assert {job.id for job in response.jobs} >= set(jobs)

    with Load(cluster) as load:
        hammer(proxy, 200, "ListJobs", lambda _: {"fields": ["id"]}, verify)
    load.assert_within_budget()


def test_clients_cannot_buy_calls_by_asking_for_fresh_or_unknown_jobs(cluster, proxy, jobs):
    def request(n):
        return {"ids": [jobs[n % len(jobs)], str(1_000_000 + n % 50)], "max_age": {"ms": 0}}

    def verify(response):
        assert response.results[0].outcome == Outcome.FOUND
        assert response.results[1].outcome in (Outcome.NOT_FOUND, Outcome.UNAVAILABLE)

    with Load(cluster) as load:
        hammer(proxy, 200, "GetJobs", request, verify)
    load.assert_within_budget()


@pytest.mark.parametrize("watchers", [1, 200, 2000])
def test_more_watchers_of_the_same_job_add_no_calls(cluster, proxy, watchers):
    job = cluster.sbatch("--hold")

    async def read_until(stream, condition):
        while not condition(await stream.read()):
            pass

    async def all_see(streams, condition):
        await asyncio.gather(*(read_until(stream, condition) for stream in streams))

    async def everyone():
        async with connections(proxy, watchers) as channels:
            calls = [method(channel, "JobService.WatchJobs") for channel in channels]
            streams = [call({"ids": [job]}, timeout=240, wait_for_ready=True) for call in calls]
            await all_see(streams, lambda message: message.HasField("synced"))
            with Load(cluster) as load:
                await asyncio.sleep(SECONDS)
                cluster.run("scancel", job)
                await all_see(streams, lambda m: any(r.job.final for r in m.changes.results))
        return load

    load = asyncio.run(everyone())
    load.assert_only_refreshes()
    load.assert_within_budget()
