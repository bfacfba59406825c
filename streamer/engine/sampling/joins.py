"""
The last stage for a basket: its members' prices are joined into bars.

Members send slices, a tenth of a bar's period long, and watermarks. A slice is read only when every member's watermark
has passed it, so the result does not depend on how members interleave. A bar closes at the end of the first period in
which every live member has a fresh price. Its prices are those of the slice in which they were closest in time: taking
each member's last price would make the one that trades less seem to follow the others.

A member is live until it has sat out ten times as many periods as it usually does. Only periods in which another
member traded count, so that a night makes no one stale.
"""

import numpy as np

from detectors.arrays import Floats, Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.sampling.backlog import QUEUE, Pool, drop_front, push
from streamer.engine.sampling.events import BY_TIME, CLOSE, GOOD, REWIND, SETTLE, emit, empty, is_full, period_end

SLICES = 10
PATIENCE = 10
MOST_WAITING = 1_000_000  # slices of one basket; past this it goes on without whoever lags
_NEVER, _EVER = np.iinfo(np.int64).max, np.iinfo(np.int64).min

MEMBER = np.dtype(
    [
        *QUEUE,
        ("heard", np.int64),
        ("watermark", np.int64),
        ("excused", np.int64),  # by the timer: not waited for until it ticks again
        ("step", np.int64),  # the basket's step at its latest price
        ("time", np.int64),
        ("price", np.float64),
        ("chosen", np.float64),  # the price that the closing bar will have
        ("missed", np.float64),  # periods since it traded
        ("usual_wait", np.float64),
        ("waits", np.float64),  # how many are behind `usual_wait`
    ]
)
JOINT = np.dtype(
    [
        ("step", np.int64),  # slices read
        ("time", np.int64),  # all up to here has been read
        ("period_end", np.int64),
        ("period_step", np.int64),  # `step` when the last period ended
        ("closed_step", np.int64),  # prices after this step are fresh
        ("chosen_step", np.int64),
        ("chosen_age", np.int64),  # of the oldest chosen price
    ]
)


@compiled
def join(
    joints: Records,
    members: Records,
    bars: Records,
    pool: Pool,
    rule: tuple[int, int, float],
    most_waiting: int,
    events: Records,
    resumed: bool,
    out: Records,
    closes: Floats,
) -> tuple[int, int]:
    """Gives the events finished and the bars made. If `out` fills up, call again with the rest and `resumed`.

    An event whose lane is negative names a basket, by the complement of its slot, and closes all that it has.
    """
    width, count = members.shape[1], 0
    for row in range(len(events)):
        event = events[row]
        slot = event.lane // width if event.lane >= 0 else ~event.lane
        if event.lane >= 0 and (row or not resumed):
            _receive(joints[slot], members[slot, event.lane % width], bars[slot], pool, rule[0], event)
        joint, basket, bar = joints[slot], members[slot], bars[slot]
        while True:
            earliest, safe, waiting = _frontier(basket, pool)
            safe = _NEVER if event.lane < 0 else safe
            is_forced = waiting > most_waiting
            if joint.step > joint.period_step and earliest > joint.period_end:
                if joint.period_end > safe and not is_forced:
                    break
                if _end_period(joint, basket, bar, rule):
                    for place in range(width):
                        closes[count, place] = basket[place].chosen
                    count = emit(out, count, bar, event, GOOD)
                    out[count - 1].lane = slot
                    empty(bar)
                    if count == len(out):
                        return row, count
            elif waiting and (earliest <= safe or is_forced):
                _read_slice(joint, basket, bar, pool, earliest, rule[0])
            else:
                break
    return len(events), count


@hot
def _receive(joint: Record, member: Record, bar: Record, pool: Pool, period: int, event: Record) -> None:
    if event.ticks and (not joint.step or event.time > joint.time):
        push(pool, member, event)
    if event.kind == GOOD:
        member.heard, member.excused, member.watermark = 1, 0, event.watermark
    elif event.kind == SETTLE:
        member.excused = 1
    elif event.kind == REWIND:
        _rewind(joint, member, bar, pool, event.watermark)
    elif event.kind == CLOSE and member.heard:
        member.watermark = period_end(event.watermark - 1, period)


@hot
def _rewind(joint: Record, member: Record, bar: Record, pool: Pool, time: int) -> None:
    """A member's clock has gone back to `time`. So does the basket's, if it had followed."""
    member.watermark, member.excused = time, 0
    for _ in range(member.queued):
        piece = pool.slices[member.front]
        drop_front(pool, member)
        if piece.time <= time:
            push(pool, member, piece)
    if joint.time > time:
        joint.time, joint.period_step, joint.closed_step = time, joint.step, joint.step
        empty(bar)


@hot
def _frontier(basket: Records, pool: Pool) -> tuple[int, int, int]:
    """The end of the earliest waiting slice, the time up to which all members have reported, and how many wait."""
    earliest, safe, waiting = _NEVER, _NEVER, 0
    for place in range(len(basket)):
        member = basket[place]
        if member.queued:
            earliest, waiting = min(earliest, pool.slices[member.front].time), waiting + member.queued
        if not member.excused:
            safe = min(safe, member.watermark if member.heard else _EVER)
    return earliest, safe, waiting


@hot
def _read_slice(joint: Record, basket: Records, bar: Record, pool: Pool, time: int, period: int) -> None:
    if joint.step:
        bar.silence = max(bar.silence, time - joint.time)
    joint.step += 1
    joint.time, joint.period_end = time, period_end(time - 1, period)
    all_fresh, age = True, 0
    for place in range(len(basket)):
        member = basket[place]
        while member.queued and pool.slices[member.front].time <= time:
            _absorb(bar, pool.slices[member.front])
            member.step, member.time, member.price = joint.step, time, pool.slices[member.front].price
            drop_front(pool, member)
        if _is_live(joint, member):
            all_fresh, age = all_fresh and member.step > joint.closed_step, max(age, time - member.time)
    if all_fresh and (joint.chosen_step <= joint.period_step or age <= joint.chosen_age):
        joint.chosen_step, joint.chosen_age = joint.step, age
        for place in range(len(basket)):
            basket[place].chosen = basket[place].price if _is_live(joint, basket[place]) else np.nan


@hot
def _absorb(bar: Record, piece: Record) -> None:
    bar.ticks += piece.ticks
    bar.volume += piece.volume
    bar.spread += piece.spread
    bar.imbalance += piece.imbalance
    bar.sizes += piece.sizes
    bar.spreads += piece.spreads
    bar.imbalances += piece.imbalances


@hot
def _longest_wait(member: Record) -> float:
    return float(PATIENCE * max(member.usual_wait, 1.0))


@hot
def _is_live(joint: Record, member: Record) -> bool:
    return bool(member.step > joint.period_step or member.missed < _longest_wait(member))


@hot
def _end_period(joint: Record, basket: Records, bar: Record, rule: tuple[int, int, float]) -> bool:
    """Whether a bar closes with the period."""
    for place in range(len(basket)):
        member = basket[place]
        member.missed += 1
        if member.step > joint.period_step:
            member.waits = min(member.waits + 1, 32)
            member.usual_wait += (min(member.missed, _longest_wait(member)) - member.usual_wait) / member.waits
            member.missed = 0
    _, by, size = rule
    closes = joint.chosen_step > joint.period_step and (by == BY_TIME or is_full(bar, by, size))
    joint.period_step, joint.time, bar.time = joint.step, joint.period_end, joint.period_end
    if closes:
        joint.closed_step = joint.chosen_step
    return bool(closes)
