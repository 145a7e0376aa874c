"""The text of a private cluster's configuration files."""

import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

from .users import User

HOST = socket.gethostname().partition(".")[0]


def _render(defaults: Mapping[str, object], extra: Iterable[str]) -> str:
    """An extra line replaces the default of its key: Slurm complains about a key given twice."""
    lines = list(extra)
    replaced = {line.partition("=")[0].lower() for line in lines}
    kept = [f"{key}={value}" for key, value in defaults.items() if key.lower() not in replaced]
    return "\n".join(kept + lines) + "\n"


def node_line(spec: str, port: int) -> str:
    """Complete "NAME [Key=Value ...]" to the line of a node on loopback."""
    name, *options = spec.removeprefix("NodeName=").split()
    fields = {"NodeHostname": HOST, "NodeAddr": "127.0.0.1", "Port": port}
    fields |= {"CPUs": 32, "RealMemory": 64000}
    return " ".join([f"NodeName={name}", *_render(fields, options).split()])


def slurm_conf(
    folder: Path, name: str, port: int, munge: Path, dbd_port: int | None, extra: Iterable[str]
) -> str:
    defaults = {
        "ClusterName": name,
        "SlurmctldHost": f"{HOST}(127.0.0.1)",
        "SlurmctldPort": port,
        "SlurmUser": User.current(),
        "SlurmdUser": User.current(),
        "AuthType": "auth/munge",
        "AuthInfo": f"socket={munge}",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool/%n",
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd-%n.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "SchedulerParameters": "batch_sched_delay=0",
        "DefMemPerCPU": 100,
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "MaxJobCount": 500000,
        "MaxArraySize": 100001,
    }
    if dbd_port:
        defaults |= {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": "127.0.0.1",
            "AccountingStoragePort": dbd_port,
            "AccountingStoragePass": munge,
        }
    return _render(defaults, extra)


def slurmdbd_conf(folder: Path, port: int, munge: Path, extra: Iterable[str]) -> str:
    defaults = {
        "AuthType": "auth/munge",
        "AuthInfo": f"socket={munge}",
        "DbdHost": HOST,
        "DbdAddr": "127.0.0.1",
        "DbdPort": port,
        "CommunicationParameters": "NoInAddrAny",
        "SlurmUser": User.current(),
        "PidFile": folder / "slurmdbd.pid",
        "StorageType": "accounting_storage/mysql",
        "StorageHost": "localhost",  # To MariaDB's client this means the socket in MYSQL_UNIX_PORT.
        "StorageUser": User.current(),
    }
    return _render(defaults, extra)
