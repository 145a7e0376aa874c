"""GetAccounting: what it returns, to whom, and at what cost to slurmdbd."""

import time

import accounting_rows as rows
import grpc
import pytest

from cluster import Cluster, Proxy, wait_for
from cluster.api import Api, State, method

GET = "AccountingService.GetAccounting"
PURGED = range(10_000, 11_000)
LONG_AGO = int(time.time()) - 7200


@pytest.fixture(scope="module")
def cluster():
    with Cluster(dbd_conf=["PrivateData=jobs"]) as started:
        t = LONG_AGO
        rows.insert_jobs(started, [rows.job_row(job, t, t, t + 1, t + 2) for job in PURGED])
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    """Without a journal, whose queries would be counted with the clients'."""
    with Proxy(cluster, "--history-retention=0") as started:
        yield started


def ids(reply):
    return [job.id for job in reply.jobs]


def test_a_thousand_clients_asking_about_purged_jobs_share_a_few_queries(cluster, api):
    wait_for(lambda: api.status().cluster)
    get = method(api.channel, GET)

    def queries_for_a_round():
        before = cluster.dbd_rpc_counts()
        calls = [get.future({"ids": [str(job)]}, timeout=90) for job in PURGED]
        assert [ids(call.result()) for call in calls] == [[str(job)] for job in PURGED]
        return (cluster.dbd_rpc_counts() - before)["DBD_GET_JOBS_COND"]

    # A crowd costs about a query a second, for as long as the machine takes to send it.
    began = time.monotonic()
    assert 1 <= queries_for_a_round() <= 10 + 2 * (time.monotonic() - began)
    wait_for(lambda: get({"ids": [str(PURGED[0])]}).freshness.age_ms > 1000)
    assert queries_for_a_round() == 0


@pytest.mark.slurm_versions
def test_steps_with_peak_memory_and_cpu_time(cluster, api):
    job = cluster.sbatch(script="srun true; srun sh -c 'exit 4'; exit 0")
    cluster.wait_accounted(job, "COMPLETED")
    for step, peak in [(0, 5 << 20), (1, 9 << 20)]:
        rows.sql(
            cluster,
            f"UPDATE test_step_table SET tres_usage_in_max = '2={peak}', user_sec = 2,"
            f" user_usec = 500000 WHERE id_step = {step}",
        )
    (found,) = api.call(GET, ids=[job], with_steps=True).jobs
    assert [(s.step, s.state, s.exit_code) for s in found.steps] == [
        ("batch", State.COMPLETED, 0),
        ("0", State.COMPLETED, 0),
        ("1", State.FAILED, 4),
    ]
    assert found.usage.max_rss_bytes == 9 << 20
    assert found.usage.user_cpu_us == 5_000_000 + found.steps[0].usage.user_cpu_us
    assert found.derived_exit_code == 4
    assert not api.call(GET, ids=[job]).jobs[0].steps


def test_an_ending_is_not_kept_while_the_job_can_be_requeued(cluster, api):
    job = cluster.sbatch(script="exit 1")
    wait_for(lambda: [j.state for j in api.call(GET, ids=[job]).jobs] == [State.FAILED])
    cluster.run("scontrol", "requeuehold", job)
    wait_for(lambda: [j.state for j in api.call(GET, ids=[job]).jobs] == [State.PENDING])
    assert len(api.call(GET, ids=[job], all_runs=True).jobs) == 2


def test_a_missing_id_is_not_remembered(cluster, api):
    assert ids(api.call(GET, ids=["20000"], max_age={"ms": 60_000})) == []
    rows.insert_jobs(cluster, [rows.job_row(20000, LONG_AGO, LONG_AGO, 0, 0)])
    assert ids(api.call(GET, ids=["20000"], max_age={"ms": 60_000})) == ["20000"]


def test_private_records_stay_private_though_they_are_in_memory(cluster, proxy, api, users):
    cluster.add_account("lab", users[0], users[1])
    job = cluster.sbatch("-Jprivate", script="true", user=users[0])
    cluster.wait_accounted(job, "COMPLETED")
    wait_for(lambda: ids(api.call(GET, names=["private"], start_time=LONG_AGO)))
    requests = [{"ids": [job]}, {"names": ["private"], "start_time": LONG_AGO}]
    for user, expected in [(users[0], [job]), (users[1], [])]:
        with Api(proxy, user) as theirs:
            for request in requests:
                assert ids(api.call(GET, **request)) == [job]
                assert ids(theirs.call(GET, **request)) == expected


def test_a_record_that_lacks_its_uid_belongs_to_its_association(cluster, proxy, users):
    cluster.add_account("early", users[2])
    association = cluster.out("sacctmgr", "-nP", "show", "assoc", f"user={users[2]}", "format=id")
    row = rows.job_row(20001, LONG_AGO, 0, 0, LONG_AGO, id_assoc=int(association), account="early")
    rows.insert_jobs(cluster, [row])
    with Api(proxy, users[2]) as theirs:
        assert [job.uid for job in theirs.call(GET, ids=["20001"]).jobs] == [users[2].uid]


def test_a_name_with_quotes_is_only_a_name(cluster, api):
    name = "it's a\\b"
    job = cluster.sbatch("-J", name, script="true")
    cluster.wait_accounted(job, "COMPLETED")
    assert wait_for(lambda: ids(api.call(GET, names=[name], start_time=LONG_AGO))) == [job]


@pytest.mark.slow
@pytest.mark.no_sanitizer
def test_too_many_records_are_refused(cluster, api):
    t = LONG_AGO - 86400
    jobs = range(30_000, 30_720)
    rows.insert_jobs(cluster, [rows.job_row(job, t, t, t + 1, t + 2) for job in jobs])
    filled = ", ".join(
        f"{name} = REPEAT('x', 65000)" for name in ("work_dir", "admin_comment", "submit_line")
    )
    rows.sql(cluster, f"UPDATE test_job_table SET {filled} WHERE id_job >= {jobs[0]}")

    def refusal():
        with pytest.raises(grpc.RpcError) as raised:
            api.call(GET, start_time=t - 10, end_time=t + 10, max_age={"ms": 600_000})
        return raised.value.code().name != "UNAVAILABLE" and raised.value.details()

    assert "limit of 128 MiB" in wait_for(refusal)


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({}, "INVALID_ARGUMENT", "start_time"),
        ({"ids": ["12x"]}, "INVALID_ARGUMENT", "12x"),
        ({"ids": ["1;other"]}, "INVALID_ARGUMENT", "cluster"),
        ({"ids": ["1"], "users": ["no-such-user"]}, "INVALID_ARGUMENT", "no-such-user"),
        ({"start_time": 5, "end_time": 4}, "INVALID_ARGUMENT", "before"),
        ({"start_time": 1}, "RESOURCE_EXHAUSTED", "31 days"),
        ({"ids": ["1"] * 10_001}, "RESOURCE_EXHAUSTED", "10000"),
    ],
)
def test_a_bad_request_names_its_cause(api, fields, code, cause):
    with pytest.raises(grpc.RpcError) as raised:
        api.call(GET, **fields)
    assert raised.value.code().name == code
    assert cause in raised.value.details()
