"""Every way in which Slurm names a job resolves, and odd jobs spoil nothing."""

import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.api import Api, Kind, Outcome, State, counts

pytestmark = pytest.mark.slurm_versions


def test_each_answer_names_its_request_and_a_bad_id_spoils_nothing(cluster, api):
    job = cluster.sbatch("--hold")
    malformed = ["", "abc", "-1", "1_", "1_[5-", "1_[9-2]", "1+", "99999999999999999999", "1 2"]
    ids = [job, *malformed, "4000000", f"{job}_1", f"{job};test", job]
    wait_for(lambda: api.result("4000000").outcome == Outcome.NOT_FOUND)
    results = api.get(*ids).results
    assert [result.key for result in results] == ids
    assert [result.outcome for result in results] == [
        Outcome.FOUND,
        *[Outcome.INVALID] * len(malformed),
        *[Outcome.NOT_FOUND] * 2,
        *[Outcome.FOUND] * 2,
    ]
    assert all(result.message for result in results if result.outcome != Outcome.FOUND)


def test_another_clusters_id_is_an_error_never_the_local_job_with_that_number(cluster, api):
    local = cluster.sbatch("--hold", "--job-name=here")
    first_id = [f"FirstJobId={local}"]
    with Cluster(name="other", join=cluster, conf=first_id) as other, Proxy(other) as other_proxy:
        submit = ["sbatch", "--parsable", "-Mother", "--hold", "--job-name=there", "--wrap=true"]
        remote = wait_for(lambda: cluster.out(*submit, check=False))
        assert remote == f"{local};other"
        refusal = api.result(remote)
        assert refusal.outcome == Outcome.INVALID
        assert "other" in refusal.message
        assert api.job(f"{local};test").name == "here"
        with Api(other_proxy) as other_api:
            assert other_api.job(remote).name == "there"


def test_any_task_of_a_throttled_array_resolves_and_the_parent_ends_last(cluster, api):
    array = cluster.sbatch_gated("--array=0-99%1")
    watch = api.watch(array, f"{array}_7", f"{array}_2", f"{array}_[1-4]")
    watch.until(array, state=State.RUNNING)
    assert counts(api.job(array)) == {"RUNNING": 1, "PENDING": 99}
    inside = api.job(f"{array}_50")
    assert (inside.id, inside.state, inside.index) == (f"{array}_50", State.PENDING, 50)
    wait_for(lambda: api.result(f"{array}_100").outcome == Outcome.NOT_FOUND)

    # Slurm keeps no record of these tasks, in either daemon.
    doomed = [1, 3, *range(5, 100)]
    cluster.run("scancel", f"{array}_[1,3,5-99]")
    assert watch.ending(f"{array}_7").state == State.CANCELLED
    assert not api.job(array).final

    cluster.open_gate(array)
    assert watch.ending(f"{array}_2").state == State.COMPLETED
    assert counts(watch.ending(f"{array}_[1-4]")) == {"COMPLETED": 2, "CANCELLED": 2}
    parent = watch.ending(array)
    assert counts(parent) == {"COMPLETED": 3, "CANCELLED": len(doomed)}
    assert (parent.kind, parent.state) == (Kind.SUMMARY, State.CANCELLED)


def test_the_last_task_takes_the_arrays_number_but_not_its_result(cluster, api):
    array = cluster.sbatch("--array=1-3", script="exit $((SLURM_ARRAY_TASK_ID == 1 ? 5 : 0))")
    parent = api.watch(array).ending(array)
    assert (parent.state, counts(parent)) == (State.FAILED, {"FAILED": 1, "COMPLETED": 2})
    first, last = api.job(f"{array}_1"), api.job(f"{array}_3")
    assert (last.job_id, last.state) == (int(array), State.COMPLETED)
    by_own_number = api.job(str(first.job_id))
    assert (by_own_number.id, by_own_number.exit_code) == (f"{array}_1", 5)


@pytest.mark.parametrize("cancelled", ["", "_[1-3]"])
def test_cancelling_all_pending_tasks_ends_each_and_the_parent(cluster, api, cancelled):
    array = cluster.sbatch("--hold", "--array=1-3")
    ids = [array, f"{array}_1", f"{array}_3"]
    watch = api.watch(*ids).synced()
    cluster.run("scancel", array + cancelled)
    assert [watch.ending(key).state for key in ids] == [State.CANCELLED] * 3
    assert counts(api.job(array)) == {"CANCELLED": 3}


def test_steps_and_long_task_lists_are_not_cut_short(cluster, api):
    stepped = cluster.sbatch("--hold", "--array=1-99:7")
    assert counts(api.job(stepped)) == {"PENDING": 15}
    assert api.job(f"{stepped}_92").state == State.PENDING
    wait_for(lambda: api.result(f"{stepped}_93").outcome == Outcome.NOT_FOUND)

    squares = [n * n for n in range(60)]
    ragged = cluster.sbatch("--hold", f"--array={','.join(map(str, squares))}")
    assert counts(api.job(f"{ragged}_[3000-4000]")) == {"PENDING": 5}
    assert api.result(ragged, with_parts=True).parts[0].job.tasks.endswith(",3364,3481")


def test_an_array_of_100000_pending_tasks_is_one_record(cluster, api):
    array = cluster.sbatch("--hold", "--array=1-100000", "--job-name=huge")
    assert counts(api.job(array)) == {"PENDING": 100_000}
    assert api.job(f"{array}_99999").state == State.PENDING
    assert api.listed(names=["huge"]) == [f"{array}_[1-100000]"]
    assert 0 < api.status().jobs < 1000


def test_a_heterogeneous_job_resolves_whole_by_part_and_by_number(cluster, api):
    job = cluster.sbatch("--hold", "-n1", ":", "-n2")
    second = api.job(f"{job}+1")
    assert (second.kind, second.parent_id, second.index) == (Kind.HET_COMPONENT, int(job), 1)
    assert api.job(str(second.job_id)).id == f"{job}+1"
    wait_for(lambda: api.result(f"{job}+2").outcome == Outcome.NOT_FOUND)
    whole = api.result(job, with_parts=True)
    assert counts(whole.job) == {"PENDING": 2}
    assert [part.key for part in whole.parts] == [f"{job}+0", f"{job}+1"]

    watch = api.watch(job, f"{job}+1").synced()
    cluster.run("scancel", job)
    assert watch.ending(f"{job}+1").state == State.CANCELLED
    assert counts(watch.ending(job)) == {"CANCELLED": 2}


def test_odd_names_and_reasons_arrive_whole_and_spoil_no_batch(cluster, proxy, api):
    names = ["a|b", "two\nlines", 'q"\\ \t', "żółć 計算", "\x1b[31m", "bad\udcff"]
    jobs = [cluster.sbatch("--hold", f"--job-name={name}") for name in names]
    expected = [*names[:-1], "bad\ufffd"]
    assert [result.job.name for result in api.get(*jobs).results] == expected
    assert [job["name"] for job in proxy.json("get", *jobs)] == expected
    assert api.listed(names=names[:2]) == jobs[:2]

    cluster.run("scontrol", "update", "node=n1", "state=drain", "reason=out of order")
    try:
        stuck = cluster.sbatch("--nodelist=n1")
        waiting = api.watch(stuck).until(stuck, lambda result: result.job.reason).job
        assert (waiting.state, waiting.final) == (State.PENDING, False)
    finally:
        cluster.run("scontrol", "update", "node=n1", "state=resume")
