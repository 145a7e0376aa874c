"""Promise 4, an outage is never an ending: slurmctld and munged."""

import time

import grpc
import pytest

from cluster import Cluster, Proxy
from cluster.api import Api, Outcome, State

pytestmark = pytest.mark.slurm_versions


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["MessageTimeout=3"]) as started:
        yield started


def test_a_job_that_ends_during_an_outage_of_controller_and_proxy_is_reported(cluster):
    job = cluster.sbatch_gated(then="exit 3")
    cluster.wait_state(job, "RUNNING")
    with Proxy(cluster) as proxy, Api(proxy) as api:
        with cluster.slurmctld.stopped():
            proxy.restart()
            watch = api.watch(job)
            cause = watch.until_outage().controller_error
            assert api.result(job).outcome == Outcome.UNAVAILABLE
            done = proxy.statusctl("get", job)
            assert done.returncode == 4
            assert cause in done.stderr
            cluster.open_gate(job)
        assert watch.ending(job).exit_code == 3
        assert {result.outcome for result in watch.results()} <= {
            Outcome.FOUND,
            Outcome.UNAVAILABLE,
        }


@pytest.mark.parametrize("way", ["stopped", "frozen", "killed"])
@pytest.mark.parametrize("daemon", ["slurmctld", "munged"])
def test_known_jobs_go_stale_streams_stay_open_and_all_recovers(cluster, api, daemon, way):
    job = cluster.sbatch("--hold")
    watch = api.watch(job).synced()
    if (daemon, way) == ("slurmctld", "killed"):
        cluster.wait_saved()
    unknown = str(int(job) + 1000)

    with getattr(cluster.daemons[daemon], way)():
        began = time.monotonic()
        assert watch.until_outage().stale
        asked = time.monotonic()
        response = api.get(job, unknown)
        assert [result.outcome for result in response.results] == [
            Outcome.FOUND,
            Outcome.UNAVAILABLE,
        ]
        assert response.results[0].job.state == State.PENDING
        assert response.freshness.stale
        assert response.freshness.controller_error
        assert response.freshness.age_ms + 2 >= (asked - began) * 1000

        with pytest.raises(grpc.RpcError) as refusal:
            api.listed()
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        partial = api.call("JobService.ListJobs", allow_incomplete=True)
        assert partial.incomplete
        assert job in [listed.id for listed in partial.jobs]

        newcomer = api.watch(filter={"mine": True})
        newcomer.until_outage()
        assert "synced" not in newcomer.events()
        assert not api.source("slurmctld").healthy

    watch.until_outage(False)
    newcomer.synced()
    assert {(r.outcome, r.job.state) for r in watch.results()} == {(Outcome.FOUND, State.PENDING)}
    cluster.run("scancel", job)
    assert watch.ending(job).state == State.CANCELLED
