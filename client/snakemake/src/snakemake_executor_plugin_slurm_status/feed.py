"""One cluster's view of one workflow run."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import slurm_status
from slurm_status import JobResult, Outcome

_RETRY_SECONDS = 5


class Feed:
    """Follows the run's jobs on one stream, and calls `wake` when one of them may have ended.

    The verdicts are then read by id, since only that covers a task cancelled inside its array's
    pending range, and a job that came and went while the proxy was away.
    """

    def __init__(self, cluster: str | None, run_name: str, wake: Callable[[], None]) -> None:
        self._client = slurm_status.AsyncClient(cluster=cluster, timeout=10)
        self._run_name = run_name
        self._wake = wake
        self._knows_run = False
        self._task = asyncio.create_task(self._follow())

    async def _follow(self) -> None:
        run = slurm_status.JobFilter(mine=True, names=[self._run_name], all_partitions=True)
        while True:
            # `results` meets the same error, and its caller reports it.
            with contextlib.suppress(slurm_status.Error):
                async for update in self._client.updates(filter=run, fields="id"):
                    self._knows_run |= bool(update.results)
                    if any(self._is_ending(result) for result in update.results):
                        self._wake()
            await asyncio.sleep(_RETRY_SECONDS)

    @staticmethod
    def _is_ending(result: JobResult) -> bool:
        return slurm_status.settled(result) or result.outcome == Outcome.REMOVED

    async def results(self, ids: Sequence[str]) -> dict[str, JobResult]:
        """Return the answers by id, less those that show the proxy to serve another cluster."""
        answers = {}
        for result in (await self._client.get(ids)).results:
            if result.job and result.job.name == self._run_name:
                self._knows_run = True
            if result.outcome == Outcome.UNAVAILABLE or (
                self._knows_run and result.outcome != Outcome.INVALID
            ):
                answers[result.key] = result
        return answers

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._client.close()
