"""The untruncated signature kernel between batches of paths."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from detectors.compiled import Floats, compiled, hot
from detectors.signatures.checks import all_finite, as_paths, as_whole
from detectors.signatures.goursat import LINEAR, Solver, solve
from detectors.signatures.lanes import LANES, lane_rows, store
from detectors.signatures.threads import share

Static = Literal["linear", "rbf"]
MAX_DYADIC_ORDER = 10


def signature_kernel(
    x: ArrayLike,
    y: ArrayLike,
    static: Static = "rbf",
    sigma: float | None = 0.5,
    dyadic_order: int = 0,
    normalise: bool = False,
    threads: int | None = None,
) -> Floats:
    """The inner products of the whole signatures of paths `x` and `y`, each (..., points, channels).

    The result has the leading axes of `x`, then those of `y`. Points are compared by the `static` kernel: their dot
    product, or exp(-|a - b|² / `sigma`). Each `dyadic_order` halves the solver's step, at up to four times the cost.
    `normalise` divides by √(k(x, x) k(y, y)). A job that is large enough runs on `threads` threads, or on every core.

    >>> line = [[0.0], [1.0]]
    >>> signature_kernel([line], [line], static="linear", dyadic_order=6).round(4)  # the Bessel function I0(2)
    array([[2.2796]])
    """
    same = x is y
    x = as_paths(x, "x")
    y = x if same else as_paths(y, "y")
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"x has {x.shape[-1]} channels and y has {y.shape[-1]}: they must have the same")
    settings = _width(static, sigma), as_whole(dyadic_order, "dyadic_order", 0, MAX_DYADIC_ORDER), bool(normalise)
    if 1 in (x.shape[-2], y.shape[-2]):
        raise ValueError(f"the kernel needs paths of two points or more, not shapes {x.shape} and {y.shape}")
    left, right = x.reshape(-1, *x.shape[-2:]), y.reshape(-1, *y.shape[-2:])
    swap = len(left) > len(right)  # the larger batch fills the lanes
    few, many = (right, left) if swap else (left, right)

    gram = np.empty((len(few), len(many)))
    operations = gram.size * x.shape[-2] * y.shape[-2] * (x.shape[-1] + (8 << 2 * settings[1]))
    share(lambda *turn: _fill(gram, few, many, same, *settings, *turn), -(-len(many) // LANES), operations, threads)
    if not all_finite(gram.ravel()):
        raise OverflowError("the signature kernel overflowed: scale the paths down, to a length of a few units")
    return (gram.T if swap else gram).reshape(x.shape[:-2] + y.shape[:-2])


def _width(static: Static, sigma: float | None) -> float:
    if static == "linear":
        return LINEAR
    if static != "rbf":
        raise ValueError(f"static must be 'linear' or 'rbf', not {static!r}")
    if sigma is None or not 0 < sigma < math.inf:
        raise ValueError(f"sigma must be positive and finite, not {sigma!r}")
    return float(sigma)


@compiled
def _fill(
    gram: Floats,
    few: Floats,
    many: Floats,
    same: bool,
    sigma: float,
    order: int,
    normalise: bool,
    worker: int,
    workers: int,
) -> None:
    """Fill this worker's blocks of columns, and their mirror images if the batches are the `same`."""
    solver, values = _solver(many.shape[1], sigma, order), lane_rows(1)
    block, single = _block(many), np.empty((few.shape[1], few.shape[2], 1))
    path = single.reshape(few.shape[1:])
    row_scales = _scales(few, sigma, order, normalise)
    for first in range(worker * LANES, len(many), workers * LANES):
        columns = many[first : first + LANES]
        scales = _scales(columns, sigma, order, normalise)
        _lay_out(columns, block, sigma)
        for row in range(first + len(columns) if same else len(few)):
            _lay_out(few[row : row + 1], single, sigma)
            store(values, 0, solve(solver, path, block))
            for lane in range(len(columns)):
                gram[row, first + lane] = values[0, lane] * row_scales[row] * scales[lane]
        for column in range(first, first + len(columns) if same else first):
            for row in range(column):
                gram[column, row] = gram[row, column]


@compiled
def _scales(paths: Floats, sigma: float, order: int, normalise: bool) -> Floats:
    """1 / √k(path, path) for each path, or ones."""
    scales = np.ones(len(paths))
    if normalise:
        solver, block, values = _solver(paths.shape[1], sigma, order), _block(paths), lane_rows(1)
        for first in range(0, len(paths), LANES):
            _lay_out(paths[first : first + LANES], block, sigma)
            store(values, 0, solve(solver, block, block))
            for lane in range(min(LANES, len(paths) - first)):
                scales[first + lane] = math.sqrt(values[0, lane]) / values[0, lane]  # NaN, not 0, after an overflow
    return scales


@compiled
def _solver(points: int, sigma: float, order: int) -> Solver:
    cells = points - 1
    return Solver(sigma, order, lane_rows(cells), lane_rows(cells), lane_rows(cells << order))


@compiled
def _block(paths: Floats) -> Floats:
    _, points, channels = paths.shape
    return lane_rows(points * channels).reshape(points, channels, LANES)


@hot
def _lay_out(paths: Floats, block: Floats, sigma: float) -> None:
    """The linear kernel ignores where a path starts, and loses digits unless that is the origin."""
    for lane in range(len(paths)):
        for channel in range(paths.shape[2]):
            origin = paths[lane, 0, channel] if sigma == LINEAR else 0.0
            for point in range(paths.shape[1]):
                block[point, channel, lane] = paths[lane, point, channel] - origin
