"""Jobs, clients and faults at once. CHAOS_SEED chooses the jobs and the faults."""

import contextlib
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos import checker, faults, workload
from chaos.clients import Poller, Watcher
from cluster import Cluster, Proxy, wait_for
from cluster.api import State

SEED = int(os.environ.get("CHAOS_SEED", "1"))


class Run:
    def __init__(self, stack, relays=0, conf=(), files=None):
        self.stack = stack
        self.rng = random.Random(SEED)
        cluster = Cluster(conf=[*workload.CONF, *conf], files=files, nodes=["n1 CPUs=256"])
        self.cluster = stack.enter_context(cluster)
        origin = stack.enter_context(Proxy(self.cluster))
        self.proxies = [origin]
        for number in range(relays):
            relay = Proxy(None, "--upstream", origin.address, listen=False)
            relay.name = f"relay {number}"
            self.proxies.append(stack.enter_context(relay))
        self.work = workload.Workload(self.cluster, random.Random(SEED))
        self.workload_lock = threading.Lock()
        self.observers = []
        self.faults_done = 0

    def observe(self, kind, *arguments):
        proxy = self.proxies[len(self.observers) % len(self.proxies)]
        observer = kind(proxy, f"{kind.__name__} {len(self.observers)}", *arguments)
        self.observers.append(observer)
        observer.start()
        self.stack.callback(observer.stop)

    def inject(self, count):
        rng = random.Random(SEED)
        names = ("slurmctld", "slurmdbd", "mariadb", "munged")
        daemons = [*(self.cluster.daemons[name] for name in names), *self.proxies]
        for daemon, way in faults.plan(daemons, count, rng):
            time.sleep(rng.uniform(0.5, 2))
            print(f"{time.time():.1f} {daemon.name} is {way}")
            faults.inject(self.cluster, daemon, way, rng.uniform(0.5, 4), self.workload_lock)
            self.cluster.slurmdbd.start()  # It may give up when its database goes.
            self.faults_done += 1

    def submit(self, jobs, watchers, fault_count, injecting):
        """Spread the jobs and the watchers evenly over the faults."""
        unwatched = []
        while self.work.job_count() < jobs or not injecting.done():
            due = 1 if injecting.done() else (self.faults_done + 1) / (fault_count + 1)
            with self.workload_lock:
                if self.work.job_count() < jobs * due and (submission := self.work.submit()):
                    unwatched += submission.surviving
                self.work.tend()
            while unwatched and len(self.observers) < watchers * self.work.job_count() / jobs:
                older = self.rng.choice(self.work.submissions).surviving
                self.observe(Watcher, sorted({*unwatched, *older}))
                unwatched = unwatched[-1:]
            time.sleep(0.2)
        self.observe(Watcher, sorted({*unwatched, *self.work.submissions[0].surviving}))

    def violations(self, patience):
        """Let all jobs end, give the watchers time to hear of it, and check the history."""
        wait_for(self.work.tend, "all jobs to end", timeout=600)
        endings = self.work.endings()
        clients = [observer.client for observer in self.observers]

        def none_missed():
            return all(v.kind != checker.MISSED_ENDING for v in checker.check(clients, endings))

        with contextlib.suppress(TimeoutError):
            wait_for(none_missed, timeout=patience)
        seen = sum(len(client.sightings) for client in clients)
        print(f"{len(endings)} jobs, {len(clients)} clients, {seen} sightings")
        return checker.check(clients, endings)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as opened:
        yield opened


@pytest.mark.parametrize(
    ("jobs", "watchers", "fault_count"),
    [
        pytest.param(200, 20, 7, id="short", marks=pytest.mark.timeout(900)),
        pytest.param(2000, 200, 63, id="full", marks=[pytest.mark.slow, pytest.mark.timeout(3600)]),
    ],
)
def test_no_promise_breaks(stack, jobs, watchers, fault_count):
    run = Run(stack, relays=2)
    for number in range(len(run.proxies)):
        run.observe(Watcher)
        run.observe(Poller, run.work.submissions, random.Random(SEED + number))
    with ThreadPoolExecutor(1) as injector:
        injecting = injector.submit(run.inject, fault_count)
        run.submit(jobs, watchers + len(run.observers), fault_count, injecting)
        injecting.result()
    violations = run.violations(patience=150)
    assert not violations, "\n".join(map(str, violations[:20]))
    assert sum(isinstance(observer, Watcher) for observer in run.observers) >= watchers


class Credulous(Watcher):
    """Stands for a proxy that calls any end state final, even while the job is COMPLETING."""

    def record(self, results):
        for result in results:
            result.job.final = result.job.state > State.SUSPENDED
        super().record(results)


class Forgetful(Watcher):
    """Stands for a proxy that loses endings."""

    def record(self, results):
        super().record([result for result in results if not result.job.final])


@pytest.mark.no_sanitizer
def test_a_run_fails_when_a_promise_is_broken_on_purpose(stack):
    epilog = "#!/bin/sh\nuntil [ -e {dir}/seen ]; do /bin/sleep 0.2; done\n"
    run = Run(stack, conf=["Epilog={dir}/epilog"], files={"epilog": epilog})
    job = run.cluster.sbatch("--requeue", script='[ -n "$SLURM_RESTART_COUNT" ] || exit 42')
    for kind in (Watcher, Credulous, Forgetful):
        run.observe(kind, [job])
    wait_for(lambda: any(seen.final for seen in run.observers[1].client.sightings))
    run.cluster.write("seen", "")
    wait_for(run.work.tend)
    for observer in run.observers[:2]:
        wait_for(lambda o=observer: any(s.final and s.restarts for s in o.client.sightings))

    found = {(violation.client, violation.kind) for violation in run.violations(patience=0)}
    assert found >= {("Credulous 1", checker.FALSE_ENDING), ("Forgetful 2", checker.MISSED_ENDING)}
    assert "Watcher 0" not in dict(found)
