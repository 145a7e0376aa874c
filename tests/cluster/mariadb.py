"""A small MariaDB for slurmdbd, reachable only through a socket in a private folder."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from .ports import accepts
from .process import Daemon, clean_environment, run
from .users import User

_OPTIONS = (
    "--innodb-buffer-pool-size=64M",
    "--innodb-log-file-size=8M",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-flush-method=nosync",
    "--debug-no-sync",
    "--innodb-file-per-table=0",
    "--innodb-use-native-aio=0",
    "--innodb-lock-wait-timeout=900",
    "--loose-innodb-snapshot-isolation=0",
    "--key-buffer-size=1M",
    "--aria-pagecache-buffer-size=4M",
)


def _empty_database() -> Path:
    """Return an initialised data folder to copy. Making one takes longer than starting Slurm."""
    env = clean_environment()
    identity = run("mariadbd", "--no-defaults", "--version", env=env).stdout + str(_OPTIONS)
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "slurm-status"
    cache.mkdir(parents=True, exist_ok=True)
    template = cache / f"mariadb-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    with template.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            draft = template.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            where = [f"--datadir={draft}", f"--user={User.current()}", "--skip-test-db"]
            run("mariadb-install-db", "--no-defaults", *where, *_OPTIONS, env=env, timeout=300)
            draft.rename(template)
    return template


def mariadb(folder: Path) -> Daemon:
    """Prepare a server in the new `folder`. Clients reach it at `folder`/socket."""
    folder.mkdir(mode=0o700)
    shutil.copytree(_empty_database(), folder / "data")
    command = [
        "mariadbd",
        "--no-defaults",
        f"--datadir={folder}/data",
        f"--tmpdir={folder}",
        f"--socket={folder}/socket",
        f"--user={User.current()}",
        "--skip-networking",
        "--skip-grant-tables",
        *_OPTIONS,
    ]
    return Daemon(
        "mariadb",
        command,
        log_file=folder.parent / "mariadb.log",
        env=clean_environment(),
        ready=lambda: accepts(f"{folder}/socket"),
    )
