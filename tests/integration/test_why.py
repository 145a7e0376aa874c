"""`statusctl why`: each cause of waiting is produced on real Slurm, and must be explained."""

import re
import time

import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.api import Api

pytestmark = pytest.mark.slurm_versions

NODES = [
    "n1 CPUs=4 RealMemory=4000 Features=fast",
    "n2 CPUs=4 RealMemory=4000 Features=slow",
    "g1 CPUs=192 RealMemory=1031883 Gres=gpu:a100:8",
]
PARTITIONS = [
    "main Nodes=n[1-2] Default=YES MaxTime=1-0 DefaultTime=60",
    "gpu Nodes=g1 MaxTime=5-0 DefaultTime=60",
    "short Nodes=n[1-2] MaxTime=10 MaxNodes=1",
    "closed Nodes=n[1-2] State=DOWN",
    "metered Nodes=n[1-2] QOS=metered",
]
CONF = [
    "GresTypes=gpu",
    "AccountingStorageTRES=gres/gpu",
    "AccountingStorageEnforce=limits,qos",
    "Licenses=matlab:2",
    "SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,"
    "bf_max_job_user=3,bf_max_job_test=5",
]
FILES = {"gres.conf": "NodeName=g1 Name=gpu Type=a100 File={dir}/gpu[0-7]\n"} | {
    f"gpu{n}": "" for n in range(8)
}
QOS = {
    "metered": "GrpJobs=1",
    "two": "MaxJobsPerUser=2",
    "cpus": "MaxTRESPerUser=cpu=3",
    "brief": "MaxWall=30",
    "gpus": "Priority=0",
}


@pytest.fixture(scope="module")
def cluster(users):
    cluster = Cluster(conf=CONF, nodes=NODES, partitions=PARTITIONS, files=FILES)
    try:
        # The controller refuses to start with a partition whose QOS does not exist.
        for daemon in (cluster.munged, cluster.mariadb, cluster.slurmdbd):
            daemon.start()
        cluster.run("sacctmgr", "-i", "add", "cluster", cluster.name)
        for name, limit in QOS.items():
            cluster.run("sacctmgr", "-i", "add", "qos", name, limit)
        cluster.add_account("lab", *users[:2])
        cluster.add_account("small", *users[2:])
        for change in (
            ["account", "root", "set", f"qos+={','.join(QOS)}"],
            ["account", "small", "set", "GrpTRES=cpu=2"],
            ["user", users[1], "set", "MaxJobs=1"],
        ):
            cluster.run("sacctmgr", "-i", "modify", *change)
        cluster.start()
        cluster.run("sacctmgr", "-i", "modify", "qos", "gpus", "set", "GrpTRES=gres/gpu=2")
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(autouse=True)
def _empty_queue(cluster):
    yield
    cluster.cancel_all()


def why(proxy, job, cause, reason=None, until=lambda _: True, **options):
    """Return the first answer from data read after now that has this cause and Slurm reason."""
    seen = []
    began = time.monotonic()

    def settled():
        waited_ms = (time.monotonic() - began) * 1000
        seen[:] = proxy.json("why", "--max-age=0", job, **options)
        if not seen or any(text.startswith("Other jobs") for text in seen[0]["caveats"]):
            return None
        answer = seen[0]
        right = answer["cause"] == cause and (not reason or answer["reason"].startswith(reason))
        current = max(answer["facts_age_ms"], answer["freshness"]["age_ms"]) <= waited_ms
        return right and current and until(answer) and answer

    try:
        return wait_for(settled)
    except TimeoutError:
        pytest.fail(f"wanted {cause} and {reason}, got {seen}")


def running(cluster, *options, user=None):
    job = cluster.sbatch(*options, user=user)
    cluster.wait_state(job, "RUNNING")
    return job


def numbers(answer):
    evidence = answer["findings"][0]["evidence"][0]
    return tuple(evidence[key] for key in ("name", "needed", "used", "limit"))


def end_time(cluster, job):
    return int(cluster.out("squeue", "-h", "-o%e", f"-j{job}", env={"SLURM_TIME_FORMAT": "%s"}))


def test_memory_is_allocated_although_cpus_and_gpus_are_free(cluster, proxy):
    first = running(cluster, "-pgpu", "-c12", "--gres=gpu:1", "--mem=514048", "-t100")
    running(cluster, "-pgpu", "-c12", "--gres=gpu:1", "--mem=514048", "-t200")
    job = cluster.sbatch("-pgpu", "-wg1", "--gres=gpu:1", "--mem=16000")
    answer = why(proxy, job, "MEMORY", "Resources", lambda a: a["estimated_start_time"])

    assert numbers(answer) == ("memory", 16000, 1028096, 1031883)
    assert answer["findings"][0]["evidence"][0]["available"] == 3787
    assert answer["findings"][0]["clears_time"] == end_time(cluster, first)
    assert abs(answer["estimated_start_time"] - end_time(cluster, first)) <= 60
    assert not answer["never_starts"]
    [node] = answer["nodes"]
    assert node["state"].startswith("MIXED")
    assert node["obstacles"] == ["MEMORY"]
    assert [(r["name"], r["used"], r["limit"]) for r in node["resources"]] == [
        ("cpus", 24, 192),
        ("memory", 1028096, 1031883),
        ("gpu", 2, 8),
    ]
    notes = {n["setting"]: (n["value"], n["suggested"]) for n in answer["scheduler_notes"]}
    assert notes == {"bf_window": (1440, 7200), "bf_resolution": (60, 300)}

    text = proxy.statusctl("why", job, check=True).stdout
    assert "3,787 MB of memory unallocated" in text.splitlines()[0]
    assert "With at most 3,787 MB of memory it would fit on g1 now." in text


@pytest.mark.parametrize("request_", ["--gres=gpu:2", "--gpus=2", "--gpus-per-node=a100:2"])
def test_gpus(cluster, proxy, request_):
    holder = running(cluster, "-pgpu", "--gres=gpu:7")
    answer = why(proxy, cluster.sbatch("-pgpu", request_), "GPUS", "Resources")
    assert numbers(answer)[1:] == (2, 7, 8)
    assert answer["findings"][0]["clears_time"] == end_time(cluster, holder)


def test_cpus_whole_nodes_and_features(cluster, proxy):
    running(cluster, "-wn1", "-c3")
    job = cluster.sbatch("-Cfast", "-c2")
    answer = why(proxy, job, "CPUS", "Resources")
    assert numbers(answer) == ("cpus", 2, 3, 4)
    assert {n["name"]: n["obstacles"] for n in answer["nodes"]} == {
        "n1": ["CPUS"],
        "n2": ["FEATURES"],
    }
    cluster.run("scancel", job)

    job = cluster.sbatch("-N2", "--exclusive")
    answer = why(proxy, job, "NODES", "Resources")
    assert (answer["nodes_with_room"], answer["nodes_considered"]) == (1, 2)
    cluster.run("scancel", job)

    answer = why(proxy, cluster.sbatch("-n6"), "CPUS", "Resources")
    assert numbers(answer) == ("cpus", 6, 3, 8)


def test_a_feature_that_no_node_has_any_longer(cluster, proxy):
    job = cluster.sbatch("-Cfast", "--hold")
    update = ("scontrol", "update", "node=n1")
    cluster.run(*update, "AvailableFeatures=other", "ActiveFeatures=other")
    try:
        assert why(proxy, job, "FEATURES")["never_starts"]
    finally:
        cluster.run(*update, "AvailableFeatures=fast", "ActiveFeatures=fast")


def test_a_drained_node(cluster, proxy):
    cluster.run("scontrol", "update", "node=n1", "state=drain", "reason=bad \x1b[2Jdisk")
    try:
        job = cluster.sbatch("-wn1")
        answer = why(proxy, job, "NODES_UNAVAILABLE")
        assert re.search(r"n1 is IDLE\+DRAIN\S* \(bad ", answer["summary"])
        assert not answer["never_starts"]
        assert "\x1b" not in proxy.statusctl("why", job).stdout
    finally:
        cluster.run("scontrol", "update", "node=n1", "state=resume")


def test_reservations(cluster, proxy, users):
    cluster.run(
        *("scontrol", "create", "reservation", "reservation=works", "nodes=n[1-2]"),
        *("start=now+2hours", "duration=60", "flags=maint", f"users={users[0]}"),
    )
    try:
        overlapping = why(proxy, cluster.sbatch("-t180"), "RESERVATION", "ReqNodeNotAvail")
        assert "maintenance reservation works" in overlapping["summary"]
        assert re.search(r"time limit under 1[12]\d minutes", overlapping["findings"][0]["advice"])

        job = cluster.sbatch("--reservation=works", "-t10", user=users[0])
        inside = why(proxy, job, "RESERVATION", "Reservation")
        assert "Its reservation works begins" in inside["summary"]
        assert 7000 < inside["findings"][0]["clears_time"] - time.time() <= 7200
    finally:
        cluster.cancel_all()
        cluster.run("scontrol", "delete", "reservation=works")


def test_jobs_ahead_and_the_depth_of_backfill(cluster, proxy):
    running(cluster, "-N2", "--exclusive")
    cluster.sbatch("--hold")
    line = [cluster.sbatch("-c4") for _ in range(7)]
    second = why(proxy, line[1], "PRIORITY", "Priority")
    assert (second["jobs_ahead"], second["scheduler_notes"]) == (1, [])

    last = why(proxy, line[6], "PRIORITY", "Priority")
    assert last["jobs_ahead"] == 6
    assert [job["id"] for job in last["first_ahead"]] == line[:5]
    assert [finding["cause"] for finding in last["findings"]] == ["PRIORITY", "CPUS"]
    notes = {n["setting"]: (n["value"], n["suggested"]) for n in last["scheduler_notes"]}
    assert notes == {"bf_max_job_user": (3, 7), "bf_max_job_test": (5, 7)}

    cluster.sbatch("-c4", "-a1-50%3")
    assert why(proxy, cluster.sbatch("-c4"), "PRIORITY", "Priority")["jobs_ahead"] == 10


def test_holds(cluster, proxy, users):
    job = cluster.sbatch("--hold", user=users[0])
    answer = why(proxy, job, "HELD", "JobHeldUser")
    assert answer["findings"][0]["advice"] == f"Release it: scontrol release {job}"

    job = cluster.sbatch("--begin=now+1hour", user=users[0])
    cluster.run("scontrol", "hold", job)
    assert "administrator" in why(proxy, job, "HELD", "JobHeldAdmin")["summary"]


def test_begin_time(cluster, proxy):
    answer = why(proxy, cluster.sbatch("--begin=now+1hour"), "BEGIN_TIME")
    assert 3400 < answer["findings"][0]["clears_time"] - time.time() <= 3600
    assert answer["estimated_start_time"] == 0


def test_dependencies_are_followed_to_their_root(cluster, proxy):
    root = cluster.sbatch("--hold", script="exit 1")
    middle = cluster.sbatch(f"-dafterok:{root}")
    job = cluster.sbatch(f"-dafterany:{middle}")
    answer = why(proxy, job, "DEPENDENCY")
    assert [(d["id"], d["type"], d["on"], d["root"]) for d in answer["dependencies"]] == [
        (job, "afterany", middle, False),
        (middle, "afterok", root, True),
    ]
    assert f"at the root is job {root}, which is PENDING (JobHeldUser)" in answer["summary"]
    assert not answer["never_starts"]

    other = cluster.sbatch("--hold")
    either = cluster.sbatch(f"-dafterok:{root}?afterok:{other}")
    cluster.run("scontrol", "release", root)
    answer = why(proxy, job, "DEPENDENCY", until=lambda a: a["never_starts"])
    assert f"job {root}, which is FAILED" in answer["summary"]
    assert answer["reason"] == "Dependency"
    assert not why(proxy, either, "DEPENDENCY")["never_starts"]


def test_singleton_and_array_dependencies(cluster, proxy):
    first = running(cluster, "-Jonly")
    answer = why(proxy, cluster.sbatch("-Jonly", "-dsingleton"), "DEPENDENCY")
    assert [(d["on"], d["state"]) for d in answer["dependencies"]] == [(first, "RUNNING")]

    array = cluster.sbatch("-a1-3", "--hold")
    answer = why(proxy, cluster.sbatch(f"-dafterok:{array}"), "DEPENDENCY")
    assert [(d["on"], d["state"]) for d in answer["dependencies"]] == [(array, "PENDING")]


def test_array_throttle(cluster, proxy):
    array = cluster.sbatch("-a1-9%2")
    for name in (array, f"{array}_7", f"{array}_[3-9%2]"):
        answer = why(proxy, name, "ARRAY_THROTTLE", until=lambda a: a["findings"][0]["evidence"])
        assert numbers(answer) == ("ArrayTaskThrottle", 1, 2, 2)
    for name in (f"{array}_1", f"{array}_[1-2]"):
        why(proxy, name, "NOT_WAITING")
    wait_for(lambda: proxy.statusctl("why", f"{array}_[20-30]").returncode == 3)


def test_licences(cluster, proxy):
    running(cluster, "-Lmatlab")
    answer = why(proxy, cluster.sbatch("-Lmatlab:2"), "LICENSES", "Licenses")
    assert numbers(answer) == ("matlab", 2, 1, 2)


def test_partitions(cluster, proxy):
    answer = why(proxy, cluster.sbatch("-pclosed"), "PARTITION", "PartitionDown")
    assert answer["summary"] == "Partition closed is DOWN, and starts no jobs."

    answer = why(proxy, cluster.sbatch("-pshort", "-t11"), "PARTITION", "PartitionTimeLimit")
    assert (numbers(answer), answer["never_starts"]) == (("MaxTime", 11, 0, 10), True)

    answer = why(proxy, cluster.sbatch("-pshort", "-N2"), "PARTITION", "PartitionNodeLimit")
    assert (numbers(answer), answer["never_starts"]) == (("MaxNodes", 2, 0, 1), True)


def test_one_open_partition_is_enough(cluster, proxy):
    running(cluster, "-N2", "--exclusive")
    answer = why(proxy, cluster.sbatch("-pclosed,main"), "CPUS")
    assert [finding["cause"] for finding in answer["findings"]] == ["CPUS"]


@pytest.mark.parametrize(
    ("options", "before", "reason", "expected"),
    [
        (["-qtwo"], 2, "QOSMaxJobsPerUser", ("MaxJobsPerUser", 1, 2, 2)),
        (["-qcpus", "-c2"], 1, "QOSMaxCpuPerUser", ("MaxTRESPerUser cpu", 2, 2, 3)),
        (["-qgpus", "-pgpu", "--gres=gpu:2"], 1, "QOSGrpGRES", ("GrpTRES gres/gpu", 2, 2, 2)),
        (["-pmetered"], 1, "QOSGrpJobs", ("GrpJobs", 1, 1, 1)),
        (["-qbrief", "-t31"], 0, "QOSMaxWall", ("MaxWall", 31, 0, 30)),
    ],
)
def test_qos_limits(cluster, proxy, users, options, before, reason, expected):
    for _ in range(before):
        running(cluster, *options, user=users[0])
    job = cluster.sbatch(*options, user=users[0])
    answer = why(proxy, job, "QOS_LIMIT", reason, lambda a: a["findings"][0]["evidence"])
    assert numbers(answer) == expected
    assert answer["never_starts"] == (before == 0)


def test_association_limits(cluster, proxy, users):
    def has_numbers(answer):
        return answer["findings"][0]["evidence"]

    running(cluster, user=users[1])
    job = cluster.sbatch(user=users[1])
    answer = why(proxy, job, "ASSOCIATION_LIMIT", "AssocMaxJobs", has_numbers)
    assert numbers(answer) == ("MaxJobs", 1, 1, 1)

    running(cluster, "-c2", user=users[2])
    job = cluster.sbatch(user=users[3])
    answer = why(proxy, job, "ASSOCIATION_LIMIT", "AssocGrpCpu", has_numbers)
    assert numbers(answer) == ("GrpTRES cpu", 1, 2, 2)
    assert answer["findings"][0]["evidence"][0]["scope"] == "account small"


def test_jobs_that_do_not_wait_and_bad_ids(cluster, proxy):
    assert "RUNNING" in why(proxy, running(cluster), "NOT_WAITING")["summary"]
    wait_for(lambda: proxy.statusctl("why", "999999").returncode == 3)
    assert proxy.statusctl("why", "1;other").returncode == 2
    assert proxy.statusctl("why", "12x").returncode == 2
    assert proxy.statusctl("why", "1", "2").returncode == 2


def test_an_outage_of_accounting_is_not_taken_for_no_such_job(cluster, proxy):
    with cluster.slurmdbd.stopped():
        done = proxy.statusctl("why", "888888")
    assert (done.returncode, "accounting" in done.stderr) == (4, True)
    wait_for(lambda: proxy.statusctl("why", "888888").returncode == 3)


def test_a_repeated_question_makes_no_call_to_slurm(cluster):
    job = cluster.sbatch("--hold")
    with Proxy(cluster, "--ttl=60s") as proxy, Api(proxy) as api:

        def calls_for_ten():
            before = api.source("slurmctld").calls
            for _ in range(10):
                api.call("WhyService.ExplainJob", id=job)
            return api.source("slurmctld").calls - before

        wait_for(lambda: calls_for_ten() == 0)

        # Yet a new job is found, and so is the one before it.
        first = cluster.sbatch("--hold")
        answer = api.call("WhyService.ExplainJob", id=cluster.sbatch(f"-dafterok:{first}"))
        assert [link.reason[:7] for link in answer.dependencies] == ["JobHeld"]


def test_slurm_is_never_asked_to_schedule(cluster, proxy):
    why(proxy, cluster.sbatch("--hold"), "HELD")
    counts = cluster.rpc_counts()
    assert counts["REQUEST_NODE_INFO"]
    assert not counts["REQUEST_JOB_WILL_RUN"]


def test_an_unknown_cause_is_called_unknown(cluster, proxy, users):
    """A node that one user keeps to themselves looks, by its figures, as if it had room."""
    running(cluster, "-wn1", "--exclusive=user", user=users[0])
    answer = why(proxy, cluster.sbatch("-wn1", user=users[1]), "UNKNOWN", "Resources")
    assert answer["summary"].startswith("The cause is not known")


@pytest.mark.parametrize("private", ["jobs,reservations", "jobs,nodes,partitions"])
def test_private_data_stays_private(users, private):
    mine, other = users[:2]
    setup = {"accounting": False, "nodes": ["node7 CPUs=4"], "conf": [f"PrivateData={private}"]}
    with Cluster(**setup) as cluster, Proxy(cluster) as proxy:
        running(cluster, "-c4", "-t30", user=other)
        theirs = cluster.sbatch("-c4", user=other)
        job = cluster.sbatch("-c4", user=mine)
        dependent = cluster.sbatch(f"-dafterok:{theirs}", user=mine)
        assert why(proxy, job, "PRIORITY", "Priority")["jobs_ahead"] == 1

        answer = why(proxy, job, "PRIORITY" if "nodes" in private else "CPUS", user=mine)
        assert (answer["jobs_ahead"], answer["first_ahead"]) == (0, [])
        assert not any(finding["clears_time"] for finding in answer["findings"])
        assert ("node7" in str(answer)) == ("nodes" not in private)
        assert other.name not in str(answer)

        [link] = why(proxy, dependent, "DEPENDENCY", user=mine)["dependencies"]
        assert (link["state"], link["reason"]) == ("UNKNOWN", "")
        wait_for(lambda: proxy.statusctl("why", theirs, user=mine).returncode == 3)

        if "nodes" in private:
            refused = proxy.statusctl("demand", user=mine)
            assert refused.returncode and "PrivateData" in refused.stderr
        else:
            [demand] = proxy.json("demand", user=mine)
            assert (demand["jobs_wanting_capacity"], demand["partial"]) == (1, True)


def test_a_personal_proxy_explains_its_users_jobs(cluster, users):
    running(cluster, "-wn1", "--mem=3900")
    job = cluster.sbatch("-wn1", "--mem=500", user=users[0])
    with Proxy(cluster, user=users[0], listen=False) as proxy:
        answer = why(proxy, job, "MEMORY", user=users[0])
    assert numbers(answer) == ("memory", 500, 3900, 4000)


def test_a_heterogeneous_job_is_explained_by_a_waiting_component(cluster, proxy):
    running(cluster, "-pgpu", "--gres=gpu:8")
    job = cluster.sbatch("-n1", ":", "-pgpu", "--gres=gpu:1")
    why(proxy, f"{job}+1", "GPUS")
    assert why(proxy, job, "GPUS")["id"] == f"{job}+1"


def test_watch_shows_the_short_form(cluster, proxy):
    watch = proxy.spawn_statusctl("watch", "--timeout=180s", cluster.sbatch("--hold"))
    assert any("It is held" in line for line in watch.stdout)
    watch.kill()
