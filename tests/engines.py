"""What the tests of the Python client and of workflow engines share."""

import contextlib
import functools
import importlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from cluster import ROOT, Cluster, Proxy, program, run, wait_for

PYTHON_PATH = f"{ROOT}/client/python/src:{ROOT}/client/snakemake/src"


@functools.cache
def generate_messages() -> None:
    run(sys.executable, ROOT / "client/python/generate.py")


def python_client() -> ModuleType:
    """Import slurm_status from the checkout, with types generated from today's protos."""
    generate_messages()
    return importlib.import_module("slurm_status")


def engine_env(proxy: Proxy, home: Path, *, drop_ins: bool = False) -> dict[str, str]:
    path = [str(Path(sys.executable).parent), str(program("bin/slurm-statusd").parent)]
    if drop_ins:
        path.insert(0, str(program("libexec/slurm-status/squeue").parent))
    return proxy.env | {"PATH": ":".join([*path, proxy.env["PATH"]]), "HOME": str(home)}


def snakemake_env(folder: Path, env: dict[str, str]) -> dict[str, str]:
    """Add our executor to `env`, and keep jobs on its cluster."""
    generate_messages()
    # Inside a job Snakemake clears SLURM_*, and srun would then search for another cluster.
    srun = folder / "bin/srun"
    srun.parent.mkdir()
    srun.write_text(f'#!/bin/sh\nSLURM_CONF={env["SLURM_CONF"]} exec {shutil.which("srun")} "$@"\n')
    srun.chmod(0o755)
    return env | {"PYTHONPATH": PYTHON_PATH, "PATH": f"{srun.parent}:{env['PATH']}"}


class Engine:
    """A program in the background, with its output in a file."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process = process
        self._log = log

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for_file(self, path: Path) -> str:
        """Return the line that one of the engine's jobs writes to `path`."""

        def written() -> str:
            text = path.read_text() if path.exists() else ""
            assert text or self._process.poll() is None, self.output()
            return text.strip() if text.endswith("\n") else ""

        return wait_for(written)

    def wait(self, timeout: float = 200) -> int:
        return self._process.wait(timeout)


@contextlib.contextmanager
def running(*command: object, cwd: Path, env: Mapping[str, str]) -> Iterator[Engine]:
    log = cwd / "engine.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield Engine(process, log)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(log.read_text(errors="replace"), file=sys.stderr)


def record_status_commands(folder: Path, env: dict[str, str]) -> Path:
    """Put loggers before squeue and sacct on `env`'s PATH, and return their log."""
    log, shims = folder / "status-commands", folder / "shims"
    log.touch()
    shims.mkdir()
    for name in ("squeue", "sacct"):
        script = f'#!/bin/sh\necho "{name} $*" >>{log}\nPATH={env["PATH"]} exec {name} "$@"\n'
        (shims / name).write_text(script)
        (shims / name).chmod(0o755)
    env["PATH"] = f"{shims}:{env['PATH']}"
    return log


def cancel_during_outage(cluster: Cluster, proxy: Proxy, job: str) -> None:
    """Cancel `job` while the proxy is dead, so that no stream carries its ending."""
    with proxy.killed():
        cluster.run("scancel", job)
        cluster.wait_state(job, "CANCELLED", "")  # or already purged


FIRST_TASK_ENDS = '[ "$SLURM_ARRAY_TASK_ID" = 1 ] || sleep 600'


def run_first_task_during_outage(cluster: Cluster, proxy: Proxy, array: str, tasks: str) -> None:
    """Release `tasks` of a held array whose script is FIRST_TASK_ENDS, while the proxy is dead."""
    with proxy.killed():
        cluster.run("scontrol", "release", f"{array}_[{tasks}]")
        cluster.wait_accounted(f"{array}_1", "COMPLETED")
