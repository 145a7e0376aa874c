"""A portal's back end: one watch for each signed-in user, all on one connection.

Usage: portal.py USER...

It prints what a real portal would push to each user's browser. Give it a certificate whose name
is listed in the proxy's `portals`, in SLURM_STATUS_CERT and SLURM_STATUS_KEY.
"""

import asyncio
import json
import sys

from slurm_status import AsyncClient, Error, JobFilter, Outcome


def push(user: str, **event: object) -> None:
    print(json.dumps({"user": user, **event}), flush=True)


async def follow(portal: AsyncClient, user: str) -> None:
    was_live = False
    try:
        # The proxy applies this user's rights, so the portal needs no access rules of its own.
        async for update in portal.as_user(user).updates(filter=JobFilter(mine=True)):
            for result in update.results:
                if result.outcome == Outcome.REMOVED or result.job is None:
                    push(user, drop=result.key)
                else:
                    push(user, id=result.key, state=result.job.state, final=result.job.final)
            live = update.synced and update.freshness is not None and not update.freshness.stale
            if live != was_live:
                push(user, live=live)
            was_live = live
    except Error as error:
        push(user, error=str(error))


async def main(users: list[str]) -> None:
    async with AsyncClient() as portal, asyncio.TaskGroup() as sessions:
        for user in users:
            sessions.create_task(follow(portal, user))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
