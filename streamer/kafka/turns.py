"""How the tasks of one process take turns. They share an event loop, a computing thread and the interpreter's lock."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_STAND_STILL = 0.05  # seconds


class Turns:
    def __init__(self) -> None:
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._latest_job: concurrent.futures.Future[Any] | None = None
        self._commits: set[asyncio.Task[Any]] = set()

    async def compute(self, work: Callable[..., T], *arguments: object, is_short: bool = False) -> T:
        """
        Off the event loop, which must go on sending heartbeats while the kernels compile or a snapshot is packed.

        The loop stands still for a job's first moments. Running beside it, it would make the job wait for the
        interpreter's lock after each call into polars, and take three times as long. A job that is known to be short
        runs on the loop itself, since waking another core, whose cache is cold, would add half to its time.
        """
        is_free = self._latest_job is None or self._latest_job.done()
        if is_short and is_free:
            return work(*arguments)
        self._latest_job = job = self._thread.submit(work, *arguments)
        concurrent.futures.wait([job], _STAND_STILL if is_free else 0)
        return job.result() if job.done() else await asyncio.wrap_future(job)

    async def commit(self, transaction: Coroutine[Any, Any, T]) -> T:
        """Runs a transaction, to which the other tasks will `give_way`."""
        running = asyncio.create_task(transaction)
        self._commits.add(running)
        running.add_done_callback(self._commits.discard)
        return await running

    async def give_way(self, until: float) -> None:
        """A commit takes five round trips, and each would wait behind our steps. `until` is on the monotonic clock."""
        if self._commits and (left := until - time.monotonic()) > 0:
            await asyncio.wait(self._commits, timeout=left)
