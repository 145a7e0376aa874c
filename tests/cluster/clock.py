"""A wall clock that a test can move, for one daemon."""

from pathlib import Path

from .slurm import Cluster


class FakeClock:
    """Start the daemon with `env`. Its monotonic clock is left alone."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._offset = cluster.write("clock", "+0\n")
        self.env = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._offset),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    def jump(self, offset: str) -> None:
        """Set the clock to the real time plus `offset`, such as "+3d"."""
        self._cluster.write("next-clock", f"{offset}\n").rename(self._offset)
