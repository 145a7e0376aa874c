"""MUNGE logins, tokens, certificates and portals: what is let in, and what is refused."""

import contextlib
import hashlib
import os
import signal
import socket
import ssl
import stat
import time

import grpc
import pytest

from cluster import Cluster, Proxy, program, run, wait_for
from cluster.api import Api, Outcome, Watch, method
from cluster.clock import FakeClock

Code = grpc.StatusCode
YEAR = 365 * 86400


@pytest.fixture(scope="module")
def cluster():
    with Cluster(conf=["PrivateData=jobs"], accounting=False) as started:
        yield started


@pytest.fixture(scope="module")
def proxy(cluster):
    flags = ["--portals", "web", "--operator-portals", "admin-web", "--relays", "mirror"]
    with Proxy(cluster, *flags) as started:
        yield started


@pytest.fixture(scope="module")
def other_proxy(cluster):
    with Proxy(cluster) as started:
        yield started


@pytest.fixture(scope="module")
def secret(cluster, users):
    """A job that only the first user and operators may see."""
    return cluster.sbatch("--hold", user=users[0])


class Client:
    """A TLS connection that presents only what it is given."""

    def __init__(self, proxy, certificate=(), token=None, act_as=None, ca=None):
        chain, key = [path.read_bytes() for path in certificate] or (None, None)
        credentials = grpc.ssl_channel_credentials((ca or proxy.ca).read_bytes(), key, chain)
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.secure_channel(proxy.tls_address, credentials, options)
        self.headers = [("authorization", f"Bearer {token}")] if token else []
        self.headers += [("slurm-status-user", str(act_as))] if act_as else []

    def call(self, name, **fields):
        return method(self.channel, name)(fields, metadata=self.headers, timeout=90)

    def whoami(self):
        return self.call("StatusService.GetStatus").caller

    def sees(self, job):
        return self.call("JobService.GetJobs", ids=[job]).results[0].outcome == Outcome.FOUND

    def watch(self, job):
        stub = method(self.channel, "JobService.WatchJobs")
        return Watch(stub({"ids": [job]}, metadata=self.headers))

    def token(self, seconds=0):
        return self.call("AuthService.IssueToken", lifetime_seconds=seconds)


@contextlib.contextmanager
def refused(code, text=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code() == code, caught.value.details()
    assert text in caught.value.details()


def served_certificate(proxy, ca=None, name="127.0.0.1"):
    context = ssl.create_default_context(cafile=ca or proxy.ca)
    context.set_alpn_protocols(["h2"])
    with (
        socket.create_connection(("127.0.0.1", proxy.port)) as plain,
        context.wrap_socket(plain, server_hostname=name) as secure,
    ):
        return hashlib.sha256(secure.getpeercert(True)).hexdigest()


def credential(proxy, user, *options, certificate=None, nonce=None, payload=None, restrict=True):
    challenge = Client(proxy).call("AuthService.GetChallenge")
    parts = [certificate or served_certificate(proxy), nonce or challenge.nonce]
    if payload is None:
        payload = ":".join(["slurm-status-login", *parts])
    options += (f"--restrict-uid={challenge.uid}",) if restrict else ()
    options += () if "--socket" in options else ("--socket", proxy.cluster.munge_socket)
    return run("munge", *options, input=payload, user=user).stdout.strip()


def log_in(proxy, text):
    return Client(proxy).call("AuthService.ExchangeMunge", credential=text).token


def altered(text, at):
    return text[:at] + ("B" if text[at] == "A" else "A") + text[at + 1 :]


def issue(proxy, name, *options):
    prefix = proxy.dir / f"issued-{os.urandom(4).hex()}"
    arguments = ["--state-dir", proxy.state_dir, "--issue-cert", name, "--cert-out", prefix]
    run(proxy.program, *arguments, *options, env=proxy.environment)
    return prefix.with_suffix(".pem"), prefix.with_suffix(".key")


def hang_up(proxy):
    os.kill(proxy.pids()[0], signal.SIGHUP)


def test_munge_login_works_once(proxy, users, secret):
    text = credential(proxy, users[0])
    token = log_in(proxy, text)
    assert Client(proxy, token=token).whoami() == users[0].name
    assert Client(proxy, token=token).sees(secret)
    with refused(Code.UNAUTHENTICATED, "Replayed"):
        log_in(proxy, text)
    assert token not in proxy.log()
    assert text not in proxy.log()


def test_statusctl_logs_in_with_only_the_address_and_ca(proxy, users, secret):
    env = {"SLURM_STATUS_ADDRESS": proxy.tls_address, "SLURM_STATUS_CA": str(proxy.ca)}
    assert proxy.statusctl("get", secret, env=env, user=users[0]).returncode == 0
    assert proxy.statusctl("get", secret, env=env, user=users[1]).returncode == 3


def test_statusctl_renews_its_login_under_a_wait(cluster, users):
    job = cluster.sbatch(script="sleep 7", user=users[0])
    with Proxy(cluster, "--token-lifetime", "3s") as proxy:
        env = {"SLURM_STATUS_ADDRESS": proxy.tls_address, "SLURM_STATUS_CA": str(proxy.ca)}
        done = proxy.statusctl("wait", job, env=env, user=users[0])
    assert done.returncode == 0, done.stderr


def test_bad_munge_credentials_are_refused(proxy, other_proxy, users):
    user = users[0]
    expiring, made = credential(proxy, user, "--ttl=1"), time.time()
    foreign_nonce = Client(other_proxy).call("AuthService.GetChallenge").nonce
    for text, cause in [
        (altered(credential(proxy, user), 60), "MUNGE refused"),
        ("not a credential", "MUNGE refused"),
        ("x" * 5000, "longer than"),
        (credential(proxy, user, restrict=False), "must be restricted"),
        # Slurm's carry a hash of the message, or nothing.
        (credential(proxy, user, payload="\x02" + "h" * 32, restrict=False), "not made for"),
        (credential(proxy, user, payload=""), "not made for"),
        # What a server gets when it passes this one's challenge on to its own client.
        (credential(proxy, user, certificate=served_certificate(other_proxy)), "another TLS"),
        (credential(proxy, user, nonce=foreign_nonce), "another server process"),
    ]:
        with refused(Code.UNAUTHENTICATED, cause):
            log_in(proxy, text)
    wait_for(lambda: time.time() > made + 2.1)
    with refused(Code.UNAUTHENTICATED, "Expired"):
        log_in(proxy, expiring)


def test_credential_under_another_munge_key_is_refused(proxy, users):
    with Cluster(accounting=False) as foreign:
        text = credential(proxy, users[0], "--socket", foreign.munge_socket)
    with refused(Code.UNAUTHENTICATED, "Invalid credential"):
        log_in(proxy, text)


def test_slurm_cannot_read_our_credential(proxy, users):
    socket_option = f"--socket={proxy.cluster.munge_socket}"
    done = run("unmunge", socket_option, input=credential(proxy, users[0]), check=False)
    assert "Unauthorized" in done.stdout + done.stderr


def test_frozen_munged_fails_only_logins(proxy, users):
    text = credential(proxy, users[0])
    known = Client(proxy, proxy.certificate(users[0]))
    known.whoami()
    with proxy.cluster.munged.frozen():
        stub = method(Client(proxy).channel, "AuthService.ExchangeMunge")
        login = stub.future({"credential": text}, timeout=90)
        assert known.whoami() == users[0].name
        assert login.code() == Code.UNAVAILABLE
        assert "munged" in login.details()


def test_no_credential_and_plaintext_are_refused(proxy):
    with refused(Code.UNAUTHENTICATED, "no credential"):
        Client(proxy).whoami()
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(proxy.tls_address, options) as plain, refused(Code.UNAVAILABLE):
        method(plain, "AuthService.GetChallenge")({}, timeout=90)


def test_bad_tokens_are_refused(proxy, other_proxy, users):
    token = Client(proxy, proxy.certificate(users[0])).token().token
    assert Client(proxy, token=token).whoami() == users[0].name
    foreign = Client(other_proxy, other_proxy.certificate(users[0])).token().token
    client = Client(proxy)
    for bad in [foreign, token[:-1], token + "A", *(altered(token, i) for i in range(len(token)))]:
        client.headers = [("authorization", f"Bearer {bad}")]
        with refused(Code.UNAUTHENTICATED, "not issued by this server"):
            client.whoami()


def test_token_cannot_be_stretched(proxy, users):
    client = Client(proxy, proxy.certificate(users[0]))
    with refused(Code.INVALID_ARGUMENT, "token-lifetime"):
        client.token(10**7)
    first = client.token(600)
    assert Client(proxy, token=first.token).token(7200).expire_time == first.expire_time


@pytest.mark.parametrize("kind", ["token", "certificate"])
def test_stream_ends_with_its_credential(proxy, users, secret, kind):
    def start():
        if kind == "token":
            token = Client(proxy, proxy.certificate(users[0])).token(3).token
            client = Client(proxy, token=token)
        else:
            client = Client(proxy, issue(proxy, users[0], "--cert-lifetime", "3s"))
        watch = client.watch(secret)
        wait_for(lambda: not watch.open, "the stream to end")
        return watch.messages and (client, watch)  # On a slow machine it may expire unused.

    client, watch = wait_for(start)
    assert watch.call.code() == Code.UNAUTHENTICATED
    with refused(Code.UNAUTHENTICATED, "expired"):
        client.whoami()


def test_token_from_statusctl_outlasts_a_restart(other_proxy, users):
    token = other_proxy.statusctl("token", user=users[1], check=True).stdout.strip()
    other_proxy.restart()
    assert Client(other_proxy, token=token).whoami() == users[1].name


def test_bad_certificates_are_refused(proxy, other_proxy, users):
    with refused(Code.UNAVAILABLE):
        Client(proxy, other_proxy.certificate(users[0])).whoami()
    with refused(Code.UNAUTHENTICATED, "not a user"):
        Client(proxy, proxy.certificate("no-such-user")).whoami()


def test_users_certificate_cannot_serve(proxy):
    certificate, _ = proxy.certificate("localhost")
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", proxy.ca, "-purpose"]
    assert run(*verify, "sslclient", certificate, check=False).returncode == 0
    assert run(*verify, "sslserver", certificate, check=False).returncode != 0


def test_portal_acts_for_users_but_never_as_operator(proxy, users, secret):
    web = proxy.certificate("web")
    assert Client(proxy, web, act_as=users[0]).sees(secret)
    assert not Client(proxy, web, act_as=users[1]).sees(secret)
    for root in ("root", "0"):
        as_root = Client(proxy, web, act_as=root)
        assert not as_root.sees(secret)
        assert not Client(proxy, token=as_root.token().token).sees(secret)
    assert Client(proxy, proxy.certificate("admin-web"), act_as="root").sees(secret)
    with refused(Code.UNAUTHENTICATED, "must name its user"):
        Client(proxy, web).whoami()


def test_only_portals_act_for_others(proxy, users):
    own = proxy.certificate(users[1])
    for client in [
        Client(proxy, own, act_as=users[0]),
        Client(proxy, token=Client(proxy, own).token().token, act_as=users[0]),
        Client(proxy, proxy.certificate("mirror"), act_as=users[0]),
    ]:
        with refused(Code.PERMISSION_DENIED, "portals"):
            client.whoami()


def relay_of(proxy, name):
    cert, key = proxy.certificate(name)
    flags = ["--upstream", proxy.tls_address, "--upstream-ca", proxy.ca]
    flags += ["--upstream-cert", cert, "--upstream-key", key]
    return Proxy(None, *flags, "--munge-socket", proxy.cluster.munge_socket)


def test_relay_checks_the_origins_tokens_but_cannot_make_them(proxy, users, secret):
    tokens = [Client(proxy, proxy.certificate(user)).token().token for user in users[:2]]
    with relay_of(proxy, "mirror") as relay:
        assert [Client(relay, token=token).sees(secret) for token in tokens] == [True, False]
        relay.cluster = proxy.cluster
        text = credential(relay, users[0])
        with refused(Code.UNAUTHENTICATED, "another TLS"):
            log_in(proxy, text)
        token = log_in(relay, credential(relay, users[0]))
        assert Client(relay, token=token).sees(secret)
        with refused(Code.UNAUTHENTICATED, "not issued by this server"):
            Client(proxy, token=token).whoami()


def test_only_enrolled_names_may_relay(proxy, secret):
    with relay_of(proxy, "root") as relay, Api(relay) as api:
        wait_for(lambda: "relays" in relay.log(), "the origin's refusal")
        assert api.result(secret).outcome == Outcome.UNAVAILABLE


def test_relay_gets_no_token(proxy):
    with refused(Code.PERMISSION_DENIED, "relay"):
        Client(proxy, proxy.certificate("mirror")).token()


def test_secrets_have_safe_modes(proxy, users):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in proxy.state_dir.iterdir()}
    assert (modes["ca.pem"], modes["ca.key"], modes["token.key"]) == (0o644, 0o600, 0o600)
    assert stat.S_IMODE(proxy.certificate(users[0])[1].stat().st_mode) == 0o600
    assert "PRIVATE KEY" not in proxy.log()


def test_personal_proxy_serves_only_its_owner(cluster, users, secret):
    with Proxy(cluster, user=users[0]) as personal:
        assert Client(personal, token=log_in(personal, credential(personal, users[0]))).sees(secret)
        with refused(Code.PERMISSION_DENIED, "personal"):
            log_in(personal, credential(personal, users[1]))
        with refused(Code.PERMISSION_DENIED, "personal"):
            Client(personal, personal.certificate(users[1])).whoami()


def test_generated_certificate_renews_under_an_open_stream(cluster, users, secret):
    flags = ["--tls-lifetime", "10s", "--tls-name", "status.example.org"]
    with Proxy(cluster, *flags) as proxy, Api(proxy, users[0]) as api:
        watch = api.watch(secret).synced()
        served = set()

        def has_renewed():
            # A daemon that is kept off the CPU may renew one so short-lived too late.
            with contextlib.suppress(ssl.SSLCertVerificationError):
                names = ("status.example.org", "localhost")
                served.update(served_certificate(proxy, name=name) for name in names)
            return len(served) > 1

        wait_for(has_renewed, "a renewal")
        cluster.run("scontrol", "update", f"job={secret}", "name=renewed")
        watch.until(secret, name="renewed")


def age_ca(proxy):
    """Leave the CA two days, as after nearly ten years. Return a client's copy of that one."""
    old = proxy.dir / "old-ca.pem"
    key = proxy.state_dir / "ca.key"
    run("openssl", "x509", "-in", proxy.ca, "-signkey", key, "-days", 2, "-out", old)
    proxy.ca.write_bytes(old.read_bytes())
    assert not lasts_years(proxy.ca)
    return old


def lasts_years(ca):
    return run("openssl", "x509", "-in", ca, "-checkend", 9 * YEAR, check=False).returncode == 0


def test_ca_is_extended_at_start_and_all_that_it_signed_stays_valid(cluster, users):
    with Proxy(cluster) as proxy:
        certificate = proxy.certificate(users[0])
        proxy.stop()
        old = age_ca(proxy)
        proxy.start()
        assert lasts_years(proxy.ca)
        assert "renewed the CA" in proxy.log()
        for ca in (old, proxy.ca):
            assert Client(proxy, certificate, ca=ca).whoami() == users[0].name

        age_ca(proxy)
        proxy.certificate(users[1])
        assert lasts_years(proxy.ca), "--issue-cert extends it too"


@pytest.mark.no_sanitizer  # A sanitizer's runtime must be the first library loaded.
@pytest.mark.usefixtures("users")
def test_ca_is_extended_by_a_running_daemon(cluster):
    clock = FakeClock(cluster)
    with Proxy(cluster, env=clock.env) as proxy:
        first = proxy.ca.read_text()
        clock.jump("+9y")
        wait_for(lambda: "new TLS certificates" in proxy.log(), "a renewal")
        assert proxy.ca.read_text() != first
        assert stat.S_IMODE(proxy.ca.stat().st_mode) == 0o644
        shown = ssl.get_server_certificate(("127.0.0.1", proxy.port))
        then = ["-attime", int(time.time()) + 9 * YEAR + 86400]
        for ca in (proxy.ca, cluster.write("first-ca.pem", first)):
            run("openssl", "verify", *then, "-CAfile", ca, input=shown)


def test_given_certificate_reloads_under_an_open_stream(cluster, users, secret):
    def make(name):
        cert, key = cluster.dir / f"{name}.pem", cluster.dir / f"{name}.key"
        options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=s"
        names = "subjectAltName=IP:127.0.0.1"
        run("openssl", "req", *options.split(), "-addext", names, "-out", cert, "-keyout", key)
        key.chmod(0o644)  # The daemon reads it again as an unprivileged account.
        return cert, key

    (cert, key), (new_cert, new_key) = make("server"), make("next")
    with Proxy(cluster, "--tls-cert", cert, "--tls-key", key) as proxy:
        assert not proxy.ca.exists()
        token = proxy.statusctl("token", user=users[0], check=True).stdout.strip()
        watch = Client(proxy, token=token, ca=cert).watch(secret).synced()
        first = served_certificate(proxy, cert)

        key.write_bytes(new_key.read_bytes())
        hang_up(proxy)
        wait_for(lambda: "is not the key of" in proxy.log(), "a complaint")
        assert served_certificate(proxy, cert) == first

        cert.write_bytes(new_cert.read_bytes())
        hang_up(proxy)
        wait_for(lambda: "new TLS certificates" in proxy.log(), "the reload")
        assert served_certificate(proxy, new_cert) != first
        cluster.run("scontrol", "update", f"job={secret}", "name=reloaded")
        watch.until(secret, name="reloaded")


def test_issue_cert_names_what_is_wrong(proxy):
    daemon = [program("bin/slurm-statusd"), "--state-dir", proxy.state_dir]
    for arguments, cause in [
        (["--issue-cert", "a"], "go together"),
        (["--issue-cert", "a" * 100, "--cert-out", proxy.dir / "long"], "too long"),
        (["--issue-cert", "a", "--cert-out", proxy.dir / "none/a"], "No such file"),
    ]:
        done = run(*daemon, *arguments, env=proxy.environment, check=False)
        assert done.returncode != 0
        assert cause in done.stderr
