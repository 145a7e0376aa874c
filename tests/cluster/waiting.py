"""Waiting for conditions, so that nothing depends on the machine's speed."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEADLINE = 90.0


def wait_for(condition: Callable[[], T | None], what: str = "", timeout: float = DEADLINE) -> T:
    """Return the first true value of `condition`, or raise TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        expired = time.monotonic() > deadline
        if value := condition():
            return value
        if expired:
            what = what or inspect.getsource(condition).strip()
            raise TimeoutError(f"gave up after {timeout:g} s waiting for: {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
