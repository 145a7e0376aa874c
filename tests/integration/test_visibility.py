"""Each user sees through the proxy exactly the jobs that Slurm's own commands show them."""

import contextlib
import grp
from dataclasses import dataclass

import grpc
import pytest

from cluster import Cluster, Proxy, User, slurm_version, wait_for
from cluster.api import Api, Outcome

pytestmark = pytest.mark.slurm_versions

PRIVATE = "PrivateData=jobs"


def mcs(plugin, *more):
    return [PRIVATE, f"MCSPlugin=mcs/{plugin}", *more]


def slow(*values, name):
    return pytest.param(*values, id=name, marks=pytest.mark.slow)


LABELLED = "MCSParameters=ondemand,privatedata"
SETTINGS = [
    pytest.param([], [], id="public"),
    pytest.param([PRIVATE], [], id="private-controller"),
    pytest.param([], [PRIVATE], id="private-accounting"),
    pytest.param(mcs("group", LABELLED + ":games|lp|news|uucp"), [PRIVATE], id="mcs-group"),
    slow(mcs("account", LABELLED, "AccountingStorageEnforce=associations"), [], name="mcs-account"),
    slow([PRIVATE], [PRIVATE], name="private-both"),
    slow([PRIVATE], [PRIVATE, "DisableCoordDBD=yes"], name="coordinators-disabled"),
    slow(mcs("user", LABELLED), [], name="mcs-user"),
    slow(mcs("user", "MCSParameters=ondemand"), [], name="mcs-without-privacy"),
    slow(mcs("account", LABELLED), [], name="mcs-account-unenforced"),
]


@dataclass
class Site:
    """Alice is in an account that Carol coordinates from above, Bob is not, Olga is an operator."""

    cluster: Cluster
    proxy: Proxy
    jobs: list[str]


def group_of(user):
    return grp.getgrgid(user.gid).gr_name


def label_for(conf, user, account):
    labels = {"user": user.name, "group": group_of(user), "account": account}
    return [f"--mcs-label={labels[k]}" for k in labels if f"MCSPlugin=mcs/{k}" in conf]


@contextlib.contextmanager
def site(users, conf, dbd_conf, *flags):
    alice, bob, carol, olga = users
    partitions = [
        "main Nodes=ALL Default=YES",
        "hidden Nodes=ALL Hidden=YES",
        f"club Nodes=ALL AllowGroups={group_of(alice)}",
    ]
    with Cluster(conf=conf, dbd_conf=dbd_conf, partitions=partitions) as cluster:
        cluster.add_account("science", carol)
        cluster.run("sacctmgr", "-i", "add", "account", "physics", "parent=science")
        cluster.run("sacctmgr", "-i", "add", "user", alice, "account=physics")
        cluster.add_account("arts", bob, olga)
        cluster.run("sacctmgr", "-i", "add", "coordinator", "account=science", f"names={carol}")
        cluster.run("sacctmgr", "-i", "modify", "user", olga, "set", "adminlevel=operator")
        wait_for(lambda: "AdminLevel=Operator" in cluster.out("scontrol", "show", "assoc_mgr"))

        jobs = []
        for user, account in zip(users, ["physics", "arts", "science", "arts"], strict=True):
            jobs.append(
                cluster.sbatch("-b", "now+1hour", *label_for(conf, user, account), user=user)
            )
        for partition in ("hidden", "club", "main,club"):
            jobs.append(cluster.sbatch("-b", "now+1hour", "-p", partition, user=alice))
        if slurm_version() >= (26, 5):
            flags += (f"--public-accounting={PRIVATE not in dbd_conf}",)
            flags += (f"--accounting-coordinators={'DisableCoordDBD=yes' not in dbd_conf}",)
        with Proxy(cluster, *flags) as proxy:
            yield Site(cluster, proxy, jobs)


def shown(cluster, user, *command):
    return set(cluster.out(*command, user=user, check=False).split())


def squeue(cluster, user, *options):
    return shown(cluster, user, "squeue", "-h", "-o%i", *options)


def found(api, jobs):
    return {result.key for result in api.get(*jobs).results if result.outcome == Outcome.FOUND}


@pytest.mark.parametrize(("conf", "dbd_conf"), SETTINGS)
def test_each_user_sees_what_slurm_shows(users, conf, dbd_conf):
    if "DisableCoordDBD=yes" in dbd_conf and slurm_version() < (24, 5):
        pytest.skip("DisableCoordDBD came with Slurm 24.05")
    with site(users, conf, dbd_conf) as s:
        views = set()
        for user in [*users, User.current()]:
            everything = squeue(s.cluster, user, "--all")
            views.add(frozenset(everything))
            with Api(s.proxy, user) as api:
                assert set(api.listed()) == squeue(s.cluster, user), user
                assert set(api.listed(all_partitions=True)) == everything, user
                assert found(api, s.jobs) == everything, user
                assert api.status().jobs == len(everything), user
                watch = api.watch(filter={"all_partitions": True}).synced()
                assert {result.key for result in watch.results()} == everything, user
            local = s.proxy.json("get", *s.jobs, user=user)
            assert {job["id"] for job in local if job["state"] == "PENDING"} == everything, user
        if conf == [PRIVATE]:
            assert len(views) == 4, "the test tells the users apart"

        s.cluster.cancel_all()
        ids = "-j" + ",".join(s.jobs)
        wait_for(lambda: s.cluster.out("sacct", "-anXPoState", ids).count("CANC") == len(s.jobs))
        for user in users:
            with Api(s.proxy, user) as api:
                rows = api.call("AccountingService.GetAccounting", ids=s.jobs).jobs
            expected = shown(s.cluster, user, "sacct", "-anXPoJobID", ids)
            assert expected
            assert {row.id for row in rows} == expected, user


@pytest.fixture(scope="module")
def private(users):
    with site(users, [PRIVATE], [PRIVATE], "--rights-interval", "1s") as started:
        yield started


def test_private_job_looks_like_no_job(private, users):
    secret, absent = private.jobs[0], "987654"
    with Api(private.proxy, users[0]) as owner, Api(private.proxy, users[1]) as other:
        assert owner.result(secret).outcome == Outcome.FOUND
        watch = other.watch(secret, absent).synced()
        for hidden, missing in [
            other.get(secret, absent).results,
            (watch.results(secret)[-1], watch.results(absent)[-1]),
        ]:
            assert hidden.outcome == Outcome.NOT_FOUND
            assert str(hidden).replace(secret, absent) == str(missing)
        assert not other.status().top_callers


def test_changed_rights_reach_open_streams(private, users):
    bob, secret = users[1], private.jobs[0]
    with Api(private.proxy, bob) as api:
        for level, expected in [("operator", Outcome.FOUND), ("none", Outcome.NOT_FOUND)]:
            watch = api.watch(filter={"all_partitions": True}).synced()
            private.cluster.run("sacctmgr", "-i", "modify", "user", bob, "set", f"admin={level}")
            wait_for(lambda w=watch: not w.open, "the stream to end")
            assert watch.call.code() == grpc.StatusCode.UNAVAILABLE
            assert api.result(secret).outcome == expected

            again = api.watch(filter={"all_partitions": True}, cursor=watch.cursor).synced()
            assert not again.messages[0].start.resumed
            assert {r.key for r in again.results()} == squeue(private.cluster, bob, "--all")


@pytest.mark.slow
def test_purged_jobs_follow_the_accounting_rules(users):
    with site(users, ["MinJobAge=2"], [PRIVATE]) as s:
        job = s.cluster.sbatch(script="sleep 2", user=users[0])
        with Api(s.proxy, users[1]) as bob, Api(s.proxy, users[2]) as carol:
            assert found(bob, [job]) == {job}
            s.cluster.wait_accounted(job, "COMPLETED")
            s.cluster.wait_purged(job)
            wait_for(lambda: not found(bob, [job]), "the proxy to see the purge")
            assert found(carol, [job]) == {job}


def test_relay_applies_the_same_rules(private, users):
    with Proxy(None, "--upstream", private.proxy.address) as relay:
        for user in users:
            with Api(relay, user) as api:
                assert found(api, private.jobs) == squeue(private.cluster, user, "--all"), user
                assert set(api.listed()) == squeue(private.cluster, user), user


def test_only_own_jobs_while_the_rules_cannot_be_loaded(users):
    alice, bob = users[:2]
    with Cluster() as cluster:
        job = cluster.sbatch("--hold", user=alice)
        cluster.wait_accounted(job, "PENDING")
        cluster.slurmdbd.stop()
        with Proxy(cluster) as proxy, Api(proxy, bob) as api:
            assert found(api, [job]) == {job}, "the controller's rules need no slurmdbd"
            assert api.result("987654").outcome == Outcome.UNAVAILABLE
        cluster.slurmdbd.start()
        cluster.slurmctld.kill()
        with Proxy(cluster) as proxy:
            for user, expected in [(alice, [job]), (bob, [])]:
                with Api(proxy, user) as api:
                    rows = api.call("AccountingService.GetAccounting", ids=[job]).jobs
                    assert [row.id for row in rows] == expected
            with Api(proxy, bob) as api:
                assert api.result(job).outcome == Outcome.UNAVAILABLE
                assert not api.result(job).HasField("job")


@pytest.mark.slow
def test_last_rules_outlast_an_outage(private, users):
    with Api(private.proxy, users[2]) as carol, Api(private.proxy, users[1]) as bob:
        before = found(carol, private.jobs), found(bob, private.jobs)
        private.cluster.wait_saved()
        with private.cluster.slurmctld.stopped():
            wait_for(lambda: "stay in force" in private.proxy.log(), "a failed load of the rules")
            assert (found(carol, private.jobs), found(bob, private.jobs)) == before
