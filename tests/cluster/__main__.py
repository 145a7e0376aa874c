"""Run a command, or a shell, beside a private Slurm: PYTHONPATH=tests python3 -m cluster."""

import argparse
import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from . import Cluster, Proxy


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cluster", description=__doc__)
    add = parser.add_argument
    add("--conf", action="append", default=[], metavar="LINE", help="a line for slurm.conf")
    add("--dbd-conf", action="append", default=[], metavar="LINE", help="a line for slurmdbd.conf")
    add("--nodes", type=int, default=1, help="how many nodes to start")
    add("--no-accounting", action="store_true", help="start no slurmdbd")
    add("--proxy", action="store_true", help="also start the built slurm-statusd")
    add("--proxy-flags", default="", metavar="FLAGS", help="more flags for slurm-statusd")
    add("--tls", action="store_true", help="point clients at the proxy's TLS port")
    add("--env-file", type=Path, help="write the variables to this file and run until signalled")
    add("command", nargs="*", help="what to run, after --; by default a shell")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with contextlib.ExitStack() as stack:
        cluster = Cluster(
            conf=options.conf,
            dbd_conf=options.dbd_conf,
            nodes=[f"n{i + 1}" for i in range(options.nodes)],
            accounting=not options.no_accounting,
        )
        env = stack.enter_context(cluster).env
        if options.proxy:
            proxy = stack.enter_context(Proxy(cluster, *shlex.split(options.proxy_flags)))
            env = proxy.tls_env() if options.tls else proxy.env
            env["PATH"] = f"{proxy.program.parent}:{env['PATH']}"
        if options.env_file:
            changed = {k: v for k, v in env.items() if os.environ.get(k) != v}
            lines = [f"export {name}={shlex.quote(value)}\n" for name, value in changed.items()]
            options.env_file.write_text("".join(lines))
            stack.callback(options.env_file.unlink, missing_ok=True)
            signal.pause()
        return subprocess.call(options.command or [os.environ.get("SHELL", "sh")], env=env)


if __name__ == "__main__":
    sys.exit(main())
