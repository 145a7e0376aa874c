"""A real Slurm cluster in a temporary folder, on loopback."""

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from . import config
from .build import public_temp_dir
from .mariadb import mariadb
from .ports import accepts, free_port
from .process import Daemon, clean_environment, family, run, signal_all
from .users import User
from .waiting import wait_for

MAIN_PARTITION = "main Nodes=ALL Default=YES MaxTime=7-0 State=UP"

# scripts/matrix puts a MariaDB client here where the distribution's own makes slurmdbd crash.
_SLURMDBD_LIBRARIES = Path("/opt/slurm-status/slurmdbd-libs")

_RPC_COUNT = re.compile(r"^\s*([A-Z][A-Z_0-9]+)\s*\(\s*\d+\)\s+count:(\d+)", re.MULTILINE)


@functools.cache
def slurm_version() -> tuple[int, int]:
    """Return the installed release, such as (22, 5)."""
    major, minor = re.findall(r"\d+", run("slurmctld", "-V", env=clean_environment()).stdout)[:2]
    return int(major), int(minor)


class Cluster:
    """munged, MariaDB, slurmdbd, slurmctld and a slurmd for each node. Use it in a `with`.

    conf, dbd_conf  lines for slurm.conf and slurmdbd.conf; each replaces the default of its key
    files           more files beside slurm.conf, by name; those that start with #! are executable
    nodes           "NAME [Key=Value ...]" for each node; 32 CPUs and 64 GB unless given
    partitions      "NAME Key=Value ..." for each partition
    accounting      False for a cluster without slurmdbd
    join            a running cluster whose munged and slurmdbd this one shares

    "{dir}" in any line or file stands for the cluster's folder.
    """

    def __init__(
        self,
        *,
        name: str = "test",
        conf: Sequence[str] = (),
        dbd_conf: Sequence[str] = (),
        files: Mapping[str, str | bytes] | None = None,
        nodes: Sequence[str] = ("n1",),
        partitions: Sequence[str] = (MAIN_PARTITION,),
        accounting: bool = True,
        join: "Cluster | None" = None,
    ) -> None:
        self.name = name
        self.accounting = accounting
        self.dir = public_temp_dir("slurm-")
        self.work_dir = self.dir / "work"
        self.conf_file = self.dir / "slurm.conf"
        self.munge_socket: Path = join.munge_socket if join else self.dir / "munge.sock"
        self.dbd_port: int = join.dbd_port if join else free_port()
        self.port = free_port()
        self.env = clean_environment() | {"SLURM_CONF": str(self.conf_file)}
        self.daemons: dict[str, Daemon] = {}

        for folder in (self.work_dir, self.dir / "state", self.dir / "spool"):
            folder.mkdir()
        self.work_dir.chmod(0o1777)
        if join:
            self.munged: Daemon = join.munged
        else:
            self._add_munged()
        if accounting and join:
            self.mariadb: Daemon = join.mariadb
            self.slurmdbd: Daemon = join.slurmdbd
        elif accounting:
            self._add_accounting(dbd_conf)
        self.slurmctld = self._add("slurmctld", ["slurmctld", "-D", "-i"], self.port)
        self.slurmd: dict[str, Daemon] = {}
        lines = [*conf, *map(self._add_node, nodes)]
        lines += ["PartitionName=" + spec.removeprefix("PartitionName=") for spec in partitions]
        dbd_port = self.dbd_port if accounting else None
        self.write(
            "slurm.conf",
            config.slurm_conf(self.dir, name, self.port, self.munge_socket, dbd_port, lines),
        )
        if slurm_version() >= (24, 5):
            self.write("cgroup.conf", "CgroupPlugin=disabled\n")
        for file_name, content in (files or {}).items():
            self.write(file_name, content)

    def write(self, name: str, content: str | bytes) -> Path:
        """Write a file into the cluster's folder. Keys and slurmdbd.conf are made private."""
        if isinstance(content, str):
            content = content.replace("{dir}", str(self.dir)).encode()
        path = self.dir / name
        path.write_bytes(content)
        if name.endswith(".key") or name == "slurmdbd.conf":
            path.chmod(0o600)
        else:
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)
        return path

    def _add(self, name: str, command: Sequence[object], address: int | str) -> Daemon:
        self.daemons[name] = Daemon(
            name,
            command,
            log_file=self.dir / f"{name}.log",
            env=self.env,
            ready=lambda: accepts(address),
        )
        return self.daemons[name]

    def _add_munged(self) -> None:
        command = [
            "munged",
            "--foreground",
            "--force",
            "--num-threads=4",
            f"--socket={self.munge_socket}",
            f"--key-file={self.write('munge.key', os.urandom(128))}",
            f"--pid-file={self.dir}/munged.pid",
            f"--seed-file={self.dir}/munge.seed",
        ]
        self.munged = self._add("munged", command, str(self.munge_socket))

    def _add_accounting(self, extra: Sequence[str]) -> None:
        self.mariadb = self.daemons["mariadb"] = mariadb(self.dir / "db")
        self.write(
            "slurmdbd.conf", config.slurmdbd_conf(self.dir, self.dbd_port, self.munge_socket, extra)
        )
        self.slurmdbd = self._add("slurmdbd", ["slurmdbd", "-D"], self.dbd_port)
        self.slurmdbd.environment["MYSQL_UNIX_PORT"] = f"{self.dir}/db/socket"
        if _SLURMDBD_LIBRARIES.is_dir():
            self.slurmdbd.environment["LD_LIBRARY_PATH"] = str(_SLURMDBD_LIBRARIES)

    def _add_node(self, spec: str) -> str:
        name, port = spec.removeprefix("NodeName=").split()[0], free_port()
        (self.dir / "spool" / name).mkdir()
        self.slurmd[name] = self._add(f"slurmd-{name}", ["slurmd", "-D", "-N", name], port)
        return config.node_line(spec, port)

    def start(self) -> Self:
        """Start whichever daemons are not running, thaw the others, and wait for the nodes."""
        for daemon in self.daemons.values():
            daemon.thaw()
        for daemon in self.daemons.values():
            daemon.start()
        wait_for(self._nodes_respond, "the nodes to register")
        return self

    def _nodes_respond(self) -> bool:
        done = self.run("sinfo", "--all", "--noheader", "--format=%t", check=False)
        return done.returncode == 0 and not re.search(r"unk|\*", done.stdout)

    def close(self) -> None:
        """End every daemon and job, and delete the folder unless SLURM_STATUS_KEEP is set."""
        for daemon in reversed(self.daemons.values()):
            pids = daemon.pids()
            daemon.kill()
            signal_all(pids[1:], signal.SIGKILL)
        signal_all(family(*self._step_daemons()), signal.SIGKILL)
        if not os.environ.get("SLURM_STATUS_KEEP"):
            shutil.rmtree(self.dir, ignore_errors=True)

    def _step_daemons(self) -> list[int]:
        """A slurmstepd detaches from its slurmd, but listens on a socket in the spool folder."""
        pids = []
        for path in self.dir.glob("spool/*/*"):
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(1)
                probe.connect(str(path))
                peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                pids.append(struct.unpack("3i", peer)[0])
        return pids

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self, *command: object, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run a command against this cluster. `env` adds variables; see process.run for options."""
        options.setdefault("cwd", self.work_dir)
        return run(*command, env={**self.env, **(env or {})}, **options)

    def out(self, *command: object, **options: Any) -> str:
        """Return what a command prints, stripped."""
        return self.run(*command, **options).stdout.strip()

    def sbatch(self, *options: object, script: str = "sleep 600", user: User | None = None) -> str:
        """Submit a shell script and return the job's id."""
        text = script if script.startswith("#!") else f"#!/bin/sh\n{script}\n"
        printed = self.out("sbatch", "--parsable", *options, input=text, user=user)
        return printed.partition(";")[0]

    def sbatch_gated(self, *options: object, then: str = "true", user: User | None = None) -> str:
        """Submit a job, or an array, that runs until `open_gate` and then runs `then`."""
        gate = f"{self.work_dir}/gate-${{SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}}"
        script = f'until [ -e "{gate}" ]; do sleep 0.2; done\n{then}'
        return self.sbatch(*options, script=script, user=user)

    def open_gate(self, job: str) -> None:
        (self.work_dir / f"gate-{job}").touch()

    def state(self, job: str) -> str:
        """Return the state that squeue shows for one job, or "" if slurmctld does not have it."""
        done = self.run("squeue", "-h", "-tall", "-o%T", f"-j{job}", check=False)
        if done.returncode != 0 and "Invalid job id" not in done.stderr:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()

    def wait_state(self, job: str, *states: str) -> None:
        wait_for(lambda: self.state(job) in states, f"job {job} to be {' or '.join(states)}")

    def wait_purged(self, job: str) -> None:
        """Wait until slurmctld has forgotten a job. The cluster needs a short MinJobAge."""
        wait_for(lambda: not self.state(job), f"job {job} to be purged", timeout=150)

    def wait_accounted(self, job: str, state: str) -> None:
        wait_for(
            lambda: self.out("sacct", "-nXP", "-oState", f"-j{job}").startswith(state),
            f"sacct to show job {job} as {state}",
        )

    def wait_saved(self) -> None:
        """Wait until slurmctld has written its jobs to disk, so that killing it loses none.

        Leaves a held job behind: a kill would undo its cancellation.
        """
        name = f"saved-{os.urandom(6).hex()}"
        self.sbatch("--hold", f"--job-name={name}")

        def saved() -> bool:
            with contextlib.suppress(FileNotFoundError):
                return name.encode() in (self.dir / "state/job_state").read_bytes()
            return False

        wait_for(saved, "slurmctld to save its state")

    def rerun_now(self, job: str) -> None:
        """Spare a requeued job the two minutes that Slurm makes it wait."""
        self.wait_state(job, "PENDING")
        # slurmd rejects a launch in the second in which it revoked the last run's credential.
        self.run("scontrol", "update", f"job={job}", "StartTime=now+2")

    def cancel_all(self) -> None:
        """Cancel every job and wait until all have ended."""

        def none_left() -> bool:
            if jobs := set(self.out("squeue", "--all", "-h", "-o%F").split()):
                self.run("scancel", *jobs, check=False)
            return not jobs

        wait_for(none_left, "all jobs to end")

    def add_account(self, account: str, *users: User) -> None:
        """Create an account, and make `users` its members."""
        self.run("sacctmgr", "-i", "add", "account", account)
        for user in users:
            self.run("sacctmgr", "-i", "add", "user", user, f"account={account}")

    def rpc_counts(self) -> Counter[str]:
        """Return slurmctld's calls so far by type, such as REQUEST_JOB_INFO. Results subtract."""
        return Counter({name: int(n) for name, n in _RPC_COUNT.findall(self.out("sdiag"))})

    def status_calls(self) -> int:
        """Return how many calls slurmctld has served of the kinds that a status client causes."""
        counts = self.rpc_counts()
        kinds = ("JOB_INFO", "JOB_INFO_SINGLE", "JOB_USER_INFO", "JOB_STATE", "BUILD_INFO")
        return sum(counts[f"REQUEST_{kind}"] for kind in kinds)

    def dbd_rpc_counts(self) -> Counter[str]:
        """Return slurmdbd's calls so far by type, such as DBD_GET_JOBS_COND."""
        stats = self.out("sacctmgr", "show", "stats")
        return Counter({name: int(n) for name, n in _RPC_COUNT.findall(stats)})
