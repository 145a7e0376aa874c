"""Who is at the other end of a socket, and a MUNGE credential for them. All of this blocks."""

import contextlib
import hashlib
import os
import pwd
import socket
import ssl
import struct
import subprocess
from pathlib import Path

from ._config import SITE_SOCKET, Route, slurm_conf_value
from .errors import Unauthenticated, Unreachable

_TIMEOUT = 10


def check_socket_owner(path: str) -> None:
    """Raise unless root, the service's account or the caller serves `path`."""
    trusted = {0, os.geteuid()}
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(_TIMEOUT)
            probe.connect(path)
            peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
        folder = os.lstat(os.path.dirname(path))
    except OSError as error:
        raise Unreachable(error.strerror or str(error)) from None
    if path == SITE_SOCKET:
        trusted.add(folder.st_uid)  # only root can have given that folder away
        with contextlib.suppress(KeyError):
            trusted.add(pwd.getpwnam("slurm-status").pw_uid)
    if (uid := struct.unpack("iII", peer)[1]) not in trusted:
        raise Unreachable(f"it is served by uid {uid}, which is not trusted")
    # gRPC connects separately, so the socket must also be safe from being replaced.
    if folder.st_uid not in trusted or folder.st_mode & 0o002:
        raise Unreachable("other users can write to its folder")


def _certificate_digest(address: str, ca: str) -> str:
    """gRPC hides the server's certificate, so make a verified handshake beside it."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        context = ssl.create_default_context(cafile=ca or None)
        context.set_alpn_protocols(["h2"])
        with (
            socket.create_connection((host, int(port)), _TIMEOUT) as plain,
            context.wrap_socket(plain, server_hostname=host) as secured,
        ):
            return hashlib.sha256(secured.getpeercert(binary_form=True) or b"").hexdigest()
    except OSError as error:
        raise Unreachable(str(error)) from None


def _munge_socket() -> str | None:
    if named := os.environ.get("SLURM_STATUS_MUNGE_SOCKET"):
        return named
    conf = Path(os.environ.get("SLURM_CONF") or "/etc/slurm/slurm.conf")
    options = slurm_conf_value(conf, "AuthInfo").split(",")
    sockets = (option for option in options if option.startswith(("socket=", "/")))
    return next(sockets, "").removeprefix("socket=") or None


def munge_credential(route: Route, address: str, uid: int, nonce: str) -> str:
    """Return a credential that only the server at `address` can use, and only once."""
    payload = f"slurm-status-login:{_certificate_digest(address, route.ca)}:{nonce}"
    command = ["munge", f"--restrict-uid={uid}", "--ttl=60"]
    if path := _munge_socket():
        command.append(f"--socket={path}")
    try:
        done = subprocess.run(
            command, input=payload, capture_output=True, text=True, timeout=_TIMEOUT, check=False
        )
        if done.returncode == 0:
            return done.stdout.strip()
        cause = done.stderr.strip()
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    raise Unauthenticated(
        f"cannot log in with MUNGE ({cause}); without it, set SLURM_STATUS_TOKEN, "
        "or SLURM_STATUS_CERT and SLURM_STATUS_KEY"
    )
