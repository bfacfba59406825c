"""What the speed benchmarks share. Each is a module with a `rows()` that yields `Row`s."""

import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
BYTES = {"GB": 1e9, "MB": 1e6, "KB": 1e3, "B": 1}


class Row(NamedTuple):
    """One job's cost, to us and to a peer in the same run. `mark` is the least gain that we accept."""

    job: str
    cost: float
    peer: str = ""
    peer_cost: float | None = None
    mark: float | None = None
    unit: dict[str, float] = SECONDS

    @property
    def gain(self) -> float | None:
        return None if self.peer_cost is None else self.peer_cost / self.cost

    @property
    def is_missed(self) -> bool:
        return self.mark is not None and bool(self.gain < self.mark)

    def __str__(self) -> str:
        peer = "" if self.peer_cost is None else f"{self.peer}: {self._shown(self.peer_cost)}"
        gain, mark = ("" if ratio is None else f"{_rounded(ratio)}×" for ratio in (self.gain, self.mark))
        return f"| {self.job} | {self._shown(self.cost)} | {peer} | {gain} | {mark}{' missed' * self.is_missed} |"

    def _shown(self, cost: float) -> str:
        name = next((name for name, size in self.unit.items() if cost >= size), list(self.unit)[-1])
        return f"{_rounded(cost / self.unit[name])} {name}"


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def best_time(work: Callable[[], object], seconds: float = 0.3) -> float:
    """The shortest of the runs that fit in `seconds`, at least two, after one that warms up."""
    work()
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process_time(*command: object, **options: object) -> float:
    return best_time(partial(subprocess.run, list(map(str, command)), check=True, capture_output=True, **options))
