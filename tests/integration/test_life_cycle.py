"""Promise 3: final means final."""

import sys

import pytest

from cluster import Cluster, slurm_version
from cluster.api import State

pytestmark = pytest.mark.slurm_versions

FIRST_RUN = '[ -n "$SLURM_RESTART_COUNT" ] ||'

# A job with a file named hold-ID stays COMPLETING until the file is removed.
EPILOG = """#!/bin/sh
while [ -e "{dir}/work/hold-$SLURM_JOB_ID" ]; do /bin/sleep 0.2; done
"""

# Without cgroups nothing enforces a memory limit, so the job sends slurmctld the report that
# slurmstepd sends after the kernel has killed a task.
REPORT_OOM = """
import ctypes, ctypes.util, struct, sys
slurm = ctypes.CDLL(ctypes.util.find_library("slurm"), ctypes.RTLD_GLOBAL)
slurm.slurm_init(None)
job, no_value = int(sys.argv[1]), 0xFFFFFFFE
step = struct.pack("QIII4x", 0, job, no_value, no_value)
sys.exit(slurm.slurm_complete_job(step if sys.argv[2] == "step" else job, 253))
"""


@pytest.fixture(scope="module")
def cluster():
    with Cluster(
        conf=[
            "Epilog={dir}/epilog",
            "RequeueExit=42",
            "RequeueExitHold=43",
            "PreemptType=preempt/partition_prio",
            "PreemptMode=REQUEUE",
        ],
        files={"epilog": EPILOG},
        nodes=["n1", "fragile", "contested CPUs=1"],
        partitions=[
            "main Nodes=n1 Default=YES",
            "fragile Nodes=fragile",
            "requeue Nodes=contested PriorityTier=1 PreemptMode=REQUEUE",
            "cancel Nodes=contested PriorityTier=1 PreemptMode=CANCEL",
            "urgent Nodes=contested PriorityTier=2 PreemptMode=OFF",
        ],
    ) as started:
        yield started


@pytest.fixture(scope="module", autouse=True)
def overdue(cluster):
    """Slurm enforces time limits only every 30 s, so this job starts before the first test."""
    job = cluster.sbatch("--time=1")
    cluster.wait_state(job, "RUNNING")
    cluster.run("scontrol", "update", f"job={job}", "EndTime=now+2")
    return job


def running(api, job):
    watch = api.watch(job)
    watch.until(job, state=State.RUNNING)
    return watch


def completing(result):
    return "COMPLETING" in result.job.flags


def test_a_finished_job_has_its_exit_code_signal_and_times(cluster, api):
    expected = {
        "true": (State.COMPLETED, 0, 0),
        "exit 3": (State.FAILED, 3, 0),
        "exit 137": (State.FAILED, 137, 0),
        "kill -KILL $$": (State.FAILED, 0, 9),
    }
    jobs = {script: cluster.sbatch(script=script) for script in expected}
    watch = api.watch(*jobs.values())
    for script, job in jobs.items():
        ended = watch.ending(job)
        assert (ended.state, ended.exit_code, ended.signal) == expected[script], script
        assert 0 < ended.submit_time <= ended.start_time <= ended.end_time


def test_a_killed_step_shows_under_a_completed_job(cluster, api):
    job = cluster.sbatch(script="srun sh -c 'kill -USR1 $$'; true")
    ended = api.watch(job).ending(job)
    assert (ended.state, ended.exit_code, ended.derived_signal) == (State.COMPLETED, 0, 10)


def test_a_cancelled_job_is_no_success_though_its_exit_code_is_zero(cluster, proxy, api):
    job = cluster.sbatch("--hold")
    cluster.run("scancel", job)
    ended = api.job(job)
    assert (ended.state, ended.final, ended.exit_code) == (State.CANCELLED, True, 0)
    assert proxy.statusctl("wait", job).returncode == 1


def test_a_job_that_runs_out_of_memory_is_no_success(cluster, proxy, api):
    job = cluster.sbatch()
    watch = running(api, job)
    cluster.run(sys.executable, "-c", REPORT_OOM, job, "step" if slurm_version() > (26, 0) else "")
    ended = watch.ending(job)
    assert (ended.state, ended.signal) == (State.OUT_OF_MEMORY, 0)
    assert proxy.json("get", job)[0]["state"] == "OUT_OF_MEMORY"
    assert proxy.statusctl("watch", job).returncode == 1


def test_a_watch_follows_suspension_and_requeue_backwards(cluster, api):
    job = cluster.sbatch("--requeue", script=f"{FIRST_RUN} sleep 600")
    watch = running(api, job)
    for command, state in [("suspend", "SUSPENDED"), ("resume", "RUNNING"), ("requeue", "PENDING")]:
        cluster.run("scontrol", command, job)
        assert not watch.until(job, state=State[state]).job.final
    cluster.rerun_now(job)
    ended = watch.ending(job)
    assert (ended.state, ended.restarts) == (State.COMPLETED, 1)


def test_a_job_is_not_final_while_it_is_completing(cluster, api):
    job = cluster.sbatch_gated()
    hold = cluster.work_dir / f"hold-{job}"
    hold.touch()
    cluster.open_gate(job)
    watch = api.watch(job)
    assert not watch.until(job, completing, state=State.COMPLETED).job.final
    hold.unlink()
    assert "COMPLETING" not in watch.ending(job).flags


@pytest.mark.parametrize(("code", "held"), [(42, False), (43, True)])
def test_a_failure_that_slurm_will_requeue_is_never_final(cluster, api, code, held):
    job = cluster.sbatch_gated("--requeue", then=f"{FIRST_RUN} exit {code}")
    hold = cluster.work_dir / f"hold-{job}"
    hold.touch()
    cluster.open_gate(job)
    watch = api.watch(job)
    watch.until(job, completing, state=State.FAILED)
    hold.unlink()
    requeued = watch.until(job, state=State.PENDING, restarts=1).job
    assert ("SPECIAL_EXIT" in requeued.flags) == held
    cluster.run("scontrol", "release", job)
    cluster.rerun_now(job)
    ended = watch.ending(job)
    assert (ended.state, ended.exit_code, ended.restarts) == (State.COMPLETED, 0, 1)


def test_a_new_watch_does_not_trust_a_cached_ending_of_a_revived_job(cluster, api):
    job = cluster.sbatch("--requeue", script="exit 1")
    first = api.watch(job)
    assert first.ending(job).state == State.FAILED
    cluster.run("scontrol", "requeuehold", job)
    second = api.watch(job).synced()
    snapshot = second.messages[: second.events().index("synced")]
    revived = [result.job for message in snapshot for result in message.changes.results][-1]
    assert (revived.state, revived.final, revived.restarts) == (State.PENDING, False, 1)
    first.until(job, state=State.PENDING, final=False)


def test_a_node_failure_is_final_only_for_a_job_that_is_not_requeued(cluster, api):
    retried = cluster.sbatch("-pfragile", "--requeue", script=f"{FIRST_RUN} sleep 600")
    lost = cluster.sbatch("-pfragile", "--no-requeue")
    watches = {job: running(api, job) for job in (retried, lost)}
    cluster.run("scontrol", "update", "node=fragile", "state=down", "reason=test")
    assert watches[lost].ending(lost).state == State.NODE_FAIL
    watches[retried].until(retried, state=State.PENDING, restarts=1)
    cluster.slurmd["fragile"].restart()  # The node returns to service as it registers.
    cluster.rerun_now(retried)
    assert watches[retried].ending(retried).state == State.COMPLETED


@pytest.mark.parametrize(("mode", "state"), [("requeue", "COMPLETED"), ("cancel", "PREEMPTED")])
def test_preemption_is_final_only_for_a_job_that_is_not_requeued(cluster, api, mode, state):
    job = cluster.sbatch(f"-p{mode}", "--requeue", script=f"{FIRST_RUN} sleep 600")
    watch = running(api, job)
    cluster.sbatch("-purgent", script="true")
    if mode == "requeue":
        watch.until(job, state=State.PENDING, restarts=1)
        cluster.rerun_now(job)
    assert watch.ending(job).state == State[state]


def test_edits_to_a_pending_job_reach_its_watchers(cluster, api):
    job = cluster.sbatch("--hold", "--time=5")
    watch = api.watch(job).synced()
    cluster.run("scontrol", "update", f"job={job}", "name=new", "timelimit=9", "partition=fragile")
    watch.until(job, name="new", time_limit_minutes=9, partition="fragile")
    assert job in api.listed(partitions=["fragile"])
    assert job not in api.listed(partitions=["main"])


def test_a_dependency_that_can_never_be_met_is_not_an_ending(cluster, api):
    job = cluster.sbatch(f"--dependency=afterok:{cluster.sbatch(script='false')}")
    stuck = api.watch(job).until(job, reason="DependencyNeverSatisfied").job
    assert (stuck.state, stuck.final) == (State.PENDING, False)


def test_a_job_that_reaches_its_time_limit_is_no_success(proxy, api, overdue):
    assert api.watch(overdue).ending(overdue).state == State.TIMEOUT
    assert proxy.statusctl("watch", overdue).returncode == 1
