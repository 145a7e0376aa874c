"""Faults in which every daemon keeps running."""

import pytest

from cluster import Cluster, Proxy, slurm_version, wait_for
from cluster.api import Api, Outcome, State
from cluster.clock import FakeClock

pytestmark = pytest.mark.slurm_versions


@pytest.mark.no_sanitizer  # A sanitizer's runtime must be the first library loaded.
@pytest.mark.parametrize("jump", ["+3d", "-3d"])
def test_a_jump_of_the_wall_clock_changes_no_answer(cluster, jump):
    clock = FakeClock(cluster)
    job = cluster.sbatch("--hold")
    with Proxy(cluster, env=clock.env) as proxy, Api(proxy) as api:
        watch = api.watch(job).synced()
        clock.jump(jump)
        response = api.get(job, cluster.sbatch("--hold"))
        assert [result.job.state for result in response.results] == [State.PENDING] * 2
        assert response.freshness.age_ms < 300_000
        assert api.status().uptime_seconds < 300
        cluster.run("scancel", job)
        assert watch.ending(job).state == State.CANCELLED


def test_slurms_rate_limit_delays_answers_but_ends_no_job(users):
    if slurm_version() < (23, 2):
        pytest.skip("Slurm limits the rate of calls from 23.02")
    limit = "SlurmctldParameters=rl_enable,rl_bucket_size=2,rl_refill_rate=1,rl_refill_period=2"
    owner = users[0]  # Root is exempt.
    with Cluster(conf=[limit]) as cluster:
        job = cluster.sbatch("--hold", user=owner)
        with Proxy(cluster, user=owner) as proxy, Api(proxy, owner) as api:
            watch = api.watch(job).synced()

            def throttled():
                assert api.result(job, max_age={"ms": 0}).outcome == Outcome.FOUND
                return cluster.slurmctld.log().count("RPC rate limit exceeded") >= 2

            wait_for(throttled)
            cluster.run("scancel", job)
            assert watch.ending(job).state == State.CANCELLED
            assert Outcome.NOT_FOUND not in {result.outcome for result in watch.results()}
