"""Times a chain of short Snakemake jobs at default settings, with each executor.

The stock executor takes about 40 s a job, nearly all of it asleep.
"""

import tempfile
import time
from pathlib import Path

from cluster import Proxy
from engines import engine_env, record_status_commands, running, snakemake_env

SNAKEFILE = """
rule link:
    input: lambda wildcards: [f"{int(wildcards.n) - 1}.out"] if wildcards.n != "1" else []
    output: "{n}.out"
    shell: "touch {output}"
"""


def measure(proxy: Proxy, executor: str, jobs: int) -> dict[str, float]:
    """Return the chain's seconds, and how many status commands the executor ran."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "Snakefile").write_text(SNAKEFILE)
        env = engine_env(proxy, folder)
        commands = record_status_commands(folder, env)
        env = snakemake_env(folder, env)
        command = ["snakemake", f"{jobs}.out", f"--executor={executor}", "--jobs=1"]
        started = time.monotonic()
        with running(*command, "--default-resources=mem_mb=10", cwd=folder, env=env) as engine:
            if engine.wait(timeout=200 * jobs) != 0:
                raise RuntimeError(f"the chain failed with {executor}:\n{engine.output()}")
        seconds = round(time.monotonic() - started, 1)
        return {"seconds": seconds, "status_commands": commands.read_text().count("--name")}
