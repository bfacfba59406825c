"""A whole price history as short paths for the signature kernel, for clustering and for the two-sample test."""

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Flags, Floats, Integers
from detectors.regimes.prices import as_table
from detectors.regimes.settings import MOST_ASSETS, STEPS
from detectors.signatures.kernel import signature_kernel
from detectors.signatures.transforms import add_base_point, add_time, cumulative_sum

_STRIDE = 0.1  # a step's typical length for each kind of channel, against a static kernel of width 1


def finite_table(values: ArrayLike, name: str) -> Floats:
    """(bars,) or (bars, assets) as the latter, finite or NaN."""
    table = as_table(values)
    if not 1 <= table.shape[1] <= MOST_ASSETS:
        raise ValueError(f"{name} must have shape (bars, assets), with 1 to {MOST_ASSETS} assets, not {table.shape}")
    _refuse_any(np.isinf(table), table, name, "finite")
    return table


def log_returns(prices: ArrayLike, name: str = "prices") -> tuple[Floats, Flags]:
    """Of prices (bars,) or (bars, assets), and which bars have them.

    A bar that lacks any price, NaN, is a gap. Carrying the last price over it would invent a calm and then a jump.
    """
    table = finite_table(prices, name)
    _refuse_any(table <= 0, table, name, "positive")
    returns = np.diff(np.log(table), axis=0, prepend=np.nan).round(14)  # below that is the logarithm's own noise
    usable = np.asarray(~np.isnan(returns).any(axis=1))
    return returns[usable], usable


def traits(returns: Floats) -> dict[str, Floats]:
    """What each bar shows of the market, each (bars, channels), with mean 0 and variance 1."""
    moves = np.arcsinh(_ratio(returns, np.abs(returns).mean(axis=0)))  # tames a 50σ day
    before, energy = np.roll(moves, 1, axis=0), (moves**2).sum(axis=1, keepdims=True)
    found = {
        "move": standardised(moves),
        "size": standardised(np.sqrt(np.abs(moves))),
        "momentum": standardised(_ratio((moves * before).sum(axis=1, keepdims=True), energy + np.roll(energy, 1))),
    }
    if returns.shape[1] > 1:
        found["agreement"] = standardised(_ratio(moves.sum(axis=1, keepdims=True) ** 2 - energy, energy))
    return found


def as_steps(traits: dict[str, Floats]) -> Floats:
    """Side by side, so that each kind of trait weighs the same however many assets there are."""
    return np.hstack([trait * (_STRIDE / np.sqrt(trait.shape[1])) for trait in traits.values()])


def gram(first: Floats, second: Floats) -> Floats:
    """The normalised signature kernel between two sets of sub-paths, given by their steps (..., STEPS, channels)."""
    x = _paths(first)
    return signature_kernel(x, x if second is first else _paths(second), sigma=1.0, normalise=True)


def evenly(count: int, most: int) -> Integers:
    """Up to `most` indices below `count`, spread evenly."""
    return np.arange(min(count, most)) * count // min(count, most)


def standardised(values: Floats, axis: int = 0) -> Floats:
    """With mean 0 and variance 1, or all 0 if they differ by rounding alone."""
    return _ratio(values - values.mean(axis, keepdims=True), values.std(axis, keepdims=True).round(13))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def _refuse_any(bad: Flags, table: Floats, name: str, rule: str) -> None:
    if bad.any():
        where = np.argwhere(bad)[0].tolist()
        raise ValueError(f"{name}{where} is {table[tuple(where)]}: every value must be {rule}")


def _paths(steps: Floats) -> Floats:
    return add_time(add_base_point(cumulative_sum(steps)), end=STEPS * _STRIDE)
