"""squeue and scontrol print what the installed Slurm's own commands print."""

import difflib
import os
import random
import re
import shlex
import time

import pytest
from dropin_jobs import make_cluster, populate

from cluster import Proxy, User, program, slurm_version, wait_for

pytestmark = pytest.mark.slurm_versions

# Seconds for which a difference may last. Lower it to see many failures quickly.
PATIENCE = float(os.environ.get("DROPIN_PATIENCE", "30"))

ONDEMAND_FIELDS = """Account JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes EndTime Dependency
Feature ArrayJobID GroupName GroupID OverSubscribe Sockets JobArrayID Cores Name Threads Comment
ArrayTaskID TimeLimit TimeLeft MinMemory TimeUsed ReqNodes NodeList Command Contiguous QOS Partition
PriorityLong Reason StartTime StateCompact State UserName UserID Reservation SubmitTime WCKey
Licenses ExcNodes CoreSpec Nice SchedNodes SCT WorkDir tres-alloc tres-per-node"""
OTHER_FIELDS = """AccrueTime admin_comment AllocNodes AllocSID AssocID BatchFlag BoardsPerNode
BurstBuffer BurstBufferState Cluster Container cpus-per-task cpus-per-tres Deadline DelayBoot
EligibleTime exit_code gres HetJobID HetJobIDSet HetJobOffset LastSchedEval MaxCPUs MaxNodes
MCSLabel mem-per-tres MinTime Network NTPerBoard NTPerCore NTPerNode NTPerSocket NumTasks
PendingTime PreemptTime Prefer Priority ReasonList Reboot ReqSwitch Requeue RestartCnt SPerBoard
StdErr StdIn StdOut system_comment tres tres-bind tres-freq tres-per-job tres-per-socket
tres-per-task Wait4Switch"""
FIELDS = ONDEMAND_FIELDS.split() + OTHER_FIELDS.split()
LETTERS = "abcdefghijklmnopqrtuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
SORT_LETTERS = "tTPjuipQUSVelLMmCDd"
STATES = "pd R running S CG cd CA F failed PR NF ST SE RH TO CF DL"

# What widely used tools run. A word in braces is the id of the job with that name.
POLLING = """
squeue '--format=%i|%T' --states=all --noheader --name running
squeue --user={user} --format=%i,%T --state=all
squeue --user={user} --format=%i,%T --state=all --cluster=test
squeue --noheader -o '%i %t' -t all -u {user}
squeue --noheader -o '%i %t' -t all -p main -u {user}
squeue --all --states=all --noconvert -O '{ondemand}'
squeue --all --states=all --noconvert -O '{ondemand}' -u {user},root
squeue --all --states=all --noconvert -O '{ondemand}' -j {tasks} -M test
squeue --all --states=all --noconvert -O 'JobID:\x1f,JobArrayID:\x1f,StateCompact:\x1f,' -j 9999
squeue --noheader '--format=%i %t' --job {running},{failed},{between},9999
squeue --clusters=test --noheader '--format=%i %t' --job {running},{waits}
squeue -h --format '%i %t %M'
squeue -j {running}
squeue -j {completed}
squeue -j 9999
squeue -O JobArrayID,StateCompact,Reason -t all --me
squeue --me -o %i -h -r -t all
squeue -h -j {running} -o '%T %B'
squeue -h -j {waits} -o '%T %B'
scontrol show config
scontrol -o show job {running}
scontrol --cluster=test -o show job {failed}
scontrol show job
scontrol show job {running}
scontrol show job 9999
"""

OTHERS = """
squeue
squeue -l
squeue -lh -M test
squeue -l -M all
squeue -M test -j 9999
squeue --start
squeue --start -t all -S i -o '%i %S'
squeue -a -tall -o %all
squeue -p secret
squeue -p secret --hide
squeue -j {hidden}
squeue -j
squeue -hj{running},{running}
squeue -j {het}+1
squeue -j {running}_1
squeue -j 9999_1
squeue -j {tasks}_99
squeue -j {tasks}_4 -o '%i %K %A %F'
squeue -j {tasks}_4,{tasks}_5,{tasks}_1,{running} -o '%i %K'
squeue -j {split}_3,{split}_4
squeue -j {split}_3,{split}_4,{split}_9
squeue -r -tall -j {split}
squeue -r -tall -n emptied,stepped,withdrawn-array
squeue -n RUNNING -A ROOT -q Normal
squeue -n 'a|b c,naïve-and-rather-long-name-for-one-column,caf\udce9\nnext'
squeue -L tool
squeue -w n2
squeue -tall --nodelist=n[1,4-5],n7
squeue -R mine
squeue -u 0 -t pd -t r
squeue --acc=root --part=main --noh --sor=-i --stat=R --loc
squeue -o 'id: %05i|%.j|%.0u|%3P.'
squeue -O 'jobid:.5x,name:,state:0,name:.,NAME:3|,,name'
scontrol -a show job
scontrol show jobs -o
scontrol sho jobid={running}
scontrol show job={tasks} --oneliner
scontrol show job {tasks}_1
scontrol show job {tasks}_4
scontrol show job {tasks}_99
scontrol show job {running}_1
scontrol show job {done-tasks}
scontrol show job {split}
scontrol show job {het}
scontrol show job {het}+1
scontrol show job {hidden}
scontrol show conf
"""

ENVIRONMENTS = [
    {"SQUEUE_FORMAT": "%i:%j"},
    {"SQUEUE_FORMAT2": "jobid,name"},
    {"SQUEUE_FORMAT": "%i", "SQUEUE_FORMAT2": "name"},
    {"SQUEUE_SORT": "-i"},
    {"SQUEUE_STATES": "R,F"},
    {"SQUEUE_STATES": "all", "SQUEUE_ALL": "1", "SQUEUE_LOCAL": "1"},
    {"SQUEUE_ARRAY": "1", "SQUEUE_NAMES": "split,stepped"},
    {"SQUEUE_PARTITION": "secret,long"},
    {"SQUEUE_USERS": "root", "SQUEUE_NAMES": "running,nodes"},
    {"SQUEUE_ACCOUNT": "root", "SQUEUE_QOS": "normal", "SQUEUE_LICENSES": "tool"},
    {"SCONTROL_ALL": "1", "SLURM_CLUSTERS": "test"},
    {"SLURM_BITSTR_LEN": "0"},
    {"SLURM_BITSTR_LEN": "11"},
    {"SLURM_BITSTR_LEN": "200"},
    {"SLURM_TIME_FORMAT": "relative", "TZ": "NZST-12"},
    {"SLURM_TIME_FORMAT": "%a %s", "TZ": "EST5EDT", "LC_ALL": "C"},
]


@pytest.fixture(scope="module")
def cluster():
    with make_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, "--ttl", "200ms") as proxy:
        yield proxy


@pytest.fixture(scope="module")
def user(request):
    return request.getfixturevalue("users")[0] if os.geteuid() == 0 else None


@pytest.fixture(scope="module")
def jobs(cluster, user):
    return populate(cluster, user)


def differences(real, served):
    lines = difflib.unified_diff(real, served, "real", "served", n=0)
    return "\n".join(map(ascii, lines))


@pytest.fixture
def compare(cluster, proxy, jobs):
    """Return a check that a command is served, and with the real program's result."""

    def check(name, *arguments, env=None, user=None):
        ours = program(f"libexec/slurm-status/{name}")
        strict = proxy.env | {"SLURM_STATUS_DROPIN": "strict"} | (env or {})

        def outcome(command, env):
            done = cluster.run(command, *arguments, env=env, user=user, check=False)
            return [f"exit {done.returncode}", f"stderr {done.stderr}", *done.stdout.split("\n")]

        # The clock ticks between the two runs, and the scheduler may pass.
        deadline = time.monotonic() + PATIENCE
        while (real := outcome(name, env)) != (served := outcome(ours, strict)):
            if time.monotonic() > deadline:
                call = ascii([env, str(user), shlex.join([name, *arguments])])
                pytest.fail(f"{call}\n{differences(real, served)}", pytrace=False)

    return check


def commands(text):
    return re.split(r"\n(?=s)", text.strip())


@pytest.mark.parametrize("line", commands(POLLING) + commands(OTHERS), ids=ascii)
def test_command(compare, jobs, user, line):
    ondemand = "".join(f"{field}:\x1f," for field in ONDEMAND_FIELDS.split())
    words = shlex.split(line.format(**jobs, user=user or User.current(), ondemand=ondemand))
    compare(*words)
    if user:
        compare(*words, user=user)


@pytest.mark.skipif(slurm_version() < (24, 11), reason="needs --only-job-state")
def test_only_job_state(compare):
    compare("squeue", "--noheader", "-o", "%i %t", "-t", "all", "--only-job-state")
    compare("squeue", "--only-job-state")


@pytest.mark.parametrize("size", ["", "2", ".2", "6", ".6"])
def test_every_field(compare, size):
    newest = ["Exclusive", "LicensesAlloc", "Sluid"] if slurm_version() >= (26, 5) else []
    fields = ",".join(f"{field}:{size}|" for field in ["JobID", *FIELDS, *newest])
    compare("squeue", "-a", "-tall", "-O", fields)


def test_every_job_alone(compare, jobs):
    for job in jobs.values():
        compare("scontrol", "show", "job", job)


def test_every_order(compare):
    for letter in SORT_LETTERS:
        for sign in "+-":
            compare("squeue", "-tall", "-o%i", f"--sort={sign}{letter}")


@pytest.mark.parametrize("env", ENVIRONMENTS, ids=str)
def test_environment(compare, user, env):
    for words in ([], ["-l"], ["--start"], ["-t", "R", "-S", "j"], ["-o", "%i %K %V %S %e"]):
        compare("squeue", *words, env=env, user=user)
    if not any(name.startswith("SQUEUE_") for name in env):
        compare("scontrol", "show", "job", env=env, user=user)
    if "TZ" in env:
        compare("scontrol", "show", "config", env=env, user=user)


def generate(chance, jobs, owners):
    def some(values, most=3):
        return chance.sample(list(values), chance.randint(1, min(most, len(values))))

    def size():
        return chance.choice(["", "", ".", "."]) + chance.choice(["", "0", "1", "4", "12", "40"])

    def suffix():
        return chance.choice(["", " ", "|", "; "])

    names = [name for name in jobs if name.isascii()]
    ids = [*jobs.values(), "9999"]
    tasks = [f"{jobs[name]}_{n}" for name in ("tasks", "split", "array") for n in range(1, 9)]
    keys = [chance.choice(["", "+", "-"]) + letter for letter in some(SORT_LETTERS)]
    partitions = ["main", "long", "aside", "secret", "solo", "none"]
    formats = [
        [],
        ["-l"],
        ["-o", "%i " + "".join(f"%{size()}{letter}{suffix()}" for letter in some(LETTERS, 8))],
        ["-O", ",".join(f"{field}:{size()}{suffix()}" for field in some(FIELDS, 8))],
    ]
    options = [
        ["-h"],
        ["-r"],
        ["-a"],
        ["--noconvert"],
        ["-tall"],
        ["-t", ",".join(some(STATES.split(), 5))],
        ["-S", ",".join(keys)],
        ["-p", ",".join(some(partitions))],
        ["-u", ",".join(some(owners))],
        ["-n", ",".join(some(names, 20))],
        ["-j" + ",".join(some(chance.choice([ids, tasks]), 12))],
    ]
    chosen = [chance.choice(formats), *some(options, 4)]
    chance.shuffle(chosen)
    return [word for option in chosen for word in option]


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 2000), marks=pytest.mark.slow)], ids=str
)
def test_generated(compare, jobs, user, seeds):
    owners = [str(User.current()), *([str(user)] if user else [])]
    for seed in seeds:
        chance = random.Random(seed)
        compare("squeue", *generate(chance, jobs, owners), user=chance.choice([None, user]))


@pytest.mark.slow
def test_a_job_that_timed_out(compare, cluster):
    job = cluster.sbatch("-t", "1", "-w", "n3")
    wait_for(lambda: cluster.state(job) == "TIMEOUT", timeout=180)
    compare("squeue", "-tall", "-o%all", "-j", job)
    compare("scontrol", "show", "job", job)
