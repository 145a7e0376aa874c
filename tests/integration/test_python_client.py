"""The Python client, against a real proxy and Slurm."""

import asyncio
import contextlib
import json
import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import ROOT, Cluster, Proxy, build_dir, run, wait_for
from engines import (
    FIRST_TASK_ENDS,
    PYTHON_PATH,
    cancel_during_outage,
    python_client,
    run_first_task_during_outage,
    running,
)

pytestmark = pytest.mark.no_sanitizer
ss = python_client()


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["PrivateData=jobs", "MinJobAge=2"]) as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, "--portals", "portal") as started:
        yield started


@pytest.fixture(autouse=True)
def site_file(monkeypatch, tmp_path):
    """An empty site file, so that nothing of this machine's is found."""
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        if name not in ("SLURM_STATUS_BUILD", "SLURM_STATUS_KEEP"):
            monkeypatch.delenv(name)
    path = tmp_path / "client.conf"
    path.touch()
    monkeypatch.setenv("SLURM_STATUS_CONFIG", str(path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setattr("slurm_status._config.SITE_SOCKET", str(tmp_path / "site/statusd.sock"))
    monkeypatch.setattr("slurm_status._config.FALLBACK_SOCKET", f"{tmp_path}/%d/statusd.sock")
    return path


@pytest.fixture
def client(proxy):
    with ss.Client(proxy.address) as opened:
        yield opened


def until(stream, condition):
    return next(item for item in stream if condition(item))


def absent_id(client):
    """A proxy that has just started calls no job absent until it has seen accounting caught up."""
    wait_for(lambda: client.get(999999).results[0].outcome == "NOT_FOUND")
    return "999999"


def test_get_answers_each_id_in_order(cluster, client):
    job = cluster.sbatch("--hold", "--job-name=größe")
    results = client.get(
        [int(job), absent_id(client), "12x", f"{job}\n", f"{job};elsewhere"]
    ).results
    assert [r.outcome for r in results] == ["FOUND", "NOT_FOUND", "INVALID", "FOUND", "INVALID"]
    found = results[0].job
    assert (found.id, found.name, found.state, found.final) == (job, "größe", "PENDING", False)
    assert client.get(job, fields="user").results[0].job == ss.Job(
        id=job, state=ss.JobState.PENDING, user=found.user
    )


def test_list_takes_one_name_or_many_and_refuses_an_unknown_state(cluster, client):
    jobs = [cluster.sbatch("--hold", "--job-name=listed") for _ in range(2)]
    listed = client.list(ss.JobFilter(names="listed", states=["pending"])).jobs
    assert [job.id for job in listed] == jobs
    with pytest.raises(ValueError, match="'asleep' is not one of"):
        client.list(ss.JobFilter(states=["asleep"]))


def test_wait_judges_by_state(cluster, client):
    good, bad = cluster.sbatch(script="true"), cluster.sbatch(script="exit 3")
    cancelled = cluster.sbatch("--hold")
    cluster.run("scancel", cancelled)
    results = client.wait([good, bad, cancelled, "999999"], timeout=90)
    assert [ss.succeeded(result) for result in results] == [True, False, False, False]
    assert [(r.job.state, r.job.exit_code) for r in results[1:3]] == [
        ("FAILED", 3),
        ("CANCELLED", 0),
    ]
    assert client.wait([]) == []


def test_wait_times_out(cluster, client):
    with pytest.raises(TimeoutError):
        client.wait(cluster.sbatch("--hold"), timeout=0.3)


def test_watches_lose_no_ending_when_the_proxy_is_killed(cluster, proxy, client):
    job = cluster.sbatch("--hold", "--job-name=outage")
    by_id = client.watch(job, timeout=120)
    by_filter = client.updates(
        filter=ss.JobFilter(names=["outage"], states=["PENDING"]), timeout=120
    )
    assert next(by_id).job.state == "PENDING"
    until(by_filter, lambda update: update.synced)
    cancel_during_outage(cluster, proxy, job)
    assert [r.job.state for r in by_id if r.job and r.job.final] == ["CANCELLED"]
    until(by_filter, lambda update: update.freshness is None)
    (ending,) = until(by_filter, lambda update: update.results).results
    assert (ending.key, ending.job.state, ending.job.final) == (job, "CANCELLED", True)


def test_a_watch_leaves_a_silent_proxy(cluster, proxy, client, monkeypatch):
    monkeypatch.setattr("slurm_status._connection.SILENCE_SECONDS", 1)
    job = cluster.sbatch("--hold")
    updates = client.updates(job, timeout=120)
    until(updates, lambda update: update.synced)
    with proxy.frozen():
        until(updates, lambda update: update.freshness is None)
    monkeypatch.undo()
    cluster.run("scancel", job)
    assert [r.job.state for u in updates for r in u.results][-1] == "CANCELLED"


def test_a_watch_outlives_its_munge_login(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cluster.env["SLURM_CONF"])
    job = cluster.sbatch("--hold")
    with (
        Proxy(cluster, "--token-lifetime=3s") as brief,
        ss.Client(brief.tls_address, ca=brief.ca) as client,
    ):
        updates = client.updates(job, timeout=120)
        until(updates, lambda update: update.freshness is None)
        cluster.run("scancel", job)
        assert [r.job.state for u in updates for r in u.results][-1] == "CANCELLED"


@pytest.mark.slow
def test_a_filter_reports_the_tasks_of_an_array_that_ran_during_an_outage(cluster, proxy, client):
    array = cluster.sbatch("--hold", "--array=1-2", "--job-name=gone", script="true")
    watch = client.watch(filter=ss.JobFilter(names=["gone"]), timeout=120)
    assert next(watch).job.kind == "ARRAY_RANGE"
    with proxy.killed():
        cluster.run("scontrol", "release", array)
        for task in (1, 2):
            cluster.wait_accounted(f"{array}_{task}", "COMPLETED")
        cluster.wait_purged(array)
    ended = set()
    while len(ended) < 2:
        result = next(watch)
        ended |= {result.key} if ss.succeeded(result) else set()
    assert ended == {f"{array}_1", f"{array}_2"}


def test_a_filter_reports_a_task_that_left_its_range_during_an_outage(cluster, proxy, client):
    array = cluster.sbatch("--hold", "--array=1-3", "--job-name=away", script=FIRST_TASK_ENDS)
    waiting = ss.JobFilter(names=["away"], states=["PENDING"])
    watch = client.watch(filter=waiting, fields="id", timeout=120)
    next(watch)
    run_first_task_during_outage(cluster, proxy, array, "1")
    assert until(watch, ss.succeeded).key == f"{array}_1"
    cluster.run("scancel", array)


def test_a_cursor_resumes_with_only_the_changes(cluster, client):
    mine = ss.JobFilter(names=["cursor"])
    old = cluster.sbatch("--hold", "--job-name=cursor")
    first = until(client.updates(filter=mine, timeout=90), lambda u: u.synced and u.cursor)
    new = cluster.sbatch("--hold", "--job-name=cursor")
    seen = set()
    for update in client.updates(filter=mine, cursor=first.cursor, timeout=90):
        seen |= {result.key for result in update.results}
        if update.synced:
            break
    assert new in seen
    assert old not in seen


def test_closing_ends_a_watch_in_another_thread(cluster, client):
    watch = client.watch(cluster.sbatch("--hold"), timeout=90)
    next(watch)
    with ThreadPoolExecutor() as pool:
        rest = pool.submit(list, watch)
        client.close()
        with pytest.raises(ss.Error, match="closed"):
            rest.result()


def test_asyncio_waits_side_by_side_across_a_restart(cluster, proxy):
    jobs = [cluster.sbatch("--hold") for _ in range(3)]

    async def main():
        async with ss.AsyncClient(proxy.address) as client:
            watches = [client.watch(job, timeout=120) for job in jobs]
            for watch in watches:
                await anext(watch)

            async def last(watch):
                return [result async for result in watch][-1].job.state

            endings = asyncio.gather(*map(last, watches))
            await asyncio.to_thread(proxy.restart)
            await asyncio.to_thread(cluster.run, "scancel", *jobs)
            return await endings, (await client.get(jobs)).results

    states, results = asyncio.run(main())
    assert states == ["CANCELLED"] * 3
    assert [result.key for result in results] == jobs


def test_the_other_queries(cluster, client):
    held, done = cluster.sbatch("--hold"), cluster.sbatch(script="exit 5")
    assert client.why(held).cause == "HELD"
    with pytest.raises(ss.NotFound):
        client.why(absent_id(client))
    assert client.demand(max_age=0).demand.jobs_blocked >= 1
    assert next(client.watch_demand(timeout=90)).demand.jobs_blocked >= 1
    cluster.wait_accounted(done, "FAILED")
    (record,) = client.accounting(done, with_steps=True, max_age=0).jobs
    assert (record.exit_code, record.steps[0].step) == (5, "batch")
    now = int(time.time())
    (series,) = client.history(now - 20, now - 10, step=5).series
    assert [point.time for point in series.points] == [now - 20, now - 15, now - 10]


def test_identities_over_tls(cluster, proxy, client, users, monkeypatch):
    cert, key = proxy.certificate(users[0])
    with ss.Client(proxy.tls_address, ca=proxy.ca, cert=cert, key=key) as certified:
        assert certified.status().caller == users[0].name
        token = certified.issue_token(600).token
    with ss.Client(proxy.tls_address, ca=proxy.ca, token=token) as bearer:
        assert bearer.status().caller == users[0].name
    with (
        ss.Client(proxy.tls_address, ca=proxy.ca, token="wrong") as refused,
        pytest.raises(ss.Unauthenticated),
    ):
        refused.status()
    monkeypatch.setenv("SLURM_CONF", cluster.env["SLURM_CONF"])
    with ss.Client(proxy.tls_address, ca=proxy.ca) as munged:
        assert munged.status().caller == client.status().caller


def test_the_site_file_routes_clusters_and_skips_a_dead_address(cluster, proxy, site_file):
    job = cluster.sbatch("--hold")
    with ss.Client(proxy.address) as direct:
        name = direct.status().cluster
    lines = [
        "\ufeff# as saved on Windows",
        f"  address =  unix:{site_file}.none , {proxy.address} ",
        "[ Beta ]  # the other one",
        f'Address = "unix:{site_file}.beta"',
    ]
    site_file.write_bytes("\r\n".join(lines).encode())
    with ss.Client() as client:
        assert client.get(f"{job};{name}").results[0].job.id == job
        with pytest.raises(ss.Unreachable, match=r"\.beta"):
            client.get(f"{job};beta")
    with ss.Client(cluster=name) as client:
        assert client.get(job).results[0].outcome == "FOUND"
    with ss.Client(cluster="gamma") as client, pytest.raises(ss.ConfigError, match="gamma"):
        client.get(job)


def test_slurm_conf_chooses_the_cluster(cluster, proxy, site_file, monkeypatch):
    job = cluster.sbatch("--hold")
    conf = site_file.with_name("slurm.conf")
    monkeypatch.setenv("SLURM_CONF", str(conf))

    def outcome(name, *sections):
        conf.write_text(f"ClusterName={name}\n")
        site_file.write_text("\n".join([f"address = {proxy.address}", *sections]))
        with ss.Client() as client:
            return client.get(job).results[0].outcome

    beta = f"[beta]\naddress = unix:{site_file}.beta"
    assert outcome("test", beta) == "FOUND"
    with pytest.raises(ss.ConfigError, match="beta"):
        outcome("beta")
    with pytest.raises(ss.Unreachable, match=r"\.beta"):
        outcome("beta", beta)
    with pytest.raises(ss.Unreachable, match=r"\.beta"):
        outcome("test", beta, "slurm_conf = slurm.conf")


def test_a_personal_proxy_is_found_with_no_settings(cluster, tmp_path_factory, monkeypatch):
    job = cluster.sbatch("--hold")
    with Proxy(cluster, "--mode=personal", listen=False) as personal:
        runtime = tmp_path_factory.mktemp("run")
        (runtime / "slurm-status").mkdir(mode=0o700)
        (runtime / "slurm-status/statusd.sock").symlink_to(personal.socket)
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime))
        with ss.Client(cluster="test") as client:
            assert client.get(job).results[0].outcome == "FOUND"
            assert client.status().mode == "personal"


def test_bad_settings_name_their_cause(site_file):
    with pytest.raises(ss.ConfigError, match="neither unix:PATH nor HOST:PORT"):
        ss.Client("/run/statusd.sock")
    with ss.Client() as client, pytest.raises(ss.Unreachable, match="No such file"):
        client.wait("1")
    site_file.write_text("\nadress = host:1\n")
    with pytest.raises(ss.ConfigError, match=r"client\.conf:2"):
        ss.Client()


def test_a_default_socket_in_a_folder_open_to_all_is_not_trusted(tmp_path):
    folder = tmp_path / "slurm-status"
    folder.mkdir()
    folder.chmod(0o777)
    with socket.socket(socket.AF_UNIX) as server, contextlib.chdir(folder):
        server.bind("statusd.sock")
        server.listen()
        with ss.Client() as client, pytest.raises(ss.Unreachable, match="other users can write"):
            client.get("1")


def test_the_portal_example_shows_each_user_their_own_jobs(cluster, proxy, users, tmp_path):
    jobs = {user.name: cluster.sbatch("--hold", user=user) for user in users[:2]}
    env = proxy.tls_env("portal") | {"PYTHONPATH": PYTHON_PATH}
    example = ROOT / "examples/portal.py"
    with running(sys.executable, example, *jobs, cwd=tmp_path, env=env) as portal:
        wait_for(lambda: portal.output().count('"live": true') >= 2)
        cluster.run("scancel", *jobs.values())
        wait_for(lambda: portal.output().count('"final": true}\n') >= 2)
        events = [json.loads(line) for line in portal.output().splitlines() if line[0] == "{"]
    assert {(event["user"], event["id"]) for event in events if "id" in event} == set(jobs.items())


def test_the_c_example(cluster, proxy, tmp_path):
    library, example = build_dir() / "lib", tmp_path / "wait_for_jobs"
    flags = [f"-I{ROOT}/client/lib", f"-L{library}", f"-Wl,-rpath,{library}", "-lslurmstatus"]
    run("cc", "-Wall", "-Werror", ROOT / "examples/wait_for_jobs.c", "-o", example, *flags)
    good, bad = cluster.sbatch(script="true"), cluster.sbatch(script="exit 1")
    done = run(example, good, bad, env=proxy.env, check=False)
    assert set(done.stdout.splitlines()) == {f"{good} COMPLETED", f"{bad} FAILED"}
    assert done.returncode == 1


@pytest.mark.slow
def test_pip_installs_both_packages_from_git_with_no_compiler(cluster, proxy, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    urls = [f"git+file://{ROOT}#subdirectory=client/{part}" for part in ("python", "snakemake")]
    run(python, "-m", "pip", "install", *urls, env=os.environ | {"CC": "false"}, timeout=280)
    job = cluster.sbatch("--hold")
    script = f"import slurm_status; print(slurm_status.Client().get({job}).results[0].job.state)"
    assert run(python, "-c", script, env=proxy.env, cwd=tmp_path).stdout == "PENDING\n"
    assert list(tmp_path.glob("venv/lib/*/site-packages/snakemake_executor_plugin_slurm_status"))
