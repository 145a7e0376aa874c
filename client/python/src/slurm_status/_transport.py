"""The few operations that differ between threads and asyncio.

The client's logic is written once, as coroutines. On `Blocking` none of them ever suspends, so
`finish` runs them with no event loop.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

import grpc

T = TypeVar("T")
Metadata = Sequence[tuple[str, str]]

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # A new channel must try the server at once, not inherit an old one's backoff.
    ("grpc.use_local_subchannel_pool", 1),
    # Login nodes often set https_proxy for the internet, which cannot reach the cluster.
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]


class Silence(Exception):
    """A stream sent nothing in the time allowed."""


class Transport(Protocol):
    def open(self, address: str, tls: grpc.ChannelCredentials | None) -> Any: ...
    async def close(self, channel: Any) -> None: ...
    async def result(self, call: Any) -> bytes: ...
    async def read(self, stream: Any, seconds: float) -> bytes | None: ...
    async def sleep(self, seconds: float) -> None: ...
    async def run(self, blocking: Callable[[], T]) -> T: ...


class Blocking:
    def open(self, address: str, tls: grpc.ChannelCredentials | None) -> Any:
        if tls:
            return grpc.secure_channel(address, tls, _OPTIONS)
        return grpc.insecure_channel(address, _OPTIONS)

    async def close(self, channel: Any) -> None:
        channel.close()

    async def result(self, call: Any) -> bytes:
        return bytes(call)

    async def read(self, stream: Any, seconds: float) -> bytes | None:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            stream.cancel()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            return next(stream, None)
        except grpc.RpcError:
            if expired.is_set():
                raise Silence from None
            raise
        finally:
            timer.cancel()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def run(self, blocking: Callable[[], T]) -> T:
        return blocking()


class Asyncio:
    def open(self, address: str, tls: grpc.ChannelCredentials | None) -> Any:
        if tls:
            return grpc.aio.secure_channel(address, tls, _OPTIONS)
        return grpc.aio.insecure_channel(address, _OPTIONS)

    async def close(self, channel: Any) -> None:
        await channel.close()

    async def result(self, call: Any) -> bytes:
        return bytes(await call)

    async def read(self, stream: Any, seconds: float) -> bytes | None:
        try:
            async with asyncio.timeout(seconds):
                data = await stream.read()
        except TimeoutError:
            raise Silence from None
        return data if isinstance(data, bytes) else None

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def run(self, blocking: Callable[[], T]) -> T:
        return await asyncio.to_thread(blocking)


def finish(work: Awaitable[T]) -> T:
    """Run a coroutine that awaits only `Blocking`."""
    try:
        next(work.__await__())
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("a blocking call suspended")
