"""Jobs that Slurm hides from some users: hidden partitions and PrivateData."""

import pytest

from cluster import Cluster
from cluster.api import Api, Outcome, State

pytestmark = pytest.mark.slurm_versions


@pytest.fixture(scope="module")
def cluster():
    private = ["PrivateData=jobs"]
    partitions = ["main Nodes=ALL Default=YES", "secret Nodes=ALL Hidden=YES"]
    with Cluster(conf=private, dbd_conf=private, partitions=partitions) as started:
        yield started


def test_a_job_in_a_hidden_partition_is_listed_as_squeue_lists_it(cluster, proxy, users):
    owner = users[0]
    job = cluster.sbatch("--hold", "-psecret", user=owner)

    def squeue(*options):
        return cluster.out("squeue", "-h", "-o%i", *options, user=owner).split()

    with Api(proxy, owner) as api:
        assert api.job(job).partition == "secret"
        assert api.listed() == squeue() == []
        assert api.listed(all_partitions=True) == squeue("--all") == [job]
        assert api.listed(partitions=["secret"]) == squeue("-psecret") == [job]
        watch = api.watch(job).synced()
        cluster.run("scancel", job)
        assert watch.ending(job).state == State.CANCELLED


def test_private_jobs_stay_private_on_every_path_even_when_cached(cluster, proxy, users):
    alice, bob = users[1:3]
    hers, his = (cluster.sbatch("--hold", user=user) for user in (alice, bob))
    array = cluster.sbatch("--hold", "--array=1-3", user=alice)
    assert cluster.out("squeue", "-h", "-o%i", user=bob).split() == [his]
    secrets = [hers, array, f"{array}_2", f"{array}_[1-2]"]

    with Api(proxy, alice) as as_alice, Api(proxy, bob) as as_bob:
        assert {result.outcome for result in as_alice.get(*secrets).results} == {Outcome.FOUND}
        for result in as_bob.get(*secrets, with_parts=True).results:
            assert result.outcome == Outcome.NOT_FOUND
            assert not result.HasField("job")
            assert not result.parts
        assert as_bob.listed() == [his]
        assert as_bob.listed(users=[alice.name]) == []
        assert not as_bob.call("JobService.ListJobs", job_ids=[int(hers)]).jobs

        watch = as_bob.watch(*secrets, filter={"all_partitions": True}).synced()
        cluster.run("scancel", hers, array)
        assert as_alice.watch(hers).ending(hers).state == State.CANCELLED
        cluster.run("scancel", his)
        watch.ending(his)
        assert {result.key for result in watch.results() if result.HasField("job")} == {his}
        assert {r.outcome for r in watch.results() if r.key != his} == {Outcome.NOT_FOUND}
