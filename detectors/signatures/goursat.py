"""The signature kernel of one path against `LANES` others, as the solution of a Goursat problem.

Salvi, Cass, Foster, Lyons and Yang, "The signature kernel is the solution of a Goursat PDE", arXiv 2006.14794.
"""

import math
from typing import NamedTuple

from detectors.compiled import Floats, compiled, hot
from detectors.signatures.lanes import LANES, Lanes, aligned_zeros, entry, exp2, load, splat, store

LINEAR = 0.0  # the `sigma` that stands for the linear static kernel


class Solver(NamedTuple):
    """The kernel's settings and its working rows, each of shape (columns, LANES). One for each thread."""

    sigma: float
    dyadic_order: int
    static: Floats  # the static kernel's steps along the previous row of points
    mixed: Floats  # its second differences over the current row of cells
    grid: Floats  # the solution on the current row of the refined grid


def make_solver(points: int, sigma: float, dyadic_order: int) -> Solver:
    """A solver for blocks of paths with `points` points."""
    cells = points - 1
    rows = (aligned_zeros(columns, LANES) for columns in (cells, cells, cells << dyadic_order))
    return Solver(float(sigma), dyadic_order, *rows)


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


@compiled
def gram_rows(solver: Solver, paths: Floats, blocks: Floats, out: Floats) -> None:
    """Fill `out` (path, blocks * LANES) with the kernel of every path against every path in `blocks`."""
    for block in range(len(blocks)):
        for row in range(len(paths)):
            store(out, row * len(blocks) + block, solve(solver, paths[row], blocks[block]))


@hot
def solve(solver: Solver, path: Floats, block: Floats) -> Lanes:
    """The kernel of `path` (point, channel) against each lane of `block` (point, channel, lane).

    `path` may be a block too, and then each lane meets its counterpart.
    """
    for column in range(len(solver.grid)):
        store(solver.grid, column, splat(1.0))
    for point in range(len(path)):
        _advance_static(solver, path[point], block)
        for _ in range(1 << solver.dyadic_order if point else 0):
            _advance_grid(solver)
    return load(solver.grid, len(solver.grid) - 1)


@hot
def _advance_static(solver: Solver, point: Floats, block: Floats) -> None:
    left = _static_kernel(solver.sigma, point, block, 0)
    for cell in range(len(solver.static)):
        right = _static_kernel(solver.sigma, point, block, cell + 1)
        step = right - left
        store(solver.mixed, cell, step - load(solver.static, cell))
        store(solver.static, cell, step)
        left = right


@hot
def _static_kernel(sigma: float, point: Floats, block: Floats, column: int) -> Lanes:
    total, channels = splat(0.0), len(point)
    if sigma == LINEAR:
        for channel in range(channels):
            total = total + load(block, column * channels + channel) * entry(point, channel)
        return total
    for channel in range(channels):
        gap = load(block, column * channels + channel) - entry(point, channel)
        total = total + gap * gap
    return exp2(total * (-math.log2(math.e) / sigma))


@hot
def _advance_grid(solver: Solver) -> None:
    area = 1.0 / (1 << 2 * solver.dyadic_order)
    left = corner = splat(1.0)
    for column in range(len(solver.grid)):
        mixed, below = load(solver.mixed, column >> solver.dyadic_order), load(solver.grid, column)
        curve = mixed * (area * area / 12)
        grow, shrink = 1.0 + mixed * (area / 2 + curve), 1.0 - mixed * curve
        # Only the first product waits for the previous cell.
        left = left * grow + (below * grow - corner * shrink)
        store(solver.grid, column, left)
        corner = below
