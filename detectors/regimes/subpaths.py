"""The untruncated signature kernel over a rolling window of sub-paths: it sees whatever no block of words names.

Each new sub-path adds one Gram row. Running sums of the rows give the MMD between the recent sub-paths and the rest.
"""

import math

import numpy as np

from detectors.arrays import Floats, Record
from detectors.compiled import hot
from detectors.regimes.settings import STEPS
from detectors.signatures.goursat import Solver, place, solve
from detectors.signatures.lanes import LANES, store

KEPT = 96  # sub-paths in the window
RECENT = 8  # of which this many are compared with the rest in the published MMD
SIGMA = 1.0
_FEWEST = 8  # sub-paths for an MMD; until then the last one stands

WINDOW = np.dtype(
    [
        ("steps", np.int64),  # of the sub-path under way
        ("count", np.int64),  # sub-paths since the window was emptied; the ring position is this modulo KEPT
        ("norms", np.float64, KEPT),
        ("rows", np.float64, (RECENT, KEPT)),  # the latest normalised Gram rows, by age, from 1
        ("later", np.float64, KEPT),  # each sub-path's kernel summed over those after it
        ("typical", np.float64, KEPT),  # each one's mean kernel against those before it
        ("mmd", np.float64),
        ("has_mmd", np.int64),
    ]
)


def path_shape(assets: int) -> tuple[int, int]:
    return STEPS + 1, 4 if assets == 1 else 5


@hot
def extend(path: Floats, steps: int, move: float, dispersion: float) -> None:
    """Add point `steps + 1`. `move` and a basket's `dispersion` are in units of their mean size.

    The channels are running sums: of the move, of its size, and of a sine and a cosine that tell apart laws with equal
    moments. Bounding the move keeps a 50σ day finite and the solver's cells small.
    """
    last, point = path[steps], path[steps + 1]
    bounded = 2 * math.atan(move / 2)
    point[0] = last[0] + 0.06 * bounded
    point[1] = last[1] + 0.1 * (abs(bounded) - 0.85)
    point[2] = last[2] + 0.1 * math.sin(2 * bounded)
    point[3] = last[3] + 0.1 * math.cos(2.6 * bounded)
    if len(point) > 4:
        point[4] = last[4] + 0.1 * (2 * math.atan(dispersion / 2) - 0.85)


@hot
def add_subpath(window: Record, blocks: Floats, path: Floats, solver: Solver, row: Floats) -> None:
    """Put the finished `path` in the ring `blocks`, add its Gram row, and update the MMD. `row` is working space."""
    position, earlier = window.count % KEPT, min(window.count, KEPT - 1)
    place(path, blocks, position)
    for block in range(earlier // LANES + 1):
        store(row, block, solve(solver, path, blocks[block]))
    window.norms[position] = math.sqrt(max(row[position], 1.0))
    window.later[position] = 0.0
    by_age, summed = window.rows[window.count % RECENT], 0.0
    for age in range(1, earlier + 1):
        other = (position - age) % KEPT
        by_age[age] = row[other] / (window.norms[position] * window.norms[other])
        window.later[other] += by_age[age]
        summed += by_age[age]
    window.typical[position] = summed / max(earlier, 1)
    if earlier + 1 >= _FEWEST:
        window.mmd, window.has_mmd = _unbiased_mmd(window, earlier + 1), True
    window.count += 1


@hot
def _unbiased_mmd(window: Record, paths: int) -> float:
    recent = min(RECENT, paths // 2)
    older = paths - recent
    within_recent = across = 0.0
    for age in range(recent):
        within_recent += window.later[(window.count - age) % KEPT]
        by_age = window.rows[(window.count - age) % RECENT]
        for gap in range(recent - age, paths - age):
            across += by_age[gap]
    within_older = sum_over_pairs(window, paths) - within_recent - across
    return 2 * (
        within_recent / (recent * (recent - 1)) + within_older / (older * (older - 1)) - across / (recent * older)
    )


@hot
def sum_over_pairs(window: Record, paths: int) -> float:
    every_pair = 0.0
    for position in range(paths):
        every_pair += window.later[position]
    return every_pair
