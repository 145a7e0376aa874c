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


def make_cluster() -> Cluster:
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
    )


def submit_nameless(cluster: Cluster, *options: str) -> str:
    """Submit a held job under a uid and a gid that have no names. Needs root."""
    nameless = ["setpriv", "--reuid=61001", "--regid=61002", "--clear-groups"]
    return cluster.out(*nameless, "sbatch", "--parsable", "--hold", "--wrap=true", *options)


class _Workload:
    def __init__(self, cluster: Cluster, user: User | None) -> None:
        self.cluster = cluster
        self.user = user
        self.jobs: dict[str, str] = {}
        self.states: dict[str, str] = {}

    def submit(
        self,
        name: str,
        *options: str,
        script: str = "sleep 3000",
        state: str = "",
        owner: User | None = None,
    ) -> None:
        self.jobs[name] = self.cluster.sbatch("-J", name, *options, script=script, user=owner)
        self.states[name] = state

    def count(self, name: str, state: str) -> int:
        return self.cluster.out("squeue", "-h", "-tall", "-o%t", "-n", name).split().count(state)

    def start_jobs(self) -> None:
        self.submit("running", "-t", "100", state="RUNNING")
        self.submit("unlimited", "-p", "long", "-N2", state="RUNNING", owner=self.user)
        self.submit("filler", "-p", "solo", "-n2", "-t", "120", state="RUNNING")
        self.submit("completed", script="true", state="COMPLETED")
        self.submit("failed", script="exit 3", state="FAILED", owner=self.user)
        self.submit("killed", script="kill -9 $$", state="FAILED")
        self.submit("special", script="exit 42")
        for name in ("suspended", "stopped", "cancelled", "requeued", "lingers"):
            self.submit(name, "-t", "100", state="RUNNING")
        self.submit("preempted", "-p", "low", "-n2", "--no-requeue", state="RUNNING")
        self.submit("node-failed", "-p", "frail", "--no-requeue", state="RUNNING")
        self.submit("configuring", "-t", "100", state="CONFIGURING")
        self.submit("resized", "-N2", "-t", "100", state="RUNNING")
        self.submit("het", "-t100", "-n1", ":", "-n2", state="RUNNING\nRUNNING")
        for name, state in self.states.items():
            if state:
                self.cluster.wait_state(self.jobs[name], state)

    def disturb_nodes(self) -> None:
        self.submit("preemptor", "-p", "high", "-n2", "-t", "100")
        self.cluster.run("scontrol", "update", "node=n6", "state=down", "reason=test")
        self.cluster.wait_state(self.jobs["node-failed"], "NODE_FAIL")
        self.cluster.run("scontrol", "update", f"job={self.jobs['resized']}", "NumNodes=1")
        booking = [
            "reservation=mine",
            "start=now",
            "duration=600",
            "nodes=n7",
            f"user={User.current()}",
        ]
        self.cluster.run("scontrol", "create", *booking)
        self.submit("reserved", "-p", "booked", "--reservation=mine", "-t", "100")
        self.submit("missed", "-p", "solo", "-t", "1", "--deadline=now+62")
        self.submit("node-down", "-p", "frail")
        allocation = ["--no-shell", "-J", "interactive", "-w", "n3", "-t", "100"]
        self.cluster.run("salloc", *allocation)
        self.jobs["interactive"] = self.cluster.out("squeue", "-h", "-o%i", "-n", "interactive")

    def queue_jobs(self) -> None:
        self.submit("tasks", "--array=1-6%2", "-t", "100")
        self.submit("between", "--hold", owner=self.user)
        self.submit("done-tasks", "--array=1-3", script="exit $((SLURM_ARRAY_TASK_ID % 2))")
        self.submit("waits", "-p", "solo", "-n2", "-t", "30")
        self.submit("behind", "-p", "solo", "-n2", "-t", "30", owner=self.user)
        self.submit("depends", f"--dependency=afterok:{self.jobs['running']}")
        self.submit("never", f"--dependency=afterok:{self.jobs['failed']}")
        self.submit("later", "--begin=now+2days", "-t", "5")
        self.submit("later-unlimited", "--begin=now+2days", "-p", "long")
        self.submit("partition-down", "-p", "closed")
        self.submit("too-long", "-p", "aside", "-t", "600")
        self.submit("either", "-p", "solo,closed", "-n2", "-t", "30")
        self.submit("withdrawn", "--hold")
        self.submit("withdrawn-array", "--hold", "--array=1-4")
        self.submit("a|b c", "--hold", "--comment=")
        self.submit("caf\udce9\nnext", "--hold", "--comment=\udcff")
        self.submit("naïve-and-rather-long-name-for-one-column", "--hold", owner=self.user)
        if self.user:
            submit_nameless(self.cluster, "-Jnameless", "-oout-%u")
        if slurm_version() >= (23, 2):
            self.submit("extra", "--hold", "--extra=more", "--comment=first")
        for name, options in HELD.items():
            self.submit(name, "--hold", *options.split())
        self.submit("het-held", "--hold", "-n1", ":", "-n2")

    def change_jobs(self) -> None:
        (self.cluster.work_dir / f"linger-{self.jobs['lingers']}").touch()
        self.cluster.run("scontrol", "suspend", self.jobs["suspended"])
        self.cluster.run("scancel", "--full", "--signal=STOP", self.jobs["stopped"])
        self.cluster.run("scontrol", "requeuehold", self.jobs["requeued"])
        self.cluster.run(
            "scontrol", "update", f"job={self.jobs['running']}", "AdminComment=watched"
        )
        for task in (
            f"{self.jobs['split']}_3",
            f"{self.jobs['split']}_20",
            f"{self.jobs['long-split']}_4",
        ):
            self.cluster.run("scontrol", "update", f"job={task}", "Comment=apart")
        self.cluster.run("scontrol", "update", f"job={self.jobs['split']}_7", "Partition=aside")
        for index in (1, 2):
            self.cluster.run("scancel", f"{self.jobs['emptied']}_{index}")
        gone = ("cancelled", "lingers", "withdrawn", "withdrawn-array")
        self.cluster.run(
            "scancel", *(self.jobs[name] for name in gone), f"{self.jobs['array']}_[10-20]"
        )

    def settle(self) -> None:
        wait_for(lambda: self.count("tasks", "R") == 2)
        wait_for(lambda: self.count("done-tasks", "F") == 2 and self.count("done-tasks", "CD") == 1)
        wait_for(lambda: self.count("cancelled", "CA") and self.count("special", "SE"))
        wait_for(lambda: not self.count("requeued", "CG"))
        wait_for(lambda: self.count("missed", "DL"))
        wait_for(lambda: self.count("preempted", "PR") and self.count("preemptor", "R"))
        wait_for(
            lambda: "N/A" not in self.cluster.out("squeue", "-h", "-o%S", "-j", self.jobs["behind"])
        )


def populate(cluster: Cluster, user: User | None = None) -> dict[str, str]:
    """Submit the jobs, wait until none will change by itself, and return their ids by name."""
    workload = _Workload(cluster, user)
    workload.start_jobs()
    workload.disturb_nodes()
    workload.queue_jobs()
    workload.change_jobs()
    workload.settle()
    return workload.jobs
