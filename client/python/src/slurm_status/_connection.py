"""Calls to one cluster's proxy: trying its addresses in turn, and logging in."""

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any, TypeVar

import grpc

from . import errors
from . import messages as m
from ._config import Route
from ._identity import check_socket_owner, munge_credential
from ._message import Message
from ._transport import Metadata, Silence, Transport
from ._wire import decode, encode

M = TypeVar("M", bound=Message)

# Three missed heartbeats.
SILENCE_SECONDS = 35.0
# A host that drops packets must not use up the time that the next address needs.
_CONNECT_SECONDS = 5.0
_ERRORS: dict[grpc.StatusCode, type[errors.Error]] = {
    grpc.StatusCode.CANCELLED: errors.Unavailable,
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.Timeout,
    grpc.StatusCode.FAILED_PRECONDITION: errors.Unsupported,
    grpc.StatusCode.INVALID_ARGUMENT: errors.InvalidRequest,
    grpc.StatusCode.NOT_FOUND: errors.NotFound,
    grpc.StatusCode.PERMISSION_DENIED: errors.PermissionDenied,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.LimitExceeded,
    grpc.StatusCode.UNAUTHENTICATED: errors.Unauthenticated,
    grpc.StatusCode.UNAVAILABLE: errors.Unavailable,
    grpc.StatusCode.UNIMPLEMENTED: errors.Unsupported,
}


def _translate(error: Any) -> errors.Error:
    return _ERRORS.get(error.code(), errors.Error)(error.details() or error.code().name)


def time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise errors.Timeout("the time ran out")
    return left


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise errors.ConfigError(f"cannot read {path}: {error.strerror}") from None


@dataclasses.dataclass(eq=False)
class _Link:
    """A channel to one address. It is closed once it is retired and no call uses it."""

    address: str
    channel: Any
    users: int = 1


class Connection:
    def __init__(self, route: Route, transport: Transport) -> None:
        self._route = route
        self._transport = transport
        self._lock = threading.Lock()
        self._current: _Link | None = None
        self._links: set[_Link] = set()
        self._logins: dict[str, str] = {}
        self._first = 0
        self._closed = False

    async def close(self) -> None:
        with self._lock:
            self._closed = True
            links, self._links = self._links, set()
        for link in links:
            await self._transport.close(link.channel)

    async def call(
        self, method: str, request: Message, reply: type[M], user: str, deadline: float
    ) -> M:
        """Make a unary call. Where one proxy cannot tell, the next address is asked."""
        data = encode(request)
        tries, renewed = len(self._route.addresses), False
        # The link that is held may lead to a process that has since been replaced.
        tries += self._current is not None
        while True:
            try:
                async with self._link(deadline) as link:
                    metadata = await self._metadata(link, user, deadline)
                    return decode(reply, await self._unary(link, method, data, metadata, deadline))
            except errors.Unauthenticated:
                if renewed or not self._can_renew():
                    raise
                renewed = True
            except errors.Unavailable as error:
                tries -= 1
                if tries == 0 or isinstance(error, errors.Unreachable | errors.Timeout):
                    raise

    async def stream(
        self, method: str, request: Message, reply: type[M], user: str, deadline: float
    ) -> AsyncGenerator[M, None]:
        """Yield one stream's messages. It ends by raising; Unavailable means: open another."""
        data = encode(request)
        for renewed in (False, True):
            started = False
            try:
                async with self._link(deadline) as link:
                    metadata = await self._metadata(link, user, deadline)
                    start = link.channel.unary_stream(f"/slurmstatus.v1.{method}")
                    call = start(data, metadata=metadata)
                    try:
                        while True:
                            yield decode(reply, await self._next(call, deadline))
                            started = True
                    finally:
                        call.cancel()
            except errors.Unauthenticated as error:
                if not self._can_renew() or (renewed and not started):
                    raise
                if started:
                    raise errors.Unavailable(str(error)) from None

    async def _next(self, call: Any, deadline: float) -> bytes:
        try:
            data = await self._transport.read(call, min(SILENCE_SECONDS, time_left(deadline)))
        except Silence:
            time_left(deadline)
            raise errors.Unavailable("the proxy has stopped sending heartbeats") from None
        except grpc.RpcError as error:
            raise _translate(error) from None
        if data is None:
            raise errors.Unavailable("the proxy ended the stream")
        return data

    async def _unary(
        self, link: _Link, method: str, data: bytes, metadata: Metadata, deadline: float
    ) -> bytes:
        start = link.channel.unary_unary(f"/slurmstatus.v1.{method}")
        try:
            seconds = min(time_left(deadline), 3600)
            return await self._transport.result(start(data, metadata=metadata, timeout=seconds))
        except grpc.RpcError as error:
            raise _translate(error) from None

    def _can_renew(self) -> bool:
        """A login can be repeated, and a certificate's file may have been replaced."""
        return not self._route.token

    async def _metadata(self, link: _Link, user: str, deadline: float) -> Metadata:
        metadata = [("slurm-status-user", user)] if user else []
        if link.address.startswith("unix:"):
            return metadata
        token = self._route.token
        if not token and not self._route.cert:
            token = self._logins.get(link.address) or await self._log_in(link, deadline)
        return [*metadata, ("authorization", f"Bearer {token}")] if token else metadata

    async def _log_in(self, link: _Link, deadline: float) -> str:
        data = await self._unary(link, "AuthService/GetChallenge", b"", (), deadline)
        challenge = decode(m.GetChallengeResponse, data)
        credential = await self._transport.run(
            lambda: munge_credential(self._route, link.address, challenge.uid, challenge.nonce)
        )
        data = encode(m.ExchangeMungeRequest(credential=credential))
        data = await self._unary(link, "AuthService/ExchangeMunge", data, (), deadline)
        token = self._logins[link.address] = decode(m.ExchangeMungeResponse, data).token
        return token

    @contextlib.asynccontextmanager
    async def _link(self, deadline: float) -> AsyncIterator[_Link]:
        with self._lock:
            if self._closed:
                raise errors.Error("the client is closed")
            if link := self._current:
                link.users += 1
        link = link or await self._connect(deadline)
        try:
            yield link
        except errors.Unauthenticated:
            self._logins.pop(link.address, None)
            self._retire(link)
            raise
        except errors.Unavailable:
            self._retire(link)
            self._first = self._route.addresses.index(link.address) + 1
            raise
        finally:
            await self._release(link)

    def _retire(self, link: _Link) -> None:
        with self._lock:
            if self._current is link:
                self._current = None

    async def _release(self, link: _Link) -> None:
        with self._lock:
            link.users -= 1
            if link.users or link is self._current or link not in self._links:
                return
            self._links.remove(link)
        await self._transport.close(link.channel)

    async def _connect(self, deadline: float) -> _Link:
        addresses, causes = self._route.addresses, []
        # The site's proxy stays the first choice; named ones take turns.
        first = 0 if self._route.discovered else self._first
        for address in addresses[first:] + addresses[:first]:
            try:
                return await self._open(address, deadline)
            except errors.Unavailable as error:
                causes.append(f"{address}: {error}")
            time_left(deadline)
        raise errors.Unreachable(f"cannot reach slurm-statusd ({'; '.join(causes)})")

    async def _open(self, address: str, deadline: float) -> _Link:
        route, tls, target = self._route, None, address
        if not address.startswith("unix:"):
            tls = grpc.ssl_channel_credentials(_read(route.ca), _read(route.key), _read(route.cert))
            target = f"dns:///{address}"
        elif route.discovered:
            path = address.removeprefix("unix:")
            await self._transport.run(functools.partial(check_socket_owner, path))
        link = _Link(address, self._transport.open(target, tls))
        with self._lock:
            self._links.add(link)
        try:
            await self._greet(link, min(deadline, time.monotonic() + _CONNECT_SECONDS))
        except BaseException:
            await self._release(link)
            raise
        with self._lock:
            self._current = self._current or link
        return link

    async def _greet(self, link: _Link, deadline: float) -> None:
        """Prove that a server answers, by a call that needs no identity. A refusal will do."""
        try:
            await self._unary(link, "AuthService/GetChallenge", b"", (), deadline)
        except errors.Unavailable:
            raise
        except errors.Error:
            pass
