"""
The second stage: each lane's clock, which no single tick can move far, and the splits that it passes.

A tick that leaps ahead is held. The next one confirms the leap, as after a night, or comes back, and the held tick is
rejected. A lane's first tick has no clock to be judged by, so it waits for the second, and if those two disagree, the
third decides between them.

Several wrong ticks in a row do move the clock, and the real ones are then late. Those fall within the time that was
leapt over, so once they outnumber the ticks that followed the leap, the clock goes back and tells the later stages.
"""

import numpy as np

from detectors.arrays import Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.sampling.events import (
    CLOSE,
    EARLIEST,
    FINISH,
    GOOD,
    LATE,
    LEAP,
    REJECTED,
    REWIND,
    emit,
    period_end,
)
from streamer.engine.settings import DAY, HOUR, SECOND

CLOCK = np.dtype(
    [
        ("ticks", np.int64),  # all but the late ones, so that a stream with no others goes stale
        ("started", np.int64),
        ("held", np.int64),
        ("time", np.int64),  # of the newest tick
        ("floor", np.int64),  # ticks before this are late
        ("interval", np.float64),  # the usual step of `time`
        ("leapt_from", np.int64),  # the time that the last long leap passed over
        ("leapt_to", np.int64),
        ("support", np.int64),  # the ticks since that leap, less those that fell within it
        ("adjustment", np.float64),  # the product of the splits passed
        ("first_split", np.int64),  # the symbol's rows in the table of splits
        ("end_split", np.int64),
    ]
)
SPLIT = np.dtype([("time", np.int64), ("ratio", np.float64)])
MOST_HELD = 2

LEAP_INTERVALS, SHORTEST_LEAP = 10, 5 * SECOND
FIRST_STEP = 35 * DAY  # a second tick this soon after the first confirms it: monthly data does
LONG_WEEKEND = 4 * DAY  # a leap within this is believed when no tick will come to confirm it
LONG_LEAP = HOUR // 2  # a shorter one is not undone: the real ticks soon catch up
MAJORITY = 8  # ticks by which the case for or against a leap must lead


@compiled
def keep_time(clocks: Records, held: Records, splits: Records, width: int, ticks: Records, out: Records) -> int:
    """A tick is late if it belongs to an earlier period of `width` than the newest. Gives the count in `out`."""
    count = 0
    for row in range(len(ticks)):
        tick = ticks[row]
        if tick.kind >= REJECTED:
            count = emit(out, count, tick, tick, tick.kind)
            continue
        clock, lane = clocks[tick.lane], tick.lane
        if tick.kind != GOOD:
            count = _obey(clock, held[lane], splits, width, tick, out, count)
            continue
        clock.ticks += not clock.started or tick.time >= clock.floor
        if not clock.started:
            count = _start(clock, held[lane], splits, width, tick, out, count)
            if not clock.started:
                continue
        if tick.time < clock.floor:
            clock.support -= clock.leapt_from <= tick.time < clock.leapt_to
            if clock.support > -MAJORITY:
                count = emit(out, count, tick, tick, LATE)
                continue
            count = _rewind(clock, held[lane, 0], splits, width, tick, out, count)
        if clock.held:
            confirmed = held[lane, 0].time - tick.time <= _longest_step(clock, width)
            count = _release(clock, held[lane, 0], splits, width, tick, confirmed, out, count)
        if tick.time - clock.time > _longest_step(clock, width):
            held[lane, 0], clock.held = tick, 1
        else:
            count = _accept(clock, tick, splits, width, tick, out, count)
    return count


@hot
def _longest_step(clock: Record, width: int) -> float:
    return float(max(LEAP_INTERVALS * clock.interval, min(width, SHORTEST_LEAP)))


@hot
def _accept(clock: Record, tick: Record, splits: Records, width: int, cause: Record, out: Records, count: int) -> int:
    if tick.time < clock.floor:
        return emit(out, count, tick, cause, LATE)
    clock.support += 1
    if tick.time > clock.time:
        clock.adjustment *= _splits_between(clock, splits, clock.time, tick.time)
        step = min(tick.time - clock.time, _longest_step(clock, width))
        clock.interval += (step - clock.interval) / 16
        clock.time = tick.time
        if tick.time >= clock.floor + width:
            clock.floor = period_end(tick.time, width) - width
    count = emit(out, count, tick, cause, GOOD)
    if clock.adjustment != 1:
        out[count - 1].price *= clock.adjustment
        out[count - 1].spread *= clock.adjustment
        out[count - 1].size /= clock.adjustment
    return count


@hot
def _splits_between(clock: Record, splits: Records, start: int, end: int) -> float:
    ratio = 1.0
    for row in range(clock.first_split, clock.end_split):
        if start < splits[row].time <= end:
            ratio *= splits[row].ratio
    return ratio


@compiled
def _rewind(clock: Record, held: Record, splits: Records, width: int, tick: Record, out: Records, count: int) -> int:
    if clock.held:
        count = emit(out, count, held, tick, LEAP)
    if clock.leapt_from > EARLIEST:  # or else the lane began there, and has not passed the splits before
        clock.adjustment /= _splits_between(clock, splits, tick.time, clock.time)
    clock.time, clock.floor = tick.time, period_end(tick.time, width) - width
    clock.held, clock.leapt_to, clock.support = 0, clock.leapt_from, MAJORITY
    return emit(out, count, tick, tick, REWIND)


@compiled
def _release(
    clock: Record, tick: Record, splits: Records, width: int, cause: Record, believed: bool, out: Records, count: int
) -> int:
    clock.held = 0
    if not believed:
        return emit(out, count, tick, cause, LEAP)
    if not clock.started:
        clock.started, clock.time, clock.adjustment = 1, tick.time, 1.0
        clock.floor = period_end(tick.time, width) - width
        clock.leapt_from, clock.leapt_to = EARLIEST, tick.time - LONG_LEAP
    elif tick.time - clock.time > LONG_LEAP:
        if clock.support >= MAJORITY:  # or else the last leap is still in doubt, and this one extends it
            clock.leapt_from, clock.support = period_end(clock.time, width), 0
        clock.leapt_to = tick.time
    return _accept(clock, tick, splits, width, cause, out, count)


@compiled
def _start(clock: Record, held: Records, splits: Records, width: int, tick: Record, out: Records, count: int) -> int:
    if clock.held == 1 and -SHORTEST_LEAP <= tick.time - held[0].time <= FIRST_STEP:
        return _release(clock, held[0], splits, width, tick, clock.held > 0, out, count)
    if clock.held < MOST_HELD:
        held[clock.held] = tick
        clock.held += 1
        return count
    first_fits = abs(tick.time - held[0].time) / LEAP_INTERVALS <= abs(tick.time - held[1].time)
    count = _release(clock, held[0], splits, width, tick, first_fits, out, count)
    if first_fits and held[1].time > clock.time:
        held[0], clock.held = held[1], 1
        return count
    return _release(clock, held[1], splits, width, tick, not clock.held, out, count)


@compiled
def _obey(clock: Record, held: Records, splits: Records, width: int, command: Record, out: Records, count: int) -> int:
    for place in range(clock.held if command.kind != CLOSE else 0):
        if clock.started:
            believed = held[place].time - clock.time <= max(LONG_WEEKEND, 100 * clock.interval)
        else:
            believed = command.kind == FINISH
        if believed or command.kind == FINISH:
            count = _release(clock, held[place], splits, width, command, believed, out, count)
    count = emit(out, count, command, command, command.kind)
    if clock.started and command.size:  # the command closes a bar by time
        clock.floor = period_end(clock.time, width)
    return count
