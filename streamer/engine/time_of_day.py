"""
Learns how large returns usually are at each time of day, from past days alone.

The pattern is kept in UTC, and no time zone is known. So on the days after a Sunday on which some markets change their
clocks, three readings compete: the pattern as it is, an hour earlier and an hour later. Each is judged by when bars
arrive and by how large they are. The best is used bar by bar, and a clear winner moves the pattern for good.
"""

import math
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Integers, Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.day_profile import Sums, fit
from streamer.engine.settings import DAY, HOUR

DAYS = 7
BINS_AN_HOUR = 12
BINS, BIN = 24 * BINS_AN_HOUR, HOUR // BINS_AN_HOUR
SLOWEST_PACE = 6 * HOUR  # slower streams have no time of day

SHIFTS = (0, BINS_AN_HOUR, -BINS_AN_HOUR)
LEAD_TO_USE, LEAD_TO_KEEP = 2.0, 8.0  # in log-likelihood, over the pattern as it is
_STRAY_RATE = 0.02  # bars in a bin in which none was ever seen

DIARY = np.dtype(
    [
        ("day", np.int64),
        ("row", np.int64),  # today's, in the ring of days
        ("time", np.int64),
        ("in_doubt", np.int64),
        ("level", np.float64),  # the recent mean size, after division
        ("evidence", np.float64, (len(SHIFTS),)),
    ]
)


class Patterns(NamedTuple):
    """By slot and channel."""

    diaries: Records
    sums: Sums  # (day, bin)
    counts: Sums
    factors: Sums  # (bin,): zero until learned
    rates: Sums

    @classmethod
    def blank(cls, slots: int, channels: int) -> "Patterns":
        sums, counts = (np.zeros((slots, channels, DAYS, BINS), np.float32) for _ in range(2))
        factors, rates = (np.zeros((slots, channels, BINS), np.float32) for _ in range(2))
        return cls(np.zeros((slots, channels), DIARY), sums, counts, factors, rates)


@compiled
def learn(patterns: Patterns, slots: Integers, times: Integers, paces: Floats, values: Floats, usual: Floats) -> None:
    """Learn from `values` (bar, channel). `usual`, which comes as ones, gets the factor to divide each by."""
    diaries, sums, counts, factors, rates = patterns
    for row in range(len(slots)):
        slot, time = slots[row], times[row] - 1
        day, place = time // DAY, time % DAY // BIN
        for channel in range(values.shape[1] if paces[row] < SLOWEST_PACE else 0):
            diary, size = diaries[slot, channel], abs(values[row, channel])
            if day != diary.day:
                _turn_day(
                    diary, day, sums[slot, channel], counts[slot, channel], factors[slot, channel], rates[slot, channel]
                )
            shift = _weigh(diary, time, size, factors[slot, channel], rates[slot, channel]) if diary.in_doubt else 0
            diary.time = time
            if not math.isnan(size):
                sums[slot, channel, diary.row, place] += size
                counts[slot, channel, diary.row, place] += 1
                usual[row, channel] = factors[slot, channel, (place + shift) % BINS] or 1.0
                diary.level += (size / usual[row, channel] - diary.level) / 64


@compiled
def _turn_day(diary: Record, day: int, sums: Sums, counts: Sums, factors: Sums, rates: Sums) -> None:
    shift = _best_shift(diary, LEAD_TO_KEEP)
    if shift:
        _rotate(factors, shift)
        for row in range(DAYS):
            if row != diary.row:
                _rotate(sums[row], shift)
                _rotate(counts[row], shift)
    fit(sums, counts, factors, rates)
    diary.day, diary.row = day, (diary.row + 1) % DAYS
    diary.in_doubt = _follows_clock_change(day) and factors[0] > 0
    for place in range(BINS):
        sums[diary.row, place] = counts[diary.row, place] = 0
    for reading in range(len(SHIFTS)):
        diary.evidence[reading] = 0


@hot
def _follows_clock_change(day: int) -> bool:
    """Whether it is at most two days after a Sunday from 8 March to 7 April, or from 24 September to 7 November."""
    since_sunday = (day + 4) % 7
    of_year = (day - since_sunday) % 365.2425  # right to within a day
    return since_sunday <= 2 and (64 < of_year < 99 or 264 < of_year < 313)


@compiled
def _weigh(diary: Record, time: int, size: float, factors: Sums, rates: Sums) -> int:
    """Arrivals are taken as a Poisson process and sizes as exponential. Gives the shift to use."""
    since = max(diary.time, time - 2 * HOUR)
    for reading in range(len(SHIFTS)):
        shift = SHIFTS[reading]
        place = (time // BIN + shift) % BINS
        evidence = math.log(rates[place] + _STRAY_RATE) if not math.isnan(size) else 0.0
        for passed in range(since // BIN, time // BIN + 1):
            overlap = min(time, (passed + 1) * BIN) - max(since, passed * BIN)
            evidence -= rates[(passed + shift) % BINS] * overlap / BIN
        if diary.level and not math.isnan(size):
            evidence -= math.log(factors[place]) + min(size / diary.level, 8.0) / factors[place]
        diary.evidence[reading] += evidence
    return _best_shift(diary, LEAD_TO_USE)


@hot
def _best_shift(diary: Record, lead: float) -> int:
    best = 1 if diary.evidence[1] > diary.evidence[2] else 2
    return SHIFTS[best] if diary.evidence[best] > diary.evidence[0] + lead else 0


@compiled
def _rotate(values: Sums, shift: int) -> None:
    before = values.copy()
    for place in range(BINS):
        values[place] = before[(place + shift) % BINS]
