"""When the drop-ins give way to the real programs, and what they say while Slurm is down."""

import shutil

import pytest

from cluster import Cluster, Proxy, program, run, wait_for
from cluster.config import HOST


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["MessageTimeout=2", "PrivateData=jobs", "TrackWCKey=yes"]) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def job(cluster):
    return cluster.sbatch("--hold", "--wckey=mine")


@pytest.fixture
def call(cluster, proxy):
    def call(name, *arguments, mode="explain", user=None, **env):
        env = proxy.env | {"SLURM_STATUS_DROPIN": mode} | env
        ours = program(f"libexec/slurm-status/{name}")
        return cluster.run(ours, *arguments, env=env, user=user, check=False)

    return call


def result(done):
    return done.returncode, done.stdout, done.stderr


def test_an_empty_queue(call, cluster):
    for words in (["scontrol", "show", "job"], ["squeue"]):
        assert result(call(*words, mode="strict")) == result(cluster.run(*words))


def test_explain_says_that_a_call_was_served(call, job):
    done = call("squeue", "-h", "-o%T", "-j", job)
    assert result(done) == (0, "PENDING\n", "slurm-status: squeue: served\n")


def test_a_job_is_listed_as_soon_as_it_is_submitted(call, cluster):
    for _ in range(5):
        new = cluster.sbatch("--hold")
        assert new in call("squeue", "-h", "-o%i", mode="strict").stdout.split()


def test_polling_does_not_reach_the_controller(call, cluster, job):
    before = cluster.rpc_counts()
    for _ in range(100):
        assert call("squeue", "-h", "-o%i", "-j", job, mode="strict").stdout == f"{job}\n"
    asked = cluster.rpc_counts() - before
    assert sum(count for name, count in asked.items() if "JOB" in name) < 100


def test_tracked_wckeys_are_shown(call, cluster, job):
    def priority_line(done):
        return done.stdout.splitlines()[2]

    real = priority_line(cluster.run("scontrol", "show", "job", job))
    assert "WCKey=mine" in real
    assert priority_line(call("scontrol", "show", "job", job, mode="strict")) == real


def test_a_private_job_is_an_invalid_id(call, cluster, job, users):
    for words in (["squeue", "-j", job], ["scontrol", "show", "job", job], ["squeue", "-a"]):
        real = cluster.run(*words, user=users[0], check=False)
        assert result(call(*words, mode="strict", user=users[0])) == result(real)


@pytest.mark.parametrize(
    "words",
    [
        ["squeue", "--help"],
        ["squeue", "--version"],
        ["squeue", "--no-such-option"],
        ["squeue", "--no"],
        ["squeue", "-s"],
        ["squeue", "-P", "-o%i"],
        ["squeue", "-o", "%i %-5j"],
        ["squeue", "-O", "nonsense"],
        ["squeue", "-t", "nonsense"],
        ["squeue", "-u", "no-such-user"],
        ["squeue", "-j", "x"],
        ["squeue", "-j", "0"],
        ["squeue", "-j", "99999999999999999999"],
        ["squeue", "-n", ""],
        ["squeue", "-M", "elsewhere"],
        ["squeue", "stray"],
        ["squeue", "-w", "n1"],
        ["squeue", "-w", "n[1-"],
        ["scontrol", "ping"],
        ["scontrol", "show", "partition"],
        ["scontrol", "show", "job", "1,2"],
    ],
    ids=" ".join,
)
def test_what_is_not_understood_is_passed_on(call, cluster, job, words):
    assert result(call(*words, mode="")) == result(cluster.run(*words, check=False))
    strict = call(*words, mode="strict")
    assert (strict.returncode, strict.stdout) == (125, "")
    assert "not served" in strict.stderr


def test_a_write_is_passed_on(call, cluster, job):
    done = call("scontrol", "update", f"job={job}", "Comment=written")
    assert done.returncode == 0
    assert "passed on to" in done.stderr
    assert cluster.out("squeue", "-h", "-o%k", "-j", job) == "written"


@pytest.mark.parametrize(
    "env",
    [
        {"SLURM_STATUS_ADDRESS": "unix:{dir}/no.sock"},
        {"SLURM_CONF": "{dir}/other.conf"},
        {"SQUEUE_PRIORITY": "1"},
    ],
    ids=str,
)
def test_the_environment_can_rule_the_proxy_out(call, cluster, job, env):
    text = cluster.conf_file.read_text()
    cluster.write("other.conf", text.replace("ClusterName=test", "ClusterName=other"))
    env = {name: value.format(dir=cluster.dir) for name, value in env.items()}
    done = call("squeue", "-h", "-o%i", "-j", job, **env)
    assert done.stdout == f"{job}\n"
    assert "passed on to" in done.stderr


def test_copies_and_wrappers_on_the_path_start_no_loop(call, cluster):
    ours = program("libexec/slurm-status/squeue")
    for folder in ("copy", "wrapper"):
        (cluster.dir / folder).mkdir()
    shutil.copy(ours, cluster.dir / "copy")
    cluster.write("wrapper/squeue", f'#!/bin/sh\nexec {ours} "$@"\n')
    path = f"{ours.parent}:{cluster.dir}/copy:{cluster.dir}/wrapper:{cluster.env['PATH']}"
    assert result(call("squeue", "-V", mode="", PATH=path)) == result(cluster.run("squeue", "-V"))

    missing = call("squeue", "-V", SLURM_STATUS_SLURM_BIN=str(ours.parent))
    assert missing.returncode == 127
    assert "was not found" in missing.stderr


def test_a_misspelt_switch_is_refused(call):
    done = call("squeue", mode="explian")
    assert done.returncode == 125
    assert "`explain` or `strict`" in done.stderr


def test_all_clusters_is_served_only_while_there_is_one():
    with Cluster() as first, Cluster(name="second", join=first), Proxy(first) as proxy:
        ours = program("libexec/slurm-status/squeue")
        env = proxy.env | {"SLURM_STATUS_DROPIN": "strict"}
        for chosen in ("all", "second", "test,second"):
            assert first.run(ours, "-M", chosen, env=env, check=False).returncode == 125
        assert first.run(ours, "-M", "test", env=env).stdout.startswith("CLUSTER: test\n")


@pytest.mark.slurm_versions
@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_an_outage_is_not_an_ending(call, cluster, job, fault):
    def ours(*words):
        return result(call(*words, mode="strict"))

    wait_for(lambda: ours("squeue", "-h", "-o%T", "-j", job) == (0, "PENDING\n", ""))
    with getattr(cluster.slurmctld, fault)():
        real = result(cluster.run("squeue", "-j", "9999", check=False))
        assert real[2].startswith("slurm_load_jobs error: ")
        assert ours("squeue", "-j", "9999") == real
        assert ours("squeue") == real
        assert ours("scontrol", "show", "job", "9999") == real
        assert ours("squeue", "-h", "-o%T", "-j", job) == (0, "PENDING\n", "")
        assert "JobState=PENDING" in ours("scontrol", "show", "job", job)[1]
        real = result(cluster.run("scontrol", "show", "config", check=False))
        assert ours("scontrol", "show", "config") == real
    wait_for(lambda: ours("squeue")[0] == 0)


def test_a_listing_of_several_pages_is_whole_and_in_order():
    with Cluster(accounting=False) as cluster, Proxy(cluster) as proxy:
        # 4 MB of comments, nearly all in one array.
        array = cluster.sbatch("--hold", "--array=1-4000")
        cluster.sbatch("--hold")
        cluster.run("scontrol", "update", f"job={array}_[1-3990]", "Comment=" + "x" * 1000)
        ours = program("libexec/slurm-status/squeue")
        env = proxy.env | {"SLURM_STATUS_DROPIN": "strict"}
        words = ["-h", "-r", "-o%i %A %k"]
        real = cluster.out("squeue", *words)
        assert len(real) > 4_000_000
        wait_for(lambda: cluster.out(ours, *words, env=env) == real)
        assert cluster.out(ours, "-o%i %K %k", env=env) == cluster.out("squeue", "-o%i %K %k")


def test_a_personal_proxy_does_not_answer_for_other_users(users):
    me, other = users[:2]
    with Cluster(accounting=False) as cluster, Proxy(cluster, user=me, listen=False) as proxy:
        mine, theirs = (cluster.sbatch("--hold", user=user) for user in (me, other))
        env = proxy.env | {"SLURM_STATUS_DROPIN": "explain"}
        # The first call of all, with nothing but the proxy to say which cluster this is.
        bare = {name: value for name, value in env.items() if name != "SLURM_CONF"}
        first = run(program("libexec/slurm-status/squeue"), "--me", "-ho%i", env=bare, user=me)
        assert (first.stdout, first.stderr) == (f"{mine}\n", "slurm-status: squeue: served\n")
        for how, name, *words in (
            ("served", "squeue", "--me"),
            ("served", "squeue", "-j", mine),
            ("passed on", "squeue"),
            ("passed on", "squeue", "-u", f"{me},{other}"),
            ("passed on", "squeue", "-j", f"{mine},{theirs}"),
            ("passed on", "scontrol", "show", "job", theirs),
        ):
            done = cluster.run(program(f"libexec/slurm-status/{name}"), *words, env=env, user=me)
            assert how in done.stderr
            assert done.stdout == cluster.run(name, *words, user=me).stdout


def test_a_limit_is_not_passed_on(call, job):
    done = call("squeue", "-n", ",".join(f"name{n}" for n in range(5000)))
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("squeue: error: ")


def test_a_denial_is_not_passed_on(cluster, proxy):
    env = proxy.tls_env() | {"SLURM_STATUS_TOKEN": "wrong", "SLURM_STATUS_DROPIN": "explain"}
    env = {name: value for name, value in env.items() if not name.endswith(("_CERT", "_KEY"))}
    done = cluster.run(program("libexec/slurm-status/squeue"), env=env, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("squeue: error: ")


@pytest.mark.slurm_versions
def test_show_config_says_that_a_backup_is_down(users):
    hosts = [f"SlurmctldHost={HOST}(127.0.0.1)", "SlurmctldHost=spare(127.0.0.2)"]
    with Cluster(conf=hosts, accounting=False) as cluster, Proxy(cluster) as proxy:
        env = proxy.env | {"SLURM_STATUS_DROPIN": "strict"}
        ours = program("libexec/slurm-status/scontrol")
        real = cluster.run("scontrol", "show", "config", user=users[0], check=False)
        served = cluster.run(ours, "show", "config", env=env, user=users[0], check=False)
        assert "at spare is DOWN" in real.stdout
        assert served.stdout.splitlines()[1:] == real.stdout.splitlines()[1:]
        assert (served.returncode, served.stderr) == (real.returncode, real.stderr)
