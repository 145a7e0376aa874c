"""An HTTPS client for a proxy's --http port."""

import http.client
import json
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from cluster import Proxy, User, wait_for
from cluster.api import method, open_channel
from cluster.waiting import DEADLINE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


@dataclass
class Event:
    name: str
    id: str
    data: Any

    @property
    def results(self) -> list[Any]:
        return list(self.data["changes"]["results"]) if self.name == "changes" else []


class Events:
    """An open event stream. `seen` has every event that was read."""

    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.response = response
        self.seen: list[Event] = []

    def __next__(self) -> Event:
        fields = {}
        while line := self.response.readline().decode().removesuffix("\n"):
            name, _, value = line.partition(": ")
            fields[name] = value
        if not fields:
            raise StopIteration
        self.seen.append(Event(fields["event"], fields.get("id", ""), json.loads(fields["data"])))
        return self.seen[-1]

    def until(self, name: str) -> Event:
        return self._until(lambda event: event.name == name)

    def until_job(self, key: str, **members: object) -> Event:
        wanted = {"key": key, **members}.items()
        return self._until(lambda event: any(wanted <= job.items() for job in event.results))

    def _until(self, wanted: Callable[[Event], bool]) -> Event:
        wait_for(lambda: wanted(next(self)), "an event")
        return self.seen[-1]

    @property
    def cursor(self) -> str:
        return [event.id for event in self.seen if event.id][-1]


def issue_token(proxy: Proxy, user: User | None = None, **request: int) -> str:
    with open_channel(proxy, user) as channel:
        return str(method(channel, "AuthService.IssueToken")(request, timeout=DEADLINE).token)


class Web:
    """Sends a token of `user` (by default the current one), unless given another or ""."""

    def __init__(
        self, proxy: Proxy, user: User | None = None, token: str | None = None, wait: bool = True
    ) -> None:
        self.proxy = proxy
        self.url = f"https://127.0.0.1:{proxy.http_port}/"
        self.tls = ssl.create_default_context(cafile=proxy.ca)
        if wait:
            wait_for(lambda: self.get("/readyz", anonymous=True).status == 200)
        if token is None:
            token = issue_token(proxy, user)
        self.token = token

    def connect(self) -> http.client.HTTPSConnection:
        port = self.proxy.http_port
        return http.client.HTTPSConnection("127.0.0.1", port, context=self.tls, timeout=DEADLINE)

    @property
    def identity(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def get(
        self,
        path: str,
        headers: Mapping[str, str] | None = None,
        verb: str = "GET",
        anonymous: bool = False,
    ) -> Reply:
        with closing(self.connect()) as connection:
            identity = {} if anonymous else self.identity
            connection.request(verb, path, headers={**identity, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def json(self, path: str) -> Any:
        reply = self.get(path)
        assert reply.status == 200, reply.text
        return reply.json()

    @contextmanager
    def events(self, path: str, headers: Mapping[str, str] | None = None) -> Iterator[Events]:
        with closing(self.connect()) as connection:
            connection.request("GET", path, headers={**self.identity, **(headers or {})})
            with connection.getresponse() as response:
                assert response.status == 200, response.read()
                assert response.headers["Content-Type"] == "text/event-stream"
                yield Events(response)

    def metrics(self) -> dict[str, float]:
        """Samples by name and labels, without the common prefix."""
        reply = self.get("/metrics")
        assert reply.status == 200, reply.text
        samples = (line.rpartition(" ") for line in reply.text.splitlines() if line[0] != "#")
        return {name.removeprefix("slurm_status_"): float(value) for name, _, value in samples}
