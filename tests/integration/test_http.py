"""JSON queries and event streams over HTTPS, against real Slurm."""

import contextlib
import http.client
import socket
import ssl
from urllib.parse import quote

import pytest

from cluster import Cluster, Proxy, free_port, program, run, wait_for
from web import Web, issue_token

PORTAL = "https://portal.example.org"
HUNG_UP = (ConnectionError, ssl.SSLError)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["PrivateData=jobs"], dbd_conf=["PrivateData=jobs"]) as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    origin = "HTTPS://Portal.example.org:443/"
    with Proxy(cluster, "--http-origins", origin, http=True) as started:
        yield started


@pytest.fixture(scope="module")
def web(proxy):
    return Web(proxy)


def listed(web, query):
    return [job["id"] for job in web.json(f"/v1/jobs?{query}")["jobs"]]


def test_lookup_answers_for_each_id_as_statusctl_does(cluster, proxy, web):
    job = cluster.sbatch("--hold")
    array = cluster.sbatch("--hold", "--array=1-5")
    wait_for(lambda: web.json("/v1/jobs?id=999999")["results"][0]["outcome"] == "NOT_FOUND")
    answer = web.json(f"/v1/jobs?id={job},{array}_[1,3]&id=999999&ids=x")
    outcomes = [result["outcome"] for result in answer["results"]]
    assert outcomes == ["FOUND", "FOUND", "NOT_FOUND", "INVALID"]
    assert answer["results"][1]["counts"] == [{"state": "PENDING", "count": 2, "final": 0}]
    assert answer["results"][0].items() <= proxy.json("get", job)[0].items()
    assert "age_ms" in answer["freshness"]


def test_a_plus_in_an_id_needs_no_escape(cluster, web):
    job = cluster.sbatch("--hold", "-n1", ":", "-n1")
    results = web.json(f"/v1/jobs?id={job}+1&id={job}%2B1")["results"]
    assert [result["id"] for result in results] == [f"{job}+1"] * 2


def test_lists_filter_page_and_choose_fields(cluster, web):
    name = 'a, "b" \\ <i>\u00e9&=+%'
    jobs = [cluster.sbatch("--hold", "-J", name) for _ in range(3)]
    query = f"name={quote(name, safe='')}&mine&state=pending,RUNNING&max_age_ms=0"
    assert listed(web, query) == jobs
    assert listed(web, f"name={quote(name, safe='')}&state=failed") == []

    first = web.json(f"/v1/jobs?{query}&page_size=2&fields=name,priority")
    held = {"state": "PENDING", "final": False, "name": name, "priority": 0}
    assert first["jobs"] == [{"id": job, **held} for job in jobs[:2]]
    assert listed(web, f"{query}&page_token={quote(first['next_page_token'])}") == jobs[2:]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/jobs?colour=red", 400, "'colour'"),
        ("/v1/jobs?state=sleepy", 400, "PENDING"),
        ("/v1/jobs?page_size=-1", 400, "page_size"),
        ("/v1/jobs?page_size=4294967296", 400, "page_size"),
        ("/v1/jobs?mine=perhaps", 400, "true or false"),
        ("/v1/jobs?name=a%00b", 400, "UTF-8"),
        ("/v1/jobs?name=%ff", 400, "UTF-8"),
        ("/v1/jobs?fields=colour", 400, "colour"),
        ("/v1/jobs?=", 400, "unknown parameter"),
        ("/v1/watch?id=1&fields=colour", 400, "colour"),
        ("/v1/why?id=999999", 404, "999999"),
        ("/v2/jobs", 404, "openapi.json"),
    ],
)
def test_bad_requests_name_their_cause(web, path, status, cause):
    reply = wait_for(lambda: (latest := web.get(path)).status != 503 and latest)
    assert reply.status == status
    assert cause in reply.json()["error"]["message"]


def test_only_reading_is_allowed(web):
    assert web.get("/v1/jobs", verb="POST").status == 405
    assert web.get("/v1/watch?id=1", verb="HEAD").status == 405
    with contextlib.closing(web.connect()) as connection:
        for method, body in [("HEAD", b""), ("GET", b"ok\n")]:
            connection.request(method, "/healthz")
            assert connection.getresponse().read() == body


def test_queries_need_a_credential_in_a_header(proxy, web):
    for token in ("", "wrong"):
        for path in ("/v1/jobs", "/v1/watch?mine", "/v1/status", "/v1/demand"):
            reply = Web(proxy, token=token).get(path)
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    reply = web.get(f"/v1/jobs?access_token={web.token}", anonymous=True)
    assert reply.status == 400
    assert "Authorization header" in reply.text


def test_tokens_and_certificates_see_what_slurm_shows(cluster, proxy, users):
    alice, bob = users[:2]
    job = cluster.sbatch("--hold", user=alice)
    for user, visible in [(alice, True), (bob, False)]:
        certified = Web(proxy, token="")
        certified.tls.load_cert_chain(*proxy.certificate(user))
        for web in (certified, Web(proxy, user)):
            assert web.json("/v1/status")["caller"] == user.name
            assert (job in listed(web, "")) == visible
            outcome = web.json(f"/v1/jobs?id={job}")["results"][0]["outcome"]
            assert outcome == ("FOUND" if visible else "NOT_FOUND")
            with web.events("/v1/watch?all_partitions") as stream:
                stream.until("synced")
            assert any(r["key"] == job for e in stream.seen for r in e.results) == visible
    assert Web(proxy, bob).get("/v1/jobs", {"Slurm-Status-User": alice.name}).status == 403


def test_private_data_keeps_the_queue_out_of_metrics(cluster, proxy, web, users):
    job = cluster.sbatch("--hold")
    assert job in listed(web, "max_age_ms=0")
    for outsider in (Web(proxy, token=""), Web(proxy, users[1])):
        metrics = outsider.metrics()
        assert metrics["queue_visible"] == 0
        assert not [name for name in metrics if name.startswith(("jobs", "demand"))]
    assert any(name.startswith("jobs{") for name in web.metrics())
    assert Web(proxy, token="wrong").get("/metrics").status == 401


def test_only_listed_origins_may_read(web):
    allow = "Access-Control-Allow-Origin"
    assert web.get("/v1/status", {"Origin": PORTAL}).headers[allow] == PORTAL
    preflight = web.get("/v1/watch", {"Origin": PORTAL}, verb="OPTIONS", anonymous=True)
    assert preflight.status == 204
    assert "Last-Event-ID" in preflight.headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in preflight.headers
    for origin in (f"{PORTAL}.example.net", "http://portal.example.org", "null"):
        assert allow not in web.get("/v1/status", {"Origin": origin}).headers


def test_a_stream_follows_a_job_and_resumes(cluster, web):
    job, other = (cluster.sbatch("--hold", "-J", "resumed", script="exit 3") for _ in range(2))
    with web.events("/v1/watch?name=resumed") as stream:
        assert next(stream).name == "start"
        stream.until_job(job, state="PENDING")
        stream.until("synced")
    cluster.run("scontrol", "release", job)
    with web.events("/v1/watch?name=resumed", {"Last-Event-ID": stream.cursor}) as resumed:
        assert next(resumed).data["start"]["resumed"]
        resumed.until_job(job, state="FAILED", final=True, exit_code=3)
    assert other not in [result["key"] for event in resumed.seen for result in event.results]

    with web.events("/v1/watch?name=resumed", {"Last-Event-ID": "nonsense"}) as fresh:
        assert not next(fresh).data["start"]["resumed"]
        fresh.until_job(other, state="PENDING")


def test_a_reader_that_pauses_slows_nobody_and_misses_no_ending(cluster, web):
    array = cluster.sbatch("--hold", "--array=1-5000")
    tasks = {f"{array}_{task}" for task in range(1, 5001)}
    # With every field, the snapshot is larger than the sockets' buffers.
    with web.events(f"/v1/watch?fields=*&id={','.join(tasks)}") as paused:
        with web.events(f"/v1/watch?id={array}") as prompt:
            prompt.until("synced")
            cluster.run("scancel", array)
            prompt.until_job(array, final=True)
        while tasks:
            tasks -= {job["key"] for job in paused.until("changes").results if job["final"]}


def test_a_stream_says_when_its_token_expires(proxy):
    web = Web(proxy, token="")
    web.token = issue_token(proxy, lifetime_seconds=10)
    with web.events("/v1/watch?mine") as stream:
        assert stream.until("error").data["error"]["code"] == "UNAUTHENTICATED"
        assert next(stream, None) is None


def test_clients_that_leave_are_forgotten(cluster, web):
    job = cluster.sbatch("--hold")
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(web.events(f"/v1/watch?id={job}")) for _ in range(20)]
        cluster.run("scancel", job)
        for stream in streams:
            stream.until_job(job, state="CANCELLED")
        assert web.metrics()["streams"] >= 20
    for path in (f"/v1/jobs?id={job}&max_age_ms=0", "/v1/watch?mine") * 5:
        with contextlib.closing(web.connect()) as connection:
            connection.request("GET", path, headers=web.identity)
    wait_for(lambda: web.metrics().items() >= {"streams": 0, "http_connections": 1}.items())


def test_oversized_requests_are_refused(web):
    with contextlib.suppress(*HUNG_UP):  # The refusal may overtake the rest of the request.
        assert web.get("/v1/jobs?id=" + "1," * 40_000).status in (400, 413)
    with web.events("/v1/watch?mine") as stream, pytest.raises(HUNG_UP):
        for _ in range(1000):
            stream.response.fp.raw._sock.sendall(b"x" * 65536)
    assert web.get("/healthz").status == 200


def test_plain_http_is_told_to_use_https(proxy):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", proxy.http_port)) as plain:
        plain.request("GET", "/healthz")
        reply = plain.getresponse()
        assert (reply.status, b"https://" in reply.read()) == (400, True)


def test_silent_connections_make_room_and_streams_stay(cluster):
    job = cluster.sbatch("--hold")
    with Proxy(cluster, "--http-connections", 4, listen=False, http=True) as proxy:
        web = Web(proxy)
        assert "Access-Control-Allow-Origin" not in web.get("/", {"Origin": PORTAL}).headers
        with web.events(f"/v1/watch?id={job}") as stream, contextlib.ExitStack() as stack:
            for _ in range(12):
                stack.enter_context(socket.create_connection(("127.0.0.1", proxy.http_port)))
            metrics = web.metrics()
            assert metrics["http_connections"] <= 4
            assert metrics["http_evictions_total"] >= 9
            cluster.run("scancel", job)
            stream.until_job(job, state="CANCELLED")
            proxy.stop()
            assert stream.until("error").data["error"]["code"] == "UNAVAILABLE"


def test_ready_once_the_controller_has_answered(cluster):
    with contextlib.ExitStack() as stack:
        with cluster.slurmctld.frozen():
            proxy = stack.enter_context(Proxy(cluster, http=True))
            web = Web(proxy, token="", wait=False)
            assert (web.get("/healthz").status, web.get("/readyz").status) == (200, 503)
            assert web.metrics()["queue_visible"] == 0
        wait_for(lambda: web.get("/readyz").status == 200)


def test_a_relay_serves_the_same(cluster, proxy, users):
    job = cluster.sbatch("--hold", user=users[0])
    with Proxy(None, "--upstream", proxy.address, http=True) as relay:
        assert job in listed(Web(relay, users[0]), "")
        assert job not in listed(Web(relay, users[1]), "")
        assert Web(relay, token="").metrics()['source_up{source="slurmctld"}'] == 1


def test_a_personal_proxy_is_ready_while_idle(cluster, users):
    job = cluster.sbatch("--hold", user=users[2])
    with Proxy(cluster, user=users[2], listen=False, http=True) as personal:
        assert Web(personal, token="").metrics()["queue_visible"] == 0
        link = personal.statusctl("page", user=users[2], check=True).stdout.strip()
        assert listed(Web(personal, token=link.partition("#token=")[2]), "") == [job]


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--http", "localhost"),
        ("--http", "https://localhost:1"),
        ("--http-origins", "*"),
        ("--http-origins", f"{PORTAL}/app"),
        ("--http-url", "status.example.org"),
    ],
)
def test_bad_settings_are_named(cluster, proxy, flag, value):
    places = ["--socket", proxy.dir / "bad.sock", "--state-dir", proxy.dir / "bad"]
    flags = [
        word
        for pair in {"--http": f"127.0.0.1:{free_port()}", flag: value}.items()
        for word in pair
    ]
    done = run(program("bin/slurm-statusd"), *places, *flags, env=cluster.env, check=False)
    assert done.returncode != 0
    assert f"'{value}'" in done.stderr
