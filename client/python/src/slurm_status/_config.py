"""Finds a cluster's proxy: arguments, else the environment, the site file, the default sockets."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

from .errors import ConfigError

SITE_FILE = "/etc/slurm-status/client.conf"
SITE_SOCKET = "/run/slurm-status/statusd.sock"
FALLBACK_SOCKET = "/tmp/slurm-status-%d/statusd.sock"
_KEYS = ("address", "ca", "cert", "key", "cluster", "slurm_conf")


@dataclasses.dataclass(frozen=True)
class Route:
    """How to reach one cluster's proxy, and as whom."""

    addresses: tuple[str, ...]
    ca: str = ""
    cert: str = ""
    key: str = ""
    token: str = dataclasses.field(default="", repr=False)
    # Nobody named these sockets, so whoever listens on them has to be checked.
    discovered: bool = False


def _start_section(sections: dict[str, dict[str, str]], line: str) -> dict[str, str]:
    name = line[1:-1].strip().lower()
    if not name or not line.endswith("]"):
        raise ValueError("write a section as [cluster-name]")
    if name in sections:
        raise ValueError("this cluster has a section already: merge the two")
    return sections.setdefault(name, {})


def _set_key(section: dict[str, str], line: str, folder: Path) -> None:
    key, equals, value = (part.strip() for part in line.partition("="))
    key = key.lower()
    if not equals or key not in _KEYS:
        raise ValueError(f"write a setting as key = value, with a key among {', '.join(_KEYS)}")
    if key in section:
        raise ValueError("this key is set already: keep one")
    if quoted := re.fullmatch(r"""(["'])(.*)\1""", value):
        value = quoted[2]
    if value:
        section[key] = value if key in ("address", "cluster") else str(folder / value)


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
    for number, raw in enumerate(text.split("\n"), 1):
        line = re.split(r"(?:^|\s)#", raw)[0].strip()
        try:
            if line.startswith("["):
                section = _start_section(sections, line)
            elif line:
                _set_key(section, line, path.parent)
        except ValueError as problem:
            raise ConfigError(f"{path}:{number}: {line[:63]!r}: {problem}") from None
    for name, section in sections.items():
        if name and "address" not in section:
            raise ConfigError(f"{path}: [{name}] needs a line address = HOST:PORT")
    return sections


def slurm_conf_value(conf: Path, key: str, include_depth: int = 4) -> str:
    """Return a key's value in a slurm.conf or the files that it includes, else ""."""
    try:
        text = conf.read_text(encoding="utf-8", errors="replace") if include_depth else ""
    except OSError:
        return ""
    for included, value in re.findall(
        rf'(?im)^\s*(?:include\s+([^\s#]+)|{key}\s*=\s*"?([^\s#"]+))', text
    ):
        if found := value or slurm_conf_value(conf.parent / included, key, include_depth - 1):
            return str(found)
    return ""


def _is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


def _default_sockets() -> tuple[str, ...]:
    # A batch job may lack the variable of the login that started the proxy, or the reverse.
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    personal = [f"{runtime}/slurm-status/statusd.sock"] if runtime else []
    return tuple(
        f"unix:{path}" for path in (SITE_SOCKET, *personal, FALLBACK_SOCKET % os.geteuid())
    )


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
        site = self._sections[""]
        holder = section if "cert" in section or "key" in section else site
        files = {key: self._chosen[key] or holder.get(key, "") for key in ("cert", "key")}
        # Another cluster's own CA goes before one that was chosen for the default cluster.
        own_ca = "" if section is site else section.get("ca")
        if bool(files["cert"]) != bool(files["key"]):
            raise ConfigError("a client certificate and its key must be given together")
        token = self._chosen["token"]
        if not (token.isascii() and token.isprintable()):
            raise ConfigError("the token has characters that no token has")
        return Route(
            addresses or _default_sockets(),
            ca=own_ca or self._chosen["ca"] or site.get("ca", ""),
            cert=files["cert"],
            key=files["key"],
            token=token,
            discovered=not addresses,
        )

    def local_cluster(self) -> str:
        """Return the cluster that Slurm's commands would ask, or "" for the default route."""
        if self._chosen["address"]:
            return ""
        conf = os.environ.get("SLURM_CONF")
        if not conf:
            name = self._sections[""].get("cluster", "")
            return name if self.named(name) else ""
        for name, section in self._sections.items():
            if _is_same_file(section.get("slurm_conf", ""), conf):
                return name
        if name := slurm_conf_value(Path(conf), "ClusterName"):
            return name
        raise ConfigError(f"cannot read a ClusterName from SLURM_CONF ({conf}): mend or unset it")

    def named(self, cluster: str) -> Route | None:
        """Return the route in the site file's section for `cluster`, if it has one."""
        section = self._sections.get(cluster.lower()) if cluster else None
        return self._route(section, "") if section else None
