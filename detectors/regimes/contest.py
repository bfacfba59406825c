"""A choice among competing models, one in each lane, by their running log-likelihoods in bits.

A change of regime would pass for fat tails or for clustering. So the choice is made only on quiet bars, and what a
model gained while evidence was building counts for little if that ends in an alarm.
"""

import numpy as np

from detectors.arrays import Record
from detectors.compiled import hot
from detectors.regimes.evidence import LANE
from detectors.regimes.settings import MEMORY
from detectors.signatures.lanes import LANES, Lanes, at_least, at_most, load, store

CONTEST = np.dtype([("fit", LANE), ("quiet_fit", LANE), ("choice", np.int64)])

_FURTHEST_BEHIND = 40.0  # so that any model can come back


@hot
def enter(contest: Record, log_likelihoods: Lanes) -> None:
    store(contest.fit, 0, load(contest.fit, 0) * (1 - 1 / MEMORY) + log_likelihoods)


@hot
def choose(contest: Record, head_start: float) -> None:
    """Take the best model, the first one having a `head_start`."""
    best = 0
    for lane in range(LANES):
        best = lane if contest.fit[lane] > contest.fit[best] else best
    behind = at_least(load(contest.fit, 0) - contest.fit[best], -_FURTHEST_BEHIND)
    store(contest.fit, 0, behind)
    store(contest.quiet_fit, 0, behind)
    contest.choice = best if contest.fit[0] < -head_start else 0


@hot
def reopen(contest: Record, kept: float, most_gained: float) -> None:
    """After an alarm: keep a share of the last quiet standings, and a bounded part of what was gained since."""
    quiet, chosen = load(contest.quiet_fit, 0), contest.choice
    gains = load(contest.fit, 0) - quiet - (contest.fit[chosen] - contest.quiet_fit[chosen])
    store(contest.fit, 0, kept * quiet + at_most(gains, most_gained))
