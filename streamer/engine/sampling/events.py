"""
What flows between the compiled stages that turn ticks into bars: values -> clocks -> prints -> bars -> joins.

A lane is one symbol within one stream. A stage that doubts a tick holds it until the lane's next tick settles the
matter. Rejected ticks and the timer's commands travel among the good ticks, so that each keeps its place. Whatever
leaves a stage takes the `order` of the tick that set it free: that makes the output's order independent of batches.
"""

import numpy as np

from detectors.arrays import Record, Records
from detectors.compiled import hot

# An event's kind: a usable tick, a command, or why it was rejected.
GOOD, CLOSE, SETTLE, FINISH, REWIND = range(5)
NO_PRICE, NOT_POSITIVE, BAD_SIZE, NO_SIZE, OUT_OF_RANGE, LATE, LEAP, BAD_PRINT, BAD_SYMBOL, NO_ROOM = range(5, 15)
REJECTED = NO_PRICE  # and above

NO_ORIGIN = -1
# 1860 to 2150: the widest span whose differences fit 64 bits.
EARLIEST, LATEST = -3_471_292_800 * 10**9, 5_680_281_600 * 10**9

TICK = np.dtype(
    [
        ("lane", np.int32),  # the stream's slot × its width + the member's position
        ("kind", np.int16),
        ("side", np.int16),  # -1 if only a bid was quoted, 1 if only an ask
        ("order", np.int64),  # a row of the batch
        ("origin", np.int64),
        ("time", np.int64),
        ("price", np.float64),
        ("size", np.float64),  # this and the next two are NaN where unknown
        ("spread", np.float32),
        ("imbalance", np.float32),
    ]
)

BAR = np.dtype(
    [
        ("lane", np.int32),
        ("kind", np.int32),
        ("order", np.int64),
        ("time", np.int64),  # its end
        ("newest", np.int64),  # the time of its closing tick
        ("watermark", np.int64),  # the lane's later bars will end after this
        ("silence", np.int64),  # the longest pause in it, where bars are not by time
        ("price", np.float64),
        ("ticks", np.float64),
        ("volume", np.float64),  # this and the next two are sums, over as many ticks as the last three say
        ("spread", np.float64),
        ("imbalance", np.float64),
        ("sizes", np.float64),
        ("spreads", np.float64),
        ("imbalances", np.float64),
    ]
)

BY_TIME, BY_TICKS, BY_VOLUME = range(3)


@hot
def emit(out: Records, count: int, event: Record, cause: Record, kind: int) -> int:
    out[count] = event
    out[count].lane, out[count].order, out[count].kind = cause.lane, cause.order, kind
    return count + 1


@hot
def empty(bar: Record) -> None:
    bar.ticks = bar.volume = bar.spread = bar.imbalance = bar.sizes = bar.spreads = bar.imbalances = 0.0
    bar.silence = 0


@hot
def is_full(bar: Record, by: int, size: float) -> bool:
    return bool((bar.ticks if by == BY_TICKS else bar.volume) >= size)


@hot
def period_end(time: int, width: int) -> int:
    return time - time % width + width
