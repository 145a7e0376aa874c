"""Many streams: the cost of a change (T5), memory (T6), and a soak."""

import os
import statistics
import time
from collections.abc import Callable

from cluster import Daemon, wait_for
from cluster.api import Api

from . import load, peers
from .lab import Lab
from .measure import cpu, resident_kb

_ROUNDS = 5
_CONNECTIONS = 20


def _field(number: int, value: bytes) -> bytes:
    """Encode a protobuf field of fewer than 16,384 bytes."""
    return bytes([number << 3 | 2, len(value) & 0x7F | 0x80, len(value) >> 7]) + value


def _fan_out(
    server: Daemon, streams: load.Generator, change: Callable[[str], object]
) -> tuple[float, float]:
    """Return the medians of the server's CPU and of the time from first to last stream, in ms."""
    costs, spreads = [], []
    for number in range(1, _ROUNDS + 1):
        streams.say(f"change-{number}")
        before = cpu(server)
        change(f"change-{number}")
        times = streams.read()
        costs.append(cpu(server) - before)
        spreads.append(times["last"] - times["first"])
    return statistics.median(costs) * 1000, statistics.median(spreads) * 1000


def _open(streams: load.Generator, word: str = "change-0") -> None:
    streams.say(word)
    streams.read()


def _etcd_fan_out(count: int, size: int) -> tuple[float, float]:
    key = _field(1, b"job")
    with peers.etcd() as (etcd, port):

        def put(word: str) -> bool:
            body = key + _field(2, word.encode().ljust(size))
            load.call_once(port, load.Request("/etcdserverpb.KV/Put", body))
            return True

        wait_for(lambda: "ready to serve" in etcd.log(), "etcd to elect itself")
        put("change-0")
        from_first_revision = b"\x18\x01"
        watch = load.Request("/etcdserverpb.Watch/Watch", _field(1, key + from_first_revision))
        with load.streams(port, "", watch, max(_CONNECTIONS, count // 200), count) as streams:
            _open(streams)
            return _fan_out(etcd, streams, put)


def fan_out(lab: Lab) -> None:
    count, job = lab.sizes.streams, lab.cluster.sbatch("--hold", "-Jchange-0", user=lab.user)
    watch = load.request("JobService.WatchJobs", ids=[job])
    lookups = [load.get(each) for each in lab.visible[:1000]]

    def rename(word: str) -> None:
        lab.cluster.run("scontrol", "update", f"job={job}", f"Name={word}")

    with lab.proxy() as proxy, Api(proxy) as api:
        token, size = lab.token(proxy), api.get(job).ByteSize()
        with load.streams(proxy.port, token, watch, _CONNECTIONS, count) as streams:
            _open(streams)
            ours = _fan_out(proxy, streams, rename)
            with load.calls(proxy.port, token, lookups, 50, _ROUNDS, 1000) as calls:
                api.call("JobService.ListJobs", page_size=1)  # Warm, as for every measurement.
                calls.start()
                _fan_out(proxy, streams, rename)
                p99 = calls.finish().p99
    with (
        peers.floor(b"change-0".ljust(size)) as (floor, port),
        load.streams(port, "", load.Request("/floor/Watch", b"id"), _CONNECTIONS, count) as held,
    ):
        _open(held)
        least = _fan_out(
            floor,
            held,
            lambda word: load.call_once(
                port, load.Request("/floor/Set", word.encode().ljust(size))
            ),
        )

    def add(name: str, figures: tuple[float, float]) -> None:
        lab.add("T5", f"{name}, one change to {count:,} streams, CPU", figures[0], "ms")
        lab.add("T5", f"{name}, first to last stream", figures[1], "ms")

    add("proxy", ours)
    add("floor", least)
    lab.add("T5", "CPU against the floor", ours[0] / least[0], "x", "<= 1.25")
    lab.add("T5", "p99 of lookups meanwhile", p99 * 1000, "ms", "<= 20")
    add("etcd", _etcd_fan_out(count, size))


def _kb_each(
    server: Daemon, port: int, token: str, watch: load.Request, connections: int, count: int
) -> float:
    before = resident_kb(server.pid)
    with load.streams(port, token, watch, connections, count) as streams:
        _open(streams, "align")
        return (resident_kb(server.pid) - before) / count


def _is_at_rest(server: Daemon) -> bool:
    before = cpu(server)
    time.sleep(0.5)
    return cpu(server) - before < 0.005


def memory(lab: Lab) -> None:
    watch = load.request("JobService.WatchJobs", ids=lab.own[:1])
    with lab.proxy() as proxy:
        wait_for(lambda: _is_at_rest(proxy), "the journal to be written")
        each = (resident_kb(proxy.pid) - lab.empty_kb) / len(lab.ids)
        workers = sum(map(resident_kb, proxy.pids()[1:]))
    lab.add("T6", "the daemon with no jobs", lab.empty_kb / 1024, "MB")
    if len(lab.ids) < 10000:
        return  # The daemon's fixed costs would be all that shows.
    lab.add("T6", "a job at rest", each, "KB", "<= 1")
    lab.add("T6", "the workers, after a whole load", workers / 1024, "MB")
    for name, connections, count in (
        ("a stream", 4, lab.sizes.streams),
        ("a connection with one stream", lab.sizes.streams // 5, lab.sizes.streams // 5),
    ):
        with lab.proxy() as proxy:
            ours = _kb_each(proxy, proxy.port, lab.token(proxy), watch, connections, count)
        with peers.floor(b"align".ljust(150)) as (floor, port):
            held = load.Request("/floor/Watch", watch.body)
            least = _kb_each(floor, port, "", held, connections, count)
        lab.add("T6", f"{name}, proxy", ours, "KB")
        lab.add("T6", f"{name}, floor", least, "KB")
        lab.add("T6", f"{name}, against the floor", ours / least, "x", "<= 1.25")


def soak(lab: Lab) -> None:
    """Clients come and go for 180 measurements' time; the last third is set against the second."""
    watch = load.request("JobService.WatchJobs", ids=lab.own[:1])
    lookups = [load.get(job) for job in lab.visible[:20000]]
    samples = []
    with lab.proxy() as proxy:
        end = time.monotonic() + 180 * lab.seconds
        while time.monotonic() < end:
            token = lab.token(proxy)
            with (
                load.streams(proxy.port, token, watch, 100, 1000) as streams,
                load.calls(proxy.port, token, lookups, 50, lab.seconds, 2000) as calls,
            ):
                _open(streams, "align")
                p99 = calls.run().p99
                descriptors = len(os.listdir(f"/proc/{proxy.pid}/fd"))
                samples.append((resident_kb(proxy.pid) / 1024, descriptors, p99 * 1000))
    third = len(samples) // 3
    for column, (name, unit) in enumerate([("memory", "MB"), ("descriptors", ""), ("p99", "ms")]):
        middle = statistics.median(sample[column] for sample in samples[third:-third])
        last = statistics.median(sample[column] for sample in samples[-third:])
        lab.add("soak", f"{name} in the last third", last, unit)
        lab.add("soak", f"{name} against the second third", last / middle, "x", "<= 1.1")
