"""Writes rows into a private cluster's accounting, for pasts that no test can wait for."""

from cluster import Cluster

PENDING, RUNNING, COMPLETED, CANCELLED, FAILED, TIMEOUT, NODE_FAIL = 0, 1, 3, 4, 5, 6, 7
OUT_OF_MEMORY, REQUEUED, RESIZING = 11, 1 << 10, 1 << 13
NO_VAL = 0xFFFFFFFE

Row = dict[str, object]


def sql(cluster: Cluster, statement: str) -> str:
    client = ["mariadb", "--no-defaults", "-N", f"--socket={cluster.dir}/db/socket"]
    return cluster.out(*client, "slurm_acct_db", input=f"SET sql_mode = ''; {statement}")


def _literal(value: object) -> str:
    return f"x'{value.encode().hex()}'" if isinstance(value, str) else str(value)


def job_row(
    job_id: int, submit: int, eligible: int, start: int, end: int, **columns: object
) -> Row:
    """A row of the job table. Times are 0 where unset."""
    row: Row = {
        "id_job": job_id,
        "time_submit": submit,
        "time_eligible": eligible,
        "time_start": start,
        "time_end": end,
        "state": COMPLETED if end else RUNNING if start else PENDING,
        "job_name": "past",
        "account": "root",
        "partition": "main",
        "id_user": 0,
        "id_assoc": 0,
        "id_qos": 1,
        "cpus_req": 1,
        "timelimit": 60,
        "flags": 4,
        "exit_code": 0,
        "nodelist": "n1" if start else "None assigned",
        "tres_req": "1=1,2=100,4=1",
        "tres_alloc": "1=1,2=100,4=1" if start else "",
        "id_array_job": 0,
        "id_array_task": NO_VAL,
        "het_job_offset": NO_VAL,
    }
    return row | columns


def insert_jobs(cluster: Cluster, rows: list[Row]) -> None:
    table = f"{cluster.name}_job_table"
    first = 1000 + int(sql(cluster, f"SELECT coalesce(max(job_db_inx), 0) FROM {table}"))
    names = ", ".join(f"`{name}`" for name in rows[0])
    values = ", ".join(
        f"({first + i}, {', '.join(_literal(row[name]) for name in rows[0])})"
        for i, row in enumerate(rows)
    )
    sql(cluster, f"INSERT INTO {table} (job_db_inx, {names}) VALUES {values}")
