"""Every method, written once. `Client` and `AsyncClient` differ only in how they run these."""

import contextlib
import copy
import dataclasses
import math
import time
from collections.abc import AsyncGenerator, Iterable, Sequence
from datetime import datetime
from typing import Self, TypeVar

from . import errors
from . import messages as m
from ._config import Route, Routes
from ._connection import Connection
from ._message import Message
from ._transport import Transport
from ._watch import Follower, Update, reopening

M = TypeVar("M", bound=Message)
JobId = str | int
Ids = JobId | Iterable[JobId]
Names = str | Iterable[str]
Time = datetime | float


def _names(values: Ids) -> tuple[str, ...]:
    """Accept one value or many. Ids often come straight from sbatch, newline and all."""
    if isinstance(values, bytes):
        raise TypeError("expected text, not bytes")
    many = [values] if isinstance(values, str | int) else values
    return tuple(str(value).strip() for value in many)


def _max_age(seconds: float | None) -> m.MaxAge | None:
    if seconds is None:
        return None
    if seconds < 0:
        raise errors.InvalidRequest("max_age cannot be negative")
    return m.MaxAge(ms=int(min(seconds * 1000, 2**32 - 1)))


def _epoch(when: Time | None) -> int:
    return int(when.timestamp() if isinstance(when, datetime) else when or 0)


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _oldest(first: m.Freshness | None, second: m.Freshness | None) -> m.Freshness | None:
    return max(filter(None, (first, second)), key=lambda f: (f.stale, f.age_ms), default=None)


class Api:
    def __init__(
        self, transport: Transport, routes: Routes, cluster: str | None, timeout: float
    ) -> None:
        cluster = cluster or routes.local_cluster()
        named = routes.named(cluster)
        self._transport = transport
        self._routes = routes
        self._home = named or routes.default
        self._unconfirmed_cluster = "" if named else cluster
        self._timeout = timeout
        self._user = ""
        self._connections: dict[Route, Connection] = {}

    def as_user(self, name: str) -> Self:
        if not (name and name.isascii() and name.isprintable() and name == name.strip()):
            raise errors.InvalidRequest(f"{name!r} is not a user name")
        acting = copy.copy(self)
        acting._user = name
        return acting

    async def close(self) -> None:
        for connection in tuple(self._connections.values()):
            await connection.close()

    def _by_route(self, ids: Iterable[str]) -> dict[Route, list[str]]:
        """A cluster that the site file lacks goes to our own proxy, which refuses any other's."""
        groups: dict[Route, list[str]] = {}
        routes: dict[str, Route] = {"": self._home}
        for job_id in ids:
            cluster = job_id.partition(";")[2]
            if cluster not in routes:
                routes[cluster] = self._routes.named(cluster) or self._routes.default
            groups.setdefault(routes[cluster], []).append(job_id)
        return groups

    def _one_route(self, ids: Sequence[str]) -> Route:
        routes = list(self._by_route(ids))
        if len(routes) > 1:
            raise errors.InvalidRequest("these jobs are on several clusters: make a call for each")
        return routes[0] if routes else self._home

    async def _connection(self, route: Route) -> Connection:
        if route not in self._connections:
            self._connections.setdefault(route, Connection(route, self._transport))
        connection = self._connections[route]
        if route == self._home and (wanted := self._unconfirmed_cluster):
            if (await self._cluster_of(connection)).lower() != wanted.lower():
                raise errors.ConfigError(f"no proxy is known for the cluster {wanted!r}")
            self._unconfirmed_cluster = ""
        return connection

    async def _cluster_of(self, connection: Connection) -> str:
        context = self._user, _deadline(self._timeout)
        ask = "StatusService/GetStatus", m.GetStatusRequest(), m.GetStatusResponse
        if cluster := (await connection.call(*ask, *context)).cluster:
            return cluster
        # An idle proxy may not have called its controller yet; a list makes it.
        one_job = m.ListJobsRequest(page_size=1)
        await connection.call("JobService/ListJobs", one_job, m.ListJobsResponse, *context)
        return (await connection.call(*ask, *context)).cluster

    async def _call(
        self, method: str, request: Message, reply: type[M], route: Route | None = None
    ) -> M:
        connection = await self._connection(route or self._home)
        return await connection.call(method, request, reply, self._user, _deadline(self._timeout))

    async def get(
        self,
        /,
        ids: Ids,
        *,
        fields: Names = (),
        max_age: float | None = None,
        with_parts: bool = False,
    ) -> m.GetJobsResponse:
        """Look up jobs. `results` has one entry for each id, in order, each with its outcome."""
        wanted, chosen = _names(ids), _names(fields)
        answers: dict[str, m.JobResult] = {}
        freshness = None
        for route, group in self._by_route(dict.fromkeys(wanted)).items():
            request = m.GetJobsRequest(
                ids=group, fields=chosen, max_age=_max_age(max_age), with_parts=with_parts
            )
            reply = await self._call("JobService/GetJobs", request, m.GetJobsResponse, route)
            answers.update(zip(group, reply.results, strict=True))
            freshness = _oldest(freshness, reply.freshness)
        return m.GetJobsResponse(results=tuple(answers[i] for i in wanted), freshness=freshness)

    async def list(
        self,
        /,
        filter: m.JobFilter | None = None,
        *,
        fields: Names = (),
        max_age: float | None = None,
        allow_incomplete: bool = False,
    ) -> m.ListJobsResponse:
        """List all matching jobs in the queue. Raises Unavailable rather than leave one out."""
        request = m.ListJobsRequest(
            filter=filter,
            fields=_names(fields),
            max_age=_max_age(max_age),
            allow_incomplete=allow_incomplete,
        )
        jobs, freshness, incomplete = [], None, False
        while True:
            page = await self._call("JobService/ListJobs", request, m.ListJobsResponse)
            jobs += [*page.jobs]
            freshness = _oldest(freshness, page.freshness)
            incomplete |= page.incomplete
            if not page.next_page_token:
                return m.ListJobsResponse(
                    jobs=tuple(jobs), freshness=freshness, incomplete=incomplete
                )
            request = dataclasses.replace(request, page_token=page.next_page_token)

    async def updates(
        self,
        /,
        ids: Ids = (),
        *,
        filter: m.JobFilter | None = None,
        fields: Names = (),
        with_parts: bool = False,
        cursor: str = "",
        timeout: float | None = None,
    ) -> AsyncGenerator[Update, None]:
        """As `watch`, but in batches that also give the data's age, outages and a cursor."""
        request = m.WatchJobsRequest(
            ids=tuple(dict.fromkeys(_names(ids))),
            filter=filter,
            fields=_names(fields),
            with_parts=with_parts,
            cursor=cursor,
        )
        if not request.ids and filter is None:
            return
        route, deadline = self._one_route(request.ids), _deadline(timeout)
        if filter is not None and route != self._home:
            raise errors.InvalidRequest("the ids are on another cluster than the filter")
        connection = await self._connection(route)

        async def lookup(missing: Sequence[str]) -> Sequence[m.JobResult]:
            return (await self.get(missing, fields=request.fields, with_parts=True)).results

        def open_stream() -> AsyncGenerator[m.WatchJobsResponse, None]:
            return connection.stream(
                "JobService/WatchJobs",
                follower.request(),
                m.WatchJobsResponse,
                self._user,
                deadline,
            )

        follower = Follower(request, lookup)
        async with contextlib.aclosing(reopening(open_stream, self._transport, deadline)) as stream:
            async for message in stream:
                yield await follower.take(message)
                if follower.done:
                    return

    async def watch(
        self,
        /,
        ids: Ids = (),
        *,
        filter: m.JobFilter | None = None,
        fields: Names = (),
        with_parts: bool = False,
        timeout: float | None = None,
    ) -> AsyncGenerator[m.JobResult, None]:
        """Yield each job's state, then its changes, across restarts of the proxy.

        Without a filter it ends when every id is settled. With one it follows jobs that are
        submitted later too, and may repeat an ending after a restart.
        """
        updates = self.updates(
            ids, filter=filter, fields=fields, with_parts=with_parts, timeout=timeout
        )
        async with contextlib.aclosing(updates):
            async for update in updates:
                for result in update.results:
                    yield result

    async def wait(
        self, /, ids: Ids, *, fields: Names = (), timeout: float | None = None
    ) -> Sequence[m.JobResult]:
        """Return a result for each id, in order, once all are settled. See `succeeded`."""
        wanted, chosen, deadline = _names(ids), _names(fields), _deadline(timeout)
        last: dict[str, m.JobResult] = {}
        for group in self._by_route(wanted).values():
            left = deadline - time.monotonic()
            async for result in self.watch(group, fields=chosen, timeout=left):
                last[result.key] = result
        return [last[job_id] for job_id in wanted]

    async def why(
        self, /, job_id: JobId, *, max_nodes: int = 0, max_age: float | None = None
    ) -> m.ExplainJobResponse:
        """Explain why a job waits. Raises NotFound for an unknown one."""
        ids = _names(job_id)
        request = m.ExplainJobRequest(id=ids[0], max_nodes=max_nodes, max_age=_max_age(max_age))
        route = self._one_route(ids)
        return await self._call("WhyService/ExplainJob", request, m.ExplainJobResponse, route)

    async def demand(
        self,
        /,
        *,
        partitions: Names = (),
        damping_percent: int = 0,
        max_nodes_per_type: int = 0,
        max_age: float | None = None,
    ) -> m.GetDemandResponse:
        """Say how many nodes the waiting jobs could use."""
        request = m.GetDemandRequest(
            partitions=_names(partitions),
            damping_percent=damping_percent,
            max_nodes_per_type=max_nodes_per_type,
            max_age=_max_age(max_age),
        )
        return await self._call("DemandService/GetDemand", request, m.GetDemandResponse)

    async def watch_demand(
        self,
        /,
        *,
        partitions: Names = (),
        damping_percent: int = 0,
        max_nodes_per_type: int = 0,
        interval: float = 0,
        timeout: float | None = None,
    ) -> AsyncGenerator[m.WatchDemandResponse, None]:
        """Yield the demand as it changes, across restarts of the proxy."""
        request = m.WatchDemandRequest(
            partitions=_names(partitions),
            damping_percent=damping_percent,
            max_nodes_per_type=max_nodes_per_type,
            interval_ms=int(interval * 1000),
        )
        connection, deadline = await self._connection(self._home), _deadline(timeout)

        def open_stream() -> AsyncGenerator[m.WatchDemandResponse, None]:
            return connection.stream(
                "DemandService/WatchDemand", request, m.WatchDemandResponse, self._user, deadline
            )

        async with contextlib.aclosing(reopening(open_stream, self._transport, deadline)) as stream:
            async for message in stream:
                if message and message.demand:
                    yield message

    async def history(
        self,
        /,
        start: Time,
        end: Time | None = None,
        *,
        step: float = 0,
        group_by: m.HistoryGrouping = m.HistoryGrouping.UNSPECIFIED,
        users: Names = (),
        mine: bool = False,
        accounts: Names = (),
        partitions: Names = (),
        with_jobs: bool = False,
    ) -> m.GetHistoryResponse:
        """Count the queue at `start`, or every `step` seconds from `start` to `end`."""
        request = m.GetHistoryRequest(
            from_time=_epoch(start),
            to_time=_epoch(end),
            step_seconds=math.ceil(step),
            group_by=group_by,
            users=_names(users),
            mine=mine,
            accounts=_names(accounts),
            partitions=_names(partitions),
            with_jobs=with_jobs,
        )
        return await self._call("HistoryService/GetHistory", request, m.GetHistoryResponse)

    async def accounting(
        self,
        /,
        ids: Ids = (),
        *,
        start: Time | None = None,
        end: Time | None = None,
        names: Sequence[str] = (),
        users: Names = (),
        mine: bool = False,
        accounts: Names = (),
        partitions: Names = (),
        states: Sequence[m.JobState] = (),
        with_steps: bool = False,
        all_runs: bool = False,
        max_age: float | None = None,
    ) -> m.GetAccountingResponse:
        """Return slurmdbd's records, by id or from `start` on. They lag the controller."""
        request = m.GetAccountingRequest(
            ids=_names(ids),
            start_time=_epoch(start),
            end_time=_epoch(end),
            names=names,
            users=_names(users),
            mine=mine,
            accounts=_names(accounts),
            partitions=_names(partitions),
            states=states,
            with_steps=with_steps,
            all_runs=all_runs,
            max_age=_max_age(max_age),
        )
        method, route = "AccountingService/GetAccounting", self._one_route(request.ids)
        return await self._call(method, request, m.GetAccountingResponse, route)

    async def issue_token(self, /, lifetime: float = 0) -> m.IssueTokenResponse:
        """Make a token that stands for the caller, for `lifetime` seconds or an hour."""
        request = m.IssueTokenRequest(lifetime_seconds=math.ceil(lifetime))
        return await self._call("AuthService/IssueToken", request, m.IssueTokenResponse)

    async def status(self, /) -> m.GetStatusResponse:
        """Return the proxy's health, and who it takes the caller to be."""
        return await self._call(
            "StatusService/GetStatus", m.GetStatusRequest(), m.GetStatusResponse
        )
