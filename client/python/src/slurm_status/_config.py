"""Finds a cluster's proxy: arguments, else the environment, the site file, the default sockets."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

from .errors import ConfigError

SITE_FILE = "/etc/slurm-status/client.conf"
SITE_SOCKET = "/run/slurm-status/statusd.sock"
_KEYS = ("address", "ca", "cert", "key", "cluster", "slurm_conf")


@dataclasses.dataclass(frozen=True)
class Route:
    """How to reach one cluster's proxy, and as whom."""

    addresses: tuple[str, ...]
    ca: str = ""
    cert: str = ""
    key: str = ""
    token: str = dataclasses.field(default="", repr=False)
    slurm_conf: str = ""
    # Nobody named these sockets, so whoever listens on them has to be checked.
    discovered: bool = False


def read_site_file() -> dict[str, dict[str, str]]:
    """Return the settings by cluster. The default cluster's are under the empty name."""
    named = os.environ.get("SLURM_STATUS_CONFIG")
    path = Path(named or SITE_FILE)
    sections: dict[str, dict[str, str]] = {"": {}}
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        if isinstance(error, FileNotFoundError) and not named:
            return sections
        raise ConfigError(f"cannot read {path}: {error}") from None
    section = sections[""]
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.strip()
        key, equals, value = (part.strip() for part in line.partition("="))
        if not line or line.startswith("#"):
            continue
        if line.startswith("[") and line.endswith("]"):
            section = sections.setdefault(line[1:-1].strip(), {})
        elif equals and key in _KEYS:
            section[key] = value
        else:
            raise ConfigError(
                f"{path}:{number}: expected [CLUSTER] or KEY = VALUE, with a key among "
                + ", ".join(_KEYS)
            )
    return sections


def _default_sockets() -> tuple[str, ...]:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    personal = f"{runtime}/slurm-status" if runtime else f"/tmp/slurm-status-{os.geteuid()}"
    return f"unix:{SITE_SOCKET}", f"unix:{personal}/statusd.sock"


def _addresses(text: str) -> tuple[str, ...]:
    addresses = tuple(filter(None, (part.strip() for part in text.split(","))))
    for address in addresses:
        host, _, port = address.rpartition(":")
        if not address.startswith("unix:") and not (host and port.isdecimal() and "/" not in host):
            raise ConfigError(f"the address {address!r} is neither unix:PATH nor HOST:PORT")
    return addresses


class Routes:
    """Every cluster that this client can name."""

    def __init__(self, given: Mapping[str, str | os.PathLike[str] | None]) -> None:
        """`given` has address, ca, cert, key and token, each None if left to discovery."""
        self._sections = read_site_file()
        self._chosen = {
            key: os.fspath(value or os.environ.get(f"SLURM_STATUS_{key.upper()}", "")).strip()
            for key, value in given.items()
        }
        self.default = self._route(self._sections[""], self._chosen["address"])

    def _route(self, section: Mapping[str, str], address: str) -> Route:
        addresses = _addresses(address or section.get("address", ""))
        files = {key: self._chosen[key] or section.get(key, "") for key in ("ca", "cert", "key")}
        if bool(files["cert"]) != bool(files["key"]):
            raise ConfigError("a client certificate and its key must be given together")
        token = self._chosen["token"]
        if not (token.isascii() and token.isprintable()):
            raise ConfigError("the token has characters that no token has")
        return Route(
            addresses or _default_sockets(),
            ca=files["ca"],
            cert=files["cert"],
            key=files["key"],
            token=token,
            slurm_conf=section.get("slurm_conf", ""),
            discovered=not addresses,
        )

    def named(self, cluster: str) -> Route | None:
        """Return the route in the site file's section for `cluster`, if it has one."""
        if not cluster or cluster not in self._sections:
            return None
        if not self._sections[cluster].get("address"):
            raise ConfigError(f"the site file's section [{cluster}] has no address")
        return self._route(self._sections[cluster], "")
