"""Jobs that the controller has forgotten, and ids that it uses again."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.api import Api, Outcome, State, counts

pytestmark = pytest.mark.slurm_versions


@pytest.fixture(scope="module")
def cluster():
    # Only backfill starts a heterogeneous job, and each component needs a node of its own.
    backfill = "SchedulerParameters=batch_sched_delay=0,bf_interval=1"
    with Cluster(conf=["MinJobAge=2", "MessageTimeout=5", backfill], nodes=["n1", "n2"]) as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    """Without a journal, whose queries would be counted with the clients'."""
    with Proxy(cluster, "--history-retention=0") as started:
        yield started


@pytest.fixture(scope="module")
def purged(cluster, proxy):
    """Jobs that ended and were purged while `proxy` ran and nobody asked about them."""
    jobs = SimpleNamespace(
        failed=cluster.sbatch(script="exit 3"),
        cancelled=cluster.sbatch("--hold"),
        array=cluster.sbatch("--array=1-40", script="exit $((SLURM_ARRAY_TASK_ID == 7))"),
        het=cluster.sbatch("-n1", ":", "-n1", script="true"),
        partly=cluster.sbatch("--array=1-3", script="[ $SLURM_ARRAY_TASK_ID != 3 ] || sleep 600"),
    )
    cluster.run("scancel", jobs.cancelled)
    wait_for(lambda: cluster.out("squeue", "-h", "-tall", "-o%i") == f"{jobs.partly}_3")
    wait_for(
        lambda: len(cluster.out("sacct", "-nXP", "-sCD,F", "-Snow-1hour", "-Enow").split()) > 44
    )
    return jobs


@pytest.fixture(params=["running all along", "started since"])
def either(request, cluster, purged, api):
    if request.param == "running all along":
        yield api
    else:
        with Proxy(cluster) as new, Api(new) as new_api:
            yield new_api


def test_results_outlive_the_controllers_records(purged, either):
    failed = either.job(purged.failed)
    assert (failed.state, failed.final, failed.exit_code, failed.signal) == (State.FAILED, 1, 3, 0)
    assert 0 < failed.start_time <= failed.end_time
    assert either.watch(purged.failed).ending(purged.failed).exit_code == 3
    assert either.job(purged.cancelled).state == State.CANCELLED
    assert either.job(f"{purged.array}_7").exit_code == 1
    assert counts(either.job(purged.array)) == {"COMPLETED": 39, "FAILED": 1}
    assert counts(either.job(purged.het)) == {"COMPLETED": 2}
    assert either.job(f"{purged.het}+1").final
    assert purged.failed not in either.listed()


def test_a_live_arrays_counts_include_its_purged_tasks(purged, either):
    parent = either.job(purged.partly)
    assert (counts(parent), parent.final) == ({"COMPLETED": 2, "RUNNING": 1}, False)
    assert either.job(f"{purged.partly}_1").state == State.COMPLETED


def test_who_cancelled_is_a_field_and_not_part_of_the_state(cluster, purged):
    with Proxy(cluster) as new, Api(new) as api:
        job = api.job(purged.cancelled)
    assert (job.state, job.final, job.cancelled_by) == (State.CANCELLED, True, str(job.uid))


def test_many_clients_asking_for_purged_jobs_make_few_queries_and_then_none(cluster, purged):
    def queries():
        return cluster.dbd_rpc_counts()["DBD_GET_JOBS_COND"]

    def ask_at_once():
        tasks = [f"{purged.array}_{n % 40 + 1}" for n in range(1000)]
        with ThreadPoolExecutor(100) as clients:
            assert all(result.job.final for result in clients.map(api.result, tasks))

    with Proxy(cluster) as new, Api(new) as api:
        before = queries()
        ask_at_once()
        after = queries()
        assert 0 < after - before <= 10
        ask_at_once()
        assert queries() == after


def test_a_purged_job_is_unknown_not_missing_while_accounting_is_down(cluster, purged):
    with Proxy(cluster) as new, Api(new) as api:
        with cluster.slurmdbd.stopped():
            assert api.result(purged.failed).outcome == Outcome.UNAVAILABLE
            watch = api.watch(purged.failed)
            watch.until(purged.failed, lambda result: result.outcome == Outcome.UNAVAILABLE)
        assert watch.ending(purged.failed).exit_code == 3
        assert Outcome.NOT_FOUND not in {result.outcome for result in watch.results()}


def test_jobs_that_the_controller_drops_do_not_run_for_ever(cluster, api):
    job = cluster.sbatch()
    watch = api.watch(job)
    watch.until(job, state=State.RUNNING)
    cluster.wait_accounted(job, "RUNNING")
    cluster.slurmctld.restart("-c")
    assert watch.ending(job).state != State.COMPLETED


def test_a_new_job_never_gets_the_ending_of_an_old_one_with_its_id(users):
    with Cluster() as cluster, Proxy(cluster) as proxy, Api(proxy) as api:
        old = cluster.sbatch(script="exit 3", user=users[0])
        assert api.watch(old).ending(old).exit_code == 3
        cluster.wait_accounted(old, "FAILED")
        with cluster.slurmctld.stopped():
            for saved in (cluster.dir / "state").glob("job_state*"):
                saved.unlink()
        new = cluster.sbatch("--hold", user=users[1])
        assert new == old
        watch = api.watch(new).synced()
        for job in (watch.results(new)[-1].job, api.job(new)):
            assert (job.state, job.final, job.user) == (State.PENDING, False, users[1].name)
        assert api.listed() == [new]
