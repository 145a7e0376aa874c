"""Running commands and daemons, as any user."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .users import User
from .waiting import DEADLINE, wait_for

# Daemons are killed when the thread that started them ends, so that an interrupted test run leaves
# none behind. This thread lasts as long as the process.
_launcher = ThreadPoolExecutor(1, "launcher")

# What would point a program at the machine's real Slurm or proxy, or change its output.
_FOREIGN_SETTINGS = ("SLURM_", "SBATCH_", "SQUEUE_", "SACCT_", "SINFO_", "SCANCEL_")


def clean_environment() -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN_SETTINGS)}
    env["PATH"] = env.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    return env


def command_line(command: Sequence[object], user: User | None = None) -> list[str]:
    """Return the arguments that run `command` as `user`."""
    words = [str(word) for word in command]
    if not user:
        return words
    groups = "--clear-groups" if user.name.isdigit() else "--init-groups"
    return ["setpriv", f"--reuid={user.uid}", f"--regid={user.gid}", groups, *words]


def run(
    *command: object,
    env: Mapping[str, str] | None = None,
    user: User | None = None,
    input: str = "",
    cwd: Path | None = None,
    check: bool = True,
    timeout: float = DEADLINE,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end and capture its output. With `check`, a failure raises."""
    done = subprocess.run(
        command_line(command, user),
        env=env,
        input=input,
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if check and done.returncode != 0:
        raise RuntimeError(
            f"{shlex.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done


def _stat_fields(pid: int | str) -> list[str]:
    """Return /proc/PID/stat from the state on."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()


def family(*pids: int) -> list[int]:
    """Return these processes and all their descendants, parents first."""
    children = defaultdict(list)
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            children[int(_stat_fields(entry)[1])].append(int(entry))
    found = list(pids)
    for pid in found:
        found += children[pid]
    return found


def signal_all(pids: Sequence[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def is_alive(pid: int) -> bool:
    try:
        return _stat_fields(pid)[0] != "Z"
    except (OSError, IndexError):
        return False


class Daemon:
    """A foreground server that can be stopped, frozen, killed and started again."""

    def __init__(
        self,
        name: str,
        command: Sequence[object],
        *,
        log_file: Path,
        env: Mapping[str, str],
        ready: Callable[[], object],
        user: User | None = None,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.log_file = log_file
        self.environment = dict(env)
        self.user = user
        self._ready = ready
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} is not started"
        return self._process.pid

    def pids(self) -> list[int]:
        """Return the daemon's process and its descendants."""
        return family(self.pid) if self.running else []

    def cpu_seconds(self) -> float:
        """Return the CPU time that the daemon's main process has used."""
        return sum(map(int, _stat_fields(self.pid)[11:13])) / os.sysconf("SC_CLK_TCK")

    def log(self) -> str:
        """Return all that the daemon has printed, over all its starts."""
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def start(self, *extra: str, wait: bool = True) -> None:
        """Start the daemon, with `extra` arguments this time only. Does nothing if it runs."""
        if self.running:
            return
        command = command_line(["setpriv", "--pdeathsig=KILL", *self.command, *extra], self.user)
        with self.log_file.open("ab") as log:
            self._process = _launcher.submit(
                subprocess.Popen,
                command,
                env=self.environment,
                cwd=self.log_file.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ).result()
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        wait_for(lambda: not self.running or self._ready(), f"{self.name} to start")
        if not self.running:
            status = self._end(signal.SIGKILL)
            raise RuntimeError(f"{self.name} exited with {status} at start:\n{self.log()[-4000:]}")

    def stop(self) -> int | None:
        """Shut down cleanly, and return the exit status."""
        return self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self, *extra: str) -> None:
        self.stop()
        self.start(*extra)

    def freeze(self) -> None:
        signal_all(self.pids(), signal.SIGSTOP)

    def thaw(self) -> None:
        signal_all(self.pids(), signal.SIGCONT)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def killed(self) -> Iterator[None]:
        self.kill()
        try:
            yield
        finally:
            self.start()

    def _end(self, number: int) -> int | None:
        if self._process is None:
            return None
        pids = self.pids()
        process, self._process = self._process, None
        process.send_signal(number)
        signal_all(pids, signal.SIGCONT)
        try:
            return process.wait(DEADLINE)
        except subprocess.TimeoutExpired:
            signal_all(pids, signal.SIGKILL)
            process.wait()
            raise TimeoutError(f"{self.name} did not stop:\n{self.log()[-4000:]}") from None
