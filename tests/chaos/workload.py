"""Jobs that succeed, fail, are requeued and are cancelled."""

import contextlib
import random
import time
from dataclasses import dataclass

from cluster import Cluster

from .history import Ending, read_endings

CONF = (
    "JobCompType=jobcomp/filetxt",
    "JobCompLoc={dir}/completions",
    "RequeueExit=42",
    "MinJobAge=20",
    "MessageTimeout=5",
)

_FIRST_RUN = '[ -n "$SLURM_RESTART_COUNT" ] ||'

# Only a job that cannot end by itself is requeued by hand: reviving a finished job is the one
# thing that `final` does not rule out.
_SCRIPTS = {
    "succeed": "sleep 0.3",
    "fail": "exit $((SLURM_JOB_ID % 5))",
    "retry": f"{_FIRST_RUN} exit 42",
    "requeue": f"{_FIRST_RUN} sleep 600",
    "cancel": "sleep 600",
}


@dataclass(frozen=True)
class Submission:
    id: str
    jobs: tuple[str, ...]  # Its tasks, or just itself.
    # Without the task that is cancelled at once. If that comes before any proxy has seen the
    # array, nothing shows that the task ever existed.
    surviving: tuple[str, ...]


class Workload:
    """Each step tolerates a Slurm that is down; `tend` finishes what is left over."""

    def __init__(self, cluster: Cluster, rng: random.Random) -> None:
        self.cluster = cluster
        self.rng = rng
        self.submissions: list[Submission] = []
        self._cancelled: dict[str, float] = {}

    def job_count(self) -> int:
        return sum(len(submission.jobs) for submission in self.submissions)

    def submit(self) -> Submission | None:
        kind = self.rng.choices(list(_SCRIPTS), weights=(4, 3, 1, 1, 2))[0]
        tasks = self.rng.choice((0, 0, 0, 3, 12 if kind in ("retry", "requeue") else 30))
        options = [f"--job-name={kind}", "--output=/dev/null", "--requeue"]
        if tasks:
            options.append(f"--array=1-{tasks}%{self.rng.choice((3, 30))}")
        victim = self.rng.randint(1, 30)
        try:
            job = self.cluster.sbatch(*options, script=_SCRIPTS[kind])
        except RuntimeError:
            return None
        jobs = tuple(f"{job}_{i + 1}" for i in range(tasks)) or (job,)
        submission = Submission(job, jobs, tuple(j for j in jobs if j != f"{job}_{victim}"))
        self.submissions.append(submission)
        if victim <= tasks:
            self._cancel(f"{job}_{victim}")
        return submission

    def _cancel(self, *names: str) -> None:
        for name in names:
            self._cancelled.setdefault(name, time.time())
        self.cluster.run("scancel", *names, check=False)

    def tend(self) -> bool:
        """Move waiting jobs along, as a user and an administrator would. True when none is left."""
        with contextlib.suppress(RuntimeError):
            fields = "ArrayJobID,ArrayTaskID,Name,State,RestartCnt,Reason:80"
            rows = self.cluster.out("squeue", "-h", "-O", fields).splitlines()
            self._nudge([row.split(maxsplit=5) for row in rows])
            if self.cluster.out("sinfo", "-h", "--states=down,drain", "-o%N"):
                self.cluster.run("scontrol", "update", "node=n1", "state=resume")
            return not rows
        return False

    def _nudge(self, rows: list[list[str]]) -> None:
        commands, doomed = [], set()
        for parent, task, kind, state, restarts, reason in rows:
            job = f"{parent}_{task}" if task.isdigit() else parent
            if kind == "cancel":
                if self.rng.random() < 0.3:
                    doomed.add(parent)
            elif kind not in _SCRIPTS:
                doomed.add(parent)  # Left by Cluster.wait_saved.
            elif kind == "requeue" and state == "RUNNING" and restarts == "0":
                commands.append(f"requeue {job}")
            elif state == "PENDING" and "held" in reason.lower():
                commands.append(f"release {job}")
            elif state == "PENDING" and restarts != "0":
                commands.append(f"update job={job} StartTime=now")
        if doomed:
            self._cancel(*doomed)
        if commands:
            self.cluster.run("scontrol", input="\n".join(commands) + "\n", check=False)

    def endings(self) -> dict[str, Ending]:
        """Return Slurm's record of every job, once all have ended."""
        endings = read_endings(self.cluster.dir / "completions")
        for submission in self.submissions:
            for job in set(submission.jobs) - set(endings):
                cancelled = self._cancelled.get(job) or self._cancelled[submission.id]
                endings[job] = Ending("CANCELLED", 0, cancelled, recorded=False)
        return endings
