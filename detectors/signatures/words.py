"""Advancing every coefficient of `LANES` signatures, word by word.

A word's coefficient depends only on those of its prefixes. So the tree of words is walked depth first, a few steps at a
time, and the work stays in the fastest cache however long the signature is. For the same reason a lane can take just
the words that begin with one stem.
"""

from functools import lru_cache

import numpy as np

from detectors.arrays import Floats, Integers
from detectors.compiled import hot
from detectors.signatures.algebra import MAX_DEPTH
from detectors.signatures.lanes import Four, Lanes, load, load_four, store, store_four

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
    depth, word = len(horner), 0
    while word < len(tree):
        level, letter, rank = tree[word, 0], tree[word, 1], tree[word, 2]
        parent, own, row = horner[level - 1], horner[level], tops[level - 1] + rank
        if level == depth - 1:
            twin = int(word + 1 < len(tree) and tree[word + 1, 0] == level)
            _advance_twigs(parent, steps, letter, count, channels, sums, row, tops[level] + rank * channels, twin)
            word += 1 + twin
            continue
        total = load(sums, row)
        for step in range(0, count, 4):
            moves = load_four(steps, step * channels + letter, channels)
            totals, total = _running(total, load_four(parent, step, 1), moves)
            for longer in range(depth - level):
                at = longer * STEPS + step
                store_four(own, at, _handed(totals, load_four(parent, at + STEPS, 1), moves, _RECIPROCALS[longer]))
        store(sums, row, total)
        word += 1


@hot
def _advance_twigs(
    parent: Floats, steps: Floats, letter: int, count: int, channels: int, sums: Floats, row: int, leaf: int, twin: int
) -> None:
    """A word of the last level but one, its children, and likewise the next word if `twin` is 1.

    Most of the time goes here, and on loads, which twins share.
    """
    one, two, twins_leaf = load(sums, row), load(sums, row + twin), leaf + twin * channels
    for step in range(0, count, 4):
        at, near, far = step * channels, load_four(parent, step, 1), load_four(parent, STEPS + step, 1)
        moves = load_four(steps, at + letter, channels)
        totals, one = _running(one, near, moves)
        first = _handed(totals, far, moves, 0.5)
        moves = load_four(steps, at + letter + twin, channels)
        totals, two = _running(two, near, moves)
        second = _handed(totals, far, moves, 0.5)
        for last in range(channels):
            moves = load_four(steps, at + last, channels)
            left, right = load(sums, leaf + last), load(sums, twins_leaf + last)
            store(sums, leaf + last, left + _dot(first, moves))
            store(sums, twins_leaf + last, right + _dot(second, moves))
    store(sums, row, one)
    store(sums, row + twin, two)


@hot
def _running(total: Lanes, given: Four, moves: Four) -> tuple[Four, Lanes]:
    """A word's coefficient before each step, and after the last."""
    second = total + given[0] * moves[0]
    third = second + given[1] * moves[1]
    fourth = third + given[2] * moves[2]
    return (total, second, third, fourth), fourth + given[3] * moves[3]


@hot
def _handed(totals: Four, given: Four, moves: Four, weight: float) -> Four:
    """One stage of Horner's rule for a step's tensor exponential."""
    return (
        totals[0] + given[0] * weight * moves[0],
        totals[1] + given[1] * weight * moves[1],
        totals[2] + given[2] * weight * moves[2],
        totals[3] + given[3] * weight * moves[3],
    )


@hot
def _dot(left: Four, right: Four) -> Lanes:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]
