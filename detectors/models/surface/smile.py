"""From a snapshot's quotes to a few numbers for each patch of delta.

Each expiry has its own smoothed smile, and a quote is only ever compared with its own expiry's last one. So the term
structure is no part of a residual, and an expiry that rolls into or out of the chain moves nothing. A surface
quoted by tenor has new expiries every day, and each of those carries on the smile of the one that it replaces.
"""

import math
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers, Record, Records
from detectors.compiled import compiled, hot

PATCHES = 19
CENTRES = np.arange(1, PATCHES + 1) / (PATCHES + 1)  # each patch reaches to its neighbours' centres
MOST_EXPIRIES = 40  # that a chain remembers; a further one replaces the one unseen for longest

_STEPS = 100  # of the grid that holds a smile
_BANDWIDTH = 0.05
_KERNEL = np.exp(-0.5 * (np.arange(-20, 21) / _STEPS / _BANDWIDTH) ** 2)
_LEAST_MASS = math.exp(-2)  # one quote, two bandwidths away
_GAP = 8  # usual steps between snapshots, after which a smile is too old to compare with
_SLIP = 3  # steps between snapshots by which a weekend can move a tenor's expiry
_SAME_TENOR = 1 / 8  # and the share of the tenor that this may come to

SMILE = np.dtype(
    [
        *((name, np.int64) for name in ("expiry", "stamp", "snapshots")),
        ("pace", np.float64),  # the usual time between snapshots
        ("iv", np.float64, _STEPS + 1),
        ("seen", np.int64, _STEPS + 1),  # when each node last had quotes near it
    ]
)
_SUMS = (  # each a count, and then sums over what it counts
    *("contracts", "iv"),
    *("paired", "now", "before"),  # contracts with a last smile: their volatility, and that smile's at their delta
    *("centres", "centre"),  # expiries with a smile at the patch's centre: its height
    *("moves", "start", "move"),  # those that had one last time too: its height then, and the change
)
PATCH = np.dtype([(name, np.float64) for name in _SUMS])


class Quotes(NamedTuple):
    """Snapshot i is the rows from `bounds[i]` up to `bounds[i + 1]`, with each expiry's rows together."""

    bounds: Integers
    expiry: Integers  # rising within a snapshot, and in the stamps' unit
    delta: Floats  # of the equivalent call, in [0, 1]
    iv: Floats


def summarise(smiles: Records, slots: Integers, stamps: Integers, quotes: Quotes) -> Records:
    """(snapshots, PATCHES) of PATCH. `smiles` is (slots, MOST_EXPIRIES), and is brought up to date."""
    if not np.all((quotes.delta >= 0) & (quotes.delta <= 1) & np.isfinite(quotes.iv)):
        raise ValueError("every quote needs a delta in [0, 1] and a finite implied volatility")
    patches = np.zeros((len(slots), PATCHES), PATCH)
    _summarise(smiles, slots, stamps, quotes, np.empty((2, _STEPS + len(_KERNEL) + 1)), patches)
    return patches


def shape(by_patch: Floats) -> Floats:
    """(..., PATCHES) -> (..., 3): the at-the-money level, the 25-delta risk reversal and the 25-delta butterfly."""
    call, level, put = (by_patch[..., np.searchsorted(CENTRES, delta)] for delta in (0.25, 0.5, 0.75))
    return np.stack([level, call - put, (call + put) / 2 - level], axis=-1)


@compiled
def _summarise(smiles: Records, slots: Integers, stamps: Integers, quotes: Quotes, sums: Floats, out: Records) -> None:
    for row in range(len(slots)):
        first = quotes.bounds[row]
        for stop in range(first + 1, quotes.bounds[row + 1] + 1):
            if stop == quotes.bounds[row + 1] or quotes.expiry[stop] != quotes.expiry[first]:
                smile = _smile_of(smiles[slots[row]], quotes.expiry[first], stamps[row])
                _compare(smile, stamps[row], quotes.delta[first:stop], quotes.iv[first:stop], out[row])
                _smooth(quotes.delta[first:stop], quotes.iv[first:stop], sums[0], sums[1])
                _renew(smile, stamps[row], sums[0], sums[1], out[row])
                first = stop


@hot
def _smile_of(smiles: Records, expiry: int, stamp: int) -> Record:
    oldest, replaced = 0, -1
    for place in range(len(smiles)):
        if smiles[place].snapshots == 0:
            oldest = place
            break
        if smiles[place].expiry == expiry:
            return smiles[place]
        if smiles[place].stamp < smiles[oldest].stamp:
            oldest = place
        if _has_tenor(smiles[place], expiry, stamp) and (replaced < 0 or smiles[place].stamp > smiles[replaced].stamp):
            replaced = place
    smile = smiles[oldest if replaced < 0 else replaced]
    smile.expiry = expiry
    if replaced < 0:
        smile.snapshots = 0
        for node in range(_STEPS + 1):
            smile.iv[node] = math.nan
    return smile


@hot
def _has_tenor(smile: Record, expiry: int, stamp: int) -> bool:
    """Whether the smile was as far from its expiry when last seen. Never so for one that is in this snapshot too."""
    step, roll = stamp - smile.stamp, expiry - smile.expiry
    return bool(roll > 0 and abs(roll - step) <= min(_SLIP * step, _SAME_TENOR * (expiry - stamp)))


@hot
def _recent(smile: Record, node: int, stamp: int) -> float:
    return math.nan if smile.snapshots > 1 and stamp - smile.seen[node] > _GAP * smile.pace else smile.iv[node]


@hot
def _compare(smile: Record, stamp: int, delta: Floats, iv: Floats, patches: Records) -> None:
    for quote in range(len(delta)):
        node = min(int(delta[quote] * _STEPS), _STEPS - 1)
        left = _recent(smile, node, stamp)
        before = left + (delta[quote] * _STEPS - node) * (_recent(smile, node + 1, stamp) - left)
        place = delta[quote] * (PATCHES + 1) - 1
        for index in range(max(math.floor(place), 0), min(math.ceil(place) + 1, PATCHES)):
            patch = patches[index]
            patch.contracts += 1
            patch.iv += iv[quote]
            if not math.isnan(before):
                patch.paired += 1
                patch.now += iv[quote]
                patch.before += before


@hot
def _smooth(delta: Floats, iv: Floats, mass: Floats, total: Floats) -> None:
    """Spread each quote's kernel over a grid that has room for half a kernel beyond each end."""
    for node in range(len(mass)):
        mass[node] = total[node] = 0.0
    for quote in range(len(delta)):
        node = int(delta[quote] * _STEPS)
        right = delta[quote] * _STEPS - node
        _spread(mass[node:], total[node:], 1 - right, iv[quote])
        _spread(mass[node + 1 :], total[node + 1 :], right, iv[quote])


@hot
def _spread(mass: Floats, total: Floats, share: float, iv: float) -> None:
    for offset in range(len(_KERNEL)):
        mass[offset] += share * _KERNEL[offset]
        total[offset] += share * iv * _KERNEL[offset]


@hot
def _renew(smile: Record, stamp: int, mass: Floats, total: Floats, patches: Records) -> None:
    """Replace the smile wherever there are quotes near. Elsewhere the old one stands, until it is too old."""
    margin = len(_KERNEL) // 2
    for node in range(_STEPS + 1):
        if mass[margin + node] >= _LEAST_MASS:
            iv = total[margin + node] / mass[margin + node]
            index, off_centre = divmod(node, _STEPS // (PATCHES + 1))
            if not off_centre and 1 <= index <= PATCHES:
                patch, move = patches[index - 1], iv - _recent(smile, node, stamp)
                patch.centres += 1
                patch.centre += iv
                if not math.isnan(move):
                    patch.moves += 1
                    patch.start += smile.iv[node]
                    patch.move += move
            smile.iv[node], smile.seen[node] = iv, stamp
    step = stamp - smile.stamp
    smile.pace = step if smile.snapshots <= 1 else smile.pace + (min(step, _GAP * smile.pace) - smile.pace) / 8
    smile.stamp = stamp
    smile.snapshots += 1
