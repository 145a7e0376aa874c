"""A bare gRPC client that shares no code with the project's own, and never retries."""

import enum
import tempfile
import threading
from collections.abc import Callable
from typing import Any, Self

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from .build import ROOT
from .process import run
from .proxy import Proxy
from .users import User
from .waiting import DEADLINE, wait_for

Message = Any


def _compile_protos() -> descriptor_pool.DescriptorPool:
    """A pool of its own, because the Python client registers the same names in the default one."""
    pool = descriptor_pool.DescriptorPool()
    with tempfile.NamedTemporaryFile() as out:
        sources = [f"slurmstatus/v1/{p.name}" for p in ROOT.glob("proto/slurmstatus/v1/*.proto")]
        run("protoc", "--include_imports", f"-o{out.name}", *sources, cwd=ROOT / "proto")
        for file in descriptor_pb2.FileDescriptorSet.FromString(out.read()).file:
            pool.Add(file)
    return pool


_pool = _compile_protos()


def _enum(name: str, prefix: str) -> Any:
    values = _pool.FindEnumTypeByName(f"slurmstatus.v1.{name}").values
    return enum.IntEnum(name, {value.name.removeprefix(prefix): value.number for value in values})


State = _enum("JobState", "JOB_STATE_")
Kind = _enum("JobKind", "JOB_KIND_")
Outcome = _enum("Outcome", "OUTCOME_")


def method(channel: Any, name: str) -> Callable[..., Any]:
    """Return a stub, such as "JobService.GetJobs", that takes the request's fields as a dict."""
    found = _pool.FindMethodByName(f"slurmstatus.v1.{name}")
    request = message_factory.GetMessageClass(found.input_type)
    make = channel.unary_stream if found.server_streaming else channel.unary_unary
    stub: Callable[..., Any] = make(
        f"/slurmstatus.v1.{name.replace('.', '/')}",
        request_serializer=lambda fields: request(**fields).SerializeToString(),
        response_deserializer=message_factory.GetMessageClass(found.output_type).FromString,
    )
    return stub


def open_channel(proxy: Proxy, user: User | None = None, flavour: Any = grpc, **more: int) -> Any:
    """Open a connection of its own: over TLS as `user`, else through the unix socket."""
    settings = {"use_local_subchannel_pool": 1, "enable_http_proxy": 0} | more
    settings |= {"initial_reconnect_backoff_ms": 100, "max_reconnect_backoff_ms": 500}
    options = [(f"grpc.{name}", value) for name, value in settings.items()]
    if not user:
        return flavour.insecure_channel(proxy.address, options)
    cert, key = proxy.certificate(user)
    credentials = grpc.ssl_channel_credentials(*(p.read_bytes() for p in (proxy.ca, key, cert)))
    return flavour.secure_channel(proxy.tls_address, credentials, options)


def counts(job: Message) -> dict[str, int]:
    return {State(entry.state).name: entry.count for entry in job.counts if entry.count}


class Watch:
    """A stream that a thread reads, keeping every message."""

    def __init__(self, call: Any) -> None:
        self.call = call
        self.messages: list[Message] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        try:
            for message in self.call:
                self.messages.append(message)
        except grpc.RpcError:
            pass  # The call keeps its status.

    @property
    def open(self) -> bool:
        return self._reader.is_alive()

    @property
    def cursor(self) -> str:
        return next((m.cursor for m in reversed(self.messages) if m.cursor), "")

    def events(self) -> list[str]:
        return [message.WhichOneof("event") for message in self.messages]

    def results(self, key: str | None = None) -> list[Message]:
        """Return all that was sent about `key`, or about any, oldest first."""
        sent = [result for message in self.messages for result in message.changes.results]
        return [result for result in sent if key in (None, result.key)]

    def wait(self, condition: Callable[[], Any], what: str) -> Any:
        """Wait for something on the stream, which must not end first."""
        try:
            wait_for(lambda: not self.open or condition(), what)
        except TimeoutError as error:
            raise AssertionError(f"{error}; the last messages:\n{self.messages[-4:]}") from None
        value = condition()
        assert value, f"the stream ended before {what}: {self.call.code()} {self.call.details()}"
        return value

    def synced(self) -> Self:
        self.wait(lambda: "synced" in self.events(), "the marker")
        return self

    def until(self, key: str, condition: Callable[[Message], Any] | None = None, **job: Any) -> Any:
        """Wait until the latest result for `key` has these job fields, and return it."""

        def latest() -> Message:
            for result in self.results(key)[-1:]:
                has_fields = all(getattr(result.job, name) == job[name] for name in job)
                if has_fields and (not condition or condition(result)):
                    return result
            return None

        return self.wait(latest, f"{key} to have {job or 'the expected result'}")

    def ending(self, key: str) -> Message:
        """Wait for the first result that calls `key` final, and return its job."""
        finals = self.wait(lambda: [r for r in self.results(key) if r.job.final], f"{key} to end")
        return finals[0].job

    def until_outage(self, present: bool = True) -> Message:
        """Wait until the stream says that the controller is lost, or back."""
        self.wait(
            lambda: self.messages and bool(self.messages[-1].freshness.controller_error) == present,
            "news of the outage" if present else "news of the recovery",
        )
        return self.messages[-1].freshness

    def close(self) -> None:
        self.call.cancel()
        self._reader.join()


class Api:
    """One connection to a proxy. Keyword arguments are the request's fields. Use it in a `with`."""

    def __init__(self, proxy: Proxy, user: User | None = None) -> None:
        self.channel = open_channel(proxy, user)
        self._watches: list[Watch] = []

    def call(self, name: str, **fields: Any) -> Message:
        return method(self.channel, name)(fields, timeout=DEADLINE, wait_for_ready=True)

    def get(self, *ids: str, **fields: Any) -> Message:
        return self.call("JobService.GetJobs", ids=ids, **fields)

    def result(self, job: str, **fields: Any) -> Message:
        return self.get(job, **fields).results[0]

    def job(self, job: str, **fields: Any) -> Message:
        """Return a job that must exist, as Slurm has it now."""

        def current() -> Message:
            response = self.get(job, max_age={"ms": 0}, **fields)
            result = response.results[0]
            return not response.freshness.stale and result.outcome != Outcome.UNAVAILABLE and result

        # A busy proxy may answer with an older state, and say so.
        result = wait_for(current, f"a current answer for {job}")
        assert result.outcome == Outcome.FOUND, result
        return result.job

    def listed(self, **job_filter: Any) -> list[str]:
        return [job.id for job in self.call("JobService.ListJobs", filter=job_filter).jobs]

    def watch(self, *ids: str, **fields: Any) -> Watch:
        call = method(self.channel, "JobService.WatchJobs")
        self._watches.append(Watch(call({"ids": ids, **fields}, wait_for_ready=True)))
        return self._watches[-1]

    def status(self) -> Message:
        return self.call("StatusService.GetStatus")

    def source(self, name: str) -> Message:
        return next(source for source in self.status().sources if source.name == name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for watch in self._watches:
            watch.close()
        self.channel.close()
