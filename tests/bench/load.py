"""Drives bench-load and h2load, and checks the answers that they time."""

import contextlib
import json
import re
import struct
import subprocess
import tempfile
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluster import User, program, run
from cluster.api import Outcome, method

# A stand-in for a channel, whose "stubs" are a method's path and its two converters.
_CODECS = types.SimpleNamespace(
    unary_unary=lambda path, **converters: (path, *converters.values()),
    unary_stream=lambda path, **converters: (path, *converters.values()),
)


@dataclass(frozen=True)
class Request:
    path: str
    body: bytes
    ids: Sequence[str] = ()  # which its answer must report as found


def request(name: str, **fields: Any) -> Request:
    codec: Any = method(_CODECS, name)
    path, pack, _ = codec
    return Request(path, pack(fields), fields.get("ids", ()) if name.endswith("GetJobs") else ())


def get(*ids: str, **fields: Any) -> Request:
    return request("JobService.GetJobs", ids=ids, **fields)


@dataclass
class Figures:
    calls: int
    errors: int
    seconds: float
    bytes: int
    p50: float
    p99: float

    @property
    def rate(self) -> float:
        return self.calls / self.seconds


class Generator:
    """A bench-load that has made its connections."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.read()

    def say(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def read(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError("the load generator failed")
        return json.loads(line)


@contextlib.contextmanager
def _generator(
    port: int, token: str, requests: Sequence[Request], *arguments: object
) -> Iterator[Generator]:
    with tempfile.NamedTemporaryFile() as file:
        for each in requests:
            file.write(each.path.encode() + b"\0" + struct.pack(">BI", 0, len(each.body)))
            file.write(each.body)
        file.flush()
        command = [program("bin/bench-load"), port, token, file.name, *arguments]
        pipe = subprocess.PIPE
        with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True) as child:
            try:
                yield Generator(child)
            finally:
                child.kill()


class Calls:
    """Unary calls that begin at start() and are checked by finish()."""

    def __init__(self, generator: Generator, requests: Sequence[Request], samples: Path) -> None:
        self.generator, self.requests, self.samples = generator, requests, samples

    def start(self) -> None:
        self.generator.say("")

    def finish(self, check: bool = True) -> Figures:
        figures = Figures(**self.generator.read())
        if check:
            assert not figures.errors, f"{figures.errors} of {figures.calls} calls were refused"
            self._check_samples()
        return figures

    def run(self) -> Figures:
        self.start()
        return self.finish()

    def _check_samples(self) -> None:
        codec: Any = method(_CODECS, "JobService.GetJobs")
        data, at = self.samples.read_bytes(), 0
        assert data, "no call was answered"
        while at < len(data):
            index, _, size = struct.unpack_from(">IBI", data, at)
            at += 9 + size
            if ids := self.requests[index].ids:
                results = codec[2](data[at - size : at]).results
                found = [result.job.id for result in results if result.outcome == Outcome.FOUND]
                assert found == list(ids), f"a wrong answer for {ids[:3]}: {results[:1]}"


@contextlib.contextmanager
def calls(
    port: int,
    token: str,
    requests: Sequence[Request],
    connections: int,
    seconds: float,
    rate: float = 0,
    max_calls: int = 0,
) -> Iterator[Calls]:
    with tempfile.NamedTemporaryFile() as samples:
        arguments = [connections, "calls", seconds, rate, max_calls, samples.name]
        with _generator(port, token, requests, *arguments) as generator:
            yield Calls(generator, requests, Path(samples.name))


def streams(
    port: int, token: str, watch: Request, connections: int, count: int
) -> contextlib.AbstractContextManager[Generator]:
    return _generator(port, token, [watch], connections, "streams", 120, count)


def call_once(port: int, sent: Request) -> None:
    with calls(port, "", [sent], 1, 10, max_calls=1) as one:
        one.run()


def http_rate(urls: Sequence[str], seconds: float, user: User | None, *options: str) -> float:
    """Return the answers a second that h2load gets over 50 HTTP/1.1 connections."""
    # h2load's connections all walk one list from its top, which would flatter a cache.
    groups = 10
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        script = ""
        for group in range(groups):
            turn = len(urls) * group // groups
            (folder / str(group)).write_text("\n".join([*urls[turn:], *urls[:turn]]) + "\n")
            script += f'h2load --h1 -c{50 // groups} -D{seconds:.0f} -i {folder}/{group} "$@" &\n'
        printed = run("sh", "-c", script + "wait", "sh", *options, user=user).stdout
    codes = re.findall(r"status codes: (\d+) 2xx, (\d+) 3xx, (\d+) 4xx, (\d+) 5xx", printed)
    good = sum(int(row[0]) for row in codes)
    bad = sum(int(count) for row in codes for count in row[1:])
    assert len(codes) == groups and good and not bad, f"{bad} of {good + bad} requests failed"
    return good / round(seconds)
