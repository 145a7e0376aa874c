"""A cluster without slurmdbd."""

import pytest

from cluster import Cluster, Proxy
from cluster.api import Api, Outcome, State, counts

pytestmark = pytest.mark.slurm_versions


@pytest.fixture(scope="module")
def cluster():
    # Long enough for a watching proxy to see each ending on a busy machine.
    with Cluster(accounting=False, conf=["MinJobAge=10"]) as started:
        yield started


def test_live_jobs_are_answered_and_unknown_ids_are_missing(cluster, api):
    assert api.job(cluster.sbatch("--hold")).state == State.PENDING
    assert api.result("4000000").outcome == Outcome.NOT_FOUND
    assert not api.source("slurmdbd").configured


def test_a_result_is_remembered_if_it_was_seen_and_lost_if_not(cluster, api):
    job = cluster.sbatch_gated(then="exit 3")
    array = cluster.sbatch_gated("--array=1-4%2")
    watch = api.watch(job, array).synced()
    with Proxy(cluster) as blind, Api(blind) as blind_api:
        blind_watch = blind_api.watch(job, f"{array}_4").synced()
        with blind.frozen():
            cluster.open_gate(job)
            cluster.open_gate(array)
            cluster.wait_purged(job)
            cluster.wait_purged(array)
        for key in (job, f"{array}_4"):
            lost = blind_watch.until(key, final=True)
            assert (lost.outcome, lost.job.state) == (Outcome.LOST, State.UNSPECIFIED)
        assert blind.statusctl("wait", job).returncode != 0

    assert watch.ending(job).exit_code == 3
    assert api.job(job).exit_code == 3
    assert counts(api.job(array)) == {"COMPLETED": 4}
