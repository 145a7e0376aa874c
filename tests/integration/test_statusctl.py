"""statusctl and libslurmstatus against real Slurm."""

import json
import os
import pty
import re
import subprocess

import pytest

from cluster import ROOT, Cluster, Proxy, build_dir, free_port, program, run, wait_for
from cluster.process import command_line
from engines import FIRST_TASK_ENDS, run_first_task_during_outage


@pytest.fixture(scope="module")
def jobs(cluster, proxy):
    made = {
        "good": cluster.sbatch("-Jgood", script="true"),
        "bad": cluster.sbatch("-Jbad", script="exit 7"),
        "held": cluster.sbatch("--hold", "-Jheld\x1b[2J\x07日本"),
    }
    proxy.statusctl("wait", made["good"], made["bad"])
    # A new proxy calls no job absent until it has seen accounting caught up.
    wait_for(lambda: proxy.statusctl("get", "999999").returncode == 3)
    return made


def lines_until(client, text):
    seen = ""
    while text not in seen:
        line = client.stdout.readline()
        assert line, seen + client.stderr.read()
        seen += line
    return seen


def over_munge(proxy):
    return {"SLURM_STATUS_ADDRESS": proxy.tls_address, "SLURM_STATUS_CA": str(proxy.ca)}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("get {good} {bad} {held}", 0),
        ("wait {good} {good}", 0),
        ("wait {good} {bad}", 1),
        ("watch {bad}", 1),
        ("get 12x", 2),
        ("wait 12x 12x", 2),
        ("wait {good};elsewhere", 2),
        ("get -M elsewhere {good}", 2),
        ("list --state sleeping", 2),
        ("list --user=", 2),
        ("get --fields colour {good}", 2),
        ("get --colour {good}", 2),
        ("wait --timeout soon {good}", 2),
        ("wait --timeout 1h30 {good}", 2),
        ("history --at now-1h30", 2),
        ("wait --timeout 1.5Hours {good}", 0),
        ("get 999999", 3),
        ("wait 999999", 3),
        ("get --address unix:/nonexistent/socket 1", 4),
        ("watch --address unix:/nonexistent/socket 1", 4),
        ("wait --timeout 0.3 {held}", 124),
    ],
)
def test_exit_codes_come_with_one_line(proxy, jobs, arguments, code):
    done = proxy.statusctl(*arguments.format(**jobs).split())
    assert done.returncode == code, done.stderr
    assert len(done.stderr.splitlines()) == (code > 1), done.stderr


def test_one_bad_id_spoils_no_batch(proxy, jobs):
    answers = proxy.json("get", jobs["bad"], "é", "999999", jobs["good"] + ";test")
    assert [a["outcome"] for a in answers] == ["FOUND", "INVALID", "NOT_FOUND", "FOUND"]
    assert {"state": "FAILED", "exit_code": 7, "signal": 0}.items() <= answers[0].items()


@pytest.mark.parametrize(
    "text",
    [
        "{good} {bad}",
        "\ufeff{good},\r\n\r\n{bad}\r\n",
        "Submitted batch job {good}\nSubmitted batch job {bad} on cluster test\n",
        "{good};test\n{bad}",
    ],
)
def test_ids_as_people_and_sbatch_write_them(proxy, jobs, text):
    text = text.format(**jobs)
    for answers in (proxy.json("get", input=text), proxy.json("get", *text.split())):
        assert [a["name"] for a in answers] == ["good", "bad"]


def test_job_names_cannot_drive_the_terminal(proxy, jobs):
    assert "held?[2J?日本" in proxy.statusctl("get", jobs["held"]).stdout
    assert "held\\u001b[2J\\u0007日本" in proxy.statusctl("get", "--json", jobs["held"]).stdout


def test_list_filters_and_fields(proxy, jobs):
    listed = proxy.statusctl("list", "--me", "-tF", "-nbad", "-oid,exit_code", "--no-header")
    assert listed.stdout.split() == [jobs["bad"], "7"]
    (job,) = proxy.json("list", "-ngood", "--fields=exit_code")
    assert job["exit_code"] == 0
    assert "name" not in job


def test_steps(cluster, proxy, jobs):
    cluster.wait_accounted(jobs["bad"], "FAILED")
    steps = wait_for(lambda: proxy.json("get", "--steps", "--max-age=0", jobs["bad"])[0]["steps"])
    assert [(step["step"], step["exit_code"]) for step in steps] == [("batch", 7)]
    assert f"{jobs['bad']}.batch" in proxy.statusctl("get", "--steps", jobs["bad"]).stdout


def test_steps_of_a_range_of_tasks(cluster, proxy):
    array = cluster.sbatch("--array=1-3", script="true")

    def steps(job):
        return [step["job"] for step in proxy.json("get", "--steps", job)[0]["steps"]]

    wait_for(lambda: len(steps(array)) == 3)
    assert steps(f"{array}_[1,3]") == [f"{array}_1", f"{array}_3"]
    table = proxy.statusctl("get", "--steps", f"{array}_[2-3];test").stdout
    assert re.findall(r"_(\d)\.batch", table) == ["2", "3"]


def test_snakemake_form_never_takes_an_outage_for_an_ending(proxy, jobs):
    words = proxy.statusctl("get", "--format=snakemake", *jobs.values(), "999999")
    assert words.stdout.split() == ["success", "failed", "running", "failed"]
    gone = proxy.statusctl("get", "--format=snakemake", "--address=unix:/nonexistent/socket", "1")
    assert (gone.returncode, gone.stdout) == (0, "running\n")


def test_every_identity_over_tls(proxy, jobs):
    token = {"SLURM_STATUS_TOKEN": proxy.statusctl("token").stdout}
    for env in (proxy.tls_env(), over_munge(proxy), over_munge(proxy) | token):
        done = proxy.statusctl("wait", jobs["good"], env=env)
        assert done.returncode == 0, done.stderr


def test_wrong_ca_is_named(proxy, tmp_path):
    ca = tmp_path / "ca.pem"
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run("openssl", "req", "-x509", *new_key, "-subj", "/CN=x", "-keyout", f"{ca}.key", "-out", ca)
    done = proxy.statusctl("get", "1", env=proxy.tls_env() | {"SLURM_STATUS_CA": str(ca)})
    assert done.returncode == 4
    assert re.fullmatch(r".*SLURM_STATUS_CA.*\n", done.stderr)


def test_addresses_are_tried_in_turn(proxy, jobs):
    addresses = f"unix:/nonexistent/socket, 127.0.0.1:{free_port()},{proxy.tls_address}"
    for command in ("get", "wait"):
        done = proxy.statusctl(command, "--address", addresses, jobs["good"], env=proxy.tls_env())
        assert done.returncode == 0, done.stderr


def test_clusters_are_routed_by_the_site_file(cluster, proxy, jobs, tmp_path):
    with Cluster(name="beta", accounting=False) as beta, Proxy(beta, listen=False) as other:
        there = beta.sbatch("-Jthere", script="true")
        site = tmp_path / "client.conf"
        site.write_text(
            f"\ufeffaddress = {proxy.address} # here\r\n[ beta ]\r\naddress={other.address}"
        )
        env = {"SLURM_STATUS_ADDRESS": "", "SLURM_STATUS_CONFIG": str(site)}

        def names(*arguments, **more):
            return sorted(job["name"] for job in proxy.json(*arguments, env=env | more))

        assert names("wait", f"{there};beta", jobs["good"]) == ["good", "there"]
        assert names("get", "-Mbeta", there) == ["there"]
        assert names("list", SLURM_CONF=str(beta.conf_file)) == ["there"]
        site.write_text(f"address = {proxy.address}\n")
        assert names("get", there, SLURM_CONF=str(beta.conf_file)) == []
        site.write_text("adress = x\n")
        assert f"{site}:1: 'adress = x'" in proxy.statusctl("list", env=env).stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_site_file_as_editors_save_it(proxy, tmp_path, end):
    site = tmp_path / "client.conf"

    def complaint(*more, encoding="utf-8"):
        lines = ["# Ours", "[beta]", f"address\u00a0=\u00a0unix:{tmp_path}/none", *more]
        site.write_bytes(end.join(lines).encode(encoding))
        return proxy.statusctl("list", "-Mbeta", env={"SLURM_STATUS_CONFIG": str(site)}).stderr

    assert f"cannot reach the proxy at unix:{tmp_path}/none:" in complaint()
    assert f"{site}:5: 'adress = x'" in complaint("", "adress = x")
    assert "save it as UTF-8" in complaint(encoding="utf-16")


def test_watches_resume_across_a_restart_without_repeats(cluster, proxy):
    job = cluster.sbatch_gated("-Jresumed", then="exit 3")
    by_id = proxy.spawn_statusctl("watch", "--json", job, env=over_munge(proxy))
    by_filter = proxy.spawn_statusctl("watch", "--json", "-nresumed")
    seen = lines_until(by_id, '"RUNNING"')
    lines_until(by_filter, '"RUNNING"')
    with proxy.killed():
        cluster.open_gate(job)
        cluster.wait_state(job, "FAILED")
    lines_until(by_filter, '"final":true')
    changes = [json.loads(line) for line in (seen + by_id.stdout.read()).splitlines()]
    assert by_id.wait() == 1
    assert [change["exit_code"] for change in changes if change["final"]] == [3]


def test_an_ending_outside_the_new_snapshot_is_not_lost(cluster, proxy):
    job = cluster.sbatch("--hold", "-Jleft")
    client = proxy.spawn_statusctl("watch", "--json", "-nleft", "-tpending")
    lines_until(client, '"PENDING"')
    with proxy.stopped():
        cluster.run("scancel", job)
    lines_until(client, '"CANCELLED"')


@pytest.mark.parametrize("released", ["1", "1-3"], ids=["range-shrinks", "range-goes"])
def test_a_task_that_left_its_range_during_an_outage_is_not_lost(cluster, proxy, released):
    array = cluster.sbatch("--hold", "--array=1-3", f"-Jaway{released}", script=FIRST_TASK_ENDS)
    client = proxy.spawn_statusctl("watch", f"-naway{released}", "-tpending", "--timeout=100")
    lines_until(client, "PENDING")
    run_first_task_during_outage(cluster, proxy, array, released)
    lines_until(client, f" {array}_1 COMPLETED")
    cluster.run("scancel", array)


def test_a_watch_renews_its_sign_in(cluster):
    job = cluster.sbatch("--hold")
    with Proxy(cluster, "--token-lifetime", "4s") as brief:
        client = brief.spawn_statusctl("wait", job, env=over_munge(brief))
        assert "reconnecting" in client.stderr.readline()
        cluster.run("scancel", job)
        assert "CANCELLED" in client.stdout.read()
        assert client.wait() == 1


# A private /run and /tmp, in which the only socket is the one given.
ISOLATED = """set -e; mount -t tmpfs none /run; mkdir -p /run/bin "/run/$3"
mount --bind "$1" /run/bin; mount --bind "$2" "/run/$3"; mount -t tmpfs none /tmp; shift 3; "$@"
"""


def test_default_sockets_must_have_a_trusted_server(cluster, users):
    if run("unshare", "--mount", "mount", "-t", "tmpfs", "none", "/run", check=False).returncode:
        pytest.skip("needs a mount namespace")
    env = {"PATH": os.defpath, "XDG_RUNTIME_DIR": "/run/user", "SLURM_STATUS_CONFIG": "/dev/null"}
    with Proxy(cluster, user=users[0], listen=False) as personal:
        (personal.socket.parent / "statusd.sock").symlink_to(personal.socket.name)

        def status(user, folder):
            mounts = [program("bin/statusctl").parent, personal.socket.parent, folder]
            command = command_line(["/run/bin/statusctl", "status"], user)
            isolate = ["unshare", "--mount", "sh", "-c", ISOLATED, "sh", *mounts]
            return run(*isolate, *command, env=env, check=False)

        assert "personal mode" in status(users[0], "user/slurm-status").stdout
        assert "personal mode" in status(users[0], "slurm-status").stdout
        refused = status(None, "user/slurm-status")
    assert refused.returncode == 4
    assert f"served by uid {users[0].uid}" in refused.stderr


def test_live_view(cluster, proxy):
    array = cluster.sbatch("--array=1-4", script="exit $((SLURM_ARRAY_TASK_ID == 2))")
    ours, theirs = pty.openpty()
    command = [program("bin/statusctl"), "watch", array]
    with subprocess.Popen(command, env=proxy.env | {"TERM": "xterm"}, stdout=theirs) as client:
        os.close(theirs)
        screen = b""
        while b"4/4" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert client.returncode == 1
    assert b"[" + b"#" * 18 + b"x" * 6 + b"] 4/4" in screen


def test_completion(proxy):
    def complete(*words):
        script = f"""source {ROOT}/client/statusctl/statusctl.bash
            COMP_WORDS=(statusctl {" ".join(words)}) COMP_CWORD={len(words)}
            _statusctl {program("bin/statusctl")}; echo "${{COMPREPLY[@]}}" """
        return run("bash", "-c", script, env=proxy.env).stdout.split()

    assert complete("wa") == ["wait", "watch"]
    assert complete("list", "--pa") == ["--partition"]


PROGRAM = r"""
#include <slurmstatus.h>
#include <stdio.h>
static bool show(const struct slurmstatus_job *job, void *arg)
{
    return printf("%s %s %s %d\n", (char *)arg, job->name, job->state, job->succeeded);
}
int main(int argc, const char **argv)
{
    struct slurmstatus_error error;
    struct slurmstatus_filter filter = {.names = (const char *[]){"good", NULL}};
    struct slurmstatus *client = slurmstatus_open(NULL, &error);
    int failed = !client || slurmstatus_get(client, argv + 1, argc - 1, 0, show, "get", &error) ||
                 slurmstatus_list(client, &filter, 0, show, "list", &error) ||
                 slurmstatus_wait(client, argv + 1, argc - 1, 0, show, "wait", &error);
    slurmstatus_close(client);
    return failed ? puts(error.message) : 0;
}
"""


def test_the_static_library_leaves_jansson_its_names():
    symbols = run("nm", "--defined-only", "--extern-only", build_dir() / "lib/libslurmstatus.a")
    assert " slurmstatus_open" in symbols.stdout
    assert " json_" not in symbols.stdout


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("finder", ["pkg-config", "cmake"])
def test_the_installed_library(proxy, jobs, tmp_path, finder):
    run("cmake", "--install", build_dir() / "client/lib", "--prefix", tmp_path)
    lib = next(tmp_path.rglob("libslurmstatus.so")).parent
    (tmp_path / "main.c").write_text(PROGRAM)
    env = proxy.env | {"PKG_CONFIG_PATH": f"{lib}/pkgconfig", "LD_LIBRARY_PATH": str(lib)}
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(x C)\nfind_package(SlurmStatus REQUIRED)\n"
        "add_executable(main main.c)\ntarget_link_libraries(main SlurmStatus::slurmstatus)\n"
    )
    build = {
        "pkg-config": "cc main.c -o main $(pkg-config --cflags --libs slurmstatus)",
        "cmake": f"cmake -G Ninja -DCMAKE_PREFIX_PATH={tmp_path} . && ninja",
    }
    run("sh", "-c", build[finder], cwd=tmp_path, env=env)
    assert run(tmp_path / "main", jobs["bad"], env=env).stdout.splitlines() == [
        "get bad FAILED 0",
        "list good COMPLETED 1",
        "wait bad FAILED 0",
    ]
