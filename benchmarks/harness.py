"""What the speed benchmarks share. Each is a module with a `rows()` that yields `Row`s."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One job, done by us and by a peer in the same run. `mark` is the least speed-up that we accept."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    mark: float | None = None

    @property
    def speedup(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


def best_time(work: Callable[[], object], seconds: float = 0.3) -> float:
    """The shortest of the runs that fit in `seconds`, at least two, after one that warms up."""
    work()
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
