"""What only shows with thousands of jobs or streams: sliced scans, a short budget, catching up."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Proxy, wait_for
from cluster.api import Api, State, method

JOBS = 2200
ACCOUNTING_LAG = 8  # seconds after which history can cover an instant at once


@pytest.fixture(scope="module")
def jobs(cluster):
    """Held, in order of id. Every hundredth is named `rare`."""
    names = "".join("rare\n" if number % 100 == 99 else "common\n" for number in range(JOBS))
    submit = ["sbatch", "--parsable", "--hold", "-J@", "--wrap=true"]
    return cluster.out("xargs", "-I@", *submit, input=names, timeout=600).split()


def test_lists_in_slices_are_whole_and_in_order(api, jobs):
    def pages(**request):
        ids, token = [], ""
        while True:
            page = api.call("JobService.ListJobs", page_token=token, fields=["id"], **request)
            ids += [job.id for job in page.jobs]
            if not (token := page.next_page_token):
                return ids

    cases = [
        ({}, jobs),
        ({"page_size": 1025}, jobs),
        ({"filter": {"mine": True, "names": ["RARE"]}, "page_size": 15}, jobs[99::100]),
        ({"job_ids": [int(job) for job in jobs[::-1] + jobs[:9]] + [999999]}, jobs),
    ]
    with ThreadPoolExecutor(8) as pool:
        asked = [(pool.submit(pages, **request), expected) for request, expected in cases * 4]
    for answer, expected in asked:
        assert answer.result() == expected


def test_a_snapshot_that_matches_little_is_whole_before_its_marker(api, jobs):
    for names, expected in (["rare"], jobs[99::100]), (["absent"], []):
        watch = api.watch(filter={"names": names}).synced()
        before = watch.messages[: watch.events().index("synced")]
        assert [result.key for message in before for result in message.changes.results] == expected


def test_thousands_of_closed_streams_give_their_places_back(proxy, jobs):
    with Api(proxy) as watcher, Api(proxy) as observer:
        wait_for(lambda: observer.status().streams == 0)
        call = method(watcher.channel, "JobService.WatchJobs")
        streams = [call({"ids": jobs[:1]}, wait_for_ready=True) for _ in range(1100)]
        assert all(next(stream).HasField("start") for stream in streams)
        assert observer.status().streams == len(streams)
        for stream in streams:
            stream.cancel()
        wait_for(lambda: observer.status().streams == 0)


def test_history_catches_up_without_reading_unchanged_held_jobs_again(cluster, jobs):
    def names_now():
        second = int(time.time()) + 1
        wait_for(lambda: time.time() > second + ACCOUNTING_LAG)

        def covered():
            done = proxy.statusctl("history", "--json", "--jobs", "--at", f"@{second}")
            return done.returncode == 0 and done.stdout

        return {job["id"]: job["name"] for job in map(json.loads, wait_for(covered).splitlines())}

    def queries():
        return cluster.dbd_rpc_counts()["DBD_GET_JOBS_COND"]

    cluster.wait_accounted(jobs[-1], "PENDING")
    wait_for(lambda: re.search(r"DBD Agent queue size: 0\b", cluster.out("sdiag")))
    with Proxy(cluster, "--history-retention", "1h") as proxy:
        assert list(names_now()) == jobs
        cluster.run("scontrol", "update", f"job={jobs[0]}", "Name=renamed")
        wait_for(lambda: cluster.out("sacct", "-nXP", "-oJobName", f"-j{jobs[0]}") == "renamed")
        before = queries()
        names = names_now()
        assert list(names) == jobs and names[jobs[0]] == "renamed"
        # The window, the endings and the one changed id. All the ids would take two queries.
        assert queries() - before == 3


@pytest.mark.slurm_versions
def test_accounting_points_at_endings_only_while_watches_starve(cluster, jobs):
    def queries():
        return cluster.dbd_rpc_counts()["DBD_GET_JOBS_COND"]

    def loads_by_id():
        return cluster.rpc_counts()["REQUEST_JOB_INFO_SINGLE"]

    with Proxy(cluster, "--budget", 100, "--ttl", "5s") as proxy, Api(proxy) as api:
        watch, before = api.watch(*jobs).synced(), queries()
        cluster.run("scancel", jobs[1])
        assert watch.ending(jobs[1]).state == State.CANCELLED
        assert queries() == before

    with Proxy(cluster, "--budget", 1, "--ttl", "100ms") as proxy, Api(proxy) as api:
        # Rounds load this many jobs by user or all at once, so only a hint loads one by its id.
        left = jobs[2:]
        watch, before = api.watch(*left).synced(), queries()
        wait_for(lambda: queries() > before)
        before = loads_by_id()

        def an_ending_was_looked_at():
            job = left.pop()
            cluster.run("scancel", job)
            assert watch.ending(job).state == State.CANCELLED
            return loads_by_id() > before

        wait_for(an_ending_was_looked_at)
