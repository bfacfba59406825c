"""The whole default detector, per bar, against pysiglib computing only the paper's MMD once a sub-path."""

from collections.abc import Iterator

import numpy as np
import pysiglib

from benchmarks.harness import Row, best_time
from benchmarks.markets import history, normal
from detectors import RegimeDetector

_STEPS = 7


def rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    x, y = (np.cumsum(random.normal(0, 0.3, (10, _STEPS + 1, 2)), axis=1) for _ in range(2))
    static = pysiglib.RBFKernel(1.0)
    peer = best_time(lambda: pysiglib.sig_mmd(x, y, dyadic_order=0, static_kernel=static, n_jobs=1)) / _STEPS
    for bars in 3000, 300_000:
        yield Row(f"Detector, a bar of {bars:,}", _bar_time(1, bars), "pysiglib sig_mmd", peer, mark=10)
    for assets in 2, 5, 20, 50:
        yield Row(f"Detector, a bar of {assets} assets", _bar_time(assets, 3000))

    detector, prices = RegimeDetector(), history(1, (normal(), 1000)).tolist()
    yield Row("Detector, update() of one bar", best_time(lambda: [detector.update(bar) for bar in prices]) / 1000)


def _bar_time(assets: int, bars: int) -> float:
    prices = history(1, (normal(assets, 0.3), bars))
    return best_time(lambda: RegimeDetector(assets).update_many(prices)) / bars
