"""The Helm chart: rendered, installed on a real API server, and its pods' commands run for real."""

import base64
import contextlib
import json
import os
import re
import shutil
import ssl
import urllib.request
from pathlib import Path

import pytest

from cluster import ROOT, Daemon, free_port, program, run, wait_for
from cluster.build import public_temp_dir
from cluster.ports import accepts
from cluster.process import clean_environment

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.no_sanitizer

CHART = ROOT / "helm/slurm-status"
REQUIRED = "image.repository=example,slurm.configMap=slurm,slurm.mungeSecret=munge,origin.uid=64030"
SECRETS = "tls.originSecret=origin,tls.relaySecret=relay,tls.relayClientSecret=relay-client"
EVERYTHING = (
    "tls.certManager.enabled=true,relay.munge=true,relay.autoscaling.enabled=true,"
    "users.configMap=users,serviceMonitor.enabled=true,"
    "networkPolicy.http[0].ipBlock.cidr=10.0.0.0/8"
)


def helm(*arguments, values=(), check=True):
    settings = [f"--set={value}" for value in (REQUIRED, *values)]
    return run("helm", *arguments, CHART, *settings, check=check)


def render(*values):
    objects = yaml.safe_load_all(helm("template", "slurm-status", values=values).stdout)
    return {(found["kind"], found["metadata"]["name"]): found for found in objects if found}


@pytest.mark.parametrize("values", [SECRETS, EVERYTHING])
def test_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=[values]).stdout


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([], "or tls.certManager.enabled"),
        ([SECRETS, "origin.replicas=2"], "replicas"),
        ([SECRETS, "origin.uid=0"], "uid"),
        ([SECRETS, "serviceMonitor.enabled=true"], "networkPolicy.http"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    done = helm("template", "x", values=values, check=False)
    assert done.returncode != 0
    assert cause in done.stderr


def test_relays_get_neither_the_munge_key_nor_slurm():
    pod = render(SECRETS)["Deployment", "slurm-status-relay"]["spec"]["template"]["spec"]
    assert not {"munge-key", "slurm"} & {volume["name"] for volume in pod["volumes"]}


def test_large_numbers_reach_the_config_as_digits(tmp_path):
    (tmp_path / "values.yaml").write_text("origin: {config: {remembered-jobs: 2000000}}")
    done = helm("template", "x", "-f", tmp_path / "values.yaml", values=[SECRETS])
    assert "remembered-jobs = 2000000\n" in done.stdout


def certificate(folder, name, subject, *extensions):
    """Return a Secret's files, signed by the CA in `folder`. The name "ca" makes that CA."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-subj", f"/CN={subject}"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-out", cert, "-keyout", key]
    if name != "ca":
        command += ["-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"]
        extensions += ("basicConstraints=CA:FALSE",)
    run(*command, *(word for extension in extensions for word in ("-addext", extension)))
    files = {"tls.crt": cert, "tls.key": key, "ca.crt": folder / "ca.crt"}
    return {name: path.read_bytes() for name, path in files.items()}


SERVER = ("extendedKeyUsage=serverAuth", "subjectAltName=IP:127.0.0.1")
CLIENT = "extendedKeyUsage=clientAuth"


class Pod:
    """Runs a pod's containers as processes, with volumes as folders and ports on loopback."""

    def __init__(self, stack, spec, sources, user, folder, upstream=0):
        self.grpc, self.http = free_port(), free_port()
        self._folder, self._user, self._upstream = folder, user, upstream
        containers = [*spec.get("initContainers", []), *spec["containers"]]
        self._mounts = {
            mount["mountPath"]: mount["name"] for c in containers for mount in c["volumeMounts"]
        }
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for name in set(self._mounts.values()):
            volume = volumes.get(name, {})
            source = volume.get("configMap", {}).get("name")
            source = source or volume.get("secret", {}).get("secretName")
            self._make_volume(folder / name, sources[source] if source else None)
        for container in containers:
            self._start(stack, container)

    def _localize(self, text):
        paths = "|".join(sorted(self._mounts, key=len, reverse=True))
        text = re.sub(f"({paths})(?=/)", lambda m: str(self._folder / self._mounts[m[1]]), text)
        text = text.replace("slurm-status-origin.default.svc:7443", f"127.0.0.1:{self._upstream}")
        text = text.replace("0.0.0.0:7443", f"127.0.0.1:{self.grpc}")
        return text.replace("0.0.0.0:7480", f"127.0.0.1:{self.http}")

    def _make_volume(self, path, files):
        """As the kubelet does with fsGroup: root owns it, and each file is a link."""
        (path / "..data").mkdir(parents=True)
        for name, data in (files or {}).items():
            real = path / "..data" / name
            real.write_bytes(self._localize(data).encode() if isinstance(data, str) else data)
            os.chown(real, 0, self._user.gid)
            real.chmod(0o440)
            (path / name).symlink_to(real)
        os.chown(path, 0, self._user.gid)
        path.chmod(0o2755 if files else 0o2777)

    def _probe(self, probe, env):
        if "exec" in probe:
            command = map(self._localize, probe["exec"]["command"])
            return run(*command, env=env, user=self._user, check=False).returncode == 0
        request = probe["httpGet"]
        url = f"{request.get('scheme', 'http').lower()}://127.0.0.1:{self.http}{request['path']}"
        context = ssl.create_default_context(cadata=(self._folder / "tls/ca.crt").read_text())
        with contextlib.suppress(OSError), urllib.request.urlopen(url, context=context) as reply:
            return reply.status == 200
        return False

    def _start(self, stack, container):
        env = clean_environment()
        env["PATH"] = f"{program('bin/slurm-statusd').parent}:{env['PATH']}"
        env |= {item["name"]: self._localize(item["value"]) for item in container.get("env", [])}
        probes = [value for key, value in container.items() if key.endswith("Probe")]
        daemon = Daemon(
            container["name"],
            [self._localize(word) for word in container["command"]],
            log_file=self._folder / f"{container['name']}.log",
            env=env,
            ready=lambda: all(self._probe(probe, env) for probe in probes),
            user=self._user,
        )
        stack.callback(lambda: print(daemon.log()))
        stack.callback(daemon.stop)
        daemon.start()


def test_the_rendered_pods_serve_a_real_job(cluster, users):
    operator, relay_user, owner = users[:3]
    cluster.add_account("chart", operator)
    cluster.run("sacctmgr", "-i", "modify", "user", operator, "set", "adminlevel=operator")
    wait_for(lambda: "AdminLevel=Operator" in cluster.out("scontrol", "show", "assoc_mgr"))
    objects = render(SECRETS)
    with contextlib.ExitStack() as stack:
        folder = public_temp_dir("chart-")
        stack.callback(shutil.rmtree, folder)
        certificate(folder, "ca", "test CA")
        certificate(folder, "owner", owner.name, CLIENT)
        slurm_conf = Path(cluster.env["SLURM_CONF"]).read_text()
        sources = {name: it["data"] for (kind, name), it in objects.items() if kind == "ConfigMap"}
        token_key = objects["Secret", "slurm-status-relay-token"]["data"]["token.key"]
        sources |= {
            "origin": certificate(folder, "origin", "origin", *SERVER),
            "relay": certificate(folder, "relay", "relay", *SERVER),
            "relay-client": certificate(folder, "relay-client", "slurm-status-relay", CLIENT),
            "slurm-status-relay-token": {"token.key": base64.b64decode(token_key)},
            "munge": {"munge.key": (cluster.dir / "munge.key").read_bytes()},
            "slurm": {
                "slurm.conf": slurm_conf.replace(
                    str(cluster.munge_socket), "/run/munge/munge.socket.2"
                )
            },
        }

        def start(kind, role, user, upstream=0):
            spec = objects[kind, f"slurm-status-{role}"]["spec"]["template"]["spec"]
            return Pod(stack, spec, sources, user, folder / role, upstream)

        origin = start("StatefulSet", "origin", operator)
        relay = start("Deployment", "relay", relay_user, origin.grpc)
        env = clean_environment() | {
            "SLURM_STATUS_ADDRESS": f"127.0.0.1:{relay.grpc}",
            "SLURM_STATUS_CA": str(folder / "ca.crt"),
            "SLURM_STATUS_CERT": str(folder / "owner.crt"),
            "SLURM_STATUS_KEY": str(folder / "owner.key"),
        }
        job = cluster.sbatch(script="true", user=owner)
        ending = json.loads(run(program("bin/statusctl"), "wait", "--json", job, env=env).stdout)
    assert (ending["state"], ending["user"]) == ("COMPLETED", owner.name)


@pytest.fixture
def kubernetes(tmp_path):
    """A private API server. Yields its kubeconfig, and a function that calls it."""
    etcd_port, peer_port, port = free_port(), free_port(), free_port()
    certificate(tmp_path, "ca", "test CA")
    certificate(tmp_path, "api", "api", *SERVER)
    certificate(tmp_path, "admin", "admin/O=system:masters", CLIENT)
    server, store = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{etcd_port}"
    context = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    context.load_cert_chain(tmp_path / "admin.crt", tmp_path / "admin.key")

    def call(path, body=None):
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(server + path, data, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, context=context) as reply:
            return json.load(reply)

    def serving():
        with contextlib.suppress(OSError):
            return call("/api/v1/namespaces/default")

    etcd = ["etcd", f"--data-dir={tmp_path}/etcd", f"--listen-client-urls={store}"]
    etcd += [f"--advertise-client-urls={store}", f"--listen-peer-urls=http://127.0.0.1:{peer_port}"]
    api = ["kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}"]
    api += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]
    api += ["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"]
    api += [f"--tls-cert-file={tmp_path}/api.crt", f"--tls-private-key-file={tmp_path}/api.key"]
    api += [f"--client-ca-file={tmp_path}/ca.crt", f"--service-account-issuer={server}"]
    api += [f"--service-account-key-file={tmp_path}/api.crt"]
    api += [f"--service-account-signing-key-file={tmp_path}/api.key"]
    api += ["--disable-admission-plugins=ServiceAccount"]
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [
            {"name": "test", "cluster": {"server": server, "certificate-authority": "ca.crt"}}
        ],
        "users": [
            {"name": "test", "user": {"client-certificate": "admin.crt", "client-key": "admin.key"}}
        ],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    with contextlib.ExitStack() as stack:
        for command, ready in ((etcd, lambda: accepts(etcd_port)), (api, serving)):
            log = tmp_path / f"{command[0]}.log"
            daemon = Daemon(command[0], command, log_file=log, env=os.environ, ready=ready)
            stack.callback(daemon.kill)
            daemon.start()
        yield tmp_path / "kubeconfig", call


@pytest.mark.slow
def test_install_and_upgrade_on_a_real_api_server(kubernetes):
    kubeconfig, call = kubernetes
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    call("/api/v1/namespaces", {"metadata": {"name": "hpc", "labels": labels}})
    release = [f"--kubeconfig={kubeconfig}", "--namespace=hpc", "slurm-status"]
    token = "/api/v1/namespaces/hpc/secrets/slurm-status-relay-token"
    apps = "/apis/apps/v1/namespaces/hpc"

    helm("install", *release, values=[SECRETS])
    key, before = call(token)["data"], call(f"{apps}/statefulsets/slurm-status-origin")["spec"]
    changes = "origin.config.ttl=2s,relay.munge=true,relay.autoscaling.enabled=true"
    helm("upgrade", *release, values=[SECRETS, changes, "users.configMap=users"])

    origin = call(f"{apps}/statefulsets/slurm-status-origin")["spec"]
    assert origin["replicas"] == 1
    assert origin["template"]["metadata"] != before["template"]["metadata"]
    assert call(token)["data"] == key
    # No controller runs here to make the pods, so ask admission about them directly.
    origin["template"]["spec"]["volumes"].append({"name": "state", "emptyDir": {}})
    for spec in (origin, call(f"{apps}/deployments/slurm-status-relay")["spec"]):
        pod = {"metadata": {"name": "trial"}, "spec": spec["template"]["spec"]}
        assert call("/api/v1/namespaces/hpc/pods?dryRun=All", pod)["kind"] == "Pod"
