"""Promise 4, an outage is never an ending: slurmdbd and MariaDB."""

import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.api import Api, Outcome, State

pytestmark = pytest.mark.slurm_versions


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["MinJobAge=2", "MessageTimeout=5"]) as started:
        yield started


@pytest.fixture(scope="module")
def purged(cluster):
    """Jobs that only accounting knows, one for each test."""
    jobs = [cluster.sbatch(script="exit 3") for _ in range(6)]
    for job in jobs:
        cluster.wait_accounted(job, "FAILED")
        cluster.wait_purged(job)
    return jobs


@pytest.mark.parametrize("way", ["stopped", "frozen", "killed"])
@pytest.mark.parametrize("daemon", ["slurmdbd", "mariadb"])
def test_live_jobs_are_answered_and_old_ones_wait(cluster, purged, daemon, way):
    old = purged.pop()
    with Proxy(cluster) as proxy, Api(proxy) as api:
        wait_for(lambda: api.result("4000000").outcome == Outcome.NOT_FOUND)
        with getattr(cluster.daemons[daemon], way)():
            watch = api.watch(old)
            live = cluster.sbatch("--hold")
            results = api.get(live, old).results
            assert [result.outcome for result in results] == [Outcome.FOUND, Outcome.UNAVAILABLE]
            assert results[0].job.state == State.PENDING
            assert live in api.listed()
            assert api.source("slurmctld").healthy
            live_watch = api.watch(live).synced()
            cluster.run("scancel", live)
            assert live_watch.ending(live).state == State.CANCELLED
        # slurmdbd may give up when its database goes; a site's service manager restarts it.
        cluster.slurmdbd.start()
        assert watch.ending(old).exit_code == 3
        assert {r.outcome for r in watch.results()} <= {Outcome.FOUND, Outcome.UNAVAILABLE}


def test_a_job_submitted_while_slurmdbd_was_down_is_pending_at_once(cluster, api):
    with cluster.slurmdbd.stopped():
        job = cluster.sbatch("--hold")
    assert api.result(job).job.state == State.PENDING
