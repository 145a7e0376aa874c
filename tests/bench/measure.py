"""Reading a process's costs, and timing commands."""

import contextlib
import json
import re
import shlex
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from cluster import Daemon, User, run


def cpu(daemon: Daemon) -> float:
    """Return the seconds on the CPU clock of the daemon's main process."""
    process_clock = (~daemon.pid << 3) | 2  # as clock_getcpuclockid(3) computes it
    return time.clock_gettime(process_clock)


class ControllerShare:
    """slurmctld's CPU during a `with` block, as a share of one core.

    `serving` leaves out the scheduler, the state saver and its other lasting threads. They do none
    of a client's work, and on a large queue they vary by more than the proxy's whole budget.
    """

    _SERVING = ("rpcmgr", "srvcn", "worker")

    def __init__(self, slurmctld: Daemon) -> None:
        self.slurmctld = slurmctld
        self.whole = self.serving = 0.0

    def _other_threads(self) -> dict[Path, float]:
        seconds = {}
        for thread in Path(f"/proc/{self.slurmctld.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                if not (thread / "comm").read_text().startswith(self._SERVING):
                    seconds[thread] = int((thread / "schedstat").read_text().split()[0]) / 1e9
        return seconds

    def __enter__(self) -> Self:
        self._start = time.monotonic(), cpu(self.slurmctld), self._other_threads()
        return self

    def __exit__(self, *_: object) -> None:
        began, used, before = self._start
        seconds, used = time.monotonic() - began, cpu(self.slurmctld) - used
        after = self._other_threads()
        others = sum(after[thread] - before[thread] for thread in before.keys() & after.keys())
        self.whole, self.serving = used / seconds, (used - others) / seconds


def resident_kb(pid: int, peak: bool = False) -> int:
    field = "VmHWM" if peak else "VmRSS"
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(len(values) * share)]


def median_call_ms(call: Callable[[], object], seconds: float) -> float:
    """Time `call` for about `seconds`, at least three times. It must return a true value."""
    times: list[float] = []
    end = time.monotonic() + seconds
    while (began := time.monotonic()) < end or len(times) < 3:
        assert call(), "a wrong answer"
        times.append(time.monotonic() - began)
    return statistics.median(times) * 1000


def median_ms(
    command: Sequence[object],
    env: Mapping[str, str],
    user: User | None,
    seconds: float,
    pause: float = 0,
) -> float:
    """Time a whole process with hyperfine, for about `seconds`. Every run must succeed."""
    started = time.monotonic()
    run(*command, env=env, user=user, timeout=1200)
    runs = max(2, min(200, int(seconds / (time.monotonic() - started + pause))))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        out = Path(folder, "times.json")
        options = ["-N", "--style=none", "--output=pipe", f"--runs={runs}", f"--export-json={out}"]
        options += [f"--prepare=sleep {pause}"] if pause else []
        run("hyperfine", *options, shlex.join(map(str, command)), env=env, user=user, timeout=3600)
        return float(json.loads(out.read_text())["results"][0]["median"]) * 1000
