"""Prices, as a user gives them, to returns."""

import math

import numpy as np
from numpy.typing import ArrayLike

from detectors.compiled import Floats, compiled


def as_table(values: ArrayLike) -> Floats:
    """(bars, columns), from that or from one series."""
    table = np.asarray(values, np.float64, order="C")
    if table.ndim not in (1, 2):
        raise ValueError(f"expected the shape (bars, assets), not {table.shape}")
    return table[:, None] if table.ndim == 1 else table


def to_returns(prices: Floats, arithmetic: bool, last: Floats | None = None) -> Floats:
    """Each price's change since that asset's `last` one, which is kept up to date. A NaN price has a NaN return."""
    prices, returns = np.require(prices, requirements=["C", "W"]), np.empty(prices.shape)
    bad = _differences(prices, np.full(prices.shape[1], np.nan) if last is None else last, arithmetic, returns)
    if bad >= 0:
        bar, asset = divmod(bad, prices.shape[1])
        rule = "finite" if np.isinf(prices[bar, asset]) else 'positive, unless returns="arithmetic"'
        raise ValueError(f"row {bar}, asset {asset} has the price {prices[bar, asset]}: a price must be {rule}")
    return returns


@compiled
def _differences(prices: Floats, last: Floats, arithmetic: bool, returns: Floats) -> int:
    """Returns -1; or, having changed nothing, the flat index of a price that cannot be used."""
    for index, price in enumerate(prices.flat):
        if math.isinf(price) or (price <= 0 and not arithmetic):
            return index
    for bar in range(len(prices)):
        for asset in range(len(last)):
            price = prices[bar, asset]
            returns[bar, asset] = price - last[asset] if arithmetic else math.log(price / last[asset])
            last[asset] = last[asset] if math.isnan(price) else price
    return -1
