"""Jobs that only accounting has: T8, and `history` of T11. Their rows are written with SQL."""

import time

from cluster import Cluster, program

from . import load
from .lab import Lab
from .measure import median_ms

# Seeded jobs have lower numbers than the controller's own.
FIRST_JOB_ID = 5_000_000


def _seed(cluster: Cluster, first: int, count: int, seconds: int, uid: int) -> None:
    """Add completed jobs, submitted evenly over the last `seconds`."""
    submit = f"{int(time.time()) - seconds - 1000} + (seq - {first}) * {seconds} DIV {count}"
    statement = f"""SET sql_mode = '';
        INSERT INTO {cluster.name}_job_table (job_db_inx, id_job, time_submit, time_eligible,
            time_start, time_end, state, job_name, account, `partition`, id_user, id_qos, flags,
            nodelist, id_array_task, het_job_offset)
        SELECT seq + {FIRST_JOB_ID}, seq, {submit}, {submit}, {submit} + seq % 600, {submit} + 900,
            3, 'done', 'root', 'main', {uid}, 1, 4, 'n1', 4294967294, 4294967294
        FROM seq_{first}_to_{first + count - 1}"""
    client = ["mariadb", "--no-defaults", f"--socket={cluster.dir}/db/socket", "slurm_acct_db"]
    cluster.run(*client, input=statement, timeout=3600)


def purged(lab: Lab) -> None:
    clients = min(1000, lab.sizes.clients)
    _seed(lab.cluster, 1, clients, 3600, lab.user.uid if lab.user else 0)
    requests = [load.get(str(job)) for job in range(1, clients + 1)]

    def queries() -> int:
        return lab.cluster.dbd_rpc_counts()["DBD_GET_JOBS_COND"]

    with lab.proxy() as proxy:
        token = lab.token(proxy)
        for name, goal in (("at once", "<= 10"), ("again", "<= 0")):
            with load.calls(proxy.port, token, requests, clients, 60, max_calls=clients) as calls:
                before = queries()
                calls.run()
                what = f"slurmdbd queries for {clients:,} clients, each with a purged job, {name}"
                lab.report.add("T8", what, queries() - before, "", goal)


def history(lab: Lab) -> None:
    _seed(lab.cluster, 10001, lab.sizes.runs, 30 * 86400, 0)
    ours = [program("bin/statusctl"), "history", "--from=now-30days", "--timeout=30m", "--json"]
    sacct = ["sacct", "-aXDnP", "-Snow-30days", "-oSubmit,Eligible,Start,End"]
    with lab.proxy() as proxy:
        started = time.monotonic()
        printed = lab.cluster.out(*ours, env=proxy.env, timeout=2000)
        first = time.monotonic() - started
        assert '"covered":true' in printed, "the journal covers nothing"
        slow, fast = (median_ms(each, proxy.env, lab.user, lab.seconds) for each in (sacct, ours))
    add, what = lab.report.add, f"{lab.sizes.runs:,} runs in 30 days"
    add("T11", f"{what}: sacct", slow, "ms")
    add("T11", f"{what}: the first history, which fills the journal", first, "s")
    add("T11", f"{what}: statusctl history", fast, "ms")
    add("T11", f"{what}: speed-up", slow / fast, "x", ">= 20")
