"""Job status from slurm-statusd.

with slurm_status.Client() as client:
    for result in client.wait(["123", "124_7"]):
        print(result.key, slurm_status.succeeded(result))

Every message of the API is a frozen dataclass in `slurm_status.messages`.
"""

from ._watch import Update, settled, succeeded
from .client import AsyncClient, Client
from .errors import (
    ConfigError,
    Error,
    InvalidRequest,
    LimitExceeded,
    NotFound,
    PermissionDenied,
    Timeout,
    Unauthenticated,
    Unavailable,
    Unreachable,
    Unsupported,
)
from .messages import Freshness, Job, JobFilter, JobKind, JobResult, JobState, Outcome

__all__ = [
    "AsyncClient",
    "Client",
    "ConfigError",
    "Error",
    "Freshness",
    "InvalidRequest",
    "Job",
    "JobFilter",
    "JobKind",
    "JobResult",
    "JobState",
    "LimitExceeded",
    "NotFound",
    "Outcome",
    "PermissionDenied",
    "Timeout",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
    "Unsupported",
    "Update",
    "settled",
    "succeeded",
]
