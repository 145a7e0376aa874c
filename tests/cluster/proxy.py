"""The built slurm-statusd, run against a private cluster."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from .build import program, public_temp_dir
from .ports import accepts, free_port
from .process import Daemon, clean_environment, command_line, run, signal_all
from .slurm import Cluster
from .users import User

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY|FATAL): \w+Sanitizer|: runtime error: ")


def check_sanitizers(name: str, output: str) -> None:
    if report := _SANITIZER_REPORT.search(output):
        start = output.rfind("\n", 0, report.start()) + 1
        raise AssertionError(f"a sanitizer reported on {name}:\n{output[start:][:12000]}")


class Proxy(Daemon):
    """slurm-statusd with a socket, a state folder and a TLS port of its own. Use it in a `with`.

    cluster  the Slurm to serve; None for a relay
    flags    more arguments; "{dir}" stands for the proxy's folder
    user     who starts it; an ordinary user gets personal mode
    listen   False for no TCP port
    http     True to serve HTTP at `http_port`
    env      more variables for the daemon

    Leaving the `with` raises if the daemon crashed, failed to stop, or a sanitizer reported.
    """

    def __init__(
        self,
        cluster: Cluster | None,
        *flags: object,
        user: User | None = None,
        listen: bool = True,
        http: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.program = program("bin/slurm-statusd")
        self.cluster = cluster
        self.dir = public_temp_dir("statusd-")
        self.socket = self.dir / "run/status.sock"
        self.state_dir = self.dir / "state"
        self.ca = self.state_dir / "ca.pem"
        self.port = free_port() if listen else 0
        self.http_port = free_port() if http else 0
        self.address = f"unix:{self.socket}"
        self.tls_address = f"127.0.0.1:{self.port}"
        self._base_env = cluster.env if cluster else clean_environment()
        self._clients: list[subprocess.Popen[str]] = []

        self.socket.parent.mkdir(mode=0o700 if user else 0o755)
        if user:
            for folder in (self.dir, self.socket.parent):
                os.chown(folder, user.uid, user.gid)
        command = [self.program, "--socket", self.socket, "--state-dir", self.state_dir]
        command += ["--listen", self.tls_address] if listen else []
        command += ["--http", f"127.0.0.1:{self.http_port}"] if http else []
        command += [str(flag).replace("{dir}", str(self.dir)) for flag in flags]
        addresses: list[int | str] = [str(self.socket), self.port, self.http_port]
        super().__init__(
            "slurm-statusd",
            command,
            log_file=self.dir / "slurm-statusd.log",
            env={**self._base_env, **(env or {})},
            ready=lambda: all(accepts(address) for address in addresses if address),
            user=user,
        )

    @property
    def env(self) -> dict[str, str]:
        """The whole environment of a client that uses the unix socket."""
        return self._base_env | {"SLURM_STATUS_ADDRESS": self.address}

    def certificate(self, user: User | str | None = None) -> tuple[Path, Path]:
        """Return a client certificate and its key for `user`, by default the current one."""
        prefix = self.dir / f"client-{user or User.current()}"
        cert, key = Path(f"{prefix}.pem"), Path(f"{prefix}.key")
        if not cert.exists():
            issue = ["--issue-cert", user or User.current(), "--cert-out", prefix]
            command = [self.program, "--state-dir", self.state_dir, *issue]
            run(*command, env=self.environment, user=self.user)
        return cert, key

    def tls_env(self, user: User | str | None = None) -> dict[str, str]:
        """The whole environment of a client that uses TLS, with `user`'s certificate."""
        cert, key = self.certificate(user)
        return self._base_env | {
            "SLURM_STATUS_ADDRESS": self.tls_address,
            "SLURM_STATUS_CA": str(self.ca),
            "SLURM_STATUS_CERT": str(cert),
            "SLURM_STATUS_KEY": str(key),
        }

    def statusctl(
        self, *arguments: object, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run statusctl, whatever its exit status. `env` adds variables; see process.run."""
        options.setdefault("check", False)
        done = run(program("bin/statusctl"), *arguments, env={**self.env, **(env or {})}, **options)
        check_sanitizers("statusctl", done.stderr)
        return done

    def json(self, *arguments: object, **options: Any) -> list[Any]:
        """Return the objects that `statusctl ARGUMENTS --json` prints."""
        printed = self.statusctl(*arguments, "--json", **options).stdout
        return [json.loads(line) for line in printed.split("\n") if line]

    def spawn_statusctl(
        self, *arguments: object, env: Mapping[str, str] | None = None, user: User | None = None
    ) -> subprocess.Popen[str]:
        """Start statusctl with its output piped. It is killed when the proxy is closed."""
        client = subprocess.Popen(
            command_line([program("bin/statusctl"), *arguments], user),
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self._clients.append(client)
        return client

    def check(self) -> None:
        """Raise if the daemon ended by itself or a sanitizer reported."""
        check_sanitizers(self.name, self.log())
        if self._process and not self.running:
            raise AssertionError(self._failure(self._process.returncode))

    def _failure(self, status: int) -> str:
        return f"{self.name} exited with {status}:\n{self.log()[-6000:]}"

    def stop(self) -> int | None:
        self.check()
        status = super().stop()
        self.check()
        if status:
            raise AssertionError(self._failure(status))
        return status

    def kill(self) -> None:
        """Kill all of the daemon's processes at once, as a power cut would."""
        self.check()
        signal_all(self.pids()[::-1], signal.SIGKILL)
        super().kill()

    def close(self) -> None:
        for client in self._clients:
            with client:
                client.kill()
        try:
            self.stop()
        finally:
            super().kill()
            if not os.environ.get("SLURM_STATUS_KEEP"):
                shutil.rmtree(self.dir, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
