"""The detector's parts, each against an independent answer."""

import numpy as np
import pytest
from scipy import integrate, stats
from statsmodels.tsa.stattools import pacf

from benchmarks.markets import bouncing
from detectors import signature, signature_mmd
from detectors.compiled import compiled
from detectors.regimes import evidence, size_laws, subpaths, whitening, words
from detectors.regimes.settings import LAGS, LONGEST_WINDOW
from detectors.signatures.goursat import make_solver
from detectors.signatures.lanes import LANES, splat


@compiled
def accrue_all(tests, factors):
    return [evidence.accrue(tests[0], splat(factor), splat(1.0), splat(1 / LANES)) for factor in factors]


def test_evidence_is_the_sum_over_every_window():
    factors, tests = np.random.default_rng(0).lognormal(0, 0.5, 60), np.zeros(1, evidence.TESTS)
    last = accrue_all(tests, factors)[-1]
    windows = np.cumprod(factors[::-1] * (1 - 1 / LONGEST_WINDOW))
    assert last == pytest.approx(windows.sum())
    assert tests["aged"][0, 0] == pytest.approx(windows @ np.arange(1, 61))


@pytest.mark.parametrize("dimensions", [1, 4, 49])
@pytest.mark.parametrize("tail", [0, 8, 15])
def test_a_size_follows_the_root_of_an_f_law_with_mean_one(dimensions, tail):
    laws, squares = size_laws.return_laws(dimensions)[()], stats.f(dimensions, size_laws.TAILS[tail])
    mean = integrate.quad(lambda size: squares.sf(size**2), 0, np.inf)[0]
    for chance in 1e-4, 1e-8:
        size = np.sqrt(squares.isf(chance)) / mean
        assert chance <= size_laws.tail_chance(laws, tail, size) * 1.001 < 1.15 * chance


def test_the_lattice_learns_the_partial_autocorrelations_and_whitens():
    returns, lattice = bouncing(np.random.default_rng(1), 3000)[:, 0], np.zeros(1, whitening.FILTER)[0]
    innovations = [whitening.innovation(lattice, value, 1.8) for value in returns]
    learned = [whitening.reflection(lattice, stage) for stage in range(LAGS)]
    np.testing.assert_allclose(learned, pacf(returns, LAGS)[1:], atol=0.02)
    np.testing.assert_allclose(pacf(innovations, LAGS)[1:], 0, atol=0.05)


def test_the_terms_of_a_word_sum_to_a_coordinate_of_the_signature():
    """With the follower moving before the leader's copy, an area of level 2 is the sum of their products."""
    follower, leader = np.random.default_rng(2).choice([-0.9, -0.4, 0.2, 0.7], (2, 30))
    vocabulary = words.vocabulary(2, 1.0)
    blocks, moves = np.zeros(len(vocabulary.weights), words.BLOCK), np.full((LAGS + 1, 3), np.nan)
    for bar in range(1, 30):
        moves[0, 1], moves[1, 0] = follower[bar], leader[bar - 1]
        words.read_words(blocks, vocabulary, moves)
    word = vocabulary.words.tolist().index((1, 0, 1))
    learned = blocks["centre"].ravel()[word] * (blocks["count"].ravel()[word] + 1) / words.PRODUCT_SCALE

    steps = np.zeros((29, 3, 3))  # the channels are the leader's copy ahead, the follower, and that copy behind
    steps[:, 0, 0], steps[:, 1, 1], steps[:, 2, 2] = leader[:-1], follower[1:], leader[:-1]
    level_two = signature(np.vstack([np.zeros(3), steps.reshape(-1, 3)]).cumsum(axis=0), depth=2)[3:].reshape(3, 3)
    assert learned == pytest.approx(level_two[0, 1] - level_two[2, 1])


@pytest.mark.parametrize("count", [8, 11, subpaths.KEPT, 2 * subpaths.KEPT + 5])
def test_running_sums_give_the_unbiased_mmd(count):
    shape = subpaths.path_shape(1)
    paths = np.random.default_rng(3).normal(0, 0.15, (count, *shape)).cumsum(axis=1)
    window, ring = np.zeros(1, subpaths.WINDOW)[0], np.zeros((subpaths.KEPT // LANES, *shape, LANES))
    solver, row = make_solver(shape[0], subpaths.SIGMA, 0), np.zeros(subpaths.KEPT)
    for path in paths:
        subpaths.add_subpath(window, ring, path, solver, row)
    kept, recent = paths[-subpaths.KEPT :], min(subpaths.RECENT, count // 2)
    expected = signature_mmd(kept[-recent:], kept[:-recent], static="rbf", sigma=subpaths.SIGMA, normalise=True)
    assert window["mmd"] == pytest.approx(expected, abs=1e-12)
