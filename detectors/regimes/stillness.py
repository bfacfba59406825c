"""Whether the price moved at all. On a coarse grid of prices that is most of what a bar says about volatility.

A price that has just crossed a tick is likely to cross back, and one that has long been still is likely to stay. So the
chance of a move is learned for each length of wait.
"""

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.evidence import LANE
from detectors.regimes.settings import MEMORY
from detectors.regimes.size_laws import ODDS
from detectors.signatures.lanes import Lanes, load, splat, store

STILLNESS = np.dtype(
    [
        ("wait", np.int64),  # bars since the last move
        ("bars", np.float64),
        ("still_share", np.float64),
        ("visits", LANE),  # by the length of the wait
        ("moves", LANE),
    ]
)

_BUCKETS = np.searchsorted([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192], np.arange(193), side="right")
_PRIOR = 8.0  # visits that the share over all waits counts for


@hot
def move_factors(stillness: Record, moved: bool) -> tuple[Lanes, float]:
    """The likelihood ratios of this bar's moving, or not, and the chance that it had. Learns from it."""
    bucket = _BUCKETS[min(stillness.wait, len(_BUCKETS) - 1)]
    visits, moves = stillness.visits[bucket], stillness.moves[bucket]
    chance = (moves + _PRIOR * (1 - stillness.still_share)) / (visits + _PRIOR)
    kept = 1.0 if visits < MEMORY else 1 - 1 / MEMORY
    stillness.visits[bucket], stillness.moves[bucket] = kept * visits + 1, kept * moves + moved
    stillness.bars = min(stillness.bars + 1, MEMORY)
    stillness.still_share += (1 - moved - stillness.still_share) / stillness.bars
    stillness.wait = 0 if moved else stillness.wait + 1
    odds = load(ODDS, 0)
    return (odds if moved else splat(1.0)) / (1 - chance + chance * odds), chance


@hot
def loosen_stillness(stillness: Record) -> None:
    stillness.bars = 1.0
    store(stillness.visits, 0, splat(0.0))
    store(stillness.moves, 0, splat(0.0))
