"""The private cluster that all other integration tests stand on."""

import pytest

from cluster import Cluster, wait_for
from cluster.process import is_alive

pytestmark = [pytest.mark.no_sanitizer, pytest.mark.slurm_versions]


def test_a_job_runs_and_is_accounted_and_calls_are_counted(cluster):
    job = cluster.sbatch(script="exit 3")
    cluster.wait_state(job, "FAILED")
    cluster.wait_accounted(job, "FAILED")
    assert cluster.rpc_counts()["REQUEST_SUBMIT_BATCH_JOB"] >= 1
    assert cluster.dbd_rpc_counts()["DBD_GET_JOBS_COND"] >= 1


def test_a_job_runs_as_another_user(cluster, users):
    job = cluster.sbatch(script="id -un", user=users[0])
    cluster.wait_state(job, "COMPLETED")
    assert (cluster.work_dir / f"slurm-{job}.out").read_text().strip() == users[0].name


def test_a_second_cluster_shares_accounting_and_leaves_nothing_behind(cluster):
    with Cluster(name="second", join=cluster) as second:
        wait_for(lambda: cluster.run("squeue", "-Msecond", check=False).returncode == 0)
        job = second.sbatch(script="echo $$; sleep 600")
        output = second.work_dir / f"slurm-{job}.out"
        pid = int(wait_for(lambda: output.exists() and output.read_text()))
        assert job in cluster.out("squeue", "-Msecond", "-h", "-o%i").split()
    wait_for(lambda: not is_alive(pid))
    assert not second.dir.exists()
