"""Whole commands beside Slurm's own: T7, T10, and `why` of T11."""

from cluster import program
from snakemake_chain import measure

from .lab import Lab
from .measure import median_ms


def drop_ins(lab: Lab) -> None:
    one, pair = lab.own[0], ",".join(lab.own[:2])
    pair_goal = ">= 100" if len(lab.ids) >= 100000 else ">= 7"
    cases = [
        ("squeue -j a,b", ["squeue", "-j", pair], pair_goal),
        ("sacct -j a", ["sacct", "-j", one], ">= 10"),
        ("squeue", ["squeue", "--states=pending", "--format=%i %P %j %u %t %M %D"], ">= 2"),
        ("squeue -j a", ["squeue", "-j", one], ">= 0.67"),
    ]
    seconds = lab.seconds / 3
    with lab.proxy() as proxy:
        env = proxy.env | {"SLURM_STATUS_DROPIN": "strict"}
        for name, real, goal in cases:
            ours = [program(f"libexec/slurm-status/{real[0]}"), *real[1:]]
            printed = [lab.cluster.out(*each, env=env, user=lab.user) for each in (real, ours)]
            held = [[line for line in text.splitlines() if "align" in line] for text in printed]
            assert held[0] and held[0] == held[1], f"the drop-in's `{name}` differs"
            slow, fast = (median_ms(each, env, lab.user, seconds) for each in (real, ours))
            lab.add("T7", f"{name}, Slurm's", slow, "ms")
            lab.add("T7", f"{name}, drop-in", fast, "ms")
            lab.add("T7", f"{name}, speed-up", slow / fast, "x", goal)
        tls = {"SLURM_STATUS_ADDRESS": proxy.tls_address, "SLURM_STATUS_CA": str(proxy.ca)}
        for name, arguments, more in (
            ("get a,b", ["get", pair], {}),
            ("get a,b over TLS, signing in through MUNGE", ["get", pair], tls),
            ("list", ["list"], {}),
            ("list --json", ["list", "--json"], {}),
        ):
            command = [program("bin/statusctl"), *arguments]
            lab.add(
                "T7", f"statusctl {name}", median_ms(command, env | more, lab.user, seconds), "ms"
            )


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
    lab.add("T11", "why, speed-up", slow / fast, "x", ">= 20")


def snakemake(lab: Lab) -> None:
    with lab.proxy() as proxy:
        ours, stock = (measure(proxy, name, lab.sizes.chain) for name in ("slurm-status", "slurm"))
    add = lab.report.add
    add("T10", f"a chain of {lab.sizes.chain} jobs, stock executor", stock["seconds"], "s")
    add("T10", f"a chain of {lab.sizes.chain} jobs, this executor", ours["seconds"], "s")
    add("T10", "its status commands", ours["status_commands"], "", "<= 0")
    add("T10", "speed-up", stock["seconds"] / ours["seconds"], "x", ">= 5")
