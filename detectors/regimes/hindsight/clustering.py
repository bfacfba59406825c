"""The regimes of a whole history, found with hindsight.

The history is cut into windows of sub-paths, which are merged by Ward's rule on their pairwise MMD² (after Issa and
Horvath, arXiv 2306.15835). The borders are then moved to the sub-path where they fit best. The kernel is taken through
a fixed number of landmark sub-paths, Nyström's method, so that time and memory grow in step with the history.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, ward
from scipy.linalg import orth

from detectors.arguments import as_whole
from detectors.arrays import Floats, Integers
from detectors.compiled import compiled
from detectors.regimes.hindsight.block_measures import measure_blocks
from detectors.regimes.hindsight.market_paths import as_steps, evenly, gram, log_returns, traits
from detectors.regimes.settings import STEPS

MOST_REGIMES = 50
_LANDMARKS, _DIRECTIONS = 128, 64
_MOST_WINDOWS = 1000  # that are merged, spread evenly over a longer history
_SHUFFLES, _MARGIN = 19, 1.1
_SUMMARISED = "volatility", "drift", "correlation", "autocorrelation"


@dataclass(frozen=True)
class Clustering:
    regimes: Integers  # one for each bar, numbered from 0 in order of appearance; -1 if no return touches it
    summary: pl.DataFrame  # a row a regime: its number of returns and, averaged over the assets, what marks it out


def cluster_regimes(prices: ArrayLike, regimes: int | None = None, window: int | None = None) -> Clustering:
    """Sort the bars of `prices`, (bars,) or (bars, assets), into `regimes` regimes, or as many as stand out from noise.

    `window`, in bars, is about the shortest regime that can be found; a longer one tells finer differences apart.
    A bar that lacks a price, NaN, is a gap that no return spans.

    >>> returns = np.random.default_rng(0).normal(0, np.repeat([0.01, 0.03, 0.01], 500))
    >>> cluster_regimes(np.exp(returns.cumsum())).regimes[[250, 750, 1250]]
    array([0, 1, 0])
    """
    returns, usable = log_returns(prices)
    usual = min(max(round(1.5 * len(returns) ** 0.5), 6 * STEPS), 16 * STEPS)
    size = as_whole(usual if window is None else window, "window", 2 * STEPS) // STEPS
    if (count := len(returns) // (size * STEPS)) < 2:
        raise ValueError(f"{len(returns)} returns are fewer than two windows of {size * STEPS} bars")
    if regimes is not None:
        as_whole(regimes, "regimes", 1, min(count, MOST_REGIMES))

    features = _embed(returns)
    windows = features[: count * size].reshape(count, size, -1)[evenly(count, _MOST_WINDOWS)]
    tree = ward(windows.mean(axis=1))
    groups = fcluster(tree, regimes or _count_regimes(tree, windows), "maxclust").astype(np.int64) - 1
    labels = _move_borders(features, _centres(windows.mean(axis=1), groups), switch=2 + 2 * np.log(size))

    _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
    by_return = firsts.argsort().argsort()[labels][np.minimum(np.arange(len(returns)) // STEPS, len(labels) - 1)]
    by_bar = np.where(usable | np.append(usable[1:], False), by_return[np.maximum(usable.cumsum() - 1, 0)], -1)
    return Clustering(by_bar, _summarise(returns, by_return))


def _embed(returns: Floats) -> Floats:
    """Sub-paths as vectors whose inner products are nearly their kernel, so that MMD is the distance between means."""
    paths = as_steps(traits(returns))[: len(returns) // STEPS * STEPS].reshape(len(returns) // STEPS, STEPS, -1)
    landmarks = paths[evenly(len(paths), _LANDMARKS)]
    values, vectors = np.linalg.eigh(gram(landmarks, landmarks))
    kept = np.flatnonzero(values > 1e-6 * values[-1])[-_DIRECTIONS:]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    return np.concatenate([gram(part, landmarks) @ basis for part in np.array_split(paths, 1 + len(paths) // 4096)])


def _count_regimes(tree: Floats, windows: Floats) -> int:
    """A split counts if it clearly beats every split of the same sub-paths in random orders."""
    rng, paths = np.random.default_rng(0), windows.reshape(-1, windows.shape[2])
    noise = max(ward(rng.permutation(paths).reshape(windows.shape).mean(axis=1))[-1, 2] for _ in range(_SHUFFLES))
    return min(1 + int((tree[:, 2] > _MARGIN * noise + 1e-9).sum()), MOST_REGIMES)


def _centres(features: Floats, labels: Integers) -> Floats:
    return np.array([features[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def _move_borders(features: Floats, centres: Floats, switch: float) -> Integers:
    """Give each sub-path the nearest centre, at a price of `switch` nats for a change of regime, and centre again."""
    labels = np.zeros(len(features), np.int64)
    for _ in range(4 if len(centres) > 1 else 0):
        axes = orth((centres[1:] - centres[0]).T)
        points, places = features @ axes, centres @ axes
        noise = np.mean(np.diff(points, axis=0) ** 2) + 1e-18  # twice the variance within a regime
        misfits = ((places**2).sum(axis=1) - 2 * points @ places.T) / noise
        labels = _cheapest_route(misfits, switch)
        while len(np.unique(labels)) < len(centres) and switch > 0.1:  # no regime is to be smoothed away
            labels = _cheapest_route(misfits, switch := switch / 2)
        if len(np.unique(labels)) < len(centres):
            break
        centres = _centres(features, labels)
    return labels


@compiled
def _cheapest_route(misfits: Floats, switch: float) -> Integers:
    """Viterbi's algorithm over (sub-paths, regimes)."""
    totals, route = misfits.copy(), np.empty(len(misfits), np.int64)
    for row in range(1, len(totals)):
        moving = totals[row - 1].min() + switch
        for regime in range(totals.shape[1]):
            totals[row, regime] += min(totals[row - 1, regime], moving)
    regime = totals[-1].argmin()
    for row in range(len(totals) - 1, -1, -1):
        if totals[row].min() + switch < totals[row, regime]:
            regime = totals[row].argmin()
        route[row] = regime
    return route


def _summarise(returns: Floats, labels: Integers) -> pl.DataFrame:
    rows = []
    for regime in range(labels.max() + 1):
        own = returns[labels == regime]
        marks = (found for found in measure_blocks(own[None]) if found.measure in _SUMMARISED and found.lag <= 1)
        rows.append({"regime": regime, "returns": len(own)} | {found.measure: found.shown[0, -1] for found in marks})
    return pl.DataFrame(rows)
