"""
Bars become returns. The move over a gap is no bar's return, and what counts as a gap follows the stream's own pace:
a minute is one for a stream that closes a bar every ten seconds, and a long weekend is none for daily data.
"""

import math
from typing import NamedTuple

import numpy as np

from detectors.arrays import Flags, Floats, Integers, Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.settings import DAY

PACE = np.dtype(
    [
        ("bars", np.int64),
        ("stale_ticks", np.int64),  # the count of ticks, and then of bars, when it was last marked stale
        ("stale_bars", np.int64),
        ("time", np.int64),  # of the last bar
        ("pace", np.float64),  # the usual nanoseconds between bars while the market is open
        ("spacing", np.float64),  # their long-run mean, with nights and weekends
        ("shortest", np.float64),  # time between two of its first bars
        ("index", np.float64),  # the sum of the members' mean moves, gaps included
    ]
)

GAP = 5  # paces
PACE_MEMORY, SPACING_MEMORY = 32, 100_000  # bars
_FIRST_BARS = 8
_UNIT_BARS = 64


class Returns(NamedTuple):
    """Closed bars, a row each."""

    slots: Integers
    orders: Integers
    times: Integers
    prices: Floats
    paces: Floats
    spacings: Floats
    stretches: Floats  # how much larger a return should be for the empty periods that it spans
    returns: Floats  # (bar, member): NaN over a gap, and for a member without a price
    liquidity: Floats  # (bar, 3): spread, imbalance, volume

    @classmethod
    def blank(cls, bars: int, members: int) -> "Returns":
        slots, orders, times = np.empty((3, bars), np.int64)
        prices, paces, spacings, stretches = np.empty((4, bars))
        returns, liquidity = np.empty((bars, members)), np.empty((bars, 3))
        return cls(slots, orders, times, prices, paces, spacings, stretches, returns, liquidity)


@compiled
def measure(
    paces: Records, levels: Floats, signed: Flags, by_time: bool, bars: Records, closes: Floats, out: Returns
) -> None:
    """`levels` holds each member's last log price, or its price if it is `signed`."""
    for row in range(len(bars)):
        bar = bars[row]
        slot = bar.lane
        pace = paces[slot]
        elapsed = bar.time - pace.time
        is_gap = _keep_pace(pace, elapsed, elapsed if by_time else bar.silence) if pace.bars else True
        out.stretches[row] = _stretch(pace, elapsed) if by_time and pace.bars and elapsed > 0 else 1.0
        total, moved, any_signed = 0.0, 0, False
        for member in range(closes.shape[1]):
            level = closes[row, member] if signed[slot, member] else math.log(closes[row, member])
            move = level - levels[slot, member] if pace.bars else np.nan
            levels[slot, member], out.returns[row, member] = level, np.nan if is_gap else move
            any_signed |= signed[slot, member]
            if not math.isnan(move):
                total, moved = total + move, moved + 1
        pace.index += total / max(moved, 1)
        pace.bars, pace.time = pace.bars + 1, bar.time
        index = 100 + pace.index if any_signed else 100 * math.exp(pace.index)
        out.prices[row] = closes[row, 0] if closes.shape[1] == 1 else index
        out.slots[row], out.orders[row], out.times[row] = slot, bar.order, bar.time
        out.paces[row], out.spacings[row] = pace.pace, pace.spacing
        out.liquidity[row, 0] = np.nan if is_gap else bar.spread / bar.spreads
        out.liquidity[row, 1] = np.nan if is_gap else bar.imbalance / bar.imbalances
        out.liquidity[row, 2] = np.nan if is_gap or not bar.sizes else bar.volume


@hot
def _keep_pace(pace: Record, elapsed: int, silence: int) -> bool:
    """Whether the silence was a gap."""
    pace.spacing += (elapsed - pace.spacing) / min(pace.bars, SPACING_MEMORY)
    if elapsed < 0:  # the clock has undone a leap, and so has the line above
        return True
    if not pace.pace or (pace.bars < _FIRST_BARS and 0 < GAP * elapsed < pace.pace):  # it began with a gap
        pace.pace = elapsed
    is_gap = silence > GAP * pace.pace
    pace.pace += (min(elapsed, GAP * pace.pace) - pace.pace) / min(pace.bars, PACE_MEMORY)
    return bool(is_gap)


@hot
def _stretch(pace: Record, elapsed: int) -> float:
    """Variance grows with time, so a symbol that trades less often would otherwise seem more volatile.

    Not past a day, since a weekend adds little. The unit is soon fixed, because changing it would change every return.
    """
    span = min(elapsed, DAY)
    if pace.bars <= _UNIT_BARS:
        pace.shortest = min(pace.shortest, span) if pace.shortest else span
    return math.sqrt(span / pace.shortest)
