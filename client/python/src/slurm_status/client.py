"""The two clients. They have the same methods, which take their documentation from `Api`."""

import copy
import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

from ._api import Api
from ._config import Routes
from ._transport import Asyncio, Blocking, Transport, finish

P = ParamSpec("P")
T = TypeVar("T")
File = str | os.PathLike[str]


class _Client:
    _transport: ClassVar[Transport]

    def __init__(
        self,
        address: str | None = None,
        *,
        cluster: str | None = None,
        ca: File | None = None,
        cert: File | None = None,
        key: File | None = None,
        token: str | None = None,
        timeout: float = 30,
    ) -> None:
        """Find the proxy. Nothing connects until the first call.

        `address` is `unix:PATH` or `HOST:PORT`, or several with commas between them. What is
        not given comes from SLURM_STATUS_*, else the site file, else the default sockets.
        Without an address, `cluster` defaults to the one that SLURM_CONF describes.
        `timeout` bounds each call, in seconds, except watches and waits.
        """
        routes = Routes({"address": address, "ca": ca, "cert": cert, "key": key, "token": token})
        self._api = Api(self._transport, routes, cluster, timeout)

    def as_user(self, name: str) -> Self:
        """Return a client that sees what `name` may see. For callers enrolled as portals.

        It shares this client's connections, so it is cheap, and closing one closes both.
        """
        acting = copy.copy(self)
        acting._api = self._api.as_user(name)
        return acting


def _plain(method: Callable[Concatenate[Api, P], T]) -> Callable[Concatenate[_Client, P], T]:
    def call(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self._api, *args, **kwargs)

    functools.update_wrapper(call, method)
    return call


def _blocking(
    method: Callable[Concatenate[Api, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Client, P], T]:
    def call(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._api, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _blocking_stream(
    method: Callable[Concatenate[Api, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[_Client, P], Generator[T, None, None]]:
    def call(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        stream = method(self._api, *args, **kwargs)
        try:
            while True:
                yield finish(anext(stream))
        except StopAsyncIteration:
            return
        finally:
            finish(stream.aclose())

    functools.update_wrapper(call, method)
    return call


class Client(_Client):
    """A blocking client. Threads may share one."""

    _transport = Blocking()

    get = _blocking(Api.get)
    list = _blocking(Api.list)
    wait = _blocking(Api.wait)
    why = _blocking(Api.why)
    demand = _blocking(Api.demand)
    history = _blocking(Api.history)
    accounting = _blocking(Api.accounting)
    issue_token = _blocking(Api.issue_token)
    status = _blocking(Api.status)
    watch = _blocking_stream(Api.watch)
    updates = _blocking_stream(Api.updates)
    watch_demand = _blocking_stream(Api.watch_demand)

    def close(self) -> None:
        """Close the connections. Watches in other threads then raise Error."""
        finish(self._api.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client):
    """A client for one asyncio event loop. Its watches share a connection and use no threads."""

    _transport = Asyncio()

    get = _plain(Api.get)
    list = _plain(Api.list)
    wait = _plain(Api.wait)
    why = _plain(Api.why)
    demand = _plain(Api.demand)
    history = _plain(Api.history)
    accounting = _plain(Api.accounting)
    issue_token = _plain(Api.issue_token)
    status = _plain(Api.status)
    watch = _plain(Api.watch)
    updates = _plain(Api.updates)
    watch_demand = _plain(Api.watch_demand)

    async def close(self) -> None:
        await self._api.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
