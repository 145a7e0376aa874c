"""Where the programs under test are."""

import atexit
import functools
import os
import shutil
import stat
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_dir() -> Path:
    return Path(os.environ.get("SLURM_STATUS_BUILD", ROOT / "build")).resolve()


def public_temp_dir(prefix: str) -> Path:
    """Make a folder that other users can enter, with a path short enough for unix sockets."""
    path = Path(tempfile.mkdtemp(prefix=prefix, dir="/tmp"))
    path.chmod(0o755)
    return path


@functools.cache
def _public_build_dir() -> Path:
    build = build_dir()
    if os.geteuid() != 0 or all(p.stat().st_mode & stat.S_IXOTH for p in (build, *build.parents)):
        return build
    copy = public_temp_dir("slurm-status-build-")
    atexit.register(shutil.rmtree, copy)
    for part in ("bin", "lib", "libexec"):
        if (build / part).is_dir():
            shutil.copytree(build / part, copy / part, symlinks=True)
    return copy


def program(path: str) -> Path:
    """Return a built program, such as "bin/statusctl", at a place where every user can run it."""
    found = _public_build_dir() / path
    if not found.exists():
        raise FileNotFoundError(f"{build_dir() / path} is not built")
    return found
