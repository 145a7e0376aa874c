"""openapi.json against the protos and the running server."""

import json
import re
import runpy
import time

import pytest

from cluster import ROOT, Proxy
from web import Web

pytestmark = pytest.mark.no_sanitizer

jsonschema = pytest.importorskip("jsonschema")
validator = pytest.importorskip("openapi_spec_validator")

SOURCES = ROOT / "server/http"
DOCUMENT = json.loads((SOURCES / "openapi.json").read_text())


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, http=True) as started:
        yield started


@pytest.fixture(scope="module")
def web(proxy):
    return Web(proxy)


def check(value, schema):
    jsonschema.validate(value, {**schema, "components": DOCUMENT["components"]})


def without_prose(node):
    if isinstance(node, dict):
        return {
            key: without_prose(value)
            for key, value in node.items()
            if not (key == "description" and isinstance(value, str))
        }
    return [without_prose(item) for item in node] if isinstance(node, list) else node


def test_the_file_is_valid_current_and_served(web):
    validator.validate(DOCUMENT)
    current = runpy.run_path(str(SOURCES / "openapi.py"))["describe"]()
    assert without_prose(DOCUMENT) == without_prose(current), "run server/http/openapi.py"
    assert web.json("/openapi.json") == DOCUMENT
    routes = set(re.findall(r'"(/v1/[^"]+)"', (SOURCES / "http.c").read_text()))
    assert routes == {path for path in DOCUMENT["paths"] if path.startswith("/v1/")}


def test_the_server_knows_every_parameter(web):
    for path, item in DOCUMENT["paths"].items():
        for parameter in item["get"].get("parameters", []):
            if parameter["in"] != "query":
                continue
            schema = parameter["schema"].get("items", parameter["schema"])
            if "$ref" in schema:
                schema = DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
            query = f"{parameter['name']}={schema.get('enum', [1])[-1]}"
            # Parameters are read before the caller is identified, so 401 means that they were good.
            replies = [web.get(f"{path}?{query}{more}", anonymous=True) for more in ("", "&id=1")]
            assert 401 in [reply.status for reply in replies], replies[0].text


def test_every_answer_has_its_schema(cluster, web):
    done = cluster.sbatch(script="true")
    cluster.wait_accounted(done, "COMPLETED")
    array = cluster.sbatch("--hold", "--array=1-3")
    now = int(time.time())
    queries = {
        "/v1/jobs": [f"id={done},{array},999999,x&with_parts", f"id={done}&fields=*", "mine"],
        "/v1/watch": [f"id={array}&mine&with_parts"],
        "/v1/why": [f"id={array}"],
        "/v1/demand": [""],
        "/v1/demand/watch": [""],
        "/v1/history": [f"from_time={now - 60}&to_time={now}", f"from_time={now}&with_jobs"],
        "/v1/accounting": [f"id={done}&with_steps"],
        "/v1/status": [""],
    }
    for path, item in DOCUMENT["paths"].items():
        [(kind, content)] = item["get"]["responses"]["200"]["content"].items()
        for query in queries[path] if path.startswith("/v1/") else [""]:
            if kind == "text/event-stream":
                with web.events(f"{path}?{query}") as stream:
                    stream.until("synced" if path == "/v1/watch" else "message")
                for event in stream.seen:
                    check(event.data, content["schema"])
                continue
            reply = web.get(f"{path}?{query}")
            assert reply.status == 200, reply.text
            assert reply.headers["Content-Type"].startswith(kind)
            check(reply.json() if kind == "application/json" else reply.text, content["schema"])
    check(web.get("/v1/why?id=x").json(), {"$ref": "#/components/schemas/Error"})
