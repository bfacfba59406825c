"""The signature kernel of one path against `LANES` others, as the solution of a Goursat problem.

Salvi, Cass, Foster, Lyons and Yang, "The signature kernel is the solution of a Goursat PDE", arXiv 2006.14794.
"""

import math
from typing import NamedTuple

from detectors.arrays import Floats
from detectors.compiled import compiled, hot
from detectors.signatures.lanes import (
    LANES,
    Four,
    Lanes,
    aligned_zeros,
    entry,
    exp2,
    lane_rows,
    load,
    splat,
    store,
    store_four,
)

LINEAR = 0.0  # the `sigma` that stands for the linear static kernel


class Solver(NamedTuple):
    """The kernel's settings and its working rows, each of shape (columns, LANES). One for each thread."""

    sigma: float
    dyadic_order: int
    static: Floats  # the static kernel's steps along the previous row of points
    mixed: Floats  # its second differences over four rows of cells, column by column
    grid: Floats  # the solution on the current row of the refined grid


@compiled
def make_solver(points: int, sigma: float, dyadic_order: int) -> Solver:
    """A solver for blocks of paths with `points` points."""
    cells = points - 1
    return Solver(float(sigma), dyadic_order, lane_rows(cells), lane_rows(4 * cells), lane_rows(cells << dyadic_order))


def into_blocks(paths: Floats) -> Floats:
    """Lay (path, point, channel) out as (block, point, channel, lane), padded with constant paths."""
    count, points, channels = paths.shape
    blocks = aligned_zeros(-(-count // LANES), points, channels, LANES)
    _scatter(paths, blocks)
    return blocks


@compiled
def _scatter(paths: Floats, blocks: Floats) -> None:
    for slot in range(len(paths)):
        place(paths[slot], blocks, slot)


@hot
def place(path: Floats, blocks: Floats, slot: int) -> None:
    """Write one path into `blocks`."""
    for point in range(path.shape[0]):
        for channel in range(path.shape[1]):
            blocks[slot // LANES, point, channel, slot % LANES] = path[point, channel]


@hot
def solve(solver: Solver, path: Floats, block: Floats) -> Lanes:
    """The kernel of `path` (point, channel) against each lane of `block` (point, channel, lane).

    `path` may be a block too, and then each lane meets its counterpart.
    """
    for column in range(len(solver.grid)):
        store(solver.grid, column, splat(1.0))
    for first in range(0, len(path), 4):
        _advance_strip(solver, path, first, block)
        for point in range(max(first, 1), min(first + 4, len(path)) if solver.dyadic_order else 0):
            for _ in range(1 << solver.dyadic_order):
                _advance_fine_row(solver, point - first)
    return load(solver.grid, len(solver.grid) - 1)


@hot
def _advance_strip(solver: Solver, path: Floats, first: int, block: Floats) -> None:
    """The four rows of cells that end at points `first` on. They share their loads, and their latencies overlap.

    A row outside the path repeats a point, which changes nothing. A refined grid is left to `_advance_fine_row`.
    """
    last = len(path) - 1
    points = path[first], path[min(first + 1, last)], path[min(first + 2, last)], path[min(first + 3, last)]
    left = _static_kernels(solver.sigma, points, block, 0)
    corner = a = b = c = d = splat(1.0)
    for cell in range(len(solver.static)):
        right = _static_kernels(solver.sigma, points, block, cell + 1)
        steps = right[0] - left[0], right[1] - left[1], right[2] - left[2], right[3] - left[3]
        before = load(solver.static, cell) if first else steps[0]
        mixed = steps[0] - before, steps[1] - steps[0], steps[2] - steps[1], steps[3] - steps[2]
        store(solver.static, cell, steps[3])
        left = right
        if solver.dyadic_order:
            store_four(solver.mixed, 4 * cell, mixed)
            continue
        below = load(solver.grid, cell)
        a, corner = _next_value(mixed[0], a, below, corner), a
        b, corner = _next_value(mixed[1], b, a, corner), b
        c, corner = _next_value(mixed[2], c, b, corner), c
        d, corner = _next_value(mixed[3], d, c, corner), below
        store(solver.grid, cell, d)


@hot
def _advance_fine_row(solver: Solver, row: int) -> None:
    order = solver.dyadic_order
    left = corner = splat(1.0)
    for cell in range(len(solver.static)):
        mixed = load(solver.mixed, 4 * cell + row) * (1.0 / (1 << 2 * order))
        for column in range(cell << order, (cell + 1) << order):
            below = load(solver.grid, column)
            left, corner = _next_value(mixed, left, below, corner), below
            store(solver.grid, column, left)


@hot
def _next_value(mixed: Lanes, left: Lanes, below: Lanes, corner: Lanes) -> Lanes:
    curve = mixed * (1 / 12)
    grow, shrink = 1.0 + mixed * (0.5 + curve), 1.0 - mixed * curve
    return left * grow + (below * grow - corner * shrink)  # only the first product waits for the previous cell


@hot
def _static_kernels(sigma: float, points: tuple[Floats, Floats, Floats, Floats], block: Floats, column: int) -> Four:
    a = b = c = d = splat(0.0)
    channels = block.shape[1]
    if sigma == LINEAR:
        for channel in range(channels):
            other = load(block, column * channels + channel)
            a, b = a + other * entry(points[0], channel), b + other * entry(points[1], channel)
            c, d = c + other * entry(points[2], channel), d + other * entry(points[3], channel)
        return a, b, c, d
    for channel in range(channels):
        other = load(block, column * channels + channel)
        a, b = a + _squared(other - entry(points[0], channel)), b + _squared(other - entry(points[1], channel))
        c, d = c + _squared(other - entry(points[2], channel)), d + _squared(other - entry(points[3], channel))
    rate = -math.log2(math.e) / sigma
    return exp2(a * rate), exp2(b * rate), exp2(c * rate), exp2(d * rate)


@hot
def _squared(gap: Lanes) -> Lanes:
    return gap * gap
