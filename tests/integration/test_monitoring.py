"""The metrics, alert rules and dashboard, checked by Prometheus itself."""

import json
import re
import urllib.parse
import urllib.request

import pytest

from cluster import ROOT, Cluster, Daemon, Proxy, free_port, run, wait_for
from cluster.ports import accepts
from web import Web

MONITORING = ROOT / "monitoring"
PARTITIONS = ["main Nodes=ALL Default=YES", "short Nodes=ALL", "secret Nodes=ALL Hidden=YES"]


@pytest.fixture(scope="module")
def cluster():
    with Cluster(nodes=["n1 CPUs=2"], partitions=PARTITIONS) as started:
        running = started.sbatch("-c2")
        started.wait_state(running, "RUNNING")
        started.sbatch("-c2")
        started.sbatch("--hold", "--array=1-50")
        started.sbatch("--hold", "-p", "main,short")
        started.sbatch("--hold", "-p", "secret")
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    with Proxy(cluster, http=True) as started:
        web = Web(started)
        web.json("/v1/jobs?max_age_ms=0")
        web.json("/v1/jobs?id=1")
        with web.events("/v1/demand/watch"):  # Keeps the nodes known.
            yield started


def held(metrics, partition):
    start = f'jobs{{partition="{partition}",state="PENDING",reason="JobHeld'
    return sum(count for name, count in metrics.items() if name.startswith(start))


def test_metrics_count_the_queue(cluster, proxy):
    web = Web(proxy, token="")
    public = wait_for(lambda: "demand_suggested_nodes" in (scraped := web.metrics()) and scraped)
    assert public['jobs{partition="main",state="RUNNING",reason=""}'] == 1
    assert (held(public, "main"), held(public, "(several)")) == (50, 1)
    assert public['demand_jobs{partition="main"}'] == 1
    assert public['demand_nodes{partition="main"}'] == 1
    assert public['source_up{source="slurmctld"}'] == 1
    assert not [name for name in public if "secret" in name]

    operator = Web(proxy)
    assert held(operator.metrics(), "secret") == 1
    cluster.sbatch("--hold", "-p", "short")
    operator.json("/v1/jobs?max_age_ms=0")
    assert held(operator.metrics(), "short") == 1


def test_requests_and_refusals_are_counted(proxy):
    web = Web(proxy)
    before = web.metrics()
    web.json("/v1/jobs?id=1")
    web.get("/v1/jobs?id=1", anonymous=True)
    after = web.metrics()
    for name, rise in {
        'requests_total{method="GetJobs"}': 2,
        'responses_total{method="GetJobs",code="OK"}': 1,
        'refusals_total{reason="unauthenticated"}': 1,
    }.items():
        assert after[name] - before[name] == rise


def test_a_scrape_causes_no_call_to_slurm(proxy):
    web = Web(proxy)

    # The proxy also reads the queue by itself, now and then. Scrapes that called would do so in
    # every round.
    def quiet_round():
        calls = {web.metrics()['source_calls_total{source="slurmctld"}'] for _ in range(8)}
        return len(calls) == 1

    assert wait_for(quiet_round)


@pytest.mark.no_sanitizer
def test_promtool_accepts_metrics_and_rules(proxy):
    run("promtool", "check", "metrics", input=Web(proxy).get("/metrics").text)
    run("promtool", "check", "rules", MONITORING / "alerts.yml")
    run("promtool", "test", "rules", MONITORING / "alerts_test.yml")


@pytest.mark.no_sanitizer
def test_prometheus_scrapes_and_fills_the_dashboard(proxy, tmp_path):
    scrape = {
        "job_name": "slurm-statusd",
        "scheme": "https",
        "tls_config": {"ca_file": str(proxy.ca)},
        "static_configs": [{"targets": [f"127.0.0.1:{proxy.http_port}"]}],
    }
    config = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yml")],
        "scrape_configs": [scrape],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    prometheus = Daemon(
        "prometheus",
        ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"],
        log_file=tmp_path / "log",
        env={"PATH": proxy.env["PATH"]},
        ready=lambda: accepts(port) and "ready to receive" in (tmp_path / "log").read_text(),
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(expression):
        query = urllib.parse.urlencode({"query": expression})
        with direct.open(f"http://127.0.0.1:{port}/api/v1/query?{query}") as reply:
            return json.load(reply)["data"]["result"]

    prometheus.start()
    try:
        running = wait_for(lambda: ask('sum(slurm_status_jobs{state="RUNNING"})'))
        assert running[0]["value"][1] == "1"
        for name in set(re.findall(r"slurm_status_\w+", (MONITORING / "alerts.yml").read_text())):
            wait_for(lambda name=name: ask(name), name)
        for panel in json.loads((MONITORING / "grafana-dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                query = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "5m")
                wait_for(lambda query=query: ask(query), query)
    finally:
        prometheus.stop()
