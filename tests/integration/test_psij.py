"""Unmodified PSI/J on the drop-in squeue. It takes a job that is not listed for completed."""

import sys

import pytest

from engines import cancel_during_outage, engine_env, running

pytestmark = pytest.mark.no_sanitizer

WORKFLOW = """
from pathlib import Path
from psij import Job, JobExecutor, JobSpec
from psij.executors.batch.slurm import SlurmExecutorConfig

config = SlurmExecutorConfig(
    work_directory=Path.cwd(), initial_queue_polling_delay=0, queue_polling_interval=1,
    queue_polling_error_threshold=1000,
)
executor = JobExecutor.get_instance("slurm", config=config)
scripts = {"good": "true", "bad": "exit 3", "doomed": "echo $SLURM_JOB_ID >doomed.id; sleep 600"}
jobs = {}
for name, script in scripts.items():
    Path(name).write_text(script)
    jobs[name] = Job(JobSpec(executable="/bin/sh", arguments=[name], directory=Path.cwd()))
    executor.submit(jobs[name])
print({name: str(job.wait().state) for name, job in jobs.items()})
"""


def test_each_job_gets_its_true_result(cluster, proxy, tmp_path):
    env = engine_env(proxy, tmp_path, drop_ins=True) | {"SLURM_STATUS_DROPIN": "strict"}
    with running(sys.executable, "-c", WORKFLOW, cwd=tmp_path, env=env) as engine:
        cancel_during_outage(cluster, proxy, engine.wait_for_file(tmp_path / "doomed.id"))
        assert engine.wait() == 0
    assert "{'good': 'COMPLETED', 'bad': 'FAILED', 'doomed': 'CANCELED'}" in engine.output()
