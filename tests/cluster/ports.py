"""Loopback ports that no other cluster on this machine will pick."""

import random
import socket

# Below the kernel's ephemeral range, where any outgoing connection could take the port.
PORTS = range(10000, 26000)

_claims: list[socket.socket] = []


def free_port() -> int:
    """Return a port that stays this process's until it exits, even while nothing listens on it."""
    for port in random.SystemRandom().sample(PORTS, 1000):
        # An abstract socket is a lock that all users and chroots share, and it leaves no file.
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0slurm-status-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise RuntimeError(f"no free port in {PORTS}")


def accepts(address: int | str) -> bool:
    """Tell whether a loopback port or a unix socket's path accepts connections."""
    with socket.socket(socket.AF_INET if isinstance(address, int) else socket.AF_UNIX) as probe:
        probe.settimeout(5)
        return (
            probe.connect_ex(("127.0.0.1", address) if isinstance(address, int) else address) == 0
        )
