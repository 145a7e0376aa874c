"""Promise 6: streams lose no ending."""

import re
import signal
from pathlib import Path

import grpc
import pytest

from cluster import Proxy, wait_for
from cluster.api import Api, Outcome, State, Watch, method, open_channel
from cluster.process import is_alive, signal_all


def named(name):
    return {"names": [name]}


def test_a_watch_sends_a_snapshot_a_marker_changes_and_heartbeats(cluster, api):
    job = cluster.sbatch_gated("--hold")
    watch = api.watch(job).synced()
    cluster.run("scontrol", "release", job)
    watch.until(job, state=State.RUNNING)
    cluster.open_gate(job)
    assert watch.ending(job).state == State.COMPLETED
    watch.wait(lambda: watch.events()[-1] == "heartbeat", "a heartbeat")

    events = " ".join(watch.events()) + " "
    assert re.fullmatch("start (changes )+synced (changes |heartbeat )+", events)
    states = [result.job.state for result in watch.results(job)]
    assert states == sorted(states)
    assert states[0] == State.PENDING
    assert all(message.HasField("freshness") for message in watch.messages[1:])


def test_a_filter_follows_later_jobs_and_no_others(cluster, api):
    watch = api.watch(filter=named("later")).synced()
    cluster.sbatch("--job-name=other", script="true")
    jobs = [cluster.sbatch("--job-name=later", script=f"exit {code}") for code in range(5)]
    assert [watch.ending(job).exit_code for job in jobs] == list(range(5))
    assert {result.key for result in watch.results()} == set(jobs)


def test_a_job_that_stops_matching_is_removed(cluster, api):
    job = cluster.sbatch("--hold", "--job-name=leaving")
    watch = api.watch(filter=named("leaving")).synced()
    cluster.run("scontrol", "update", f"job={job}", "name=left")
    assert not watch.until(job, lambda result: result.outcome == Outcome.REMOVED).job.final


def test_a_cursor_resumes_with_only_what_changed(cluster, api):
    ended, unchanged = (cluster.sbatch("--hold", "--job-name=resume") for _ in range(2))
    first = api.watch(filter=named("resume")).synced()
    first.close()
    cluster.run("scancel", ended)
    new = cluster.sbatch("--hold", "--job-name=resume")

    second = api.watch(filter=named("resume"), cursor=first.cursor).synced()
    assert second.messages[0].start.resumed
    assert second.ending(ended).state == State.CANCELLED
    assert second.results(new)
    assert not second.results(unchanged)


def test_a_cursor_of_another_process_or_of_nonsense_gets_a_new_snapshot(cluster, api):
    job = cluster.sbatch("--hold", "--job-name=foreign")
    with Proxy(cluster) as other, Api(other) as other_api:
        foreign = other_api.watch(filter=named("foreign")).synced().cursor
    assert foreign
    for cursor in (foreign, "nonsense"):
        watch = api.watch(filter=named("foreign"), cursor=cursor).synced()
        assert not watch.messages[0].start.resumed
        assert watch.messages[0].start.message
        assert watch.results(job)


def test_a_reader_that_stalls_slows_nobody_and_gets_every_ending(cluster, proxy, api):
    jobs = [cluster.sbatch("--hold") for _ in range(60)]
    request = {"ids": jobs}
    tiny_window = {"http2.bdp_probe": 0, "http2.lookahead_bytes": 1024}
    with open_channel(proxy, **tiny_window) as channel:
        unread = method(channel, "JobService.WatchJobs")(request)
        prompt = api.watch(*jobs).synced()
        rounds = 8
        for round_ in range(rounds):
            name = f"{round_}" * 900
            cluster.run("scontrol", "update", f"job={','.join(jobs)}", f"name={name}")
            api.get(*jobs, max_age={"ms": 0})
            prompt.until(jobs[-1], name=name)
        cluster.run("scancel", *jobs)
        assert all(prompt.ending(job) for job in jobs)

        slow = Watch(unread)
        assert {slow.ending(job).state for job in jobs} == {State.CANCELLED}
        assert len(slow.results(jobs[-1])) < rounds, "the proxy queued states instead of merging"


def test_sigterm_ends_streams_with_a_status_that_means_try_again(cluster):
    job = cluster.sbatch("--hold")
    with Proxy(cluster) as proxy, Api(proxy) as api:
        watch = api.watch(job).synced()
        processes = proxy.pids()
        assert proxy.stop() == 0
        wait_for(lambda: not watch.open)
        assert watch.call.code() == grpc.StatusCode.UNAVAILABLE
        assert not re.search("Socket closed|reset", watch.call.details())
        assert not any(result.job.final for result in watch.results())
        wait_for(lambda: not any(map(is_alive, processes)))


@pytest.mark.parametrize("way", ["stopped", "killed"])
def test_statusctl_reports_an_ending_that_came_while_the_proxy_was_away(cluster, way):
    job = cluster.sbatch_gated(then="exit 3")
    with Proxy(cluster) as proxy:
        client = proxy.spawn_statusctl("watch", job, env=proxy.tls_env())
        assert job in client.stdout.readline()
        with getattr(proxy, way)():
            cluster.open_gate(job)
            cluster.wait_state(job, "FAILED")
        assert client.wait(90) == 1
        assert "FAILED" in client.stdout.read()


def test_a_killed_worker_is_replaced_and_no_stream_notices(cluster, proxy, api):
    job = cluster.sbatch("--hold")
    watch = api.watch(job).synced()
    assert "libslurm." not in Path(f"/proc/{proxy.pid}/maps").read_text()
    _daemon, _supervisor, *workers = proxy.pids()
    assert workers
    signal_all(workers, signal.SIGKILL)
    cluster.run("scancel", job)
    assert watch.ending(job).state == State.CANCELLED
