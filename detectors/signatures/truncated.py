"""Truncated signatures of batches of paths.

Each lane has its own path. Where paths are too few to fill the lanes, a long one is cut into pieces, and a short one
is shared out by the stems of its words.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Integers
from detectors.compiled import compiled, hot
from detectors.signatures.algebra import concatenate, level_starts
from detectors.signatures.checks import as_paths
from detectors.signatures.lanes import LANES, lane_rows, load, splat, store
from detectors.signatures.threads import share
from detectors.signatures.tiles import collect_steps, spread, whole_tiles
from detectors.signatures.words import STEPS, walk, word_tree

_LONG = 256  # points from which cutting a path repays joining its pieces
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
    if depth == 1:
        return paths[..., -1, :] - paths[..., 0, :]
    pieces = 1 if count >= 2 * LANES or points < _LONG else LANES if points < _LONG * LANES else 4 * LANES
    stem = _cheapest_stem(channels, int(depth), min(count * pieces, 4 * LANES))
    tree, out = word_tree(channels, int(depth), stem), np.empty((count * pieces, starts[-1]))

    blocks, operations = -(-len(out) * channels**stem // LANES), 2 * out.size * points // pieces
    share(lambda *turn: _fill(out, batch, pieces, starts, stem, tree, *turn), blocks, operations, threads)
    return (_join(out, pieces, starts) if pieces > 1 else out).reshape(*paths.shape[:-2], out.shape[1])


@lru_cache
def _cheapest_stem(channels: int, depth: int, count: int) -> int:
    def cost(stem: int) -> int:
        blocks = -(-count * channels**stem // LANES)
        return int(blocks * (channels ** (depth - stem) + 4 * channels + stem * (channels + 2 * depth)))

    return min((stem for stem in range(depth) if channels ** (depth - stem) <= max(_MOST_LEAVES, channels)), key=cost)


@compiled
def _fill(
    out: Floats, paths: Floats, pieces: int, starts: Integers, stem: int, tree: Integers, worker: int, workers: int
) -> None:
    """Fill this worker's share of `out`, a row for each piece of each path. A lane's task is one stem of one piece."""
    depth, (_, points, channels) = len(starts) - 1, paths.shape
    flat_paths, flat_out = paths.reshape(paths.size), out.reshape(out.size)
    stems, span = channels**stem, -(-(points - 1) // pieces)
    tops = np.zeros(depth + 1, np.int64)
    for level in range(depth):
        tops[level + 1] = tops[level] + whole_tiles(max((starts[level + 1] - starts[level]) // stems, 1))
    sums, steps, letters = lane_rows(tops[depth]), lane_rows((1 + stem) * STEPS * channels), lane_rows(stem * channels)
    horner = lane_rows(depth * depth * STEPS).reshape(depth, depth * STEPS, LANES)
    _set(horner[0], 1.0)
    firsts, stops, targets = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64), np.zeros((depth, LANES), np.int64)

    blocks = -(-len(out) * stems // LANES)
    for block in range(blocks * worker // workers, blocks * (worker + 1) // workers):
        lanes = min(LANES, len(out) * stems - block * LANES)
        _set(sums, 0.0)
        _set(letters, 0.0)
        for lane in range(lanes):
            row, rank = divmod(block * LANES + lane, stems) if stem else (block * LANES + lane, 0)
            path, piece = divmod(row, pieces) if pieces > 1 else (row, 0)
            firsts[lane] = (path * points + piece * span) * channels
            stops[lane] = min(firsts[lane] + (span + 1) * channels, (path + 1) * points * channels)
            for level in range(depth):
                word = rank * (starts[level + 1] - starts[level]) // stems if stem else 0
                targets[level, lane] = row * out.shape[1] + starts[level] + word
                if level < stem:
                    letters[level * channels + word % channels, lane] = 1.0
        for done in range(0, span, STEPS):
            count = min(STEPS, span - done)
            collect_steps(flat_paths, channels, firsts[:lanes], stops, steps[: -(-count // 4) * 4 * channels])
            _pick_letters(letters, channels, steps)
            walk(tree, tops, steps, count, channels, horner, sums)
            for lane in range(lanes):
                firsts[lane] += STEPS * channels
        for level in range(depth):
            width = max((starts[level + 1] - starts[level]) // stems, 1)
            spread(sums[tops[level] :], width, flat_out, targets[level, :lanes])


@hot
def _set(rows: Floats, value: float) -> None:
    for row in range(len(rows)):
        store(rows, row, splat(value))


@hot
def _pick_letters(letters: Floats, channels: int, steps: Floats) -> None:
    """Append the steps of each letter of the stem. `letters` has a 1 where a lane's stem takes a channel."""
    for place in range(len(letters) // channels):
        for first in range(0, STEPS * channels, channels):
            move = splat(0.0)
            for channel in range(channels):
                move = move + load(letters, place * channels + channel) * load(steps, first + channel)
            store(steps, (place + 1) * STEPS * channels + first, move)


@compiled
def _join(signatures: Floats, pieces: int, starts: Integers) -> Floats:
    """Concatenate each run of `pieces` signatures, a power of two, pair by pair."""
    while pieces > 1:
        joined = np.empty((len(signatures) // 2, signatures.shape[1]))
        for row in range(len(joined)):
            concatenate(signatures[2 * row], signatures[2 * row + 1], starts, joined[row])
        signatures, pieces = joined, pieces // 2
    return signatures
