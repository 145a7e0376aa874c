"""Reading a process's costs, and timing commands."""

import json
import re
import shlex
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from cluster import Daemon, User, run


def cpu(daemon: Daemon) -> float:
    """Return the seconds on the CPU clock of the daemon's main process."""
    process_clock = (~daemon.pid << 3) | 2  # as clock_getcpuclockid(3) computes it
    return time.clock_gettime(process_clock)


def resident_kb(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(len(values) * share)]


def median_ms(
    command: Sequence[object], env: Mapping[str, str], user: User | None, seconds: float
) -> float:
    """Time a whole process with hyperfine, for about `seconds`. Every run must succeed."""
    started = time.monotonic()
    run(*command, env=env, user=user, timeout=1200)
    runs = max(2, min(200, int(seconds / (time.monotonic() - started))))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        out = Path(folder, "times.json")
        options = ["-N", "--style=none", "--output=pipe", f"--runs={runs}", f"--export-json={out}"]
        run("hyperfine", *options, shlex.join(map(str, command)), env=env, user=user, timeout=3600)
        return float(json.loads(out.read_text())["results"][0]["median"]) * 1000
