"""The jobcomp hook: a hint that brings endings early, and nothing more."""

import json
import subprocess

import pytest

from cluster import Cluster, Proxy, program, run, wait_for
from cluster.waiting import DEADLINE

HOOK = "libexec/slurm-statusd-hook"
pytestmark = pytest.mark.slurm_versions


@pytest.fixture(scope="module")
def cluster():
    script = '#!/bin/sh\nexec "$(dirname "$0")/chain"\n'
    conf = ["JobCompType=jobcomp/script", "JobCompLoc={dir}/jobcomp"]
    with Cluster(conf=conf, files={"jobcomp": script, "chain": "#!/bin/sh\n"}) as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    # With this TTL only a hint can bring an ending within the tests' deadlines.
    with Proxy(cluster, "--ttl", "1h") as started:
        site_script = f"/bin/sh -c 'echo $JOBID >>{cluster.dir}/chained'"
        hook = f"{program(HOOK)} --socket {started.socket} {site_script}"
        (cluster.dir / "chain").write_text(f"#!/bin/sh\nexec {hook}\n")
        yield started


def watching(proxy, job):
    watcher = proxy.spawn_statusctl("watch", "--json", job)
    assert json.loads(watcher.stdout.readline())["state"] == "PENDING"
    return watcher


@pytest.mark.parametrize("options", [[], ["--array=1-3"]], ids=["job", "array"])
def test_an_ending_arrives_by_the_hook_and_the_site_script_still_runs(cluster, proxy, options):
    job = cluster.sbatch("--hold", *options, script="true")
    watcher = watching(proxy, job)
    cluster.run("scontrol", "release", job)
    chained = cluster.dir / "chained"
    wait_for(lambda: chained.exists() and job in chained.read_text().split())
    cluster.wait_state(job, "\n".join(["COMPLETED"] * (3 if options else 1)))
    assert watcher.wait(DEADLINE) == 0


def test_hints_of_other_users_cause_no_call(cluster, proxy, users):
    job = cluster.sbatch("--hold")
    watching(proxy, job)

    def loads():
        return sum(count for name, count in cluster.rpc_counts().items() if "_JOB_" in name)

    before = loads()
    for _ in range(20):
        run(program(HOOK), "--socket", proxy.socket, env={"JOBID": job}, user=users[0])
    proxy.json("status")
    assert loads() == before
    run(program(HOOK), "--socket", proxy.socket, env={"JOBID": job})
    wait_for(lambda: loads() > before)


def test_the_hook_succeeds_with_no_proxy(tmp_path):
    done = subprocess.run([program(HOOK), "--socket", tmp_path / "none"], env={"JOBID": "1"})
    assert done.returncode == 0
