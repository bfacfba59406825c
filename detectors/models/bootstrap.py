"""The sequential bootstrap: each draw favours the labels that overlap least with those already drawn.

The law is the book's, exactly, but it is not recomputed for each draw. A label's chance is its mean of 1 / (1 + draws
on the bar), and draws only lower it. So a whole round of (label, bar) proposals is made from the chances at the
round's start, and each is accepted with the ratio of its bar's chance now to its chance then. A few rounds are enough
whatever the overlap.
"""

import numpy as np
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Integers
from detectors.compiled import compiled, hot
from detectors.models.spans import Spans


def draw_probabilities(starts: ArrayLike, ends: ArrayLike, drawn: ArrayLike = ()) -> Floats:
    """Each label's chance of being drawn next, after the labels at the positions `drawn`.

    >>> draw_probabilities([0, 2, 4], [2, 3, 5], drawn=[1]) * 14
    array([5., 3., 6.])
    """
    spans, positions = Spans.of(starts, ends), np.ravel(drawn)
    if not np.isin(positions, np.arange(len(spans.first))).all():
        raise ValueError(f"drawn must hold positions of labels, from 0 to {len(spans.first) - 1}")
    chances = spans.mean_share(1 + spans.counts(positions.astype(np.int64)))
    return np.asarray(chances / chances.sum())


def sequential_bootstrap(
    starts: ArrayLike, ends: ArrayLike, size: int | None = None, seed: int | np.random.Generator | None = None
) -> Integers:
    """The positions of `size` labels drawn with replacement, in the order drawn. By default as many as there are."""
    spans, random = Spans.of(starts, ends), np.random.default_rng(seed)
    labels = len(spans.first)
    size = labels if size is None else size
    if size < 0 or (size and not labels):
        raise ValueError(f"cannot draw {size} of {labels} labels")
    drawn, done = np.empty(size, np.int64), 0
    tree = np.zeros(len(spans.cuts) + 1, np.int64)
    while done < size:
        sharers = 1 + spans.counts(drawn[:done])
        chances = spans.mean_share(sharers)
        proposals = np.repeat(np.arange(labels), random.multinomial(max(size, labels), chances / chances.sum()))
        random.shuffle(proposals)
        mass = np.concatenate([[0.0], np.cumsum(np.diff(spans.cuts) / sharers)])
        done = _accept(spans, sharers, mass, proposals, random.random((len(proposals), 2)), tree, drawn, done)
    return drawn


@compiled
def _accept(
    spans: Spans,
    sharers: Integers,
    mass: Floats,
    proposals: Integers,
    luck: Floats,
    tree: Integers,
    drawn: Integers,
    done: int,
) -> int:
    for turn, label in enumerate(proposals):
        first, stop = spans.first[label], spans.stop[label]
        point = mass[first] + luck[turn, 0] * (mass[stop] - mass[first])
        piece = first + np.searchsorted(mass[first + 1 : stop], point, side="right")
        if done < len(drawn) and luck[turn, 1] * (1 + _draws_on(tree, piece)) < sharers[piece]:
            _add_from(tree, first, 1)
            _add_from(tree, stop, -1)
            drawn[done] = label
            done += 1
    return done


@hot
def _add_from(tree: Integers, piece: int, amount: int) -> None:
    """Add to the draws on this piece and all later ones, in a Fenwick tree."""
    node = piece + 1
    while node < len(tree):
        tree[node] += amount
        node += node & -node


@hot
def _draws_on(tree: Integers, piece: int) -> int:
    total, node = 0, piece + 1
    while node:
        total += tree[node]
        node -= node & -node
    return total
