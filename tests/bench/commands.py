"""Whole commands beside Slurm's own: T7, T10, and `why` of T11."""

import contextlib
import io
import re

from cluster import program
from snakemake_chain import measure

from .lab import Lab
from .measure import median_ms


def drop_ins(lab: Lab) -> None:
    one, pair = lab.own[0], ",".join(lab.own[:2])
    # The targets are set for large queues.
    large = len(lab.ids) >= 10000
    listing = ["--states=pending", "--format=%i %P %j %u %t %M %D"]
    by_name = ["--name=align-sample-1-lane-3", "--starttime=now-2days"]
    cases = [
        ("squeue -j a,b", ["-j", pair], ">= 100" if len(lab.ids) >= 100000 else ">= 7"),
        ("sacct -j a", ["-j", one], ">= 10"),
        ("squeue", listing, ">= 2"),
        ("squeue -j a", ["-j", one], ">= 0.67"),
        ("squeue --me", ["--me", *listing], ""),
        ("sacct --name", by_name, ""),
        ("scontrol show job a", ["show", "job", one], ""),
        ("scontrol show config", ["show", "config"], ""),
    ]
    with lab.proxy() as proxy:
        env = proxy.env | {"SLURM_STATUS_DROPIN": "strict"}
        for name, arguments, goal in cases:
            real = [name.split()[0], *arguments]
            ours = [program(f"libexec/slurm-status/{real[0]}"), *arguments]
            printed = [lab.cluster.out(*each, env=env, user=lab.user) for each in (real, ours)]
            steady = [re.findall(".*(?:align|JobID|MinJobAge).*", text) for text in printed]
            assert steady[0] and steady[0] == steady[1], f"the drop-in's `{name}` differs"
            slow, fast = (median_ms(each, env, lab.user, lab.seconds / 5) for each in (real, ours))
            lab.add("T7", f"{name}, Slurm's", slow, "ms")
            lab.add_time("T7", f"{name}, drop-in", fast)
            lab.add("T7", f"{name}, speed-up", slow / fast, "x", goal * large)
        # A listing needs a proof, and those are rationed for a caller who never pauses.
        for name, more in (("squeue", []), ("squeue --me", ["--me"])):
            ours = [program("libexec/slurm-status/squeue"), *more, *listing]
            took = median_ms(ours, env, lab.user, lab.seconds / 5, pause=0.05)
            lab.add("T7", f"{name}, drop-in, with pauses between", took, "ms")


def why(lab: Lab) -> None:
    job = lab.cluster.sbatch("--begin=now+1day", user=lab.user)
    by_hand = f"""set -e; scontrol show job {job}; squeue -t PD -o '%i %Q %r'
        scontrol show node; scontrol show partition"""
    with lab.proxy() as proxy:
        assert "BeginTime" in proxy.statusctl("why", "--json", job, user=lab.user).stdout
        slow, fast = (
            median_ms(command, proxy.env, lab.user, lab.seconds / 2)
            for command in (["sh", "-c", by_hand], [program("bin/statusctl"), "why", job])
        )
    lab.add("T11", "scontrol and squeue for the facts of why", slow, "ms")
    lab.add("T11", "statusctl why", fast, "ms")
    lab.add("T11", "why, speed-up", slow / fast, "x", ">= 20" * (len(lab.ids) >= 100000))


def snakemake(lab: Lab) -> None:
    # Snakemake's own log would bury the table.
    with lab.proxy() as proxy, contextlib.redirect_stderr(io.StringIO()):
        ours, stock = (measure(proxy, name, lab.sizes.chain) for name in ("slurm-status", "slurm"))
    add = lab.report.add
    add("T10", f"a chain of {lab.sizes.chain} jobs, stock executor", stock["seconds"], "s")
    add("T10", f"a chain of {lab.sizes.chain} jobs, this executor", ours["seconds"], "s")
    add("T10", "its status commands", ours["status_commands"], "", "<= 0")
    add("T10", "speed-up", stock["seconds"] / ours["seconds"], "x", ">= 5")
