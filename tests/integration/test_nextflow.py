"""Real Nextflow with our plugin."""

import csv

import pytest

from cluster import ROOT, Cluster, Proxy, run, wait_for
from engines import cancel_during_outage, engine_env, record_status_commands, running

pytestmark = pytest.mark.no_sanitizer

# Neither the held job nor the killed one writes an exit file. The whole process group is killed,
# since the test cluster cannot track a job's orphans.
PIPELINE = """
process good { script: "true" }
process bad { script: "exit 3" }
process held {
    clusterOptions '--hold'
    script: "true"
}
process killed {
    script: "echo yes >${launchDir}/started; until rm ${launchDir}/gate; do sleep .2; done; " +
            'kill -KILL -- -$SLURM_TASK_PID'
}
workflow { good(); bad(); held(); killed() }
"""
CONFIG = """
plugins { id 'nf-slurm-status@0.1.0' }
process { executor = 'slurm'; errorStrategy = 'ignore'; memory = '10 MB' }
executor { pollInterval = '500ms'; exitReadTimeout = '1h' }
trace { enabled = true; file = 'trace.tsv'; fields = 'process,status,exit' }
"""
OPENED = ["java.lang", "java.io", "java.nio", "java.net", "java.util", "java.nio.file.spi"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The plugin in plugins/, and Nextflow itself in dependency/."""
    output = tmp_path_factory.mktemp("nextflow")
    goals = ["compile", "dependency:copy-dependencies", "-DincludeScope=runtime"]
    run(
        "mvn", "-B", "-q", "-f", ROOT / "client/nextflow", f"-Doutput={output}", *goals, timeout=280
    )
    return output


def nextflow(built, folder, env, pipeline):
    (folder / "main.nf").write_text(pipeline)
    (folder / "nextflow.config").write_text(CONFIG)
    env = env | {
        "NXF_OFFLINE": "true",
        "NXF_DISABLE_CHECK_LATEST": "true",
        "NXF_HOME": str(folder / "home"),
        "NXF_PLUGINS_DIR": str(built / "plugins"),
        "NXF_ANSI_LOG": "false",
    }
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{built}/dependency/*"]
    java += [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in [*OPENED, "sun.nio.fs"]]
    return running(*java, "nextflow.cli.Launcher", "run", "main.nf", cwd=folder, env=env)


def trace(folder):
    with (folder / "trace.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["process"]: (row["status"], row["exit"]) for row in rows}


def test_tasks_that_leave_no_exit_file_are_noticed(built, cluster, proxy, tmp_path):
    with nextflow(built, tmp_path, engine_env(proxy, tmp_path), PIPELINE) as engine:
        engine.wait_for_file(tmp_path / "started")
        held = wait_for(lambda: cluster.out("squeue", "-h", "-o%i", "--name=nf-held").strip())
        cancel_during_outage(cluster, proxy, held)
        (tmp_path / "gate").touch()
        assert engine.wait() == 0
    results = trace(tmp_path)
    assert results["good"] == ("COMPLETED", "0")
    assert results["bad"] == ("FAILED", "3")
    assert results["killed"] == ("FAILED", "137")
    assert results["held"][0] == "FAILED"
    assert "of killed ended as FAILED" in engine.output()
    assert f"Slurm job {held} of held ended as CANCELLED" in engine.output()


@pytest.mark.slow
@pytest.mark.parametrize("reachable", [True, False])
def test_squeue_runs_only_without_a_proxy(built, proxy, tmp_path, reachable):
    env = engine_env(proxy, tmp_path)
    if not reachable:
        env["SLURM_STATUS_ADDRESS"] = f"unix:{tmp_path}/none"
    commands = record_status_commands(tmp_path, env)
    pipeline = """
    process task {
        array 2
        input: val n
        script: "sleep 3"
    }
    workflow { task(Channel.of(1, 2)) }
    """
    with nextflow(built, tmp_path, env, pipeline) as engine:
        assert engine.wait() == 0
    assert trace(tmp_path) == {"task": ("COMPLETED", "0")}
    assert ("squeue" in commands.read_text()) == (not reachable)
    assert engine.output().count("Polling Slurm until that changes") == (not reachable)


@pytest.mark.slow
def test_a_task_that_vanishes_without_a_record_fails(built, tmp_path):
    pipeline = PIPELINE.replace("good(); bad(); held(); killed()", "held(); good()")
    with (
        Cluster(accounting=False, conf=["MinJobAge=2"]) as cluster,
        Proxy(cluster) as proxy,
        nextflow(built, tmp_path, engine_env(proxy, tmp_path), pipeline) as engine,
    ):
        wait_for(lambda: (tmp_path / "trace.tsv").exists() and "good" in trace(tmp_path))
        held = cluster.out("squeue", "-h", "-o%i", "--name=nf-held").strip()
        with proxy.killed():
            cluster.run("scancel", held)
            cluster.wait_purged(held)
        assert engine.wait() == 0
    assert trace(tmp_path)["held"][0] == "FAILED"


@pytest.mark.slow
def test_a_task_on_another_cluster_is_not_taken_for_the_local_job(built, cluster, proxy, tmp_path):
    pipeline = PIPELINE.replace("'--hold'", "'--hold --clusters=beta'")
    pipeline = pipeline.replace("good(); bad(); held(); killed()", "held()")
    local = cluster.sbatch("--hold")
    with (
        Cluster(name="beta", join=cluster, conf=[f"FirstJobId={local}"]) as beta,
        Proxy(beta) as beta_proxy,
    ):
        (tmp_path / "client.conf").write_text(f"[beta]\naddress = {beta_proxy.address}\n")
        env = engine_env(proxy, tmp_path) | {"SLURM_STATUS_CONFIG": f"{tmp_path}/client.conf"}
        with nextflow(built, tmp_path, env, pipeline) as engine:
            beta.wait_state(local, "PENDING")
            beta.run("scancel", local)
            assert engine.wait() == 0
    assert f"Slurm job {local} of held ended as CANCELLED" in engine.output()
