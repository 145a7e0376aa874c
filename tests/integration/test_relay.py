"""Relays: every promise holds through one, and Slurm still has one caller."""

import json
import time
from contextlib import ExitStack

import pytest

from cluster import Cluster, Proxy, wait_for


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["PrivateData=jobs", "MinJobAge=4"]) as started:
        yield started


@pytest.fixture
def origin(cluster):
    with Proxy(cluster, "--relays", "daemon") as started:
        yield started


def relay_of(origin, name=None):
    if name is None:
        return Proxy(None, "--upstream", origin.address, listen=False)
    cert, key = origin.certificate(name)
    files = ["--upstream-ca", origin.ca, "--upstream-cert", cert, "--upstream-key", key]
    return Proxy(None, "--upstream", origin.tls_address, *files, listen=False)


def until(watcher, condition):
    for line in watcher.stdout:
        if condition(printed := json.loads(line)):
            return printed
    raise AssertionError(f"the watch ended: {watcher.stderr.read()}")


def controller(proxy):
    return proxy.json("status")[0]["sources"][0]


@pytest.mark.parametrize("name", [None, "daemon"], ids=["unix", "tls"])
def test_a_new_job_is_never_missed(cluster, origin, name):
    with relay_of(origin, name) as relay:
        for turn in range(30):
            job = cluster.sbatch("--hold")
            found = relay.json("list") if turn % 2 else relay.json("get", job)
            assert job in [each["id"] for each in found]
        wait_for(lambda: relay.statusctl("get", "999999").returncode == 3)
        assert controller(relay)["calls"] == 0
    cluster.cancel_all()


def test_endings_of_live_and_purged_jobs_arrive(cluster, origin):
    with relay_of(origin) as relay:
        array = cluster.sbatch("--array=1-3", script="exit $((SLURM_ARRAY_TASK_ID == 2))")
        assert relay.statusctl("wait", array).returncode == 1
        assert relay.statusctl("wait", f"{array}_3").returncode == 0
    cluster.wait_accounted(f"{array}_2", "FAILED")
    cluster.wait_purged(array)
    origin.restart()
    with relay_of(origin) as relay:
        assert relay.json("get", f"{array}_2")[0]["exit_code"] == 1


def test_a_relay_says_stale_while_its_origin_is_down_and_loses_no_ending(cluster, origin):
    with relay_of(origin) as relay:
        job = cluster.sbatch("--hold")
        watcher = relay.spawn_statusctl("watch", "--json", job)
        until(watcher, lambda printed: printed.get("state") == "PENDING")
        origin.kill()
        wait_for(lambda: not controller(relay)["healthy"])
        assert wait_for(lambda: [j for j in relay.json("get", job) if j["stale"]])[0]["id"] == job
        assert relay.statusctl("get", "999999").returncode == 4
        assert relay.statusctl("list").returncode == 4
        cluster.run("scancel", job)
        cluster.wait_purged(job)
        origin.start()
        assert until(watcher, lambda printed: printed.get("final"))["state"] == "CANCELLED"
        assert watcher.wait(60) == 1


def test_private_jobs_stay_private(cluster, origin, users):
    owner, other = users[:2]
    job = cluster.sbatch("--hold", user=owner)
    with relay_of(origin) as relay:
        assert relay.statusctl("get", job, user=owner).returncode == 0
        wait_for(lambda: relay.statusctl("get", job, user=other).returncode != 4)
        assert relay.statusctl("get", job, user=other).returncode == 3
        assert relay.json("list", user=other) == []
    cluster.run("scancel", job)


def test_a_relay_that_is_not_enrolled_gets_nothing(cluster, origin):
    job = cluster.sbatch("--hold")
    with relay_of(origin, "bin") as relay:
        wait_for(lambda: "not enrolled" in relay.log())
        assert relay.statusctl("get", job).returncode == 4
    cluster.run("scancel", job)


def test_four_relays_add_no_load():
    with Cluster() as cluster, Proxy(cluster) as origin, ExitStack() as stack:
        job = cluster.sbatch("--hold")
        for _ in range(4):
            watcher = stack.enter_context(relay_of(origin)).spawn_statusctl("watch", "--json", job)
            until(watcher, lambda printed: printed.get("state") == "PENDING")
        began, before = time.monotonic(), cluster.status_calls()
        wait_for(lambda: cluster.status_calls() - before >= 10)
        calls, seconds = cluster.status_calls() - before, time.monotonic() - began
    # About one call for each TTL, not four; and room for a sweep or a reload of the rights.
    assert calls <= 1.6 * seconds + 4
