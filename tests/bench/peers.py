"""What the proxy is measured against. Each runs on loopback, from a temporary folder."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cluster import Daemon, User, free_port, program, run, slurm_version
from cluster.build import public_temp_dir
from cluster.ports import accepts
from cluster.process import clean_environment

from .lab import Lab
from .load import Request, call_once

_NGINX = """daemon off; worker_processes auto; pid {dir}/nginx.pid; error_log stderr;
events {{ worker_connections 1024; }}
http {{
    access_log off; keepalive_requests 100000000;
    client_body_temp_path {dir}/t; proxy_temp_path {dir}/t; fastcgi_temp_path {dir}/t;
    uwsgi_temp_path {dir}/t; scgi_temp_path {dir}/t;
    proxy_cache_path {dir}/cache keys_zone=jobs:32m use_temp_path=off;
    upstream rest {{ server unix:{socket}; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {dir}/cert.pem; ssl_certificate_key {dir}/key.pem;
        location / {{
            proxy_pass http://rest; proxy_http_version 1.1;
            proxy_cache jobs; proxy_cache_valid 200 1s; proxy_cache_use_stale updating;
        }}
    }}
}}
"""


@contextlib.contextmanager
def _folder(owner: User | None = None) -> Iterator[Path]:
    """A folder with a P-256 certificate, as the proxy has."""
    folder = public_temp_dir("bench-")
    try:
        if owner:
            shutil.chown(folder, owner.uid)
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        run("openssl", "req", "-x509", *key, *files, *names, user=owner)
        yield folder
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def _running(
    command: Sequence[object],
    folder: Path,
    address: int | str,
    env: Mapping[str, str] | None = None,
    user: User | None = None,
) -> Iterator[Daemon]:
    daemon = Daemon(
        str(command[0]),
        command,
        log_file=folder / "log",
        env=env or clean_environment(),
        ready=lambda: accepts(address),
        user=user,
    )
    try:
        daemon.start()
        yield daemon
    finally:
        daemon.stop()


@contextlib.contextmanager
def floor(reply: bytes) -> Iterator[tuple[Daemon, int]]:
    port = free_port()
    with _folder() as folder:
        command = [program("bin/bench-floor"), port, folder / "cert.pem", folder / "key.pem"]
        with _running(command, folder, port) as daemon:
            call_once(port, Request("/floor/Set", reply))
            yield daemon, port


@contextlib.contextmanager
def etcd() -> Iterator[tuple[Daemon, int]]:
    port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
    url = f"https://127.0.0.1:{port}"
    with _folder() as folder:
        command = ["etcd", f"--data-dir={folder}/data", f"--initial-cluster=default={peer}"]
        command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        command += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        command += [f"--cert-file={folder}/cert.pem", f"--key-file={folder}/key.pem"]
        with _running(command, folder, port) as daemon:
            yield daemon, port


def rest_path(job: str) -> str:
    """Slurm 22.05 has version 38 of the REST API, and each release adds one."""
    releases = [(22, 5), (23, 2), (23, 11), (24, 5), (24, 11), (25, 5), (25, 11), (26, 5)]
    return f"/slurm/v0.0.{37 + sum(r <= slurm_version() for r in releases)}/job/{job}"


@contextlib.contextmanager
def slurmrestd(lab: Lab) -> Iterator[Path]:
    """Yield its unix socket. It is spared TLS and tokens, which Debian's build lacks."""
    with _folder(lab.user) as folder:
        socket = folder / "rest.sock"
        command = ["slurmrestd", "-a", "rest_auth/local", f"unix:{socket}"]
        with _running(command, folder, str(socket), lab.cluster.env, lab.user):
            yield socket


@contextlib.contextmanager
def nginx(lab: Lab, socket: Path) -> Iterator[int]:
    """Yield the TLS port of a cache, valid for 1 s, in front of slurmrestd."""
    port = free_port()
    with _folder(lab.user) as folder:
        (folder / "nginx.conf").write_text(_NGINX.format(dir=folder, socket=socket, port=port))
        command = ["nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
        with _running(command, folder, port, user=lab.user):
            yield port
