"""The drop-in sacct against the real one."""

import os
import random
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import accounting_rows as rows
import pytest
from dropin_jobs import submit_nameless

from cluster import Cluster, Proxy, User, other_users, program, wait_for
from cluster.proxy import check_sanitizers

pytestmark = pytest.mark.slurm_versions

FIELDS = """Account AdminComment AllocCPUS AllocNodes AllocTRES AssocID AveRSS AveVMSize Cluster
Comment Constraints CPUTime CPUTimeRAW DBIndex DerivedExitCode Elapsed ElapsedRaw Eligible End
ExitCode GID Group JobID JobIDRaw JobName MaxRSS MaxVMSize McsLabel NCPUS NNodes NodeList NTasks
Partition Priority QOS Reason ReqCPUS ReqMem ReqNodes ReqTRES Reservation Start State Submit
SubmitLine Suspended SystemComment SystemCPU Timelimit TimelimitRaw TotalCPU UID User UserCPU WCKey
WorkDir alloc alloccpu exit job maxvm ncpu nnode node ntask part time""".split()  # noqa: SIM905
DATES = ("Eligible", "End", "Start", "Submit")
ONDEMAND = (
    "User,Group,JobId,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,TotalCPU,MaxRSS,"
    "Partition,Submit,Start,End,ReqTRES"
)
RUN = "0b5e7f1c-run"


@pytest.fixture(scope="module")
def cluster():
    conf = ["AccountingStoreFlags=job_comment"]
    conf += ["SchedulerParameters=batch_sched_delay=0,bf_interval=1"]
    nodes = ["n1 Features=fast", "n2"]
    partitions = ["main Nodes=ALL Default=YES MaxTime=7-0", "open Nodes=ALL"]
    with Cluster(conf=conf, nodes=nodes, partitions=partitions) as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, "--public-accounting", listen=False) as started:
        yield started


def add_past(cluster):
    """Endings that take minutes to bring about, and a number that was used twice."""
    t = int(time.time()) - 7200
    rows.insert_jobs(
        cluster,
        [
            rows.job_row(9001, t, t, t + 5, t + 65, state=rows.TIMEOUT),
            rows.job_row(9002, t, t, t + 5, t + 9, state=rows.OUT_OF_MEMORY, exit_code=253),
            rows.job_row(9003, t + 1, t + 1, t + 5, t + 20, state=rows.NODE_FAIL, exit_code=256),
            rows.job_row(9003, t + 21, t + 30, t + 40, t + 4000),
            rows.job_row(9004, t + 2, t + 2, t + 3, t + 9, state=rows.RESIZING),
            rows.job_row(9004, t + 10, t + 10, t + 10, t + 90, tres_alloc="1=64,2=1572864,4=2"),
            rows.job_row(9005, t - 900000, t - 900000, t - 800000, t - 400000, job_name="old"),
            rows.job_row(9005, t + 3, t + 3, t + 4, t + 5, job_name="a b|c \u00e9\u00e9\u00e9"),
        ],
    )


@pytest.fixture(scope="module")
def jobs(cluster):
    """Jobs of every kind, of which none changes any more but for its elapsed time."""
    user = other_users()[0] if os.geteuid() == 0 else User.current()
    owner = user if os.geteuid() == 0 else None
    cluster.add_account("physics", user)
    sbatch = cluster.sbatch
    steps = "srun true; srun -t 5 -J second false; srun -n2 sleep 1; true"
    made = SimpleNamespace(
        user=owner,
        user_name=user.name,
        ok=sbatch("-J", RUN, "--comment=a rule", "--mem=1500M", "-t90", "-n2", script=steps),
        failed=sbatch("-J", RUN, "-c2", "--mem-per-cpu=1G", "-Cfast", script="exit 137"),
        derived=sbatch("-N2", "-popen", script="srun sh -c 'exit 200'; exit 3"),
        killed=sbatch("--mem=2560M", "-t1-2", script="kill -9 $$"),
        theirs=sbatch("-J", RUN, "-Aphysics", script="true", user=owner),
        het=sbatch("-n1", ":", "-n2", script="srun --het-group=0,1 true; srun true"),
        held=sbatch("--hold", "-J", "a-rather-long-name", user=owner),
        later=sbatch("--begin=now+1hour", "-n3", "-pmain,open"),
        array=sbatch("--array=1-20:3%2", "-t10"),
        ended_array=sbatch("--array=0-2", script="exit $SLURM_ARRAY_TASK_ID"),
        stepped=sbatch("--array=1-99:2", "--hold"),
        ragged=sbatch("--array=1-99:2,200-205,300", "--hold"),
        dropped=sbatch("--array=1-3", "--hold"),
        requeued=sbatch("-t10"),
        cancelled=sbatch("-t10", "-J", RUN),
        suspended=sbatch("-t10"),
    )
    for job in (made.requeued, made.cancelled, made.suspended):
        cluster.wait_accounted(job, "RUNNING")
    cluster.run("scontrol", "requeuehold", made.requeued)
    cluster.run("scontrol", "suspend", made.suspended)
    cluster.run("scancel", made.cancelled, made.dropped)
    for job, state in [
        (made.ok, "COMPLETED"),
        (made.het, "COMPLETED"),
        (made.derived, "FAILED"),
        (made.ended_array + "_2", "FAILED"),
        (made.cancelled, "CANCELLED"),
        (made.dropped, "CANCELLED"),
        (made.ragged, "PENDING"),
        (made.requeued, "PENDING"),
        (made.suspended, "SUSPENDED"),
    ]:
        cluster.wait_accounted(job, state)
    add_past(cluster)
    # Not every kernel lets Slurm measure memory, and no short job uses hours of CPU.
    for step, peak, mean, seconds in [(0, 1263616, 0, 0), (1, 3 << 29, 1000, 4000), (2, 0, 0, 61)]:
        rows.sql(
            cluster,
            f"UPDATE test_step_table SET tres_usage_in_max = '2={peak},7={peak * 3}',"
            f" tres_usage_in_ave = '2={mean},7={peak}', user_sec = {seconds}"
            f" WHERE id_step = {step}",
        )
    made.all = ",".join(map(str, [*range(1, 40), *range(9001, 9006)]))
    return made


def drop_in(proxy, arguments, mode="strict", env=None, user=None):
    env = {**proxy.env, "SLURM_STATUS_DROPIN": mode, **(env or {})}
    sacct = program("libexec/slurm-status/sacct")
    done = proxy.cluster.run(sacct, *arguments, env=env, user=user, check=False)
    check_sanitizers("sacct", done.stderr)
    return done.returncode, done.stdout, done.stderr


def real(cluster, arguments, env=None, user=None):
    done = cluster.run("sacct", *arguments, env=env, user=user, check=False)
    return done.returncode, done.stdout, done.stderr


def assert_same(proxy, arguments, mode="strict", env=None, user=None):
    """Elapsed times move, so the drop-in must match a real run just before it or just after."""
    deadline = time.monotonic() + 30
    ours = None
    while True:
        theirs = real(proxy.cluster, arguments, env, user)
        if theirs == ours:
            return
        before, ours = ours, drop_in(proxy, arguments, mode, env, user)
        if theirs == ours:
            return
        if time.monotonic() > deadline or (before == ours and ours[0] != theirs[0]):
            assert ours == theirs, f"sacct {shlex.join(arguments)} with {env} as {user}"


def assert_all_same(proxy, cases):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda case: assert_same(proxy, **case), cases))


def stamp(offset, form="%Y-%m-%dT%H:%M:%S"):
    return time.strftime(form, time.localtime(time.time() + offset))


def test_the_commands_of_workflow_engines_and_portals_are_served(proxy, jobs):
    some = f"{jobs.ok},{jobs.cancelled},{jobs.held},{jobs.array},{jobs.het},77777"
    lines = [
        "-X --parsable2 --clusters all --noheader --format=JobIdRaw,State"
        f" --starttime {stamp(-2 * 86400, '%Y-%m-%dT%H:00')} --endtime now --name {RUN}",
        *(f"-j {jobs.ok}.{step} --format=Reason --noheader" for step in (0, 1, 9)),
        "-j 9003 -n -X -o nodelist%-256",
        f"-nu {jobs.user_name} -o Account%256",
        f"--name={RUN} --parsable2 --noheader"
        " --format=JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem",
        f"-P -b -j {jobs.failed} -n",
        f"--cluster=test -P -b -j {jobs.cancelled} -n",
        f"-P --delimiter \x1f -n --units G -o {ONDEMAND}",
        f"-P --delimiter \x1f -n --units G --allocations -o {ONDEMAND} --state CD,F"
        f" -S {stamp(-86400, '%Y-%m-%d')} -E {stamp(86400, '%Y-%m-%d')} -M test -u root",
        f"-P --delimiter \x1f -n --units G -o {ONDEMAND} -j {some}",
        "-X",
        f"--clusters=test -X --noheader --format=jobid,state%20 --job {some}",
        f"-n -j {some} --format JobIDRaw,State,ExitCode -P -S {stamp(-86400)} -E {stamp(0)}",
        f"-n -j 9005 --format JobIDRaw,State,ExitCode -P -S {stamp(-500000)} -E {stamp(-413600)}",
    ]
    cases = [{"arguments": line.split(" "), "user": u} for line in lines for u in (None, jobs.user)]
    assert_all_same(proxy, cases)


@pytest.mark.parametrize("units", [[], ["-p", "--noconvert"], ["-P", "--units=k"], ["--units=T"]])
def test_every_field(proxy, jobs, units):
    with_unit = "--units" in "".join(units)
    fields = [f for f in FIELDS if not (with_unit and f.lower().endswith(("nodes", "nnode")))]
    assert_same(proxy, ["-D", "-j", jobs.all, "-o", ",".join(fields), *units])


def test_every_field_in_a_narrow_column(proxy, jobs):
    for width in (1, -3):
        narrow = ",".join(f"{field}%{width}" for field in FIELDS if field not in DATES)
        assert_same(proxy, ["-j", jobs.all, "-o", narrow])
    assert_same(proxy, ["-j", jobs.ok, "-o", "state,state%3,jobid%4,state%-12,state,job", "-b"])


def generated(jobs, seed):
    pick = random.Random(seed)
    ids = [jobs.ok, jobs.het, f"{jobs.het}+1", jobs.array, f"{jobs.array}_4", f"{jobs.array}_19"]
    ids += [
        f"{jobs.ended_array}_1",
        jobs.requeued,
        jobs.ragged,
        jobs.theirs,
        "9003",
        "9004",
        "9005",
    ]
    step_ids = [f"{jobs.ok}.batch", f"{jobs.ok}.2", f"{jobs.array}_1.batch", f"{jobs.derived}.0"]
    fields = [
        pick.choice([field, field.lower(), f"{field}%{pick.choice([19, -24, 40])}"])
        for field in pick.sample(FIELDS, 4)
    ]
    choices = [
        [
            ["-j", ",".join(pick.choices(ids, k=4))],
            ["--jobs=" + ",".join(pick.sample(step_ids, 2))],
        ],
        [["-o", ",".join(fields)], ["--fo=jobid", "-o" + fields[0]], ["-b"], ["-bo", fields[0]]],
        [["-X"], ["--alloca"], ["-D"], ["-XD"]],
        [["-p"], ["-Pn"], ["-p", "--delimiter=::"], ["--noheader"], ["-P", "-p"]],
        [["-S", "now-3hours"], ["-Snow-7150", "-Enow-7100"], ["-S", stamp(-7190)], ["-Stoday"]],
        [[], [], ["-s", "r"], ["--state=pending,CA"], ["-sCD,to,oom", "-Enow"]],
        [[], ["-a"], ["-u", jobs.user_name], ["--uid=0"], ["-Aphysics"], ["-r", "open"]],
        [[], [], ["--name", f"{RUN.upper()},past"], ["--local"], ["-Mtest"]],
    ]
    arguments = [word for one in choices if pick.random() < 0.6 for word in pick.choice(one)]
    if arguments.count("-Enow") + arguments.count("-Enow-7100") > 1:
        arguments.remove("-Enow")
    env = pick.choice(
        [{}, {"TZ": "Asia/Kolkata"}, {"SLURM_TIME_FORMAT": "%s"}, {"SACCT_FORMAT": "jobid%70,end"}]
    )
    if "TZ" in env and stamp(-7190)[:10] in "".join(arguments):
        env = {}
    return {"arguments": arguments, "env": env, "user": pick.choice([None, jobs.user])}


def test_generated_combinations(proxy, jobs):
    assert_all_same(proxy, [generated(jobs, seed) for seed in range(80)])


@pytest.mark.slow
def test_many_generated_combinations(proxy, jobs):
    assert_all_same(proxy, [generated(jobs, seed) for seed in range(80, 800)])


def test_a_window_that_cuts_through_a_job(proxy, cluster, jobs):
    raw = {"SLURM_TIME_FORMAT": "%s"}
    start = int(cluster.out("sacct", "-nXPoStart", "-j", jobs.ok, env=raw))
    edges = [stamp(start + offset - int(time.time())) for offset in (-1, 0, 1, 2)]
    windows = [[option, edge] for option in ("-S", "-E") for edge in edges]
    assert_all_same(proxy, [{"arguments": ["-b", "-j", jobs.ok, *w]} for w in windows])


def test_environment(proxy, jobs):
    arguments = ["-XP", "-j", jobs.all, "-o", "JobID,Submit,Start,End"]
    envs = [{"SLURM_BITSTR_LEN": size} for size in ("0", "8", "16", "17", "18", "19", "200")]
    envs += [{"SLURM_TIME_FORMAT": form} for form in ("relative", "standard", "%a %T")]
    assert_all_same(proxy, [{"arguments": arguments, "env": env} for env in envs])


def test_what_is_not_understood_runs_the_real_program(proxy, jobs):
    lines = [
        f"-l -j {jobs.ok}",
        "--version",
        "-o nosuchfield",
        f"-j {jobs.ok} -o jobid,submit%5",
        "-j nonsense",
        "-u no-such-user",
        "-S 2027-02-30",
        "-S now+1hour",
        "-X -S now-20days -o jobid",
        f"-j {jobs.het}.0 -b",
        "-M elsewhere",
        f"-nu {jobs.user_name} -o Account%256 | tail -1",
    ]
    for line in lines:
        status, printed, _ = drop_in(proxy, line.split())
        assert status != 0, line
        assert printed == "", line
    assert_all_same(proxy, [{"arguments": line.split(), "mode": ""} for line in lines])


@pytest.mark.parametrize("mode", ["personal", "site"])
def test_a_proxy_that_is_stricter_than_slurm_hides_no_jobs(cluster, jobs, users, mode):
    with Proxy(cluster, user=jobs.user if mode == "personal" else None, listen=False) as strict:
        wait_for(lambda: drop_in(strict, ["-b"], user=jobs.user)[0] == 0)
        for arguments in (["-b"], ["-b", "-j", jobs.theirs]):
            assert_same(strict, arguments, user=jobs.user)
        for arguments in (["-ab"], ["-bu", "root"], ["-b", "-j", f"{jobs.theirs},{jobs.ok}"]):
            assert_same(strict, arguments, mode="", user=jobs.user)


def test_ids_that_have_no_names(proxy, cluster, users):
    job = submit_nameless(cluster)
    cluster.run("scancel", job)
    cluster.wait_accounted(job, "CANCELLED")
    assert_same(proxy, ["-P", "-oJobID,User,Group,GID", "-j", job])


def test_polling_costs_slurmdbd_nothing_once_jobs_have_ended(proxy, cluster, jobs):
    arguments = ["-nP", "-b", "-j", "9001,9002"]
    first = drop_in(proxy, arguments)
    before = cluster.dbd_rpc_counts()
    asked = time.monotonic()
    wait_for(lambda: drop_in(proxy, arguments) == first and time.monotonic() > asked + 1.5)
    assert (cluster.dbd_rpc_counts() - before)["DBD_GET_JOBS_COND"] == 0


def test_with_slurmdbd_down_known_jobs_are_served_and_others_fail_as_in_slurm(proxy, cluster, jobs):
    known, unknown = ["-Xb", "-j", jobs.held], ["-Xb", "-j", "55555"]
    expected = drop_in(proxy, known)
    with cluster.slurmdbd.stopped():
        status, printed, complaint = drop_in(proxy, unknown)
        assert (status, printed) == real(cluster, unknown)[:2]
        assert complaint.startswith("sacct: error: Problem talking to the database: ")
        assert "Problem talking to the database: " in real(cluster, unknown)[2]
        asked = time.monotonic()
        while time.monotonic() < asked + 1.5:
            assert drop_in(proxy, known) == expected
    wait_for(lambda: drop_in(proxy, unknown)[0] == 0)
