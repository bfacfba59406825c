"""Signatures over a sliding window, at a cost per step that does not depend on the window.

Undoing old steps would pile up rounding error, so the window is a queue made of two stacks: the signature of the newest
steps, and that of every tail of the steps before them. Each result is one product of the two, and no number in it has
ever seen a step outside its window.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from detectors.arguments import as_whole
from detectors.arrays import Floats, Integers
from detectors.compiled import compiled, hot
from detectors.signatures.algebra import concatenate, extend, level_starts
from detectors.signatures.checks import as_paths
from detectors.signatures.lanes import LANES, aligned_zeros, entry, lane_rows, put
from detectors.signatures.threads import share
from detectors.signatures.tiles import spread, whole_tiles

_SMALL_QUEUE = 1 << 23  # floats


class _Queue(NamedTuple):
    """One queue or, with a last axis of `LANES` on each array, one in each lane."""

    steps: Floats  # (steps in a window, channels): the newest steps, from row 0
    head: Floats  # their signature
    tails: Floats  # (steps in a window + 1, length): row i is the signature of the older steps from the ith on
    scratch: Floats


def _empty_queue(window: int, channels: int, length: int, *lanes: int) -> _Queue:
    shapes = (window - 1, channels), (length,), (window, length), (length,)
    return _Queue(*(aligned_zeros(*shape, *lanes) for shape in shapes))


def rolling_signature(paths: ArrayLike, window: int, depth: int = 3, threads: int | None = None) -> Floats:
    """The signature of every run of `window` points: (..., points, channels) gives (..., points - window + 1, terms).

    >>> rolling_signature([[0], [1], [3], [7]], window=3, depth=2)
    array([[ 3. ,  4.5],
           [ 6. , 18. ]])
    """
    paths = as_paths(paths)
    *batch, points, channels = paths.shape
    window, starts = as_whole(window, "window", 2), level_starts(channels, depth)
    out = np.empty((*batch, max(points - window + 1, 0), starts[-1]))
    for index in np.ndindex(*batch) if out.size else ():
        _roll_path(paths[index], window, starts, out[index], threads)
    return out


def _roll_path(path: Floats, window: int, starts: Integers, out: Floats, threads: int | None) -> None:
    """Threads and lanes start where a lone queue would turn over, so their number does not show in the rounding."""
    turns = -(-len(out) // (window - 1))

    def roll_part(worker: int, workers: int) -> None:
        first, stop = (turns * part // workers * (window - 1) for part in (worker, worker + 1))
        queue = _empty_queue(window, path.shape[1], starts[-1], LANES)
        _roll_lanes(queue, starts, path[first : stop + window - 1], out[first:stop])

    if LANES * window * starts[-1] > max(out.size, _SMALL_QUEUE):  # the lanes' queues would dwarf the result
        out[:] = RollingSignature(path.shape[1], window, len(starts) - 1).update_many(path)[window - 1 :]
    else:
        share(roll_part, turns // LANES, 16 * out.size, threads)


class RollingSignature:
    """The signature of a stream's last `window` points, or of all of them until there are that many, in fixed memory.

    >>> rolling = RollingSignature(channels=1, window=3, depth=2)
    >>> _ = rolling.update_many([[0], [1], [3]])
    >>> rolling.update([7])
    array([ 6., 18.])
    """

    def __init__(self, channels: int, window: int, depth: int = 3) -> None:
        self._starts = level_starts(as_whole(channels, "channels", 1), depth)
        self._queue = _empty_queue(as_whole(window, "window", 2), channels, self._starts[-1])
        self._last = np.zeros(channels)
        self._seen = 0

    def update(self, point: ArrayLike) -> Floats:
        """Take one point (channels,) and return the window's signature."""
        return self.update_many(np.reshape(point, (1, -1))).ravel()

    def update_many(self, points: ArrayLike) -> Floats:
        """Take (points, channels) and return the window's signature after each."""
        if np.shape(points) == (0, len(self._last)):  # a poll that brought nothing
            return np.empty((0, self._starts[-1]))
        points = as_paths(points, "points")
        if points.shape[1:] != self._last.shape:
            raise ValueError(f"points must have shape (points, {len(self._last)}), not {points.shape}")
        out = np.empty((len(points), self._starts[-1]))
        _roll_one(self._queue, self._starts, self._seen, self._last, points, out)
        self._seen += len(points)
        return out


@compiled
def _roll_one(queue: _Queue, starts: Integers, seen: int, last: Floats, points: Floats, out: Floats) -> None:
    for row in range(len(points)):
        slot = (seen + row) % len(queue.steps)
        for channel in range(len(last)):
            queue.steps[slot, channel] = points[row, channel] - last[channel] if seen + row else 0.0
            last[channel] = points[row, channel]
        _push(queue, starts, slot)
        _read(queue, starts, slot, out[row])


@compiled
def _roll_lanes(queue: _Queue, starts: Integers, path: Floats, out: Floats) -> None:
    """Give each lane its own stretch of the windows."""
    span, filling = -(-len(out) // (LANES * len(queue.steps))) * len(queue.steps), len(queue.steps) - 1
    terms, targets = out.shape[1], np.zeros(LANES, np.int64)
    window, flat_out = lane_rows(whole_tiles(terms)), out.reshape(out.size)
    for step in range(filling + min(span, len(out))):
        slot = step % len(queue.steps)
        for lane in range(LANES):
            point = min(lane * span + step, len(path) - 2)
            targets[lane] = (lane * span + step - filling) * terms
            for channel in range(path.shape[1]):
                queue.steps[slot, channel, lane] = path[point + 1, channel] - path[point, channel]
        _push(queue, starts, slot)
        if step >= filling:
            _read(queue, starts, slot, window[:terms])
            spread(window, terms, flat_out, targets[: -(-(len(out) + filling - step) // span)])


@hot
def _push(queue: _Queue, starts: Integers, slot: int) -> None:
    """Add the step in `slot` to the head or, if the head would then be a whole window, turn its steps into tails."""
    if slot + 1 < len(queue.steps):
        extend(queue.head, queue.steps[slot], False, starts, queue.scratch, queue.head)
    else:
        for row in range(slot, -1, -1):
            extend(queue.tails[row + 1], queue.steps[row], True, starts, queue.scratch, queue.tails[row])
        for word in range(len(queue.head)):
            put(queue.head, word, entry(queue.tails[-1], word))  # the empty tail


@hot
def _read(queue: _Queue, starts: Integers, slot: int, window: Floats) -> None:
    concatenate(queue.tails[(slot + 1) % len(queue.steps)], queue.head, starts, window)
