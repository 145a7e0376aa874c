"""Promise 2, absence is proven, and promise 5, every answer gives its age."""

import time

import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.api import Api, Outcome, State, counts

pytestmark = pytest.mark.slurm_versions


def by_get(api, job):
    return api.result(job).outcome == Outcome.FOUND


def by_list(api, job):
    return job in api.listed(mine=True)


def by_watch_of_id(api, job):
    watch = api.watch(job).synced()
    watch.close()
    return {result.outcome for result in watch.results(job)} == {Outcome.FOUND}


def by_watch_of_filter(api, job):
    watch = api.watch(filter={"mine": True}).synced()
    watch.close()
    snapshot = watch.messages[: watch.events().index("synced")]
    return any(result.key == job for message in snapshot for result in message.changes.results)


WAYS = [by_get, by_list, by_watch_of_id, by_watch_of_filter]


def test_200_jobs_are_each_found_the_moment_sbatch_returns(cluster, api):
    for round_ in range(200):
        job, finds = cluster.sbatch("--hold"), WAYS[round_ % len(WAYS)]
        assert finds(api, job), f"{finds.__name__} missed job {job}"


@pytest.mark.parametrize("finds", WAYS)
def test_a_remembered_miss_does_not_hide_the_job_that_takes_its_id(cluster, api, finds):
    upcoming = str(int(cluster.sbatch("--hold")) + 1)
    wait_for(lambda: api.result(upcoming).outcome == Outcome.NOT_FOUND)
    assert cluster.sbatch("--hold") == upcoming
    assert finds(api, upcoming)


@pytest.mark.parametrize("finds", WAYS)
def test_ids_used_up_by_rejected_submissions_hide_nothing(cluster, api, finds):
    api.listed()
    for _ in range(5):
        assert cluster.run("sbatch", "--test-only", "--wrap=true", check=False).stderr
    assert finds(api, cluster.sbatch("--hold"))


def test_the_age_is_never_less_than_the_real_one(cluster, api):
    for _ in range(10):
        job = cluster.sbatch("--hold")
        api.job(job)
        cluster.run("scancel", job)
        changed = time.monotonic()
        while True:
            asked = time.monotonic()
            response = api.get(job, max_age={"ms": 300})
            if response.results[0].job.state == State.CANCELLED:
                break
            assert response.freshness.age_ms + 2 >= (asked - changed) * 1000
            assert response.freshness.stale or asked - changed <= 0.302
            time.sleep(0.05)


def test_max_age_zero_sees_a_change_that_a_long_max_age_may_not(cluster, api):
    job = cluster.sbatch("--hold", "--job-name=before")
    assert api.job(job).name == "before"
    cluster.run("scontrol", "update", f"job={job}", "name=after")
    assert not api.get(job, max_age={"ms": 600_000}).freshness.stale
    assert api.job(job).name == "after"


def test_an_answer_says_so_when_the_budget_cannot_buy_the_ttl():
    with Cluster(accounting=False) as cluster:
        # Editing some tasks gives each a record of its own: a quick way to a costly table.
        array = cluster.sbatch("--hold", "--array=0-10000")
        cluster.run("scontrol", "update", f"job={array}_[1-10000]", "name=split")
        with Proxy(cluster, "--budget=1", "--ttl=100ms") as poor, Api(poor) as api:

            def stale_answer():
                response = api.get(array, max_age={"ms": 0})
                return response.freshness.stale and response.results[0].job.id and response

            response = wait_for(stale_answer)
    assert counts(response.results[0].job) == {"PENDING": 10001}
    assert response.freshness.age_ms > 0
    assert not response.freshness.controller_error
