"""Do two price histories come from the same market, and if not, where do they differ?

Both are cut into long blocks of equal length, which keep the dependence within them, and the blocks are dealt out again
at random. One MMD drowns a difference that lies in a few coordinates, so the signature kernel is joined by a test for
each named cause. The smallest of their p-values is judged against the same smallest in every deal.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats
from detectors.regimes.changes import MEASURES, Shift
from detectors.regimes.hindsight.block_measures import measure_blocks
from detectors.regimes.hindsight.deals import chance, deal, mmds, welch
from detectors.regimes.hindsight.market_paths import as_steps, evenly, finite_table, gram, log_returns, traits
from detectors.regimes.hindsight.persistence import understatements
from detectors.regimes.settings import STEPS

FEWEST_RETURNS = 100
LEVEL = 0.05  # the chance of naming any difference between two samples of one market
_MOST_BLOCKS = 256  # of the longer history; more would tell little about the shorter one
_MOST_PATHS = 2048  # in the Gram matrix
_TRAITS = {"volatility": "size", "drift": "move", "autocorrelation": "momentum", "correlation": "agreement"}


@dataclass(frozen=True)
class Difference(Shift):
    """A measure's value in the first history, `before`, and in the second, `after`."""

    p_value: float  # allows for everything else that was tried


@dataclass(frozen=True)
class Comparison:
    mmd: float  # unbiased MMD² between the histories' sub-paths, under the normalised signature kernel
    p_value: float
    differences: tuple[Difference, ...]  # the surest first
    returns: tuple[int, int]  # how many each history gave


def compare_markets(first: ArrayLike, second: ArrayLike) -> Comparison:
    """Test two histories of prices, each (bars,) or (bars, assets), for a difference in the law of their log returns.

    A bar that lacks a price, NaN, is a gap that no return spans.

    >>> returns = np.random.default_rng(0).normal(0, [[0.01], [0.02]], (2, 1000))
    >>> result = compare_markets(*np.exp(returns.cumsum(axis=1)))
    >>> result.p_value < 0.001, result.differences[0].sentence(["X"])
    (True, 'volatility of X rose from 0.98% to 2% a bar')
    """
    return compare_returns(log_returns(first, "first")[0], log_returns(second, "second")[0])


def compare_returns(first: ArrayLike, second: ArrayLike) -> Comparison:
    """`compare_markets` for returns, each (bars,) or (bars, assets). A bar that holds a NaN is left out."""
    samples = _complete(first, "first"), _complete(second, "second")
    if samples[0].shape[1] != samples[1].shape[1]:
        raise ValueError(f"first has {samples[0].shape[1]} assets and second has {samples[1].shape[1]}")
    tests, observed = _statistics(*_cut(*samples))
    chances = np.array([chance(statistic, statistic) for statistic in tests.values()])
    surprise = -chances.min(axis=0) - chances.mean(axis=0) / chances.shape[1]  # the mean only breaks ties

    named = []
    for own, old, new in zip(observed, *(measure_blocks(sample[None]) for sample in samples), strict=True):
        adjusted = chance(-chances.min(axis=0), -chance(tests[MEASURES[old.measure].cause], own))
        for index in np.flatnonzero(adjusted <= LEVEL):
            values = old.shown[0, index], new.shown[0, index], adjusted[index]
            named.append((own[index], Difference(old.measure, old.members[index], old.lag, *map(float, values))))
    differences = tuple(found for _, found in sorted(named, key=lambda pair: (pair[1].p_value, -pair[0])))
    mmd, p_value = float(tests["kernel"][0]), float(chance(surprise, surprise[0]))
    return Comparison(mmd, p_value, differences, (len(samples[0]), len(samples[1])))


def _statistics(blocks: Floats, split: int) -> tuple[dict[str, Floats], list[Floats]]:
    """Each deal's MMD² and its statistic for each cause, and the true deal's for each measure."""
    deals, bars = deal(len(blocks), split), traits(blocks.reshape(-1, blocks.shape[2]))
    # Memory that outlasts a block widens the true deal's statistic alone, so the others are widened to match.
    slack = {}
    for name, trait in bars.items():
        odds_on_none = 0.5 if name == "size" else 8.0  # volatility mostly has memory, and little else has
        series = trait.mean(axis=1).reshape(len(blocks), -1)
        slack[name] = np.append(1, understatements(series, split, odds_on_none, len(deals) - 1))
    tests = {"kernel": mmds(_block_kernel(as_steps(bars), len(blocks)), deals) * np.max([*slack.values()], axis=0)}
    observed = []
    for found in measure_blocks(blocks):
        cause = MEASURES[found.measure].cause
        largest, own = welch(found.tested, deals)
        observed.append(own)
        widened = largest * np.sqrt(slack[_TRAITS[cause]]) if cause in _TRAITS else largest
        tests[cause] = np.maximum(tests.get(cause, 0.0), widened)
    return tests, observed


def _complete(returns: ArrayLike, name: str) -> Floats:
    table = finite_table(returns, name)
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < FEWEST_RETURNS:
        raise ValueError(f"{name} has {len(table)} returns, and the test needs {FEWEST_RETURNS}")
    return table


def _cut(first: Floats, second: Floats) -> tuple[Floats, int]:
    """The blocks of both, (blocks, bars, assets), and how many are the first's."""
    shorter = min(len(first), len(second))
    length = shorter // min(max(shorter // 20, 7), 16)
    parts = [
        sample[: len(sample) // length * length].reshape(-1, length, sample.shape[1]) for sample in (first, second)
    ]
    parts = [part[evenly(len(part), _MOST_BLOCKS)] for part in parts]
    return np.concatenate(parts), len(parts[0])


def _block_kernel(steps: Floats, blocks: int) -> Floats:
    """The mean kernel between the sub-paths of every two blocks."""
    count = len(steps) // blocks // STEPS
    paths = steps.reshape(blocks, -1, steps.shape[1])[:, : count * STEPS].reshape(blocks, count, STEPS, -1)
    paths = paths[:, evenly(count, _MOST_PATHS // blocks)]
    return np.asarray(gram(paths, paths).mean(axis=(1, 3)))
