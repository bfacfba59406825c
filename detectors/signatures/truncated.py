"""Truncated signatures of batches of paths.

A word's coefficient depends only on those of its prefixes. So the tree of words is walked depth first, a few steps
at a time, and the work stays in the fastest cache however long the signature is. Each lane has its own path. Where
paths are too few to fill the lanes, a long one is cut into pieces, and a short one is shared out by its words' stems.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from detectors.compiled import Floats, Integers, compiled, hot
from detectors.signatures.algebra import MAX_DEPTH, concatenate, level_starts
from detectors.signatures.checks import as_paths
from detectors.signatures.lanes import LANES, lane_rows, load, splat, store
from detectors.signatures.threads import share

_STEPS = 16  # for each walk of the tree
_RECIPROCALS = 1 / np.arange(2, MAX_DEPTH + 2)
_LONG = 512  # points from which cutting a path repays joining its pieces
_MOST_LEAVES = 4096  # under one stem, so that the lanes' sums fit the second cache


def signature(paths: ArrayLike, depth: int = 3, threads: int | None = None) -> Floats:
    """Levels 1 to `depth` of the signatures of `paths` (..., points, channels), end to end, words in dictionary order.

    A job that is large enough runs on `threads` threads, or on every core.

    >>> signature([[1, 0], [2, 5], [4, 1], [6, 10]], depth=2)
    array([ 5. , 10. , 12.5, 30.5, 19.5, 50. ])
    """
    paths = as_paths(paths)
    batch = paths.reshape(-1, *paths.shape[-2:])
    count, points, channels = batch.shape
    starts = level_starts(channels, depth)
    pieces = 2 * LANES if points >= _LONG and count < 2 * LANES else 1
    stem, tree = _plan(channels, len(starts) - 1, min(count * pieces, 4 * LANES))

    out = np.empty((count * pieces, starts[-1]))
    blocks = -(-len(out) * channels**stem // LANES)
    operations = 2 * out.size * points // pieces
    share(lambda *turn: _fill(out, batch, pieces, starts, stem, tree, *turn), blocks, operations, threads)
    return (_join(out, pieces, starts) if pieces > 1 else out).reshape(*paths.shape[:-2], out.shape[1])


@lru_cache
def _plan(channels: int, depth: int, count: int) -> tuple[int, Integers]:
    """The cheapest length of stem, and the words on and under one stem, depth first and short of the last level.

    Each is a row (level, where its last letter's steps are, its rank among the stem's words of that level).
    """

    def cost(stem: int) -> int:
        blocks = -(-count * channels**stem // LANES)
        return int(blocks * (channels ** (depth - stem) + 4 * (channels + stem * depth)))

    def walk(level: int, rank: int) -> list[tuple[int, int, int]]:
        if level == depth:
            return []
        children = [(channels + level - 1, 0)] if level <= stem else [(c, rank * channels + c) for c in range(channels)]
        return [row for letter, child in children for row in [(level, letter, child), *walk(level + 1, child)]]

    stem = min((s for s in range(depth) if channels ** (depth - s) <= max(_MOST_LEAVES, channels)), key=cost)
    return stem, np.array(walk(1, 0), dtype=np.int64).reshape(-1, 3)


@compiled
def _fill(
    out: Floats, paths: Floats, pieces: int, starts: Integers, stem: int, tree: Integers, worker: int, workers: int
) -> None:
    """Fill this worker's share of `out`, a row for each piece of each path. A task is one stem of one piece."""
    depth, channels = len(starts) - 1, paths.shape[2]
    stems, span = channels**stem, -(-(paths.shape[1] - 1) // pieces)
    steps = lane_rows((channels + stem) * _STEPS).reshape(channels + stem, _STEPS, LANES)
    horner = lane_rows(depth * depth * _STEPS).reshape(depth, _STEPS, depth, LANES)
    inner, leaves = lane_rows(len(tree)), lane_rows(channels ** (depth - stem))
    for step in range(_STEPS):
        for remaining in range(depth):
            store(horner[0, step], remaining, splat(1.0))
    blocks = -(-len(out) * stems // LANES)
    for block in range(blocks * worker // workers, blocks * (worker + 1) // workers):
        tasks = range(block * LANES, min((block + 1) * LANES, len(out) * stems))
        _clear(inner)
        _clear(leaves)
        for first in range(0, span, _STEPS):
            count = min(_STEPS, span - first)
            for lane, task in enumerate(tasks):
                row, letters = divmod(task, stems) if stem else (task, 0)
                path, piece = divmod(row, pieces) if pieces > 1 else (row, 0)
                _gather(paths[path], piece * span + first, count, letters, steps, lane)
            _walk(tree, steps, count, channels, horner, inner, leaves)
        for lane, task in enumerate(tasks):
            row, letters = divmod(task, stems) if stem else (task, 0)
            _scatter(inner, leaves, lane, tree, starts, stem, letters, out[row])


@hot
def _clear(rows: Floats) -> None:
    for row in range(len(rows)):
        store(rows, row, splat(0.0))


@hot
def _gather(path: Floats, first: int, count: int, letters: int, steps: Floats, lane: int) -> None:
    """Write one lane of `steps`: each channel's, then once more those of each of the stem's `letters`."""
    last, channels = len(path) - 1, path.shape[1]
    for step in range(count):
        start, end = np.uint64(min(first + step, last)), np.uint64(min(first + step + 1, last))
        for channel in range(channels):
            steps[channel, step, lane] = path[end, channel] - path[start, channel]
    for place in range(len(steps) - 1, channels - 1, -1):
        letters, letter = divmod(letters, channels)
        for step in range(count):
            steps[place, step, lane] = steps[letter, step, lane]


@hot
def _walk(
    tree: Integers, steps: Floats, count: int, channels: int, horner: Floats, inner: Floats, leaves: Floats
) -> None:
    """Take every word through `count` steps.

    `horner[level, step, n]` is what the current word of that level passes to its descendants n + 1 letters longer.
    """
    depth, leaf = len(horner), 0
    if depth == 1:
        _advance_leaves(steps, count, channels, horner[0], leaves, 0)
    for word in range(len(tree)):
        level, letter = tree[word, 0], tree[word, 1]
        parent, own, total = horner[level - 1], horner[level], load(inner, word)
        for step in range(count):
            move, at = load(steps, letter * _STEPS + step), step * depth
            store(own, at, total + load(parent, at + 1) * (move * 0.5))
            for longer in range(1, depth - level):
                store(own, at + longer, total + load(parent, at + longer + 1) * (move * _RECIPROCALS[longer]))
            total = total + load(parent, at) * move
        store(inner, word, total)
        if level == depth - 1:
            _advance_leaves(steps, count, channels, own, leaves, leaf)
            leaf += channels


@hot
def _advance_leaves(steps: Floats, count: int, channels: int, parent: Floats, leaves: Floats, first: int) -> None:
    """Most of the work is here. Two words at a time share a load and hide each other's latency."""
    for one in range(0, channels, 2):
        two = min(one + 1, channels - 1)
        left, right = load(leaves, first + one), load(leaves, first + two)
        for step in range(count):
            factor = load(parent, step * parent.shape[1])
            left = left + factor * load(steps, one * _STEPS + step)
            right = right + factor * load(steps, two * _STEPS + step)
        store(leaves, first + one, left)
        store(leaves, first + two, right)


@hot
def _scatter(
    inner: Floats, leaves: Floats, lane: int, tree: Integers, starts: Integers, stem: int, letters: int, out: Floats
) -> None:
    """Copy one lane's words to their places in a signature."""
    for word in range(len(tree)):
        level = tree[word, 0]
        width = starts[level] - starts[level - 1]
        offset = letters * width // (starts[stem] - starts[stem - 1]) if stem else 0
        out[starts[level - 1] + offset + tree[word, 2]] = inner[word, lane]
    last = out[starts[-2] + letters * len(leaves) :]
    for leaf in range(len(leaves)):
        last[leaf] = leaves[leaf, lane]


@compiled
def _join(signatures: Floats, pieces: int, starts: Integers) -> Floats:
    """Concatenate each run of `pieces` signatures, a power of two, pair by pair."""
    while pieces > 1:
        joined = np.empty((len(signatures) // 2, signatures.shape[1]))
        for row in range(len(joined)):
            concatenate(signatures[2 * row], signatures[2 * row + 1], starts, joined[row])
        signatures, pieces = joined, pieces // 2
    return signatures
