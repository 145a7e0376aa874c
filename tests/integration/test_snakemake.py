"""Real Snakemake: our executor, the stock one on the drop-ins, and cluster-generic."""

import pytest

from cluster import Cluster, Proxy
from engines import (
    cancel_during_outage,
    engine_env,
    record_status_commands,
    running,
    snakemake_env,
)

pytestmark = pytest.mark.no_sanitizer

MIXED = """
rule all:
    input: "good.out", "bad.out", "doomed.out"
rule good:
    output: "good.out"
    shell: "touch {output}"
rule bad:
    output: "bad.out"
    shell: "exit 3"
rule doomed:
    output: "doomed.out"
    shell: "echo $SLURM_JOB_ID >doomed.id; sleep 600"
"""
SINGLE = """
rule good:
    output: "good.out"
    shell: "touch {output}"
"""
# A profile written for the stock executor.
PROFILE = """
executor: slurm
jobs: 3
keep-going: true
scheduler: greedy
slurm-logdir: profile-logs
slurm-no-account: true
default-resources: {mem_mb: 10, runtime: 10}
"""


def prepare(folder, snakefile):
    (folder / "Snakefile").write_text(snakefile)
    (folder / "profile").mkdir()
    (folder / "profile/config.yaml").write_text(PROFILE)


def snakemake(folder, env, *options):
    env = snakemake_env(folder, env)
    return running("snakemake", "--profile=profile", *options, cwd=folder, env=env)


def run_mixed(cluster, proxy, folder, env, *options):
    """Run a good, a failing and a cancelled job across a restart, and return the output."""
    prepare(folder, MIXED)
    with snakemake(folder, env, *options) as engine:
        cancel_during_outage(cluster, proxy, engine.wait_for_file(folder / "doomed.id"))
        assert engine.wait() == 1
    output = engine.output()
    assert [path.name for path in folder.glob("*.out") if "slurm-" not in path.name] == ["good.out"]
    assert "(Rule: good)" in output
    assert "Error in rule bad" in output
    assert "Error in rule doomed" in output
    assert "Error in rule good" not in output
    return output


def test_our_executor_needs_no_status_command(cluster, proxy, tmp_path):
    env = engine_env(proxy, tmp_path)
    commands = record_status_commands(tmp_path, env)
    slow_polls = "--slurm-init-seconds-before-status-checks=600"
    output = run_mixed(cluster, proxy, tmp_path, env, "--executor=slurm-status", slow_polls)
    assert "SLURM status is: 'FAILED'" in output
    assert "SLURM status is: 'CANCELLED'" in output
    assert {log.parent.name for log in tmp_path.glob("profile-logs/**/*.log")} == {
        "rule_bad",
        "rule_doomed",
    }
    assert "--name" not in commands.read_text()
    assert " -j " not in commands.read_text()


@pytest.mark.slow
def test_our_executor_warns_once_and_polls_without_a_proxy(proxy, tmp_path):
    env = engine_env(proxy, tmp_path) | {"SLURM_STATUS_ADDRESS": f"unix:{tmp_path}/none"}
    prepare(tmp_path, SINGLE)
    options = ["--executor=slurm-status", "--slurm-init-seconds-before-status-checks=3"]
    with snakemake(tmp_path, env, *options) as engine:
        assert engine.wait() == 0
    assert engine.output().count("Polling Slurm until that changes") == 1


@pytest.mark.slow
def test_our_executor_follows_the_tasks_of_an_array(proxy, tmp_path):
    snakefile = SINGLE.replace("good.out", "{n}.out")
    prepare(tmp_path, f'rule all:\n    input: "a.out", "b.out", "c.out"\n{snakefile}')
    options = ["--executor=slurm-status", "--slurm-array-jobs=good"]
    with snakemake(tmp_path, engine_env(proxy, tmp_path), *options) as engine:
        assert engine.wait() == 0
    assert "array" in engine.output()
    assert "Polling Slurm" not in engine.output()
    assert len(list(tmp_path.glob("?.out"))) == 3


@pytest.mark.slow
def test_the_stock_executor_on_the_drop_ins(cluster, proxy, tmp_path):
    # With sacct it waits for ever on "CANCELLED by UID", whether sacct is Slurm's or ours.
    options = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2"]
    env = engine_env(proxy, tmp_path, drop_ins=True) | {"SLURM_STATUS_DROPIN": "strict"}
    run_mixed(cluster, proxy, tmp_path, env, *options)


@pytest.mark.slow
def test_the_stock_executor_on_the_drop_in_sacct(proxy, tmp_path):
    env = engine_env(proxy, tmp_path, drop_ins=True)
    commands = record_status_commands(tmp_path, env)
    shim = tmp_path / "shims/sacct"
    strict = 'case "$*" in *--name*) export SLURM_STATUS_DROPIN=strict;; esac\nPATH='
    shim.write_text(shim.read_text().replace("PATH=", strict))
    prepare(tmp_path, SINGLE)
    with snakemake(tmp_path, env, "--slurm-init-seconds-before-status-checks=2") as engine:
        assert engine.wait() == 0
    assert "sacct -X --parsable2" in commands.read_text()


@pytest.mark.slow
def test_cluster_generic_with_statusctl(cluster, proxy, tmp_path):
    options = [
        "--executor=cluster-generic",
        "--cluster-generic-submit-cmd=sbatch --parsable --mem=10",
        "--cluster-generic-status-cmd=statusctl get --format snakemake",
        "--seconds-between-status-checks=1",
    ]
    run_mixed(cluster, proxy, tmp_path, engine_env(proxy, tmp_path), *options)


@pytest.mark.slow
def test_our_executor_fails_a_job_whose_result_is_lost(tmp_path):
    prepare(tmp_path, MIXED)
    options = ["--executor=slurm-status", "--slurm-init-seconds-before-status-checks=600"]
    with (
        Cluster(accounting=False, conf=["MinJobAge=2"]) as cluster,
        Proxy(cluster) as proxy,
        snakemake(tmp_path, engine_env(proxy, tmp_path), *options, "doomed.out") as engine,
    ):
        job = engine.wait_for_file(tmp_path / "doomed.id")
        with proxy.killed():
            cluster.run("scancel", job)
            cluster.wait_purged(job)
        assert engine.wait() == 1
    assert f"SLURM-job '{job}' is gone and its result is unknown" in engine.output()
