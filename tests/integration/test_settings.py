"""The daemon's flags and config file."""

import pytest

from cluster import Proxy, program, run

CLEAN = "[statusd]\nttl = 2500ms\nbudget = 7\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "  [statusd]  \n\n\t ttl=2.5 s \t\nbudget   =  7   # percent\n",
        'TTL = "2500ms"\nbudget = 7',
    ],
    ids=["clean", "windows", "spaces", "no-section"],
)
def test_a_file_reads_the_same_however_it_was_saved(cluster, text):
    config = cluster.dir / "statusd.conf"
    config.write_bytes(text.encode())
    with Proxy(cluster, "--config", config, listen=False) as proxy:
        status = proxy.json("status")[0]
    assert (status["ttl_ms"], round(status["budget_percent"])) == (2500, 7)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"ttll = 1s\n", [], "unknown key 'ttll'"),
        (b"[other]\nttl = 1s\n", [], "unknown section [other]"),
        (b"ttl = 5\n", [], "ttl: '5' is not a duration"),
        (b"ttl 1s\n", [], "ttl 1s"),
        (CLEAN.encode("utf-16"), [], "save it as UTF-8"),
        (b"", ["--budget", "0"], "--budget: '0' is not a whole number from 1 to 100"),
        (b"", ["--frobnicate"], "unknown flag --frobnicate"),
        (b"", ["--ttl"], "--ttl needs a value"),
    ],
)
def test_a_fault_gets_one_line_that_names_it(tmp_path, content, flags, cause):
    config = tmp_path / "statusd.conf"
    config.write_bytes(content)
    done = run(program("bin/slurm-statusd"), "--config", config, *flags, check=False)
    assert done.returncode == 2
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("address", ["7443", "host:", "host:0", "host:70000", "https://host:7443"])
def test_a_bad_listen_address_is_named_even_by_check(address):
    done = run(program("bin/slurm-statusd"), "--check", "--listen", address, check=False)
    assert done.returncode == 1
    assert f"'{address}' is not HOST:PORT" in done.stderr


def test_a_second_daemon_leaves_the_first_alone(proxy):
    for flags in (["--state-dir", proxy.state_dir], ["--state-dir", proxy.dir / "other"]):
        command = [proxy.program, "--socket", proxy.socket, *flags]
        done = run(*command, env=proxy.environment, check=False)
        assert done.returncode == 1
        assert "stop " in done.stderr
    assert proxy.statusctl("status").returncode == 0
