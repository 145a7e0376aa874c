"""Past a limit comes a refusal that names it, and one user's excess is not another's problem."""

import contextlib
import os
import resource
import select
import socket
from pathlib import Path

import grpc
import pytest

from cluster import Cluster, Proxy, User, run, wait_for
from cluster.api import Api, Outcome, method

Code = grpc.StatusCode


@pytest.fixture(scope="module")
def cluster():
    with Cluster(accounting=False) as started:
        yield started


@pytest.fixture(scope="module")
def strict(cluster):
    limits = {"streams": 5, "streams-per-user": 3, "calls-per-user": 4}
    limits |= {"request-bytes-per-user": 50000, "connections-per-user": 6}
    with Proxy(cluster, *(f"--max-{name}={value}" for name, value in limits.items())) as started:
        yield started


@pytest.fixture(scope="module")
def job(cluster):
    return cluster.sbatch("--hold")


def refusal(call):
    """Return the text of the refusal that ends a call or stream."""
    assert call.code() in (Code.RESOURCE_EXHAUSTED, Code.INVALID_ARGUMENT), call.details()
    return call.details()


def start(api, name, **fields):
    return method(api.channel, name).future(fields, timeout=90, wait_for_ready=True)


def opens(api, job):
    watch = api.watch(job)
    wait_for(lambda: watch.messages or not watch.open)
    return watch.open


def test_streams_are_limited_per_user_and_overall(strict, users, job):
    with Api(strict, users[0]) as alice, Api(strict, users[1]) as bob:
        held = [alice.watch(job).synced() for _ in range(3)]
        assert "max-streams-per-user (3)" in refusal(alice.watch(job).call)
        assert alice.result(job).outcome == Outcome.FOUND
        for _ in range(2):
            bob.watch(job).synced()
        assert "max-streams (5)" in refusal(bob.watch(job).call)
        held[0].close()
        wait_for(lambda: opens(alice, job), "the closed stream's place")
    with Api(strict) as root:
        wait_for(lambda: root.status().streams == 0)


def test_waiting_calls_are_limited(strict, users, job):
    with Api(strict, users[0]) as alice, Api(strict, users[1]) as bob:
        alice.get(job)
        bob.get(job)
        with strict.cluster.slurmctld.frozen():
            fresh = {"ids": [job], "max_age": {"ms": 0}}
            calls = [start(alice, "JobService.GetJobs", **fresh) for _ in range(20)]
            turned_down = wait_for(lambda: [c for c in calls if c.done() and c.exception()])
            assert "max-calls-per-user (4)" in refusal(turned_down[0])
            assert bob.result(job, max_age={"ms": 600000}).outcome == Outcome.FOUND
        wait_for(lambda: all(call.done() for call in calls))
        wait_for(lambda: not start(alice, "JobService.GetJobs", ids=[job]).exception())


def test_held_requests_are_limited(strict, users, job):
    with Api(strict, users[2]) as api:
        ids = [job] * (30000 // (len(job) + 2))
        held = api.watch(*ids).synced()
        assert "max-request-bytes-per-user" in refusal(start(api, "JobService.GetJobs", ids=ids))
        held.close()
        wait_for(lambda: not start(api, "JobService.GetJobs", ids=ids).exception())


def connect_as(user, path):
    """The kernel notes the effective uid at connect()."""
    connection = socket.socket(socket.AF_UNIX)
    os.seteuid(user.uid)
    try:
        connection.connect(str(path))
    finally:
        os.seteuid(0)
    return connection


def connect_from(address, proxy):
    return socket.create_connection(("127.0.0.1", proxy.port), source_address=(address, 0))


def hung_up(connection):
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


def is_told(proxy, limit, job, **how):
    """A client that is slow to call is only hung up on, so this may take more than one try."""
    return wait_for(lambda: limit in proxy.statusctl("get", job, "--timeout=3", **how).stderr)


def test_connections_are_limited_per_user(strict, users, job):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(connect_as(users[3], strict.socket)) for _ in range(9)]
        assert is_told(strict, "max-connections-per-user (6)", job, user=users[3])
        assert f"uid {users[3].uid}: the limit max-connections-per-user" in strict.log()
        assert strict.statusctl("get", job, user=users[0]).returncode == 0
        wait_for(lambda: all(map(hung_up, held[6:])), "the refused ones to be closed")
        assert not any(map(hung_up, held[:6]))
    wait_for(lambda: strict.statusctl("get", job, user=users[3]).returncode == 0)


@pytest.mark.parametrize("limit", ["max-connections", "max-connections-per-address"])
def test_tcp_connections_are_limited(cluster, job, limit):
    with Proxy(cluster, f"--{limit}=3") as proxy, Api(proxy) as local:
        tls = proxy.tls_env()
        with contextlib.ExitStack() as stack:

            def crowd_and_call():
                # Silent connections last only as long as a handshake may.
                for number in range(2, 6):
                    stack.enter_context(connect_from(f"127.0.0.{number}", proxy))
                return f"{limit} (3)" in proxy.statusctl("get", job, "--timeout=3", env=tls).stderr

            wait_for(crowd_and_call, "a refusal that names the limit")
            assert local.result(job).outcome == Outcome.FOUND
        wait_for(lambda: proxy.statusctl("get", job, env=tls).returncode == 0)


def test_connections_cannot_use_up_the_open_files(cluster, users, job):
    proxy = Proxy(cluster)
    proxy.command = ["prlimit", "--nofile=400", *proxy.command]
    with proxy, contextlib.ExitStack() as stack:
        tls = proxy.tls_env()
        assert "max-connections is lowered to 48" in proxy.log()
        with Api(proxy, users[1]) as remote:
            watch = remote.watch(job).synced()
            for _ in range(300):
                stack.enter_context(connect_from("127.0.0.1", proxy))
                stack.enter_context(connect_as(users[0], proxy.socket))
            assert proxy.statusctl("get", job, user=users[2]).returncode == 0
            assert remote.result(job).outcome == Outcome.FOUND
            assert watch.open
        stack.close()
        wait_for(lambda: proxy.statusctl("get", job, env=tls).returncode == 0)
        assert "Too many open files" not in proxy.log()


@pytest.mark.no_sanitizer  # A sanitizer's runtime needs descriptors of its own.
def test_port_listens_again_after_running_out_of_files(cluster, job):
    # Only a process of the same account may change the daemon's limits.
    with Proxy(cluster, f"--user={User.current()}") as proxy:
        tls = proxy.tls_env()
        limits = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        starved = proxy.statusctl("get", job, "--timeout=1", env=tls)
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, limits)
        assert starved.returncode != 0
        wait_for(lambda: proxy.statusctl("get", job, env=tls).returncode == 0)


def test_short_connections_never_add_up_to_the_limit(strict, users, job):
    for _ in range(20):
        assert strict.statusctl("get", job, user=users[1]).returncode == 0


def test_size_of_requests(proxy, users, job):
    with Api(proxy, users[0]) as api:
        ids = [str(number) for number in range(1_000_000, 1_100_001)]
        assert "100" in refusal(start(api, "JobService.GetJobs", ids=ids))
        names = {"names": ids[:1001]}
        assert "1000" in refusal(start(api, "JobService.ListJobs", filter=names)).replace(",", "")
        assert "4194304" in refusal(start(api, "JobService.GetJobs", ids=["1" * (5 << 20)]))
        assert len(api.get(*[job] * 50000, fields=["state"]).results) == 50000


def test_requests_without_a_credential_are_small(api):
    assert "8192" in refusal(start(api, "AuthService.ExchangeMunge", credential="x" * 9000))


def test_flood_keeps_to_the_budget_and_starves_nobody(cluster, proxy, users, job):
    with Api(proxy, users[0]) as flooder, Api(proxy, users[1]) as other:
        other.get(job)
        before = cluster.rpc_counts()
        unread = method(flooder.channel, "JobService.WatchJobs")
        streams = [unread({"filter": {"all_partitions": True}}) for _ in range(100)]
        calls = [
            start(flooder, "JobService.GetJobs", ids=[str(5_000_000 + n), job], max_age={"ms": 0})
            for n in range(1000)
        ]
        newest = cluster.sbatch("--hold")
        assert other.result(newest).outcome == Outcome.FOUND
        assert newest in other.listed()
        wait_for(lambda: all(call.done() for call in calls), "the flood to be answered")
        for stream in streams:
            stream.cancel()
        status = other.status()
    assert (cluster.rpc_counts() - before).total() < len(calls)
    allowed = status.budget_percent / 100 * (status.uptime_seconds + 1)
    assert status.controller_cpu_seconds <= allowed + 0.5


def test_hostile_text_breaks_no_reply_terminal_or_log(cluster, proxy, users):
    name = "a\udcff\x1b[2J\x9b\nslurm-statusd: forged"
    job = cluster.sbatch("--hold", f"--job-name={name}", f"--comment={name}", user=users[0])
    with Api(proxy, users[1]) as api:
        assert api.job(job, fields=["*"]).name == name.replace("\udcff", "\ufffd")
        assert api.result("1\x1b[2J\nslurm-statusd: forged").outcome == Outcome.INVALID
    for arguments in (["get", job], ["list"], ["get", job, "--json"], ["why", job]):
        done = proxy.statusctl(*arguments, user=users[1])
        assert job in done.stdout
        for text in (done.stdout, done.stderr, proxy.log()):
            assert not {"\x1b", "\x9b", "\udcff"} & set(text), arguments
            assert "\nslurm-statusd: forged" not in text


@pytest.mark.no_sanitizer
def test_slow_directory_stalls_nobody_else(cluster, users, job):
    library, switch = cluster.dir / "slow_directory.so", cluster.write("slow", "")
    run("cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("slow_directory.c"))
    slow, quick = users[:2]
    env = {"LD_PRELOAD": str(library), "SLOW_FILE": str(switch), "SLOW_UID": str(slow.uid)}
    with Proxy(cluster, env=env) as proxy, Api(proxy, slow) as stuck, Api(proxy, quick) as api:
        names = {"users": [f"slow{n}" for n in range(100)]}
        listings = [start(stuck, "JobService.ListJobs", filter=names) for _ in range(40)]
        assert stuck.status().caller == str(slow.uid)
        assert {listing.code() for listing in listings} == {Code.UNAVAILABLE}
        assert api.status().caller == quick.name
        uncached = {"users": [users[2].name]}
        wait_for(lambda: not start(api, "JobService.ListJobs", filter=uncached).exception())
        assert api.result(job).outcome == Outcome.FOUND
        switch.unlink()
        wait_for(lambda: stuck.status().caller == slow.name)
