"""Prices, as a user gives them, to returns."""

import math

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Records
from detectors.compiled import compiled


def as_table(values: ArrayLike) -> Floats:
    """(bars, columns), from that or from one series."""
    table = np.asarray(values, np.float64, order="C")
    if table.ndim not in (1, 2):
        raise ValueError(f"expected the shape (bars, assets), not {table.shape}")
    return table[:, None] if table.ndim == 1 else table


def no_prices(assets: int) -> Records:
    """For each asset, the last price and how many bars ago it was."""
    return np.array([(np.nan, 0.0)] * assets, [("price", np.float64), ("age", np.float64)])


def to_returns(prices: Floats, arithmetic: bool, last: Records | None = None) -> Floats:
    """Each price's change since that asset's `last` one, which is kept up to date. A NaN price has a NaN return.

    A change that spans several bars is scaled to one, or a missing stretch would end in a false shock.
    """
    prices, returns = np.require(prices, requirements=["C", "W"]), np.empty(prices.shape)
    bad = _differences(prices, no_prices(prices.shape[1]) if last is None else last, arithmetic, returns)
    if bad >= 0:
        bar, asset = divmod(bad, prices.shape[1])
        rule = "finite" if np.isinf(prices[bar, asset]) else 'positive, unless returns="arithmetic"'
        raise ValueError(f"row {bar}, asset {asset} has the price {prices[bar, asset]}: a price must be {rule}")
    return returns


@compiled
def _differences(prices: Floats, last: Records, arithmetic: bool, returns: Floats) -> int:
    """Returns -1; or, having changed nothing, the flat index of a price that cannot be used."""
    for index, price in enumerate(prices.flat):
        if math.isinf(price) or (price <= 0 and not arithmetic):
            return index
    for bar in range(len(prices)):
        for asset in range(len(last)):
            price, known = prices[bar, asset], last[asset]
            known.age += 1
            change = price - known.price if arithmetic else math.log(price / known.price)
            returns[bar, asset] = change / math.sqrt(known.age)
            if not math.isnan(price):
                known.price, known.age = price, 0.0
    return -1
