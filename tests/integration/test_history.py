"""`statusctl history`, from accounting and from the proxy's own observation."""

import contextlib
import csv
import io
import itertools
import json
import random
import sqlite3
import time
from collections import Counter

import accounting_rows as rows
import pytest

from cluster import Cluster, Proxy, User, other_users, wait_for

UTC = {"TZ": "UTC"}
MIDNIGHT = int(time.time()) // 86400 * 86400 - 2 * 86400
DAY = time.strftime("%Y-%m-%d", time.gmtime(MIDNIGHT))
OTHER_UID = 54321
FORMULA = '=HYPERLINK("x"),\x1b[2J'


def t(clock):
    hours, minutes, seconds = map(int, clock.split(":"))
    return MIDNIGHT + hours * 3600 + minutes * 60 + seconds


def run(job_id, *clocks, **columns):
    return rows.job_row(job_id, *(t(clock) if clock else 0 for clock in clocks), **columns)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(dbd_conf=["PrivateData=jobs"], nodes=["n1 CPUs=2"]) as started:
        theirs = {"id_user": OTHER_UID, "account": "lab", "partition": "gpu"}
        task = {"id_array_job": 9020}
        past = [
            run(9001, "15:57:38", "15:58:08", "15:58:16", "15:59:16"),
            run(9002, "15:57:40", "15:58:10", "15:58:16", "15:59:16"),
            run(9003, "15:57:41", "15:58:11", "15:58:16", "15:59:16"),
            run(9004, "15:57:43", "15:58:13", "15:58:16", "15:59:16", job_name=FORMULA),
            run(9005, "15:57:50", "15:58:50", "15:59:16", "16:00:16", **theirs),
            run(9006, "15:57:51", "15:58:51", "15:59:16", "16:00:16", **theirs),
            # Its first run lost its node, and its end was recorded after the requeue.
            run(9010, "10:00:00", "10:00:00", "10:01:00", "10:06:00", state=rows.NODE_FAIL),
            run(9010, "10:05:00", "10:07:00", "10:08:00", "10:10:00"),
            run(9011, "11:00:00", "", "", "11:30:00", state=rows.CANCELLED),
            run(9021, "12:00:00", "12:00:00", "12:01:00", "12:03:00", id_array_task=0, **task),
            run(9020, "12:00:00", "12:00:00", "", "12:05:00", state=rows.CANCELLED, **task),
        ]
        rows.insert_jobs(started, past)
        rows.sql(started, "UPDATE test_job_table SET array_task_str = '0x3E' WHERE id_job = 9020")
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, "--history-retention", "5d") as started:
        yield started


def history(proxy, *arguments, **options):
    done = proxy.statusctl("history", "--json", *arguments, env=UTC, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def counts(point):
    return point["not_eligible"], point["pending"], point["running"]


def at(proxy, clock, *arguments, **options):
    (point,) = history(proxy, "--at", f"{DAY}T{clock}", *arguments, **options)
    return counts(point)


@pytest.mark.slurm_versions
@pytest.mark.parametrize(
    ("clock", "expected"),
    [
        ("15:58:00", (6, 0, 0)),
        ("15:58:15", (2, 4, 0)),
        ("15:58:30", (2, 0, 4)),
        ("15:59:00", (0, 2, 4)),
        ("15:59:16", (0, 0, 2)),
        ("15:59:30", (0, 0, 2)),
        ("16:00:17", (0, 0, 0)),
        ("10:04:59", (0, 0, 1)),
        ("10:05:00", (1, 0, 0)),
        ("10:07:30", (0, 1, 0)),
        ("10:09:00", (0, 0, 1)),
        ("11:15:00", (1, 0, 0)),
        ("12:00:30", (0, 6, 0)),
        ("12:02:00", (0, 5, 1)),
    ],
)
def test_counts_before_the_proxy_existed(proxy, clock, expected):
    assert at(proxy, clock) == expected


SERIES = ("--from", f"{DAY} 15:58", "--to", f"{DAY} 16:00:30", "--step", "30s")


def test_series_groups_filters_and_waits(proxy):
    points = history(proxy, *SERIES)
    assert [point["time"] for point in points] == list(range(t("15:58:00"), t("16:00:31"), 30))
    assert [point["running"] for point in points] == [0, 4, 4, 2, 2, 0]
    for by, name in [("partition", "gpu"), ("account", "lab"), ("user", str(OTHER_UID))]:
        theirs = [point for point in history(proxy, *SERIES, "--by", by) if point[by] == name]
        assert [point["pending"] for point in theirs] == [0, 0, 2, 0, 0, 0]
        assert at(proxy, "15:59:00", f"--{by}", name) == (0, 2, 0)
    (waits,) = history(proxy, *SERIES, "--waits")
    assert waits == {
        "started": 6,
        "p50_seconds": 6,
        "p90_seconds": 26,
        "p99_seconds": 26,
        "max_seconds": 26,
    }


def test_which_jobs(proxy):
    jobs = history(proxy, "--at", f"{DAY}T12:02", "--jobs")
    assert {job["id"]: (job["state"], job["count"]) for job in jobs} == {
        "9020_0": ("RUNNING", 1),
        "9020_[1-5]": ("PENDING", 5),
    }


def test_table_chart_and_csv(proxy):
    table = proxy.statusctl("history", *SERIES, env=UTC).stdout
    assert table.splitlines()[3].split() == [f"{DAY}T15:59:00", "4", "2", "0", "0"]
    assert "The journal covers " in table
    bar = proxy.statusctl("history", *SERIES, "--chart", env=UTC).stdout.splitlines()[3]
    assert (bar.count("#"), bar.count("=")) == (27, 14)
    printed = proxy.statusctl("history", *SERIES, "--csv", env=UTC).stdout
    assert printed.splitlines()[3] == f"{DAY}T15:59:00+00:00,4,2,0,0"


def test_a_job_name_stays_text(proxy):
    listing = ("history", "--at", f"{DAY}T15:59Z", "--jobs")
    cells = {
        r["id"]: r for r in csv.DictReader(io.StringIO(proxy.statusctl(*listing, "--csv").stdout))
    }
    assert cells["9004"]["name"] == "'" + FORMULA.replace("\x1b", "?")
    assert "\x1b" not in proxy.statusctl(*listing).stdout


def test_a_gap_is_not_zero(proxy):
    done = proxy.statusctl("history", "--at", "now-6days", "--json")
    assert done.returncode == 4
    assert json.loads(done.stdout)["running"] is None
    assert "The journal covers " in done.stderr
    series = ("history", "--from", "now-6days", "--step", "2d")
    assert proxy.statusctl(*series, "--csv").stdout.splitlines()[1].endswith(",,,,")
    assert proxy.statusctl(*series).stdout.splitlines()[1].split()[1:] == ["?"] * 4


def test_private_jobs_are_not_counted(proxy, users):
    assert at(proxy, "15:59:00", user=users[0]) == (0, 0, 0)
    grouped = history(proxy, *SERIES, "--by", "account", user=users[0])
    assert {point["account"] for point in grouped} == {""}
    assert (proxy.state_dir / "journal.sqlite").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "text",
    [
        f"{DAY}T15:59:00",
        f" {DAY} 15:59 ",
        f"{DAY}T15:59:00.250Z",
        f"{DAY}T17:59+02:00",
        f"{DAY} 10:59:00 -0500",
        f"{DAY} 3:59 PM UTC",
        f"@{t('15:59:00')}",
    ],
)
def test_ways_to_write_a_time(proxy, text):
    assert history(proxy, "--at", text)[0]["time"] == t("15:59:00")


def test_relative_times(proxy):
    def ago(text):
        before = time.time()
        when = history(proxy, "--at", text)[0]["time"]
        return int(before) - when, time.time() - when

    for text in ("now-2hours", "NOW - 120 min", "now-1h60m", "2 hours ago", "now-7200"):
        least, most = ago(text)
        assert least <= 7200 <= most, text
    assert history(proxy, "--at", DAY)[0]["time"] == MIDNIGHT
    assert history(proxy, "--at", "yesterday noon")[0]["time"] % 86400 == 43200
    assert history(proxy, "--at", "yesterday")[0]["time"] - MIDNIGHT in (86400, 2 * 86400)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2026", "ambiguous"),
        ("0304", "ambiguous"),
        ("2026-10-25T02:30", "add +02:00 or +01:00"),
        ("2026-03-29T02:30", "skipped"),
        ("2026-01-05 10:00 CST", "ambiguous"),
        ("2026-02-30", "no such date"),
        ("now-3months", "not a time"),
        ("", "not a time"),
    ],
)
def test_a_doubtful_time_is_refused_by_name(proxy, text, cause):
    done = proxy.statusctl("history", "--at", text, env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    assert done.returncode == 2
    assert f'"{text}"' in done.stderr
    assert cause in done.stderr


def test_too_many_instants_are_refused(proxy):
    done = proxy.statusctl("history", "--from", "now-4days", "--step", "1s")
    assert done.returncode != 0
    assert "longer step" in done.stderr


def test_a_busy_day_is_read_in_slices_without_loss(cluster):
    pick, begin = random.Random(1), MIDNIGHT - 86400
    runs = []
    for job in range(100_000, 115_000):
        submit = begin + pick.randrange(40_000)
        times = itertools.accumulate(pick.randrange(9000) for _ in range(3))
        runs.append((job, submit, *(submit + offset for offset in times)))
    rows.insert_jobs(cluster, [rows.job_row(*one) for one in runs])
    with Proxy(cluster, "--history-retention", "5d", listen=False) as proxy:
        points = history(proxy, "--from", f"@{begin}", "--to", f"@{begin + 70_000}")
    rows.sql(cluster, "DELETE FROM test_job_table WHERE id_job >= 100000")
    assert len(points) == 39
    for point in points:
        stages = Counter(sum(edge <= point["time"] for edge in one[1:]) for one in runs)
        assert counts(point) == (stages[1], stages[2], stages[3])


def sample(cluster):
    """Return a second throughout which the queue stood still, and what squeue showed in it."""

    def queue():
        return cluster.out("squeue", "-hr", "-o%T %r").splitlines()

    def still():
        before, second = queue(), int(time.time()) + 1
        wait_for(lambda: time.time() > second + 1)
        return queue() == before and (second, before)

    second, lines = wait_for(still)
    kinds = Counter(
        "blocked" if "held" in line.lower() or "BeginTime" in line else line.split()[0]
        for line in lines
    )
    return second, (kinds["blocked"], kinds["PENDING"], kinds["RUNNING"])


@pytest.mark.slurm_versions
def test_history_agrees_with_squeue_samples_taken_before_the_proxy_started(cluster):
    first = cluster.sbatch()
    cluster.wait_state(first, "RUNNING")
    array = cluster.sbatch("--array=1-4")
    held, dropped = cluster.sbatch("--hold"), cluster.sbatch("--hold")
    cluster.wait_state(f"{array}_1", "RUNNING")
    samples = [sample(cluster)]
    cluster.run("scancel", dropped)
    cluster.run("scontrol", "requeuehold", first)
    cluster.wait_state(f"{array}_2", "RUNNING")
    cluster.wait_state(first, "PENDING")
    samples.append(sample(cluster))
    assert [expected for _, expected in samples] == [(2, 3, 2), (2, 2, 2)]
    cluster.wait_accounted(f"{array}_2", "RUNNING")
    for job, state in [(first, "PENDING"), (held, "PENDING"), (dropped, "CANCELLED")]:
        cluster.wait_accounted(job, state)
    wait_for(lambda: f"{array}_[3-4]" in cluster.out("sacct", "-nXP", "-oJobID", f"-j{array}"))

    with Proxy(cluster, "--history-retention", "1d") as proxy:
        for second, expected in samples:
            assert counts(history(proxy, "--at", f"@{second}")[0]) == expected
        listed = history(proxy, "--at", f"@{samples[0][0]}", "--jobs")
        assert {job["id"] for job in listed if job["state"] == "NOT_ELIGIBLE"} == {held, dropped}

        proxy.kill()
        with cluster.slurmdbd.stopped():
            proxy.start()
            assert counts(history(proxy, "--at", f"@{samples[1][0]}")[0]) == samples[1][1]
    cluster.cancel_all()


def test_a_personal_proxy_reads_its_owners_history_when_asked(cluster):
    user = other_users()[1]
    mine = run(9030, "08:00:00", "08:00:00", "08:01:00", "08:02:00", id_user=user.uid)
    cluster.add_account("solo", user)
    association = cluster.out("sacctmgr", "-nP", "show", "assoc", f"user={user}", "format=id")
    rows.insert_jobs(cluster, [mine | {"id_assoc": int(association), "account": "solo"}])
    with Proxy(cluster, user=user, listen=False) as proxy:
        assert at(proxy, "08:01:30", user=user) == (0, 0, 1)
        assert at(proxy, "15:59:00", user=user) == (0, 0, 0)


def test_a_journal_of_another_version_is_left_alone_and_status_goes_on(cluster):
    with Proxy(cluster, listen=False) as proxy:
        proxy.stop()
        with contextlib.closing(sqlite3.connect(proxy.state_dir / "journal.sqlite")) as db:
            db.execute("PRAGMA user_version = 99")
        proxy.start()
        assert "schema version 99" in proxy.statusctl("history").stderr
        assert proxy.statusctl("list").returncode == 0


@pytest.fixture(scope="module")
def unaccounted():
    with Cluster(accounting=False, conf=["MinJobAge=10"], nodes=["n1 CPUs=2"]) as started:
        yield started


def now_covered(proxy, *arguments):
    """Return a second that began after this call, and its history."""

    # A late sweep leaves a gap for good, so each attempt takes a new second.
    def covered():
        second = int(time.time()) + 1
        wait_for(lambda: time.time() > second)
        return proxy.statusctl("history", "--at", f"@{second}").returncode == 0 and second

    second = wait_for(covered)
    return second, history(proxy, "--at", f"@{second}", *arguments)


def test_without_accounting_the_journal_keeps_what_the_proxy_saw(unaccounted):
    cluster = unaccounted
    with Proxy(cluster, listen=False) as proxy:
        failed = cluster.sbatch(script="exit 7")
        assert proxy.statusctl("wait", failed).returncode == 1
        running, paused, held = cluster.sbatch(), cluster.sbatch(), cluster.sbatch("--hold")
        cluster.wait_state(paused, "RUNNING")
        cluster.run("scontrol", "suspend", paused)
        proxy.statusctl("list", "--max-age", "0")
        second, jobs = now_covered(proxy, "--jobs")
        assert {job["id"]: job["state"] for job in jobs} == {
            running: "RUNNING",
            paused: "SUSPENDED",
            held: "NOT_ELIGIBLE",
        }
        assert jobs[2]["reason"].startswith("JobHeld")

        proxy.kill()
        cluster.run("scancel", running)
        unseen = int(time.time()) + 1
        cluster.wait_purged(failed)
        cluster.wait_purged(running)
        proxy.start()
        (result,) = proxy.json("get", failed)
        assert (result["state"], result["exit_code"], result["final"]) == ("FAILED", 7, True)
        assert history(proxy, "--at", f"@{second}", "--jobs")[2]["reason"].startswith("JobHeld")
        assert proxy.statusctl("history", "--at", f"@{unseen}").returncode == 4
        (point,) = now_covered(proxy)[1]
        assert (*counts(point), point["suspended"]) == (1, 0, 0, 1)
    cluster.cancel_all()


def test_a_journal_that_cannot_grow_does_not_stop_live_status(unaccounted):
    cluster = unaccounted
    with Proxy(cluster, listen=False) as proxy:
        now_covered(proxy)
        limit_file_size(proxy, proxy.log_file.stat().st_size + 4096)
        job = cluster.sbatch(script="true")
        assert proxy.statusctl("wait", job).returncode == 0
        wait_for(lambda: "cannot write" in proxy.statusctl("history", "--at", "now").stderr)
        held = cluster.sbatch("--hold")
        assert proxy.json("get", held)[0]["state"] == "PENDING"
        limit_file_size(proxy, "unlimited")
        wait_for(lambda: "can be written again" in proxy.log())
        assert [job["id"] for job in now_covered(proxy, "--jobs")[1]] == [held]
    cluster.cancel_all()


def limit_file_size(proxy, size):
    """Set by the daemon's own account, which needs no capability for that."""
    owner = proxy.state_dir.stat()
    account = User(str(owner.st_uid), owner.st_uid, owner.st_gid)
    limit = ["prlimit", f"--pid={proxy.pids()[0]}", f"--fsize={size}:"]
    proxy.cluster.run(*limit, user=None if account.uid == User.current().uid else account)
