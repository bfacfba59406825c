"""Sharing a compiled job among threads. Each result is computed alone, so their number changes nothing."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba

from detectors.arguments import as_whole

_CORES: int = numba.config.NUMBA_NUM_THREADS
_WORTH_A_THREAD = 2_000_000  # multiply-adds: fewer take about as long as waking one


def share(work: Callable[[int, int], object], parts: int, operations: int, threads: int | None) -> None:
    """Call `work(worker, workers)` once on each of as many threads as a job of `parts` parts is worth."""
    allowed = _CORES if threads is None else as_whole(threads, "threads", 1)
    workers = min(allowed, parts, operations // _WORTH_A_THREAD) or 1
    others = [_pool().submit(work, worker, workers) for worker in range(1, workers)]
    work(0, workers)
    for other in others:
        other.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="signatures")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads
