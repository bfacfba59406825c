from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from detectors.models.bootstrap import draw_probabilities, sequential_bootstrap
from detectors.models.label_stream import LabelStream
from detectors.models.weights import concurrency, indicator_matrix, return_weights, time_decay, uniqueness

STARTS, ENDS, CLOSES = [0, 2, 4], [2, 3, 5], [100, 101, 99, 102, 103, 101]
PRICES = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.01, 60)))
spans = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12)), min_size=1, max_size=30).map(
    lambda labels: (np.array(labels)[:, 0], np.array(labels).sum(axis=1))
)


def test_known_answers():
    assert_array_equal(concurrency(STARTS, ENDS), [1, 1, 2, 1, 1, 1])
    assert_array_equal(indicator_matrix(STARTS, ENDS).T, [[1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 1]])
    unique = uniqueness(STARTS, ENDS)
    assert_allclose(unique, [5 / 6, 3 / 4, 1])
    assert_allclose(draw_probabilities(STARTS, ENDS, [1]), np.array([5, 3, 6]) / 14)
    assert_allclose(draw_probabilities(STARTS, ENDS, [1, 2]), np.array([5, 3, 3]) / 11)
    assert_allclose(return_weights(STARTS, ENDS, CLOSES), [0.00504143, 2.00161425, 0.99334432], atol=1e-8)
    assert_allclose(time_decay(unique, 0.5), [0.66129032, 0.80645161, 1])
    assert_allclose(time_decay(unique, -0.5), [0, 0.22580645, 1], atol=1e-8)


@given(spans)
def test_weights_equal_their_definitions_on_the_indicator_matrix(labels):
    matrix = indicator_matrix(*labels)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    attributed = np.abs(np.diff(np.log(PRICES), prepend=np.log(PRICES[0]))[: len(matrix)] @ shares)
    assert_array_equal(concurrency(*labels), matrix.sum(axis=1))
    assert_allclose(uniqueness(*labels), shares.sum(axis=0) / matrix.sum(axis=0))
    assert_allclose(return_weights(*labels, PRICES) * attributed.mean(), attributed, atol=1e-14)


@given(spans)
def test_the_stream_agrees_with_the_batch(labels):
    starts, ends = (bars[np.argsort(labels[1], kind="stable")] for bars in labels)
    stream, matrix = LabelStream(), indicator_matrix(starts, ends)
    for bar, log_return in enumerate(np.diff(np.log(PRICES), prepend=np.nan)[: len(matrix)]):
        for label in np.flatnonzero(starts == bar):
            stream.open(label)
        assert stream.step(log_return) == matrix[bar].sum()
        assert sorted(stream.open_labels) == list(np.flatnonzero(matrix[bar]))
        for label in np.flatnonzero(ends == bar):
            stream.close(label)
    unique, scaled = uniqueness(starts, ends), return_weights(starts, ends, PRICES)
    assert_allclose([label.uniqueness for label in stream.closed], unique)
    assert_allclose([label.attribution for label in stream.closed], scaled * stream.mean_attribution, atol=1e-14)
    assert_allclose([stream.decay(label, -0.3) for label in stream.closed], time_decay(unique, -0.3), atol=1e-12)
    assert_array_equal(stream.bootstrap(seed=1), sequential_bootstrap(starts, ends, seed=1))
    assert stream.effective_size == pytest.approx(unique.sum())


def test_whole_sequences_of_draws_follow_the_law():
    starts, ends, random = [0, 2, 2], [6, 3, 9], np.random.default_rng(0)
    seen = Counter(tuple(sequential_bootstrap(starts, ends, seed=random)) for _ in range(3000))
    sequences = list(product(range(3), repeat=3))
    chances = [np.prod([draw_probabilities(starts, ends, s[:n])[s[n]] for n in range(3)]) for s in sequences]
    assert chisquare([seen[s] for s in sequences], 3000 * np.array(chances)).pvalue > 0.01


def test_the_monte_carlo_comparison():
    random, standard, sequential = np.random.default_rng(0), [], []
    for _ in range(1500):
        lengths = dict(zip(random.integers(0, 100, 10), random.integers(1, 5, 10), strict=True))
        starts = np.array(list(lengths))
        ends = starts + list(lengths.values())
        drawn = random.integers(0, len(starts), len(starts)), sequential_bootstrap(starts, ends, seed=random)
        for results, labels in zip((standard, sequential), drawn, strict=True):
            results.append(uniqueness(starts[labels], ends[labels]).mean())
    assert np.mean(standard) == pytest.approx(0.607, abs=0.01)
    assert np.mean(sequential) == pytest.approx(0.694, abs=0.01)


def test_long_spans_and_heavy_overlap_cost_nothing_extra():
    assert_allclose(uniqueness([0, 0, 10**15], [10**15 - 1, 10**15 - 1, 10**15]), [0.5, 0.5, 1])
    drawn = sequential_bootstrap(np.arange(100_000), np.arange(100_000) + 10**9, seed=0)
    assert len(np.unique(drawn)) == pytest.approx(100_000 * (1 - 1 / np.e), rel=0.01)


def test_no_labels_give_no_weights():
    for result in (uniqueness([], []), concurrency([], []), sequential_bootstrap([], []), time_decay([])):
        assert len(result) == 0


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: uniqueness([0, 3], [1, 2]), "label 1 ends before"),
        (lambda: uniqueness([0], [1, 2]), "equally long"),
        (lambda: uniqueness([0.5], [1]), "whole bar numbers"),
        (lambda: uniqueness([0], [np.nan]), "whole bar numbers"),
        (lambda: uniqueness([-1], [1]), "whole bar numbers"),
        (lambda: concurrency([0], [10**12]), "2 GB"),
        (lambda: return_weights([0], [6], CLOSES), "only 6 prices"),
        (lambda: return_weights([0], [1], [0.01, -0.02]), "positive"),
        (lambda: time_decay([1], -1), "above -1"),
        (lambda: sequential_bootstrap([], [], 1), "cannot draw"),
        (lambda: LabelStream().close("a"), "not open"),
    ],
)
def test_bad_input_is_named(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()


@pytest.mark.parametrize("drawn", [[-1], [1.9], [3]])
def test_a_draw_that_is_no_label_is_refused(drawn):
    with pytest.raises(ValueError, match="from 0 to 2"):
        draw_probabilities([0, 2, 4], [2, 3, 5], drawn)
