"""Advancing every coefficient of `LANES` signatures, word by word.

A word's coefficient depends only on those of its prefixes. So the tree of words is walked depth first, a few steps at a
time, and the work stays in the fastest cache however long the signature is. For the same reason a lane can take just
the words that begin with one stem.
"""

from functools import lru_cache

import numpy as np

from detectors.compiled import Floats, Integers, hot
from detectors.signatures.algebra import MAX_DEPTH
from detectors.signatures.lanes import Lanes, load, store

STEPS = 16  # for each walk of the tree
_RECIPROCALS = 1 / np.arange(2, MAX_DEPTH + 2)


@lru_cache
def word_tree(channels: int, depth: int, stem: int) -> Integers:
    """The words on and under a stem of that many letters, depth first and short of the last level.

    Each is a row: its level, the row of its last letter's first step, and its rank in its level.
    """

    def visit(level: int, letter: int, rank: int) -> list[tuple[int, int, int]]:
        if level == depth:
            return []
        if level < stem:
            return [(level, letter, rank), *visit(level + 1, (level + 1) * STEPS * channels, 0)]
        children = (visit(level + 1, last, rank * channels + last) for last in range(channels))
        return [(level, letter, rank), *(word for child in children for word in child)]

    return np.array(visit(0, 0, 0)[1:], dtype=np.int64)


@hot
def walk(
    tree: Integers, tops: Integers, steps: Floats, count: int, channels: int, horner: Floats, sums: Floats
) -> None:
    """Take the coefficients `sums`, whose levels start at rows `tops`, through `count` steps and any zeros after them.

    `steps` holds `STEPS` × `channels` rows, then as many again for each letter of the stem. Row n × `STEPS` + step of
    `horner[level]` is what that level's current word hands to words n + 1 letters longer: all ones for the empty word.
    """
    depth = len(horner)
    for word in range(len(tree)):
        level, letter, rank = tree[word, 0], tree[word, 1], tree[word, 2]
        parent, own, total = horner[level - 1], horner[level], load(sums, tops[level - 1] + rank)
        if level == depth - 1:
            total = _advance_twig(total, parent, steps, letter, count, channels, sums[tops[level] + rank * channels :])
        else:
            for step in range(count):
                move = load(steps, step * channels + letter)
                for longer in range(depth - level):
                    row = longer * STEPS + step
                    store(own, row, total + load(parent, row + STEPS) * (move * _RECIPROCALS[longer]))
                total = total + load(parent, step) * move
        store(sums, tops[level - 1] + rank, total)


@hot
def _advance_twig(
    total: Lanes, parent: Floats, steps: Floats, letter: int, count: int, channels: int, leaves: Floats
) -> Lanes:
    """A word of the last level but one, and its children. Most of the work is here, so four steps share registers."""
    for step in range(0, count, 4):
        one, two, three, four = step * channels, (step + 1) * channels, (step + 2) * channels, (step + 3) * channels
        a, total = _midway(total, parent, step, load(steps, one + letter))
        b, total = _midway(total, parent, step + 1, load(steps, two + letter))
        c, total = _midway(total, parent, step + 2, load(steps, three + letter))
        d, total = _midway(total, parent, step + 3, load(steps, four + letter))
        for last in range(channels):
            gain = a * load(steps, one + last) + b * load(steps, two + last)
            gain = gain + c * load(steps, three + last) + d * load(steps, four + last)
            store(leaves, last, load(leaves, last) + gain)
    return total


@hot
def _midway(total: Lanes, parent: Floats, step: int, move: Lanes) -> tuple[Lanes, Lanes]:
    """A word's mean value during a step, and its value after it."""
    return total + load(parent, STEPS + step) * (move * 0.5), total + load(parent, step) * move
