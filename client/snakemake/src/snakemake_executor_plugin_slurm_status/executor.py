"""Replaces the stock executor's polling. Submitting and cancelling stay as they are."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from snakemake_executor_plugin_slurm import Executor as SlurmExecutor
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

# Snakemake imports every plugin on every start, in each job too, so gRPC is loaded on first use.
if TYPE_CHECKING:
    from slurm_status import JobResult

    from .feed import Feed

# The longest pause between checks when no event comes, as when the stream is down.
_IDLE_SECONDS = 10
# Jobs that end together are checked together.
_GATHER_SECONDS = 0.1


def _cluster(info: SubmittedJobInfo) -> str | None:
    resources = info.job.resources
    named = resources.get("cluster") or resources.get("clusters") or resources.get("slurm_cluster")
    return str(named) if named else None


def _describe(result: JobResult) -> str:
    job = result.job
    if job is None or result.message:
        return f"SLURM-job '{result.key}' is gone and its result is unknown: {result.message}. "
    cause = f"signal {job.signal}" if job.signal else f"exit code {job.exit_code}"
    reason = f" Reason: {job.reason}." if job.reason else ""
    return f"SLURM-job '{result.key}' failed, SLURM status is: '{job.state}' ({cause}).{reason} "


class Executor(SlurmExecutor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any) -> None:
        # The base class starts the thread that reads these.
        self._feeds: dict[str | None, Feed] = {}
        self._woken = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._next_poll: float | None = None
        self._warned = False
        super().__init__(workflow, logger)

    async def _wait_for_jobs(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            await super()._wait_for_jobs()
        finally:
            for feed in self._feeds.values():
                await feed.close()

    def _wake(self) -> None:
        if self._loop:
            with contextlib.suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(self._woken.set)

    def report_job_submission(self, job_info: SubmittedJobInfo, register_job: bool = True) -> None:
        super().report_job_submission(job_info, register_job=register_job)
        self._wake()

    def shutdown(self) -> None:
        with self.lock:
            self.wait = False
        self._wake()
        super().shutdown()

    async def sleep(self) -> None:
        until_poll = self._next_poll - time.monotonic() if self._next_poll else _IDLE_SECONDS
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), min(until_poll, _IDLE_SECONDS))
        await asyncio.sleep(_GATHER_SECONDS)
        self._woken.clear()

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        by_cluster: dict[str | None, list[SubmittedJobInfo]] = {}
        for info in active_jobs:
            by_cluster.setdefault(_cluster(info), []).append(info)
        unserved = []
        for cluster, infos in by_cluster.items():
            results = await self._ask(cluster, [info.external_jobid for info in infos])
            for info in infos:
                if info.external_jobid not in results:
                    unserved.append(info)
                elif not self._report_if_over(info, results[info.external_jobid]):
                    yield info
        for info in await self._poll_if_due(unserved):
            yield info

    async def _ask(self, cluster: str | None, ids: list[str]) -> dict[str, JobResult]:
        import slurm_status

        from .feed import Feed

        try:
            if cluster not in self._feeds:
                self._feeds[cluster] = Feed(cluster, self.run_uuid, self._wake)
            results = await self._feeds[cluster].results(ids)
            problem = "" if len(results) == len(ids) else "the proxy does not know this run's jobs"
        except slurm_status.Error as error:
            results, problem = {}, str(error)
        if problem and not self._warned:
            self._warned = True
            self.logger.warning(f"slurm-status: {problem}. Polling Slurm until that changes.")
        return results

    async def _poll_if_due(self, jobs: list[SubmittedJobInfo]) -> list[SubmittedJobInfo]:
        """Check jobs the stock way, at its pace, and return those that are still active.

        The first poll is a whole interval away, so a restart of the proxy costs Slurm nothing.
        """
        if not jobs:
            self._next_poll = None
        elif self._next_poll is None:
            interval = self.workflow.executor_settings.init_seconds_before_status_checks
            self.next_seconds_between_status_checks = interval
            self._next_poll = time.monotonic() + interval
        elif time.monotonic() >= self._next_poll:
            jobs = [info async for info in super().check_active_jobs(jobs)]
            self._next_poll = time.monotonic() + self.next_seconds_between_status_checks
        return jobs

    def _report_if_over(self, info: SubmittedJobInfo, result: JobResult) -> bool:
        from slurm_status import JobState, settled, succeeded

        if result.job and result.job.state == JobState.NODE_FAIL and result.job.nodes:
            self._failed_nodes.add(result.job.nodes)
        if not settled(result):
            return False
        log = info.aux["slurm_logfile"]
        if not succeeded(result):
            self.report_job_error(info, msg=_describe(result), aux_logs=[str(log)])
            return True
        self.report_job_success(info)
        if not self.workflow.executor_settings.keep_successful_logs:
            try:
                log.unlink(missing_ok=True)
            except OSError as error:
                self.logger.warning(f"Could not remove SLURM log file {log}: {error}")
        return True
