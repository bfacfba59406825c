"""A weighted, forgetting least-squares line, kept as running means and co-moments about them."""

import math

import numpy as np

from detectors.arrays import Floats, Record
from detectors.compiled import hot

# `weight` is the decayed sum of the rows' weights, and `weight_twice` the same with the decay applied twice.
LINE = np.dtype([(name, np.float64) for name in ("weight", "weight_twice", "x", "y", "xx", "xy", "yy")])
ESTIMATE = np.dtype(
    [(name, np.float64) for name in ("slope", "slope_error", "intercept", "intercept_error", "effective_size")]
)


@hot
def learn(line: Record, x: float, y: float, weight: float, decay: float) -> None:
    """Add a row of positive weight, after multiplying the weights of all earlier ones by `decay`."""
    kept = decay * line.weight
    line.weight = kept + weight
    line.weight_twice = decay * decay * line.weight_twice + weight
    share, dx, dy = weight / line.weight, x - line.x, y - line.y
    line.x += share * dx
    line.y += share * dy
    line.xx = decay * line.xx + kept * share * dx * dx
    line.xy = decay * line.xy + kept * share * dx * dy
    line.yy = decay * line.yy + kept * share * dy * dy


@hot
def discount(line: Record, kept: float) -> None:
    """Keep the line where it is, as if only this share of its rows had been seen."""
    line.weight *= kept
    line.weight_twice *= kept
    line.xx *= kept
    line.xy *= kept
    line.yy *= kept


@hot
def effective_size(line: Record) -> float:
    """The number of equal rows that would be as informative: without forgetting, the sum of the weights."""
    return line.weight**2 / line.weight_twice if line.weight_twice > 0 else 0.0


@hot
def is_ready(line: Record, least_size: float) -> bool:
    return bool(effective_size(line) >= least_size * (1 - 1e-12) and line.xx > 1e-24 * line.weight * line.x**2)


@hot
def predict(line: Record, x: float) -> float:
    return float(line.y + line.xy / line.xx * (x - line.x))


@hot
def leverage(line: Record, x: float) -> float:
    """The variance of the line's height at x, in units of one row's noise."""
    return float((1 + line.weight * (x - line.x) ** 2 / line.xx) / effective_size(line))


@hot
def estimate(line: Record, least_size: float, out: Record) -> None:
    """Fill the fields of ESTIMATE. A line that is not ready has NaN for coefficients."""
    out.effective_size = size = effective_size(line)
    out.slope = out.slope_error = out.intercept = out.intercept_error = math.nan
    if is_ready(line, least_size):
        out.slope, out.intercept = line.xy / line.xx, predict(line, 0.0)
        if size > 2:
            noise = max(line.yy - out.slope * line.xy, 0.0) / line.weight * size / (size - 2)
            out.slope_error = math.sqrt(noise * line.weight / line.xx / size)
            out.intercept_error = math.sqrt(noise * leverage(line, 0.0))


@hot
def dot(left: Floats, right: Floats) -> float:
    """numpy's would call BLAS, whose sums differ between processors."""
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
