"""A cluster with a job of every kind that squeue and scontrol print differently."""

from cluster import Cluster, User, slurm_version, wait_for

PARTITIONS = [
    "main Nodes=n[1-3] Default=YES MaxTime=7-0 PreemptMode=OFF",
    "long Nodes=n[1-3] PriorityTier=2",
    "aside Nodes=n[1-3] MaxTime=60",
    "secret Nodes=n[1-3] Hidden=YES",
    "closed Nodes=n[1-3] State=DOWN",
    "solo Nodes=n4",
    "low Nodes=n5 PreemptMode=CANCEL",
    "high Nodes=n5 PriorityTier=5",
    "frail Nodes=n6",
    "booked Nodes=n7",
]

# Keeps a job in COMPLETING for as long as its file exists.
EPILOG = """#!/bin/sh
while [ -e {dir}/work/linger-$SLURM_JOB_ID ]; do sleep 0.2; done
"""

# Likewise in CONFIGURING.
PROLOG = """#!/bin/sh
while [ "$SLURM_JOB_NAME" = configuring ] && [ -e {dir}/work ]; do sleep 1; done
"""

HELD = {
    "resources": "-N2-3 -n4 -c2 --mem=1536M --tmp=2G -t 1-2:03 --time-min=90 --contiguous",
    "per-cpu": "--mem-per-cpu=2G --ntasks-per-node=2 --mincpus=3 --exclusive --nice=50",
    "shape": "--sockets-per-node=1 --cores-per-socket=1 --threads-per-core=1 --ntasks-per-core=1",
    "nodes": "-w n[1-2] -x n[3,5] -C fast --prefer=big -L tool:2 --oversubscribe --no-requeue",
    "files": "-o out-%j-%x-%u.txt -e /tmp/%A_%a.err -i in.txt --comment=note --wckey=key",
    "padded": "-o %4j-%N-%%.out --exclusive=user --switches=1@5 --reboot --mem=0",
    "mail": "--mail-type=END,FAIL,TIME_LIMIT_80 --mail-user=someone --spread-job --mem=2049",
    "gpus": "--gres=gpu:1 --cpus-per-gpu=2 --mem-per-gpu=100 --gres-flags=enforce-binding",
    "gpus-per-job": "--gpus=2 --gpu-bind=closest --ntasks-per-socket=1 --network=x",
    "deadline": "--deadline=now+5days -t 10 --kill-on-invalid-dep=yes --mem=4096",
    "cores": "--core-spec=1 --delay-boot=3 --batch=fast -C fast --ntasks-per-node=1 -N1-2",
    "threads": "--thread-spec=1 --ntasks-per-gpu=1 -G1 --gpu-freq=low --use-min-nodes",
    "flags": "--gres-flags=disable-binding --kill-on-invalid-dep=no --spread-job -p long -t 400-0",
    "all-mail": "--mail-type=ALL,ARRAY_TASKS,TIME_LIMIT,TIME_LIMIT_50,TIME_LIMIT_90 --nice=-5",
    "per-task": "-n1 --gpus-per-task=1 --mem=1",
    "per-socket": "--sockets-per-node=1 --gpus-per-socket=1 --tmp=1",
    "patterns": "-o %A-%a-%b-%J-%j-%N-%n-%s-%t-%u-%x-%3a-%3x-%q-%j -i /x/%j",
    "split": "--array=1-20%4",
    "long-split": "--array=300," + ",".join(map(str, range(1, 200, 3))),
    "emptied": "--array=1-2",
    "hidden": "-p secret",
    "two-partitions": "-p main,aside",
    "array": "--array=0-99%3 -o %A-%a.out",
    "stepped": "--array=1-99:7",
    "few-steps": "--array=1-41:10",
    "narrow-steps": "--array=1-11:2",
    "just-stepped": "--array=1-16:3%2",
    "ragged": "--array=" + ",".join(str(n * n) for n in range(40)),
}


def make_cluster(**more):
    return Cluster(
        conf=[
            "Epilog={dir}/epilog",
            "PrologSlurmctld={dir}/prolog",
            "MinJobAge=3600",
            "Licenses=tool:4",
            "GresTypes=gpu",
            "AllowSpecResourcesUsage=YES",
            "RequeueExitHold=42",
            "ReturnToService=0",
            "PreemptType=preempt/partition_prio",
            "PreemptMode=CANCEL",
            "SchedulerParameters=batch_sched_delay=0,bf_interval=1",
        ],
        files={
            "epilog": EPILOG,
            "prolog": PROLOG,
            "gres.conf": "NodeName=n1 Name=gpu File=/dev/null,/dev/zero\n",
        },
        nodes=["n1 Features=fast,big Gres=gpu:2", "n2 Features=fast", "n3"]
        + [f"n{i} CPUs=2" for i in range(4, 8)],
        partitions=PARTITIONS,
        **more,
    )


def populate(cluster, user=None):
    """Submit the jobs, wait until none will change by itself, and return their ids by name."""
    jobs = {}
    states = {}

    def submit(name, *options, script="sleep 3000", state="PENDING", owner=None):
        jobs[name] = cluster.sbatch("-J", name, *options, script=script, user=owner)
        states[name] = state

    submit("running", "-t", "100", state="RUNNING")
    submit("unlimited", "-p", "long", "-N2", state="RUNNING", owner=user)
    submit("filler", "-p", "solo", "-n2", "-t", "120", state="RUNNING")
    submit("completed", script="true", state="COMPLETED")
    submit("failed", script="exit 3", state="FAILED", owner=user)
    submit("killed", script="kill -9 $$", state="FAILED")
    submit("special", script="exit 42", state=None)
    for name in ("suspended", "stopped", "cancelled", "requeued", "lingers"):
        submit(name, "-t", "100", state="RUNNING")
    submit("preempted", "-p", "low", "-n2", "--no-requeue", state="RUNNING")
    submit("node-failed", "-p", "frail", "--no-requeue", state="RUNNING")
    submit("configuring", "-t", "100", state="CONFIGURING")
    submit("resized", "-N2", "-t", "100", state="RUNNING")
    submit("het", "-t100", "-n1", ":", "-n2", state="RUNNING\nRUNNING")
    for name, state in states.items():
        if state:
            cluster.wait_state(jobs[name], state)

    submit("preemptor", "-p", "high", "-n2", "-t", "100")
    cluster.run("scontrol", "update", "node=n6", "state=down", "reason=test")
    cluster.wait_state(jobs["node-failed"], "NODE_FAIL")
    cluster.run("scontrol", "update", f"job={jobs['resized']}", "NumNodes=1")
    booking = [
        "reservation=mine",
        "start=now",
        "duration=600",
        "nodes=n7",
        f"user={User.current()}",
    ]
    cluster.run("scontrol", "create", *booking)
    submit("reserved", "-p", "booked", "--reservation=mine", "-t", "100")
    submit("missed", "-p", "solo", "-t", "1", "--deadline=now+62")
    submit("node-down", "-p", "frail")
    allocation = ["--no-shell", "-J", "interactive", "-w", "n3", "-t", "100"]
    cluster.run("salloc", *allocation)
    jobs["interactive"] = cluster.out("squeue", "-h", "-o%i", "-n", "interactive")
    submit("tasks", "--array=1-6%2", "-t", "100")
    submit("between", "--hold", owner=user)
    submit("done-tasks", "--array=1-3", script="exit $((SLURM_ARRAY_TASK_ID % 2))")
    submit("waits", "-p", "solo", "-n2", "-t", "30")
    submit("behind", "-p", "solo", "-n2", "-t", "30", owner=user)
    submit("depends", f"--dependency=afterok:{jobs['running']}")
    submit("never", f"--dependency=afterok:{jobs['failed']}")
    submit("later", "--begin=now+2days", "-t", "5")
    submit("later-unlimited", "--begin=now+2days", "-p", "long")
    submit("partition-down", "-p", "closed")
    submit("too-long", "-p", "aside", "-t", "600")
    submit("either", "-p", "solo,closed", "-n2", "-t", "30")
    submit("withdrawn", "--hold")
    submit("withdrawn-array", "--hold", "--array=1-4")
    submit("a|b c", "--hold", "--comment=")
    submit("caf\udce9\nnext", "--hold", "--comment=\udcff")
    submit("naïve-and-rather-long-name-for-one-column", "--hold", owner=user)
    if slurm_version() >= (23, 2):
        submit("extra", "--hold", "--extra=more", "--comment=first")
    for name, options in HELD.items():
        submit(name, "--hold", *options.split())
    submit("het-held", "--hold", "-n1", ":", "-n2")

    (cluster.work_dir / f"linger-{jobs['lingers']}").touch()
    cluster.run("scontrol", "suspend", jobs["suspended"])
    cluster.run("scancel", "--full", "--signal=STOP", jobs["stopped"])
    cluster.run("scontrol", "requeuehold", jobs["requeued"])
    cluster.run("scontrol", "update", f"job={jobs['running']}", "AdminComment=watched")
    for task in (f"{jobs['split']}_3", f"{jobs['split']}_20", f"{jobs['long-split']}_4"):
        cluster.run("scontrol", "update", f"job={task}", "Comment=apart")
    cluster.run("scontrol", "update", f"job={jobs['split']}_7", "Partition=aside")
    for task in (1, 2):
        cluster.run("scancel", f"{jobs['emptied']}_{task}")
    gone = ("cancelled", "lingers", "withdrawn", "withdrawn-array")
    cluster.run("scancel", *(jobs[name] for name in gone), f"{jobs['array']}_[10-20]")

    def count(name, state):
        return cluster.out("squeue", "-h", "-tall", "-o%t", "-n", name).split().count(state)

    wait_for(lambda: count("tasks", "R") == 2)
    wait_for(lambda: count("done-tasks", "F") == 2 and count("done-tasks", "CD") == 1)
    wait_for(lambda: count("cancelled", "CA") and count("special", "SE"))
    wait_for(lambda: not count("requeued", "CG"))
    wait_for(lambda: count("missed", "DL"))
    wait_for(lambda: count("preempted", "PR") and count("preemptor", "R"))
    wait_for(lambda: "N/A" not in cluster.out("squeue", "-h", "-o%S", "-j", jobs["behind"]))
    return jobs
