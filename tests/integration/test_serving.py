"""How the daemon is reached and run: TLS, grpcurl, site-wide and personal."""

import json
import pwd
import re
import subprocess
import time
from pathlib import Path

import pytest

from cluster import Cluster, Proxy, User, program, run, wait_for
from cluster.api import Api, Outcome, State


def grpcurl(proxy, *arguments):
    cert, key = proxy.certificate()
    *options, target = arguments
    tls = ["-max-time=90", f"-cacert={proxy.ca}", f"-cert={cert}", f"-key={key}"]
    return ["grpcurl", *tls, *options, proxy.tls_address, target]


def test_grpcurl_finds_the_services_and_gets_a_job_with_no_proto_file(cluster, proxy):
    assert "slurmstatus.v1.JobService" in cluster.out(*grpcurl(proxy, "list")).split()
    health = cluster.out(*grpcurl(proxy, "grpc.health.v1.Health/Check"))
    assert json.loads(health) == {"status": "SERVING"}

    job = cluster.sbatch("--hold")
    request = json.dumps({"ids": [job]})
    reply = cluster.out(*grpcurl(proxy, "-d", request, "slurmstatus.v1.JobService/GetJobs"))
    assert json.loads(reply)["results"][0]["job"]["state"] == "JOB_STATE_PENDING"


def test_grpcurl_watches_a_job_to_its_end(cluster, proxy):
    job = cluster.sbatch_gated()
    request = json.dumps({"ids": [job]})
    command = grpcurl(proxy, "-d", request, "slurmstatus.v1.JobService/WatchJobs")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        try:
            assert any('"synced"' in line for line in client.stdout)
            cluster.open_gate(job)
            assert any("JOB_STATE_COMPLETED" in line for line in client.stdout)
        finally:
            client.kill()


def test_the_caller_is_known_from_the_kernel_or_the_certificate(proxy, api, users):
    assert api.status().caller == "root"
    assert proxy.json("status", user=users[0])[0]["caller"] == users[0].name
    with Api(proxy, users[1]) as remote:
        assert remote.status().caller == users[1].name


@pytest.mark.usefixtures("users")
def test_under_root_the_process_that_faces_clients_is_unprivileged(proxy, api):
    assert api.status().mode == "site"
    lines = Path(f"/proc/{proxy.pid}/status").read_text().splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
    assert int(status["CapEff"][0], 16) == 0


@pytest.mark.usefixtures("users")
def test_with_no_account_of_its_own_it_shares_nothing_with_nobody():
    nobody = User.named("nobody")
    with Cluster(conf=["PrivateData=jobs"], accounting=False) as private, Proxy(private) as proxy:
        job = private.sbatch("--hold")
        owner = proxy.state_dir.stat().st_uid
        assert {entry.pw_name for entry in pwd.getpwall() if entry.pw_uid == owner} <= {
            "slurm-status"
        }
        assert proxy.statusctl("get", job).returncode == 0
        assert proxy.statusctl("get", job, user=nobody).returncode == 3
        secrets = [proxy.state_dir / name for name in ("ca.key", "token.key", "journal.sqlite")]
        for path in [*secrets, Path(f"/proc/{proxy.pid}/mem")]:
            assert "denied" in run("cat", path, user=nobody, check=False).stderr
        for command in (["touch", proxy.state_dir / "new"], ["sh", "-c", f"kill -0 {proxy.pid}"]):
            assert run(*command, user=nobody, check=False).returncode != 0


def test_the_journal_follows_a_change_of_account(cluster, users):
    with Proxy(cluster) as proxy:
        proxy.restart("--user", users[3].name)
        assert (proxy.state_dir / "journal.sqlite").stat().st_uid == users[3].uid
        assert "history is off" not in proxy.log()


@pytest.mark.usefixtures("users")
def test_clients_trust_the_site_socket_of_a_daemon_with_no_account(cluster):
    if run("unshare", "--mount", "true", check=False).returncode != 0:
        pytest.skip("needs a mount namespace, for a /run of its own")
    proxy = Proxy(cluster)
    private_run = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs run /run && exec "$@"', "-"]
    proxy.command = [*private_run, proxy.program, "--state-dir", proxy.state_dir]
    try:
        proxy.start(wait=False)
        wait_for(lambda: "is listening" in proxy.log())
        inside = ["nsenter", f"--target={proxy.pid}", "--mount", program("bin/statusctl")]
        assert "site" in run(*inside, "status", env=cluster.env).stdout
    finally:
        proxy.close()


def test_a_personal_proxy_serves_its_owner_their_own_jobs(cluster, users):
    owner, other = users[:2]
    own, foreign = (cluster.sbatch("--hold", user=user) for user in (owner, other))
    with Proxy(cluster, user=owner) as proxy, Api(proxy, owner) as api:
        assert api.status().mode == "personal"
        assert api.listed() == [own]
        assert api.result(foreign).outcome == Outcome.NOT_FOUND
        assert proxy.json("get", own, user=owner)[0]["state"] == "PENDING"
        assert proxy.statusctl("get", own, "--timeout=1", user=other).returncode != 0


def test_a_personal_proxy_calls_once_a_second_at_most_and_never_when_idle(cluster, users):
    owner = users[2]
    job = cluster.sbatch("--hold", user=owner)

    def calls():
        return int(re.search(rf"\s{owner} +\( *\d+\) count:(\d+)", cluster.out("sdiag"))[1])

    def calls_stop():
        before = calls()
        time.sleep(4)
        return calls() == before

    with Proxy(cluster, user=owner) as proxy, Api(proxy, owner) as api:
        api.job(job)
        started, before = time.monotonic(), calls()
        while time.monotonic() < started + 4:
            assert api.job(job).state == State.PENDING
            assert job in api.listed()
        assert 0 < calls() - before <= time.monotonic() - started + 2
        wait_for(calls_stop)


@pytest.mark.parametrize(
    ("flags", "named"),
    [(["--no-such-flag"], "no-such-flag"), (["--config", "typo.conf"], "sokcet")],
)
def test_an_unknown_flag_or_key_is_named(cluster, flags, named):
    (cluster.work_dir / "typo.conf").write_text("[statusd]\nsokcet = /nowhere\n")
    private = ["--socket", cluster.dir / "s.sock", "--state-dir", cluster.dir / "s"]
    done = cluster.run(program("bin/slurm-statusd"), *private, *flags, check=False)
    assert done.returncode == 2
    assert named in done.stderr


def test_pages_cover_a_list_exactly_once(cluster, api):
    jobs = [cluster.sbatch("--hold", "--job-name=paged") for _ in range(10)]
    request, seen = {"filter": {"names": ["paged"]}, "page_size": 3, "fields": ["name"]}, []
    for _ in range(4):
        page = api.call("JobService.ListJobs", **request)
        request["page_token"] = page.next_page_token
        seen += page.jobs
    assert not page.next_page_token
    assert [(job.id, job.name, job.user) for job in seen] == [(job, "paged", "") for job in jobs]
