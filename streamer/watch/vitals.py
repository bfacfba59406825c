"""The service's own counters and health. The daemon writes them; `/metrics`, the probes and the page read them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from detectors.arrays import Floats

LATENCY_BOUNDS = np.array([0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, np.inf])


@dataclass
class Latency:
    """A histogram of seconds that takes a whole batch at once."""

    counts: Floats = field(default_factory=lambda: np.zeros(len(LATENCY_BOUNDS)))
    total: float = 0.0

    def observe(self, seconds: float, count: int) -> None:
        seconds = max(seconds, 0)  # another task's clock may be ahead of ours
        self.counts[np.searchsorted(LATENCY_BOUNDS, seconds)] += count
        self.total += seconds * count


@dataclass
class Vitals:
    """Counters grow only once their transaction has committed, so a recovery counts nothing twice."""

    ticks: int = 0
    skipped: int = 0
    evictions: int = 0
    recoveries: int = 0
    lag: dict[tuple[str, int], int] = field(default_factory=dict)  # by owned topic and partition
    latency: Latency = field(default_factory=Latency)
    last_commit: float | None = None  # Unix time
    last_snapshot: float | None = None
    # Each gives the reason why its probe should fail, or None.
    why_unhealthy: Callable[[], str | None] = lambda: None
    why_unready: Callable[[], str | None] = lambda: None
