"""Fixtures for every test. A file that needs another set-up overrides `cluster` or `proxy`."""

from collections.abc import Iterator

import pytest

from cluster import Cluster, Proxy, User, other_users
from cluster.api import Api


@pytest.fixture(scope="module")
def cluster() -> Iterator[Cluster]:
    """A default cluster, shared by the tests of one file."""
    with Cluster() as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster: Cluster) -> Iterator[Proxy]:
    """A default proxy in front of `cluster`, shared by the tests of one file."""
    with Proxy(cluster) as started:
        yield started


@pytest.fixture
def api(proxy: Proxy) -> Iterator[Api]:
    """A bare gRPC client on `proxy`'s unix socket."""
    with Api(proxy) as connected:
        yield connected


@pytest.fixture(scope="session")
def users() -> list[User]:
    """Four ordinary users. Skips the test unless it runs as root."""
    return other_users()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Blame a proxy's crash on the test that caused it, and show the log of a failing test."""
    proxies = [
        value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Proxy)
    ]
    try:
        return (yield)
    finally:
        for used in proxies:
            item.add_report_section("call", "slurm-statusd", used.log()[-4000:])
            used.check()
