"""Simulated markets for the detection benchmark and the detector's tests. A law draws (bars, assets) returns."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

Law = Callable[[np.random.Generator, int], np.ndarray]


def as_prices(returns: np.ndarray) -> np.ndarray:
    """A return of 1 is ten basis points."""
    return 50 * np.exp(np.cumsum(returns, axis=0) / 1000)


def history(seed: object, *stretches: tuple[Law, int]) -> np.ndarray:
    """Prices that follow each law in turn for its number of bars."""
    random = np.random.default_rng(seed)
    return as_prices(np.concatenate([law(random, bars) for law, bars in stretches]))


@cache  # one law for one market, so that a peer is fitted to it once
def normal(assets: int = 1, correlation: float = 0.0) -> Law:
    covariance = np.full((assets, assets), correlation) + (1 - correlation) * np.eye(assets)
    return lambda random, bars: random.multivariate_normal(np.zeros(assets), covariance, bars, method="cholesky")


def moved(law: Law, times: float | list[float] = 1.0, plus: float = 0.0) -> Law:
    return lambda random, bars: law(random, bars) * times + plus


def fat_tailed(freedom: float) -> Law:
    return lambda random, bars: random.standard_t(freedom, (bars, 1)) / np.sqrt(freedom / (freedom - 2))


def echoing(share: float, lag: int = 1) -> Law:
    """Each return repeats a share of the one `lag` bars before. The variance stays 1."""
    feedback = np.r_[1, np.zeros(lag - 1), -share]
    return lambda random, bars: lfilter([np.sqrt(1 - share**2)], feedback, random.normal(size=(bars, 1)), axis=0)


def following(share: float, lag: int = 1) -> Law:
    """The second asset repeats a share of the first one's return, `lag` bars later."""

    def draw(random: np.random.Generator, bars: int) -> np.ndarray:
        leader, own = random.normal(size=(2, bars))
        return np.stack([leader, share * np.roll(leader, lag) + np.sqrt(1 - share**2) * own], axis=1)

    return draw


def clustered(reaction: float, persistence: float) -> Law:
    """GARCH(1, 1) with variance 1."""

    def draw(random: np.random.Generator, bars: int) -> np.ndarray:
        shocks, variances = random.normal(size=bars), [1.0]
        for shock in shocks[:-1].tolist():
            variances.append(1 - persistence + (persistence + reaction * (shock * shock - 1)) * variances[-1])
        return (shocks * np.sqrt(variances))[:, None]

    return draw


def jumping(chance: float, size: float) -> Law:
    """Now and then a bar is `size` times as wild. The variance stays 1."""

    def draw(random: np.random.Generator, bars: int) -> np.ndarray:
        scales = np.where(random.random((bars, 1)) < chance, size, 1.0)
        return scales * random.normal(size=(bars, 1)) / np.sqrt(1 + chance * (size**2 - 1))

    return draw


def bouncing(random: np.random.Generator, bars: int, spread: float = 3) -> np.ndarray:
    """Trades at the bid or the ask, which are `spread` typical moves apart."""
    return random.normal(size=(bars, 1)) + np.diff(spread * random.integers(2, size=(bars + 1, 1)), axis=0)


def gridded(tick: float, times: float = 1.0) -> Law:
    """Prices in whole ticks, `tick` being about that many typical moves."""

    def draw(random: np.random.Generator, bars: int) -> np.ndarray:
        ticks = np.rint(as_prices(times * random.normal(size=(bars + 1, 1))) / (0.05 * tick))
        return 1000 * np.diff(np.log(ticks), axis=0)

    return draw


def two_humped(random: np.random.Generator, bars: int) -> np.ndarray:
    """As large on average as a normal return, but seldom small and never large."""
    return random.choice([-0.8, 0.8], (bars, 1)) + random.normal(0, 0.25, (bars, 1))


def lopsided(random: np.random.Generator, bars: int) -> np.ndarray:
    """Many small gains and a few large losses, with mean 0 and variance 1."""
    return (2 - random.gamma(2, size=(bars, 1))) / np.sqrt(2)


class Shift(NamedTuple):
    before: Law
    after: Law
    causes: tuple[str, ...]  # that an alert may rightly name


SHIFTS = {
    "volatility × 1.6": Shift(normal(), moved(normal(), 1.6), ("volatility",)),
    "volatility × 0.5": Shift(normal(), moved(normal(), 0.5), ("volatility",)),
    "volatility × 2, fat tails": Shift(fat_tailed(3.5), moved(fat_tailed(3.5), 2), ("volatility",)),
    "volatility × 2.5, clustered": Shift(clustered(0.1, 0.9), moved(clustered(0.1, 0.9), 2.5), ("volatility",)),
    "crash": Shift(normal(), moved(normal(), 5, -1.5), ("volatility", "drift")),
    "drift of 0.6σ": Shift(normal(), moved(normal(), plus=-0.6), ("drift",)),
    "jumps begin": Shift(normal(), jumping(0.08, 6), ("shape", "volatility")),
    "momentum": Shift(normal(), echoing(0.55), ("autocorrelation",)),
    "reversal at lag 3": Shift(normal(), echoing(-0.55, 3), ("autocorrelation",)),
    "lead-lag at lag 2": Shift(normal(2), following(0.65, 2), ("lead-lag",)),
    "correlation 0.1 to 0.6, of 4": Shift(normal(4, 0.1), normal(4, 0.6), ("correlation",)),
    "correlation 0.9 to 0.5, of 2": Shift(normal(2, 0.9), normal(2, 0.5), ("correlation",)),
    "one of 4 doubles": Shift(normal(4, 0.4), moved(normal(4, 0.4), [1, 2, 1, 1]), ("volatility",)),
    "two humps": Shift(normal(), two_humped, ("shape",)),
    "skew": Shift(normal(), lopsided, ("shape",)),
}

STEADY = {
    "normal": normal(),
    "Student-t, 3 degrees": fat_tailed(3),
    "rare jumps of 6σ": jumping(0.02, 6),
    "skewed": lopsided,
    "bid-ask bounce": bouncing,
    "nearly all bounce": lambda random, bars: bouncing(random, bars, spread=20),
    "ticks of 3σ": gridded(3),
    "autocorrelation 0.6": echoing(0.6),
    "basket of 8": normal(8, 0.4),
    "GARCH, persistence 0.9": clustered(0.1, 0.9),
    "GARCH, persistence 0.98": clustered(0.05, 0.98),
    "GARCH, persistence 0.98, twice as reactive": clustered(0.1, 0.98),
}
