"""What clients saw, and what Slurm recorded."""

import time
from dataclasses import dataclass, field
from pathlib import Path

# In place of a state, for the two answers that carry no job.
MISSING = "(no such job)"
LOST = "(result lost)"


@dataclass(frozen=True)
class Sighting:
    """One answer about one job or array task."""

    job: str
    state: str
    final: bool = False
    restarts: int = 0
    exit_code: int = 0
    time: float = field(default_factory=time.time)


@dataclass
class Client:
    name: str
    ordered: bool  # A stream promises order; separate lookups do not.
    awaited: set[str] = field(default_factory=set)
    sightings: list[Sighting] = field(default_factory=list)


@dataclass(frozen=True)
class Ending:
    """How the last run of a job ended."""

    state: str
    exit_code: int
    time: float
    recorded: bool = True  # Slurm keeps no record of a task that is cancelled while pending.


def read_endings(completion_log: Path) -> dict[str, Ending]:
    """Parse the file that slurmctld's jobcomp/filetxt writes, one line for each ended run."""
    endings = {}
    for line in completion_log.read_text().splitlines():
        fields = dict(word.split("=", 1) for word in line.split() if "=" in word)
        job = fields["JobId"]
        if "ArrayJobId" in fields:
            job = f"{fields['ArrayJobId']}_{fields['ArrayTaskId']}"
        ended = time.mktime(time.strptime(fields["EndTime"], "%Y-%m-%dT%H:%M:%S"))
        endings[job] = Ending(fields["JobState"], int(fields["ExitCode"].split(":")[0]), ended)
    return endings
