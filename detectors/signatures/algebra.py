"""Products of truncated signatures.

A signature is levels 1 to depth, end to end, so all zeros is that of a path that stands still. `starts` holds where
each level starts, and last the length. The compiled functions take one signature, (length,), or one in each lane,
(length, LANES).
"""

from functools import lru_cache

import numpy as np

from detectors.arguments import as_whole
from detectors.arrays import Floats, Integers
from detectors.compiled import hot
from detectors.signatures.lanes import entry, put

MAX_DEPTH = 32
MAX_LENGTH = 100_000_000


@lru_cache(typed=True)
def level_starts(channels: int, depth: int) -> Integers:
    """Where each level starts, and last the signature's length."""
    widths = [channels**level for level in range(1, as_whole(depth, "depth", 1, MAX_DEPTH) + 1)]
    if sum(widths) > MAX_LENGTH:
        raise ValueError(f"{channels} channels at depth {depth} give {sum(widths):,} terms, over {MAX_LENGTH:,}")
    return np.cumsum([0, *widths])


@hot
def concatenate(first: Floats, second: Floats, starts: Integers, out: Floats) -> None:
    """Chen's identity: the signature of one path followed by another."""
    for word in range(len(out)):
        put(out, word, entry(first, word) + entry(second, word))
    for level in range(1, len(starts) - 1):
        for head in range(level):
            tail = level - 1 - head
            left, right = (first, starts[head], starts[head + 1]), (second, starts[tail], starts[tail + 1])
            _add_product(out, out, starts[level], left, right, 1.0)


@hot
def extend(signature: Floats, step: Floats, in_front: bool, starts: Integers, scratch: Floats, out: Floats) -> None:
    """The signature with one straight step more, by Horner's rule. `out` may be `signature`."""
    for level in range(len(starts) - 2, -1, -1):
        for channel in range(len(step)):
            put(
                scratch if level else out, channel, entry(signature, channel) + entry(step, channel) * (1 / (level + 1))
            )
        for inner in range(1, level + 1):
            lower, letters = (scratch, starts[inner - 1], starts[inner]), (step, 0, len(step))
            left, right = (letters, lower) if in_front else (lower, letters)
            target = out if inner == level else scratch
            _add_product(target, signature, starts[inner], left, right, 1 / (level - inner + 1))


@hot
def _add_product(
    out: Floats, base: Floats, word: int, left: tuple[Floats, int, int], right: tuple[Floats, int, int], scale: float
) -> None:
    """From `word` on, `out` = `base` + `scale` × the tensor product of two stretches (array, start, stop)."""
    for head in range(left[1], left[2]):
        factor = entry(left[0], head) * scale
        for tail in range(right[1], right[2]):
            put(out, word, entry(base, word) + factor * entry(right[0], tail))
            word += 1
