"""Regimes' ids and labels, and beliefs."""

import numpy as np
import pytest

from benchmarks.markets import clustered, echoing, fat_tailed, history, moved, normal
from detectors import RegimeDetector, scoring_rule
from detectors.regimes.beliefs import Beliefs
from detectors.regimes.layout import KNOWN_REGIMES
from detectors.regimes.subpaths import SIGMA, STEPS

CALM, STORM = normal(), moved(normal(), 2.5)


def at_the_ends(column, prices, stretches, **settings):
    table = RegimeDetector(prices.shape[1], **settings).update_many(prices)
    return table[column].gather(np.cumsum([bars for _, bars in stretches]) - 1).to_list()


@pytest.mark.parametrize(
    ("calm", "storm"), [(CALM, STORM), (fat_tailed(4), moved(fat_tailed(4), 3)), (normal(3, 0.1), normal(3, 0.8))]
)
def test_calm_storm_calm_is_a_b_a(calm, storm):
    stretches = [(calm, 800), (storm, 400), (calm, 400)]
    ids = [at_the_ends("regime", history([0, trial], *stretches), stretches) for trial in range(60)]
    assert np.mean([first == last != middle for first, middle, last in ids]) >= 0.9


def test_a_storm_is_not_announced_under_a_calmer_regimes_name():
    restless = clustered(0.1, 0.9)
    stretches = [(restless, 800), (moved(restless, 3), 400), (moved(restless, 40), 5)]
    for trial in range(10):
        regimes = RegimeDetector().update_many(history([8, trial], *stretches))["regime"]
        assert regimes[-1] not in regimes[:1200]


def test_the_library_is_bounded_and_forgets_the_oldest():
    levels = [3.0**step for step in range(KNOWN_REGIMES + 1)]
    stretches = [(moved(CALM, level / 1e3), 300) for level in [*levels, levels[2], levels[0]]]
    *first_visits, remembered, forgotten = at_the_ends(
        "regime", history(1, *stretches), stretches, false_alarm_every=1e5
    )
    assert len(set(first_visits)) == len(levels)
    assert remembered == first_visits[2]
    assert forgotten > max(first_visits)


@pytest.mark.parametrize(
    ("before", "after", "label"),
    [
        (CALM, moved(echoing(0.4), 3), "high volatility, trending"),
        (CALM, moved(echoing(-0.4), 0.3), "low volatility, mean-reverting"),
        (CALM, moved(CALM, plus=-0.6), "normal volatility, falling"),
        (normal(3, 0.4), normal(3, 0.85), "normal volatility, highly correlated"),
        (fat_tailed(3), fat_tailed(3), "normal volatility, fat tails"),
    ],
)
def test_a_label_says_what_was_measured(before, after, label):
    stretches = [(before, 1500), (after, 500)]
    assert at_the_ends("regime_label", history(2, *stretches), stretches)[1] == label


@pytest.mark.parametrize(("calm", "storm"), [(CALM, STORM), (normal(3, 0.0), normal(3, 0.85))])
def test_each_score_says_which_period_it_resembles(calm, storm):
    beliefs = {"calm": history(3, (calm, 700)), "2008": history(4, (storm, 250))}
    prices = history(5, (calm, 400), (storm, 400))
    resembles = RegimeDetector(prices.shape[1], beliefs=beliefs).update_many(prices)["resembles"]
    assert resembles[:STEPS].null_count() == STEPS
    assert (resembles[30:400] == "calm").mean() > 0.95
    assert (resembles[430:] == "2008").mean() > 0.95


def test_a_belief_is_scored_by_the_scoring_rule():
    random = np.random.default_rng(6)
    period, path = random.normal(size=(20 * STEPS, 1)), random.normal(size=(STEPS, 1))
    beliefs = Beliefs(1, {"only": period})
    state = beliefs.blank(1)
    beliefs.advance(state, np.zeros(STEPS, np.int64), path)
    reference, newcomer = (beliefs.paths(part.reshape(-1, STEPS, 1), beliefs.bank.unit) for part in (period, path))
    assert state.scores[0] == pytest.approx(scoring_rule(reference, newcomer, static="rbf", sigma=SIGMA), abs=1e-12)


def test_a_belief_that_is_too_short_is_refused_by_name():
    with pytest.raises(ValueError, match="'blip' has 9 moves"):
        RegimeDetector(beliefs={"blip": history(7, (CALM, 10))})
