"""What an administrator installs: the units, `cmake --install` and the .deb packages."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import pytest

from cluster import ROOT, Daemon, build_dir, program, run
from cluster.build import public_temp_dir
from cluster.ports import accepts

pytestmark = pytest.mark.no_sanitizer


@pytest.fixture(scope="module")
def prefix():
    folder = public_temp_dir("prefix-")
    run("cmake", "--install", build_dir(), "--prefix", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("scope", ["system", "user"])
def test_systemd_accepts_the_unit(prefix, scope, tmp_path):
    unit = prefix / f"lib/systemd/{scope}/slurm-statusd.service"
    assert f"ExecStart={prefix}/bin/slurm-statusd\n" in unit.read_text()
    env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = run("systemd-analyze", f"--{scope}", "verify", unit, env=env)
    assert "slurm-statusd" not in done.stdout + done.stderr


def test_installing_shadows_no_slurm_command(prefix):
    assert {path.name for path in (prefix / "bin").iterdir()} == {"slurm-statusd", "statusctl"}
    assert (prefix / "libexec/slurm-status/squeue").exists()


def test_the_example_config_has_only_real_keys():
    keys = re.findall(r"(?m)^#([a-z-]+) = ", (ROOT / "packaging/statusd.conf").read_text())
    flags = re.findall(r"--([a-z-]+)", run(program("bin/slurm-statusd"), "--help").stdout)
    assert keys
    assert set(keys) <= set(flags)


@contextlib.contextmanager
def serving(command, socket, cluster, log):
    daemon = Daemon(
        "slurm-statusd", command, log_file=log, env=cluster.env, ready=lambda: accepts(str(socket))
    )
    try:
        daemon.start()
        yield daemon
    finally:
        daemon.stop()
        print(daemon.log())


def test_the_daemon_works_with_only_the_units_capabilities(prefix, cluster, users):
    unit = (prefix / "lib/systemd/system/slurm-statusd.service").read_text()
    allowed = re.search("CapabilityBoundingSet=(.*)", unit)[1].lower().split()
    bounds = ",".join(["-all", *(f"+{name.removeprefix('cap_')}" for name in allowed)])
    socket = prefix / "run/statusd.sock"
    command = [
        "setpriv",
        f"--bounding-set={bounds}",
        "--no-new-privs",
        prefix / "bin/slurm-statusd",
    ]
    command += ["--socket", socket, "--state-dir", prefix / "state"]
    with serving(command, socket, cluster, prefix / "log"):
        env = cluster.env | {"SLURM_STATUS_ADDRESS": f"unix:{socket}"}
        job = cluster.sbatch(script="true", user=users[0])
        watched = run(prefix / "bin/statusctl", "watch", job, env=env, user=users[0])
    assert "COMPLETED" in watched.stdout


@pytest.fixture(scope="module")
def shipped():
    """An installation in usr/ and the packages in packages/, from a clone that is then removed."""
    folder = public_temp_dir("shipped-")
    clone, build = folder / "clone", folder / "clone/build"
    run("git", "clone", ROOT, clone)
    run("cmake", "-S", clone, "-B", build, "-G", "Ninja")
    run("cmake", "--build", build, "-j2", "--target", "package", timeout=1200)
    run("cmake", "--install", build, "--prefix", folder / "usr")
    shutil.move(build / "packages", folder)
    shutil.rmtree(clone)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_an_installation_outlives_its_clone(shipped, cluster):
    socket = shipped / "run/statusd.sock"
    command = [shipped / "usr/bin/slurm-statusd", "--socket", socket]
    with serving([*command, "--state-dir", shipped / "state"], socket, cluster, shipped / "log"):
        env = cluster.env | {"SLURM_STATUS_ADDRESS": f"unix:{socket}"}
        watched = run(
            shipped / "usr/bin/statusctl", "watch", cluster.sbatch(script="true"), env=env
        )
    assert "COMPLETED" in watched.stdout


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_the_packages_work_in_a_clean_root(shipped, cluster, users):
    root = shipped / "root"
    suite = re.search("VERSION_CODENAME=(.*)", Path("/etc/os-release").read_text())[1]
    mirror = os.environ.get("DEBIAN_MIRROR", "").split()
    run("debootstrap", "--variant=minbase", suite, root, *mirror, timeout=900)
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", root / "etc")
    debs = [f"/{Path(shutil.copy(deb, root)).name}" for deb in shipped.glob("packages/*.deb")]
    # The root sees the cluster's folder and /proc, in mounts that end with the command.
    script = 'for p in /proc "$1"; do mkdir -p "$0$p"; mount --rbind "$p" "$0$p"; done; shift'
    inside = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        f'{script}; exec chroot "$0" "$@"',
        root,
        cluster.dir,
    ]
    install = [*inside, "apt-get", "install", "-qy", "--no-install-recommends"]
    env = cluster.env | {"DEBIAN_FRONTEND": "noninteractive"}

    run(*install, *(deb for deb in debs if "client" in deb), env=env, timeout=600)
    assert "libslurm3" not in run(*inside, "dpkg", "--list").stdout
    run(*install, *debs, "slurm-wlm-basic-plugins", env=env, timeout=600)
    assert not (root / "usr/bin/squeue").exists()

    socket = root / "run/slurm-status/statusd.sock"
    with serving([*inside, "slurm-statusd"], socket, cluster, shipped / "deb.log") as daemon:
        job = cluster.sbatch(script="true", user=users[0])
        as_user = ["setpriv", f"--reuid={users[0].uid}", f"--regid={users[0].gid}", "--init-groups"]
        watched = run(*inside, *as_user, "statusctl", "watch", job, env=cluster.env)
        account = run(*inside, "id", "-u", "slurm-status").stdout.strip()
        assert f"Uid:\t{account}\t" in Path(f"/proc/{daemon.pid}/status").read_text()
    assert "COMPLETED" in watched.stdout
    assert "ExecStart=/usr/bin/" in (root / "lib/systemd/system/slurm-statusd.service").read_text()
