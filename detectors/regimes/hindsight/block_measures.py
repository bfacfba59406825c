"""The properties of a market that have names, measured on each of several blocks of returns."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats
from detectors.regimes.hindsight.market_paths import standardised
from detectors.regimes.settings import LAGS

_FEW_ASSETS = 20  # past it, lead-lag is measured at lag 1 alone


class Measured(NamedTuple):
    """One measure at one lag. Both arrays are (blocks, sets of members)."""

    measure: str  # a key of changes.MEASURES
    lag: int
    members: list[tuple[int, ...]]
    shown: Floats  # the familiar figure
    tested: Floats  # one that rises with it, but is nearer normal and harder for one outlier to carry


def measure_blocks(blocks: Floats) -> Iterator[Measured]:
    """Of log returns (blocks, bars, assets). A basket also gets the average over its members."""
    assets = blocks.shape[2]
    for found in _each(blocks):
        if len(found.members) > 1 and found.measure != "lead-lag":
            shown, tested = (np.column_stack([values, values.mean(axis=1)]) for values in (found.shown, found.tested))
            yield Measured(found.measure, found.lag, [*found.members, tuple(range(assets))], shown, tested)
        elif found.members:
            yield found


def _each(blocks: Floats) -> Iterator[Measured]:
    assets = range(blocks.shape[2])
    singles: list[tuple[int, ...]] = [(asset,) for asset in assets]
    pairs: list[tuple[int, ...]] = list(combinations(assets, 2))
    drift, volatility = blocks.mean(axis=1), blocks.std(axis=1)
    floor = 0.01 * volatility.mean(axis=0) + 1e-12  # a block may stand still
    yield Measured("volatility", 0, singles, volatility, np.log(volatility + floor))
    yield Measured("drift", 0, singles, drift, drift)

    moves = standardised(blocks, axis=1)
    for lag in range(LAGS + 1):
        products = moves[:, : moves.shape[1] - lag].swapaxes(1, 2) @ moves[:, lag:] / moves.shape[1]
        kinds = {"autocorrelation": singles} if lag else {"correlation": pairs}
        if lag == 1 or (lag and len(assets) <= _FEW_ASSETS):
            kinds["lead-lag"] = list(permutations(assets, 2))
        for measure, members in kinds.items():
            values = products[:, [group[0] for group in members], [group[-1] for group in members]]
            yield Measured(measure, lag, members, values, np.arctanh(0.99 * values))

    yield Measured("kurtosis", 0, singles, np.square(moves**2).mean(axis=1), -np.abs(moves).mean(axis=1))
    yield Measured("skew", 0, singles, (moves**2 * moves).mean(axis=1), -np.tanh(moves).mean(axis=1))
    sizes = standardised(np.abs(moves), axis=1)
    for measure, earlier in ("leverage", moves), ("clustering", sizes):
        products = [(earlier[:, :-lag] * sizes[:, lag:]).mean(axis=1) for lag in range(1, LAGS + 1)]
        yield Measured(measure, 1, singles, products[0], np.mean(products, axis=0))
