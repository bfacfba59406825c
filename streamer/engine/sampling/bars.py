"""The fourth stage: ticks become bars. Where nothing traded there is no bar."""

import math

from detectors.arrays import Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.sampling.events import GOOD, REJECTED, REWIND, emit, empty, is_full, period_end


@compiled
def by_time(bars: Records, width: int, announce: bool, ticks: Records, out: Records) -> int:
    """Bars span [start, end). Gives the count in `out`.

    With `announce`, commands are passed on and a lane that wakes sends an empty bar, for a basket to learn of both.
    """
    count = 0
    for row in range(len(ticks)):
        tick = ticks[row]
        if tick.kind >= REJECTED:
            continue
        bar = bars[tick.lane]
        if tick.kind != GOOD:
            if tick.kind == REWIND:
                empty(bar)
                bar.time = period_end(tick.time, width) - width
            if bar.ticks or announce:
                bar.watermark = bar.time
                count = emit(out, count, bar, tick, tick.kind)
                empty(bar)
            continue
        if not bar.ticks or tick.time >= bar.time:
            end = period_end(tick.time, width)
            if bar.ticks or announce:
                bar.watermark = end - width
                count = emit(out, count, bar, tick, GOOD)
                empty(bar)
            bar.time, bar.newest = end, tick.time
        _add(bar, tick)
    return count


@compiled
def by_count(bars: Records, by: int, size: float, ticks: Records, out: Records) -> int:
    """A bar ends with the tick that fills it, and no command closes it sooner. Gives the count in `out`."""
    count = 0
    for row in range(len(ticks)):
        tick = ticks[row]
        if tick.kind == REWIND:
            empty(bars[tick.lane])
            bars[tick.lane].newest = tick.time
        if tick.kind != GOOD:
            continue
        bar = bars[tick.lane]
        bar.newest = bar.newest or tick.time
        bar.silence = max(bar.silence, tick.time - bar.newest)
        _add(bar, tick)
        if is_full(bar, by, size):
            bar.time = bar.newest
            count = emit(out, count, bar, tick, GOOD)
            empty(bar)
    return count


@hot
def _add(bar: Record, tick: Record) -> None:
    if tick.time >= bar.newest:
        bar.newest, bar.price = tick.time, tick.price
    bar.ticks += 1
    if not math.isnan(tick.size):
        bar.volume += tick.size
        bar.sizes += 1
    if not math.isnan(tick.spread):
        bar.spread += tick.spread
        bar.spreads += 1
    if not math.isnan(tick.imbalance):
        bar.imbalance += tick.imbalance
        bar.imbalances += 1
