"""The untruncated signature kernel between batches of paths."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from detectors.arguments import as_whole
from detectors.arrays import Floats
from detectors.compiled import compiled, hot
from detectors.signatures.checks import all_finite, as_paths
from detectors.signatures.goursat import LINEAR, make_solver, solve
from detectors.signatures.lanes import LANES, entry, lane_rows, put, write
from detectors.signatures.threads import share
from detectors.signatures.tiles import collect, whole_tiles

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
    settings = _width(static, sigma), as_whole(dyadic_order, "dyadic_order", 0, MAX_DYADIC_ORDER)
    if 1 in (x.shape[-2], y.shape[-2]):
        raise ValueError(f"the kernel needs paths of two points or more, not shapes {x.shape} and {y.shape}")
    left, right = x.reshape(-1, *x.shape[-2:]), y.reshape(-1, *y.shape[-2:])
    swap = len(left) > len(right)  # the larger batch fills the lanes
    few, many = (right, left) if swap else (left, right)

    gram = np.empty((len(few), len(many)))
    operations = gram.size * x.shape[-2] * y.shape[-2] * (x.shape[-1] + (8 << 2 * settings[1]))
    share(lambda *turn: _fill(gram, few, many, same, *settings, *turn), -(-len(many) // LANES), operations, threads)
    if normalise:
        gram *= np.outer(_scales(few, *settings), _scales(many, *settings))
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
    gram: Floats, few: Floats, many: Floats, same: bool, sigma: float, order: int, worker: int, workers: int
) -> None:
    """Fill this worker's blocks of columns, and their mirror images if the batches are the `same`."""
    solver, path, flat = make_solver(many.shape[1], sigma, order), np.empty(few.shape[1:]), gram.reshape(gram.size)
    rows = _block_rows(many)
    for first in range(worker * LANES, len(many), workers * LANES):
        stop = min(first + LANES, len(many))
        block = _lay_out(many[first:stop], sigma, rows)
        for row in range(stop if same else len(few)):
            if sigma == LINEAR:
                _from_origin(few[row], path)
            values = solve(solver, path if sigma == LINEAR else few[row], block)
            write(flat, row * len(many) + first, stop - first, values)
        for column in range(first, stop if same else first):
            for row in range(column):
                gram[column, row] = gram[row, column]


@compiled
def _scales(paths: Floats, sigma: float, order: int) -> Floats:
    """1 / √k(path, path) for each path."""
    solver, rows, out = make_solver(paths.shape[1], sigma, order), _block_rows(paths), np.empty(len(paths))
    for first in range(0, len(paths), LANES):
        block = _lay_out(paths[first : first + LANES], sigma, rows)
        write(out, first, len(paths) - first, solve(solver, block, block))
    for index, value in enumerate(out):
        out[index] = math.sqrt(value) / value  # NaN, not 0, after an overflow
    return out


@compiled
def _block_rows(paths: Floats) -> Floats:
    return lane_rows(whole_tiles(paths.shape[1] * paths.shape[2]))


@compiled
def _lay_out(paths: Floats, sigma: float, rows: Floats) -> Floats:
    """Up to `LANES` paths as a block in `rows`."""
    _, points, channels = paths.shape
    collect(paths.reshape(paths.size), points * channels, rows)
    block = rows[: points * channels].reshape(points, channels, LANES)
    if sigma == LINEAR:
        _from_origin(block, block)
    return block


@hot
def _from_origin(path: Floats, out: Floats) -> None:
    """The linear kernel ignores where a path starts, and loses digits unless that is the origin."""
    for point in range(len(path) - 1, -1, -1):
        for channel in range(path.shape[1]):
            put(out[point], channel, entry(path[point], channel) - entry(path[0], channel))
