from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from detectors.models.lifted_regression import LiftedRegression
from detectors.models.surface.model import SurfaceModel
from detectors.models.surface.smile import CENTRES, MOST_EXPIRIES
from tests.detectors.models.surface.chains import alpha, beta, bump_chain, listed_chain, quotes_of, watch


@cache
def moved(seed):
    """The bump moves at snapshot 500 + seed, and 400 more follow."""
    return watch(*bump_chain(seed, 900 + seed, moved_at=500 + seed)[::2])


def rmse(found, truth):
    return np.sqrt(np.mean((found.to_numpy() - truth) ** 2))


def test_it_recovers_the_curves():
    last = watch(*bump_chain(0, 1000)[::2], budget=1e9).patches.tail(19)
    assert rmse(last["slope"], beta(CENTRES)) < 0.09
    assert rmse(last["intercept"], alpha(CENTRES)) < 0.01


def test_it_is_a_lifted_regression_on_each_patch_s_means_and_predicts_before_it_learns():
    delta, z, y = bump_chain(1, 60)
    patches, model = watch(delta, y, wings=0, half_life=50).patches, LiftedRegression(CENTRES, 0.01, half_life=50)
    for now in range(1, 60):
        inside = np.abs(delta[now] - CENTRES[:, None]) < 0.05
        before, after = (inside @ values[now] / inside.sum(axis=1) for values in (z, y))
        residual, slopes = after - model.predict_many(CENTRES, before), model.coefficients()["slope"].to_numpy()
        model.learn_many(CENTRES, before, after)
    assert_allclose(patches["iv"].tail(19), after)
    assert_allclose(patches["residual"].tail(19).filter(slopes < 1), residual[slopes < 1], atol=0.001)
    for name, column in model.coefficients().drop("centre").to_dict().items():
        assert_allclose(patches[name].tail(19), column, atol=0.02)


@pytest.mark.parametrize("shared", [0.0, 0.8])
def test_the_errors_are_honest_whatever_noise_the_strikes_share(shared):
    ends = [
        watch(*bump_chain(seed, 200, shared=shared, reach=0.2)[::2], budget=1e9).patches.tail(19) for seed in range(15)
    ]
    assert (
        0.8
        < rmse(pl.concat(ends).select((pl.col("slope") - np.tile(beta(CENTRES), 15)) / pl.col("slope_error")), 0)
        < 1.3
    )


def test_a_moved_bump_is_alerted_soon_and_once_and_its_deltas_are_named():
    alerts = [[change for change in moved(seed).changes if change.row >= 500 + seed] for seed in range(25)]
    assert np.median([found[0].row - 499 - seed if found else 400 for seed, found in enumerate(alerts)]) <= 25
    assert np.median([abs(found[0].onset - 500 - seed) for seed, found in enumerate(alerts) if found]) <= 8
    assert sum(len(found) == 1 for found in alerts) >= 20  # false alarms alone add about two
    named = [found[0].sentence for found in alerts if found and found[0].sentence.startswith("persistence")]
    assert sum("0.25-0.35" in text or "0.45-0.55" in text for text in named) >= 15


def test_after_an_alert_the_old_curve_is_forgotten():
    errors = [rmse(moved(seed).patches.tail(19)["slope"], beta(CENTRES, 0.3)) for seed in range(10)]
    assert np.median(errors) < 0.09  # remembering the first 500 snapshots would leave 0.2


def test_the_score_passes_the_threshold_on_alerts_alone():
    for seed in range(10):
        scores = moved(seed).scores
        assert scores["score"].is_null().equals(scores["state"] == "warming")
        assert (scores["score"] > scores["threshold"]).fill_null(False).equals(scores["alert"])
        assert scores["alert"].arg_true().to_list() == [change.row for change in moved(seed).changes]


@pytest.mark.parametrize(
    "noise", [{}, {"shared": 0.9}, {"shared": 0.8, "reach": 0.15}, {"shared": 0.5, "reach": 0.3, "tails": 4}, None]
)
def test_steady_chains_keep_the_budget(noise):
    delta, iv = listed_chain(7, 12_000) if noise is None else bump_chain(7, 12_000, **noise)[::2]
    assert len(watch(delta, iv, budget=500).changes) <= 12_000 / 500


def test_a_wilder_smile_is_one_alert_that_names_the_level():
    delta, iv = listed_chain(0, 900)
    iv[600:] += np.cumsum(np.random.default_rng(0).normal(0, 0.002, (300, 1)), axis=0)
    (change,) = watch(delta, iv).changes
    assert 600 <= change.row < 610
    assert change.sentence.startswith("volatility of the level (delta 0.50) rose")


def test_a_spike_shows_in_the_residuals_and_is_not_extrapolated():
    delta, iv = listed_chain(0, 20)
    iv[-2:] += [[0.03], [0.2]]
    last = watch(delta, iv).patches.tail(19)
    assert last["residual"].min() > 0.15
    assert last["slope"].median() > 2
    assert (last["forecast"] - last["iv"]).max() < 0.04


def test_rolling_expiries_move_nothing_however_steep_the_term_structure():
    delta, iv = listed_chain(0, 50 * (MOST_EXPIRIES + 5))
    expiry = np.arange(len(iv))[:, None] // 50 + np.repeat([0, 1], iv.shape[1])
    flat, steep = (watch(np.tile(delta, 2), np.tile(iv, 2) + step * (expiry % 3), expiry=expiry) for step in (0, 0.05))
    assert_allclose(steep.scores["mmd"], flat.scores["mmd"], atol=1e-6)
    assert steep.patches["residual"].tail(20_000).abs().max() < 0.03
    assert len(steep.changes) <= len(flat.changes)


def test_a_closed_market_and_the_gap_after_it_teach_nothing():
    delta, iv = listed_chain(0, 600)
    iv[400:] += 0.05
    order = np.r_[0:400, [399] * 300, 400:600]
    reading = watch(delta[order], iv[order], stamps=np.r_[0:700, 5000:5200])
    assert reading.changes == []
    assert reading.patches["effective_size"][19 * 399 + 9] == reading.patches["effective_size"][19 * 700 + 9]
    assert reading.patches["residual"][19 * 700 + 9] is None


def test_patches_without_quotes_have_no_estimate_and_blind_no_others():
    delta, _, y = bump_chain(0, 700, moved_at=400)
    reading = watch(np.where(delta < 0.6, delta, -1), y)
    assert reading.patches.filter(pl.col("delta") > 0.7)["slope"].is_null().all()
    assert any(400 <= change.row < 500 for change in reading.changes)


def test_chains_and_batches_do_not_affect_one_another():
    (delta, _, y), (other_delta, other_iv) = bump_chain(0, 900, moved_at=500), listed_chain(0, 900, strikes=100)
    both = [np.stack(pair, axis=1).reshape(1800, 100) for pair in ((other_delta, delta), (other_iv, y))]
    model, readings = SurfaceModel(), []
    state = model.blank(2)
    for rows in np.split(np.arange(1800), [1, 2, 333, 1040, 1041]):
        quotes = quotes_of(both[0][rows], both[1][rows])
        readings.append(model.advance(state, rows % 2, quotes, rows // 2, np.full(len(rows), 5000.0)))
    assert_frame_equal(pl.concat(part.scores for part in readings)[1::2], moved(0).scores, check_exact=True)
    assert_frame_equal(readings[-1].patches.tail(19), moved(0).patches.tail(19), check_exact=True)
