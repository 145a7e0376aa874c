"""Lookups a second, beside slurmrestd, nginx and the floor: T2, T3 and HTTP; and under a flood."""

import collections
import contextlib
import functools
import http.client
import json
import signal
import ssl
import statistics
import time
from collections.abc import Sequence

from cluster import Daemon, Proxy
from cluster.api import Api

from . import load, peers
from .lab import Lab
from .measure import ControllerShare, cpu, resident_kb

_MEMORY_CAP = 512 << 20
_FLOOD_ROUNDS = 5


def _random_ids(lab: Lab) -> list[str]:
    return lab.random.choices(lab.visible, k=20000)


@functools.cache
def _peer_rates(lab: Lab) -> tuple[float, float, float]:
    """Return the answers a second of slurmrestd, nginx, and nginx for one hot id."""
    paths = [peers.rest_path(job) for job in _random_ids(lab)]
    with peers.slurmrestd(lab) as socket, peers.nginx(lab, socket) as port:
        unverified = ssl._create_unverified_context()
        with contextlib.closing(
            http.client.HTTPSConnection("127.0.0.1", port, context=unverified)
        ) as client:
            client.request("GET", peers.rest_path(lab.own[0]))
            assert str(json.load(client.getresponse())["jobs"][0]["job_id"]) == lab.own[0]
        local = [f"http://127.0.0.1{path}" for path in paths]
        direct = load.http_rate(local, lab.seconds, lab.user, f"--base-uri=unix:{socket}")
        urls = [f"https://127.0.0.1:{port}{path}" for path in paths]
        cached, hot = (load.http_rate(each, lab.seconds, lab.user) for each in (urls, urls[:1]))
    lab.add("peers", "slurmrestd, random ids", direct, "calls/s")
    lab.add("peers", "nginx, random ids", cached, "calls/s")
    lab.add("peers", "nginx, one hot id", hot, "calls/s")
    return direct, cached, hot


def flat_out(
    lab: Lab, server: Daemon, port: int, token: str, requests: Sequence[load.Request]
) -> tuple[float, float]:
    """Return calls a second, and the server's microseconds a call."""
    with load.calls(port, token, requests, 50, lab.seconds) as calls:
        before = cpu(server)
        figures = calls.run()
        return figures.rate, (cpu(server) - before) / figures.calls * 1e6


def _beside_floor(lab: Lab, target: str, ids_a_call: int) -> tuple[float, float]:
    """Return the proxy's calls a second, and its CPU a call against the floor's."""
    count = 20000 if ids_a_call == 1 else 1000
    requests = [load.get(*lab.random.choices(lab.visible, k=ids_a_call)) for _ in range(count)]
    with lab.proxy() as proxy, Api(proxy) as api:
        token = lab.token(proxy)
        reply = api.get(*requests[0].ids).SerializeToString()
        rate, cost = flat_out(lab, proxy, proxy.port, token, requests)
    with peers.floor(reply) as (floor, port):
        same = [load.Request("/floor/Get", each.body) for each in requests]
        floor_rate, floor_cost = flat_out(lab, floor, port, token, same)
    lab.add(target, f"proxy, {len(reply):,} bytes a reply", rate, "calls/s")
    lab.add(target, "floor", floor_rate, "calls/s")
    lab.add(target, "proxy's CPU", cost, "us/call")
    lab.add(target, "floor's CPU", floor_cost, "us/call")
    return rate, cost / floor_cost


def single(lab: Lab) -> None:
    rate, cost = _beside_floor(lab, "T2", 1)
    lab.add("T2", "CPU against the floor", cost, "x", "<= 1.25")
    lab.add("T2", "against the better peer", rate / max(_peer_rates(lab)[:2]), "x", ">= 15")


def batched(lab: Lab) -> None:
    rate, _ = _beside_floor(lab, "T3", 200)
    lab.add("T3", "proxy", rate * 200, "statuses/s")
    lab.add("T3", "against nginx's best case", rate * 200 / _peer_rates(lab)[2], "x", ">= 50")
    requests = [load.get(*lab.random.choices(lab.visible, k=200)) for _ in range(1000)]
    with lab.proxy("--threads", 2) as proxy:
        rate, cost = flat_out(lab, proxy, proxy.port, lab.token(proxy), requests)
    lab.add("T3", "proxy with two threads", rate * 200, "statuses/s")
    lab.add("T3", "proxy with two threads, cores in use", rate * cost / 1e6, "")


def _http_get(
    proxy: Proxy, context: ssl.SSLContext, token: str, path: str
) -> http.client.HTTPResponse:
    client = http.client.HTTPSConnection("127.0.0.1", proxy.http_port, context=context, timeout=90)
    client.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    response = client.getresponse()
    assert response.status == 200, response.read()
    return response


def over_http(lab: Lab) -> None:
    with ControllerShare(lab.cluster.slurmctld) as idle:
        time.sleep(lab.seconds)
    count = min(1000, lab.sizes.clients)
    with lab.proxy(http=True) as proxy, contextlib.ExitStack() as stack:
        token, context = lab.token(proxy), ssl.create_default_context(cafile=proxy.ca)
        with _http_get(proxy, context, token, f"/v1/jobs?id={lab.own[0]}") as answer:
            assert b'"state":"PENDING"' in answer.read()
        urls = [f"https://127.0.0.1:{proxy.http_port}/v1/jobs?id={job}" for job in _random_ids(lab)]
        rate = load.http_rate(urls, lab.seconds, None, "-H", f"authorization: Bearer {token}")
        lab.add("HTTP", "JSON lookups of random ids", rate, "calls/s")
        paths = [f"/v1/watch?id={job}" for job in _random_ids(lab)[:count]]
        for stream in [stack.enter_context(_http_get(proxy, context, token, p)) for p in paths]:
            assert any(b"synced" in line for line in stream)
        with ControllerShare(lab.cluster.slurmctld) as share:
            time.sleep(lab.seconds)
    what = f"{count:,} event streams, slurmctld serving, above no proxy"
    lab.add("HTTP", what, (share.serving - idle.serving) * 100, "% core", "<= 5")
    lab.add("HTTP", "lookups against slurmrestd", rate / _peer_rates(lab)[0], "x", ">= 10")


def flooded(lab: Lab) -> None:
    """One user misbehaves, at the default limits, while another makes 500 lookups a second."""
    unknown = [str(job) for job in range(50_000_000, 50_200_000)]
    floods = {
        "unknown ids": [load.get(*unknown[at : at + 100]) for at in range(0, len(unknown), 100)],
        "max_age=0": [load.get(job, max_age={"ms": 0}) for job in lab.ids[-1000:]],
        "huge filters": [load.request("JobService.ListJobs", filter={"names": unknown[:999]})],
    }
    lookups = [load.get(job) for job in _random_ids(lab)]
    capped = Proxy(lab.cluster)
    capped.command[:0] = ["prlimit", f"--data={_MEMORY_CAP}"]
    with capped as proxy:
        proxy.statusctl("list", check=True)
        token, other = lab.token(proxy), lab.token(proxy, user=2)

        watch = load.request("JobService.WatchJobs", filter={"states": [1, 2, 4]})
        window = lab.seconds * 0.3

        def p99_ms() -> float:
            with load.calls(proxy.port, token, lookups, 8, window, 500) as calls:
                return calls.run().p99 * 1000

        # One pause of the machine decides a p99, so each is the median of windows that take turns.
        p99s = collections.defaultdict(list)
        for _ in range(_FLOOD_ROUNDS):
            p99s["normal"].append(p99_ms())
            for name, requests in floods.items():
                with load.calls(proxy.port, other, requests, 16, window + 1) as flood:
                    flood.start()
                    p99s[name].append(p99_ms())
            # The generator reads only while it waits for a word; stopping it makes that certain.
            with load.streams(proxy.port, other, watch, 4, 200) as unread:
                unread.say("never-sent")
                time.sleep(0.05)
                unread.process.send_signal(signal.SIGSTOP)
                p99s["200 unread streams"].append(p99_ms())
        normal = statistics.median(p99s.pop("normal"))
        lab.add("flood", "p99 normally", normal, "ms")
        for name, each in p99s.items():
            ratio = statistics.median(each) / normal
            lab.add("flood", f"p99 beside {name}, against normal", ratio, "x", "<= 2")
        peak = resident_kb(proxy.pid, peak=True) / 1024
        lab.add("flood", f"the daemon's peak, under a cap of {_MEMORY_CAP >> 20} MB", peak, "MB")
