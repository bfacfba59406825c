"""How soon the detector sees a change, beside its peers and its own parts, and how often it is wrong.

    python -m benchmarks.detection

Each peer gets the threshold that gives one false alarm in `BUDGET` bars on the market before the change, and is told
that market's variance. The detector runs at its defaults. Everything is seeded, so the figures repeat on any machine.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from river import drift

from benchmarks.markets import SHIFTS, STEADY, Law, Shift, history
from detectors import RegimeDetector
from detectors.compiled import compiled
from detectors.regimes.scorer import Scorer
from detectors.regimes.settings import DetectorSettings

BUDGET, BEFORE, AFTER, TRIALS = 5000, 2000, 1000, 100
Alarms = Callable[[np.ndarray], np.ndarray]  # returns -> the bars that alarm


def ours(returns: np.ndarray, words: bool = True, kernel: bool = True) -> np.ndarray:
    """The detector, or one of its two parts with the whole budget."""
    scorer = Scorer(returns.shape[1], DetectorSettings())
    share = scorer.model.kernel_share if words and kernel else float(kernel)
    for weights in scorer.model.gauge_shares, scorer.model.vocabulary.weights:
        weights *= (1 - share) / (1 - scorer.model.kernel_share)
    scorer.model = scorer.model._replace(kernel_share=share)
    bars = np.arange(len(returns))
    return np.flatnonzero(scorer.read(scorer.blank(1), 0 * bars, returns, bars, BUDGET).rows["alert"])


def from_river(make: Callable[[float], object], of: Callable) -> Callable[[np.ndarray, float], np.ndarray]:
    def alarms(returns: np.ndarray, threshold: float) -> np.ndarray:
        found = set()
        for series in of(returns).T.tolist():
            detector = make(threshold)
            for bar, value in enumerate(series):
                detector.update(value)
                if detector.drift_detected:
                    found.add(bar)
        return np.array(sorted(found), int)

    return alarms


@compiled
def variance_cusum(returns: np.ndarray, threshold: float) -> np.ndarray:
    """Page's test for volatility 1.6 times as high or as low, on each asset."""
    sums, alarmed = np.zeros((returns.shape[1], 2)), np.zeros(len(returns), np.bool_)
    for bar in range(len(returns)):
        for asset in range(returns.shape[1]):
            for side, scale in enumerate((1.6, 1 / 1.6)):
                gain = returns[bar, asset] ** 2 * (1 - scale**-2) / 2 - np.log(scale)
                sums[asset, side] = max(sums[asset, side] + gain, 0.0)
        if sums.max() > threshold:
            alarmed[bar], sums[:] = True, 0.0
    return np.flatnonzero(alarmed)


def _page_hinkley(threshold: float) -> object:
    return drift.PageHinkley(delta=0.15, threshold=threshold, alpha=1.0)


# Each with the range in which its threshold is sought.
PEERS = {
    "ADWIN, sizes": (from_river(lambda high: drift.ADWIN(delta=1 / high, clock=4), np.abs), 1e-2, 1e12),
    "Page-Hinkley, sizes": (from_river(_page_hinkley, np.abs), 2, 200),
    "Page-Hinkley, returns": (from_river(_page_hinkley, np.positive), 2, 200),
    "Variance CUSUM": (variance_cusum, 2, 500),
}


def returns_of(prices: np.ndarray) -> np.ndarray:
    return 1000 * np.diff(np.log(prices), axis=0, prepend=np.log(prices[:1]))


@cache
def fitted(peer: str, law: Law) -> Alarms:
    alarms, low, high = PEERS[peer]
    steady = returns_of(history(0, (law, 30 * BUDGET)))
    for _ in range(9):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if len(alarms(steady, middle)) > 30 else (low, middle)
    return lambda returns: alarms(returns, high)


def mean_delay(alarms: Alarms, shift: Shift) -> float:
    """A miss counts as `AFTER` bars. Trials with a false alarm shortly before the change count like any other."""
    delays = []
    for trial in range(TRIALS):
        found = alarms(returns_of(history([1, trial], (shift.before, BEFORE), (shift.after, AFTER))))
        delays.append(min(found[found >= BEFORE] - BEFORE + 1, default=AFTER))
    return float(np.mean(delays))


def bars_between_false_alarms(law: Law, budget: int, runs: int = 40, bars: int = 10_000) -> float:
    count = 0
    for run in range(runs):
        prices = history([2, run], (law, bars))
        count += RegimeDetector(prices.shape[1], budget).update_many(prices)["alert"].sum()
    return runs * bars / max(count, 1)


def show(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def main() -> None:
    parts = {"regimed": ours, "Words alone": partial(ours, kernel=False), "Kernel alone": partial(ours, words=False)}
    show("Change", *parts, *PEERS)
    table = []
    for name, shift in SHIFTS.items():
        rivals = [*parts.values(), *(fitted(peer, shift.before) for peer in PEERS)]
        table.append([mean_delay(alarms, shift) for alarms in rivals])
        show(name, *table[-1])
    show("Geometric mean", *np.exp(np.log(table).mean(axis=0)))

    budgets = (500, BUDGET)
    show("Steady market", *(f"Budget {budget:,}" for budget in budgets))
    for name, law in STEADY.items():
        show(name, *(bars_between_false_alarms(law, budget) for budget in budgets))


if __name__ == "__main__":
    main()
