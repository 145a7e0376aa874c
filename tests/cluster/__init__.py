"""A private, real Slurm and a proxy in front of it, for tests and the demo."""

from .build import ROOT, build_dir, program
from .ports import free_port
from .process import Daemon, run
from .proxy import Proxy
from .slurm import Cluster, slurm_version
from .users import User, other_users
from .waiting import wait_for

__all__ = [
    "ROOT",
    "Cluster",
    "Daemon",
    "Proxy",
    "User",
    "build_dir",
    "free_port",
    "other_users",
    "program",
    "run",
    "slurm_version",
    "wait_for",
]
