"""slurm-statusd --check finds each fault of a set-up, and changes nothing."""

import pytest

from cluster import Cluster, program, run


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["MessageTimeout=5"]) as started:
        yield started


def check(cluster, *flags, user=None):
    """Return the exit status, and the lines that say FAILED."""
    folder = cluster.work_dir / f"check-{user}"
    place = ["--socket", folder / "s.sock", "--state-dir", folder, "--listen", "127.0.0.1:1"]
    done = run(
        program("bin/slurm-statusd"),
        "--check",
        *place,
        *flags,
        env=cluster.env,
        user=user,
        check=False,
    )
    assert not folder.exists()
    assert "Sanitizer" not in done.stderr
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    assert (done.returncode == 1) == bool(failures), done.stdout + done.stderr
    return done, "\n".join(failures)


@pytest.mark.slurm_versions
def test_sound_set_up_passes(cluster):
    done, _ = check(cluster)
    assert done.returncode == 0, done.stdout
    for subject in ("config", "privileges", "certificates", "MUNGE", "slurmctld", "slurmdbd"):
        assert subject in done.stdout


def test_ordinary_user_is_told_of_personal_mode(cluster, users):
    done, _ = check(cluster, user=users[0])
    assert done.returncode == 0, done.stdout
    assert "a personal proxy" in done.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert {dir}/none.pem --tls-key {dir}/none.key", "No such file"),
        ("--tls-cert {dir}/slurm.conf --tls-key {dir}/slurm.conf", "holds no certificate"),
        ("--tls-cert {dir}/slurm.conf", "go together"),
        ("--token-key {dir}/slurm.conf", "openssl genpkey"),
        ("--munge-socket {dir}/none.sock", "start munged"),
        ("--state-dir {dir}/slurm.conf/below", "is not a folder"),
        ("--state-dir {dir}/work", "any user can replace"),
        ("--socket {dir}/" + "s" * 100, "shorter --socket"),
        ("--upstream unix:{dir}/none.sock", "start the origin"),
        ("--upstream 127.0.0.1:{port}", "needs --upstream-ca"),
    ],
)
def test_fault_is_named(cluster, flags, cause):
    _, failures = check(cluster, *flags.format(dir=cluster.dir, port=cluster.port).split())
    assert cause in failures


def test_bad_config_is_named(cluster):
    done, _ = check(cluster, "--config", cluster.write("bad.conf", "lisen = a:1\n"))
    assert done.returncode == 2
    assert "lisen" in done.stderr


@pytest.mark.parametrize("daemon", ["slurmdbd", "slurmctld"])
def test_stopped_daemon_is_named(cluster, daemon):
    with getattr(cluster, daemon).stopped():
        _, failures = check(cluster)
    assert failures.split()[1] == daemon
