"""One least-squares line for each patch of a coordinate, such as an option's delta."""

import math

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Records
from detectors.compiled import compiled
from detectors.models import lines
from detectors.models.patches import blend, checked_centres, neighbours


class LiftedRegression:
    """y = slope(delta) x + intercept(delta), learned online. A patch learns the rows with |delta - centre| < width.

    A row of weight 2 counts as two rows. With the labels' uniqueness as weights, its sum is therefore the sample size
    behind the standard errors, and behind `least_size`, below which a patch gives no estimate. `half_life` is in the
    same unit: the weight that a patch must learn for what it knew to count half.

    >>> model = LiftedRegression(centres=[0.25, 0.75], width=0.25)
    >>> model.learn_many([0.2] * 3 + [0.8] * 3, x=[1, 2, 3, 1, 2, 3], y=[2, 4, 6, 4, 8, 12])
    >>> model.coefficients()["slope"].round(6).to_list()
    [2.0, 4.0]
    >>> model.predict_many([0.25, 0.5, 1.0], x=10).round(6)
    array([20., 30., 40.])
    """

    def __init__(self, centres: ArrayLike, width: float, half_life: float | None = None, least_size: float = 3) -> None:
        if half_life is not None and not half_life > 0:
            raise ValueError(f"half_life must be above 0, or None to forget nothing, not {half_life}")
        self.centres, self.width = checked_centres(centres, width), float(width)
        self.half_life, self.least_size = half_life, float(least_size)
        self._lines = np.zeros(len(self.centres), lines.LINE)

    def learn_many(self, delta: ArrayLike, x: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> None:
        """Learn rows in order; how they are cut into calls makes no difference. A row with a NaN is left out."""
        rows = np.empty((4, np.size(y)))
        try:
            rows[0], rows[1], rows[2], rows[3] = delta, x, y, 1.0 if weight is None else weight
        except ValueError as error:
            raise ValueError(f"delta, x, y and weight must be flat arrays of numbers, equally long: {error}") from None
        rate = 0.0 if self.half_life is None else math.log(2) / self.half_life
        if (bad := _learn(self._lines, self.centres, self.width, rate, rows)) >= 0:
            raise ValueError(f"row {bad} has an infinite value or a negative weight, so nothing was learned")

    def predict_many(self, delta: ArrayLike, x: ArrayLike) -> Floats:
        """A blend of the two nearest patches' lines, or NaN where neither has an estimate."""
        delta, x = np.broadcast_arrays(np.asarray(delta, dtype=np.float64), np.asarray(x, dtype=np.float64))
        patches, hats = neighbours(self.centres, delta)
        fitted = self._estimates()
        return blend(fitted["slope"][patches] * x + fitted["intercept"][patches], hats)

    def coefficients(self) -> pl.DataFrame:
        """A row for each patch: centre, slope, slope_error, intercept, intercept_error, effective_size."""
        fitted = self._estimates()
        columns = {"centre": self.centres} | {name: fitted[name] for name in lines.ESTIMATE.names or ()}
        return pl.DataFrame(columns, nan_to_null=True)

    def forget(self, keep: float) -> None:
        """Multiply the weight of all that was learned by `keep`, as after a change of regime."""
        if not 0 <= keep <= 1:
            raise ValueError(f"keep must be between 0 and 1, not {keep}")
        for line in self._lines:
            lines.discount(line, float(keep))

    def _estimates(self) -> Records:
        return _estimate(self._lines, self.least_size, np.empty(len(self.centres), lines.ESTIMATE))


@compiled
def _learn(fits: Records, centres: Floats, width: float, rate: float, rows: Floats) -> int:
    """Gives the first bad row, before it has learned any, or -1."""
    delta, x, y, weight = rows[0], rows[1], rows[2], rows[3]
    for row in range(len(y)):
        if math.isinf(x[row]) or math.isinf(y[row]) or math.isinf(weight[row]) or weight[row] < 0:
            return row
    for row in range(len(y)):
        if weight[row] > 0 and not math.isnan(delta[row] + x[row] + y[row]):
            decay = math.exp(-rate * weight[row]) if rate else 1.0
            for patch in range(len(centres)):
                if abs(delta[row] - centres[patch]) < width:
                    lines.learn(fits[patch], x[row], y[row], weight[row], decay)
    return -1


@compiled
def _estimate(fits: Records, least_size: float, out: Records) -> Records:
    for patch in range(len(fits)):
        lines.estimate(fits[patch], least_size, out[patch])
    return out
