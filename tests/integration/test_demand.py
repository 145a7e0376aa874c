"""`statusctl demand` against real Slurm."""

import json

import pytest

from cluster import Cluster, Proxy, wait_for

pytestmark = pytest.mark.slurm_versions

SMALL = "CPUs=4 RealMemory=4000"
CONF = [
    "GresTypes=gpu",
    "AccountingStorageEnforce=limits",
    "Licenses=matlab:3",
    "SchedulerParameters=batch_sched_delay=0,sched_interval=1",
    # Nodes that are not started: they exist only for Slurm to know their kind.
    "ResumeProgram=/bin/true",
    "SuspendProgram=/bin/true",
    "SuspendTime=86400",
    "ResumeTimeout=3600",
    f"NodeName=c[1-5] {SMALL} Features=cloud State=CLOUD",
    "NodeName=g1 CPUs=16 RealMemory=64000 Gres=gpu:4 State=CLOUD",
]
PARTITIONS = [
    "main Nodes=n[1-11] Default=YES DefaultTime=60",
    "cloud Nodes=c[1-5],spare",
    "gpu Nodes=g1",
]
NODES = [*(f"n{n} {SMALL}" for n in range(1, 12)), f"spare {SMALL} Features=cloud"]


@pytest.fixture(scope="module")
def cluster():
    """Eleven whole-node jobs fill the main partition throughout."""
    files = {"gres.conf": "NodeName=g1 Name=gpu File=/dev/tty[0-3]\n"}
    with Cluster(conf=CONF, nodes=NODES, partitions=PARTITIONS, files=files) as cluster:
        cluster.run("scontrol", "update", "node=c[2-5],g1", "state=drain", "reason=not bought")
        cluster.run("sacctmgr", "-i", "add", "qos", "five", "MaxJobsPerUser=5")
        cluster.run("sacctmgr", "-i", "add", "qos", "none", "GrpJobs=0")
        for job in [cluster.sbatch("--exclusive", "-t600", script="sleep 7200") for _ in range(11)]:
            cluster.wait_state(job, "RUNNING")
        yield cluster


@pytest.fixture(autouse=True)
def _cancel_pending(cluster):
    yield
    cluster.run("scancel", "--state=PENDING")


def figures(demand):
    keys = ("jobs_wanting_capacity", "jobs_blocked", "nodes_needed", "suggested_nodes")
    return tuple(demand[key] for key in keys)


def expect(proxy, expected, *options):
    """Return the demand once it has these figures: wanting, blocked, needed and suggested."""
    seen = []

    def settled():
        seen[:] = proxy.json("demand", *options)
        return seen and figures(seen[0]) == expected and seen[0]

    try:
        return wait_for(settled)
    except TimeoutError:
        pytest.fail(f"wanted {expected}, got {seen}")


def partition(demand, name):
    return next(entry for entry in demand["partitions"] if entry["partition"] == name)


def blocked(demand):
    return {entry["why"]: entry["jobs"] for entry in partition(demand, "main")["blocked"]}


def test_jobs_behind_the_first_count_too(cluster, proxy):
    for _ in range(40):
        cluster.sbatch("--exclusive")

    def reasons():
        return sorted(cluster.out("squeue", "-h", "-tPD", "-o%r").split())

    wait_for(lambda: reasons() == ["Priority"] * 39 + ["Resources"])
    demand = expect(proxy, (40, 0, 40, 10))
    [shape] = partition(demand, "main")["shapes"]
    assert (shape["jobs"], shape["exclusive"], shape["node_type"]) == (40, True, "n1")
    expect(proxy, (40, 0, 40, 30), "--max-nodes=100")
    expect(proxy, (40, 0, 40, 40), "--max-nodes=100", "--damping=100%")
    expect(proxy, (0, 0, 0, 0), "-pgpu")
    assert proxy.statusctl("demand").stdout.startswith("Jobs wanting capacity: 40.")


def test_the_suggestion_is_damped(cluster, proxy):
    array = cluster.sbatch("--exclusive", "-a1-4")
    expect(proxy, (4, 0, 4, 3))
    cluster.run("scancel", f"{array}_[2-4]")
    expect(proxy, (1, 0, 1, 1))


def test_jobs_that_more_nodes_would_not_start(cluster, proxy):
    held = cluster.sbatch("--hold")
    cluster.sbatch(f"-dafterok:{held}", "-a1-2")
    cluster.sbatch("--begin=now+1hour", "-a1-3")
    cluster.sbatch("-qnone", "-a1-4")
    cluster.sbatch("-wn3")
    assert blocked(expect(proxy, (0, 11, 0, 0))) == {
        "held": 1,
        "dependency": 2,
        "begin_time": 3,
        "limit": 4,
        "named_nodes": 1,
    }


def test_only_as_many_count_as_throttles_limits_and_licences_let_start(cluster, proxy):
    cluster.sbatch("-c4", "-a1-100%4")
    cluster.sbatch("-c4", "-a1-10", "-qfive")
    cluster.sbatch("-c4", "-qfive", "-t5")
    cluster.sbatch("-c4", "-a1-10", "-Lmatlab")
    demand = expect(proxy, (12, 109, 12, 9))
    assert blocked(demand) == {"throttled": 96, "limit": 6, "licenses": 7}


@pytest.mark.parametrize(
    ("jobs", "wanting", "nodes"),
    [
        ([["-a1-10"]], 10, 3),
        ([["-a1-10", "--mem=2000"]], 10, 5),
        ([["-a1-4", "-c3"], ["-a1-4"]], 8, 4),
        ([["-N3"]], 1, 3),
        ([["-a1-4", "-N3"]], 4, 3),
        ([["-a1-2", "-n6"]], 2, 3),
        ([["-N1-4", "-n4"]], 1, 1),
        ([["-n4", "--ntasks-per-node=1"]], 1, 4),
        ([["-a1-6", "-pgpu", "--gres=gpu:2"]], 6, 3),
    ],
)
def test_small_jobs_are_packed(cluster, proxy, jobs, wanting, nodes):
    for options in jobs:
        cluster.sbatch(*options)
    expect(proxy, (wanting, 0, nodes, nodes), "--damping=100")


def test_idle_and_booting_nodes_are_subtracted(cluster, proxy):
    cluster.sbatch("-pcloud", "-N6", "--exclusive", "-Ccloud")
    expect(proxy, (1, 0, 5, 4))
    cluster.run("scontrol", "update", "node=c1", "state=power_up")
    [kind] = expect(proxy, (1, 0, 4, 3), "-pcloud")["node_types"]
    assert (kind["nodes"], kind["idle"], kind["booting"], kind["features"]) == (6, 1, 1, "cloud")


def test_the_stream_follows_the_queue_and_outlives_the_proxy(cluster, proxy):
    stream = proxy.spawn_statusctl("demand", "--interval=1s", "--json", "--timeout=240s")

    def read_until(expected):
        assert expected in (figures(json.loads(line)) for line in stream.stdout)

    read_until((0, 0, 0, 0))
    job = cluster.sbatch("--exclusive", "-a1-4")
    read_until((4, 0, 4, 3))
    proxy.restart()
    cluster.run("scancel", job)
    read_until((0, 0, 0, 0))
    stream.kill()


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--damping=0", "--damping"),
        ("--damping=0.75", "--damping"),
        ("--max-nodes=-1", "--max-nodes"),
        ("--interval=10ms", "--interval"),
        ("-pnowhere", "nowhere"),
    ],
)
def test_bad_options_are_named(proxy, option, named):
    done = proxy.statusctl("demand", option)
    assert (done.returncode, done.stdout) == (2, "")
    assert named in done.stderr


def test_an_outage_is_never_shown_as_no_demand():
    setup = {"accounting": False, "conf": ["MessageTimeout=2"]}
    with Cluster(**setup) as cluster, Proxy(cluster) as proxy:
        job = cluster.sbatch("--exclusive", "-a1-3")
        expect(proxy, (2, 0, 2, 2))
        stream = proxy.spawn_statusctl("demand", "--interval=1s", "--json", "--timeout=240s")
        messages = map(json.loads, stream.stdout)
        next(messages)
        with cluster.slurmctld.stopped():
            assert figures(next(m for m in messages if m["stale"])) == (2, 0, 2, 2)
            assert proxy.statusctl("demand").returncode == 4
            [answer] = proxy.json("why", job)
            assert answer["freshness"]["stale"] and answer["caveats"]
        assert figures(next(m for m in messages if not m["stale"])) == (2, 0, 2, 2)
