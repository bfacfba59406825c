"""What the detector finds, on seeded markets whose changes are known."""

import numpy as np
import polars as pl
import pytest
from arch.data import sp500

from benchmarks import detection
from benchmarks.markets import SHIFTS, STEADY, gridded, history, moved, normal
from detectors import RegimeDetector

CALM, STORM = normal(), moved(normal(), 2.5)


def still(random, bars):
    return np.zeros((bars, 1))


def alerts(prices, since=0, liquidity=None, **settings):
    detector = RegimeDetector(prices.shape[1], liquidity=liquidity is not None, **settings)
    return detector.update_many(prices, liquidity).filter(pl.col("alert") & (pl.col("time") >= since))


def first_alerts(*stretches, trials=20):
    """Of the last stretch, in each trial that has one, with `time` and `onset` counted from its start."""
    start = sum(bars for _, bars in stretches[:-1])
    found = pl.concat(alerts(history([3, trial], *stretches), start).head(1) for trial in range(trials))
    return found.with_columns(pl.col("time", "onset") - start)


@pytest.mark.parametrize("name", [name for name in SHIFTS if name != "skew"])
def test_a_change_is_found_and_named(name):
    shift = SHIFTS[name]
    found = first_alerts((shift.before, 1500), (shift.after, 250))
    assert found["cause"].is_in(shift.causes).sum() >= 15
    assert found["time"].median() < 100
    assert found["onset"].abs().median() < 20


@pytest.mark.parametrize("name", [name for name in STEADY if "reactive" not in name])
def test_false_alarms_come_at_most_twice_as_often_as_asked(name):
    assert detection.bars_between_false_alarms(STEADY[name], 1000, runs=6) > 500


@pytest.mark.parametrize("budget", [200, 2000])
def test_the_budget_is_spent_and_not_merely_kept(budget):
    assert budget < detection.bars_between_false_alarms(CALM, budget, runs=10) < 3 * budget


@pytest.mark.parametrize("level", [4, 5, 6, 7])
def test_a_steady_market_passes_a_score_about_as_often_as_it_says(level):
    score = RegimeDetector(false_alarm_every=1e12).update_many(history(4, (CALM, 100_000)))["score"]
    passes = ((score > level) & (score.shift() <= level)).sum()
    assert 0.4 < passes * np.exp(level) / len(score) < 2.5


def test_the_kernel_finds_what_no_word_names_and_the_words_are_quicker_elsewhere(monkeypatch):
    monkeypatch.setattr(detection, "TRIALS", 10)

    def delay(name, **parts):
        return detection.mean_delay(lambda returns: detection.ours(returns, **parts), SHIFTS[name])

    assert delay("two humps") < delay("two humps", kernel=False) / 2
    assert delay("momentum") < delay("momentum", words=False) / 2


def test_one_change_gives_one_alert():
    counts = [len(alerts(history([5, trial], (CALM, 1000), (STORM, 500)), 1000)) for trial in range(30)]
    assert min(counts) == 1
    assert np.mean(counts) < 1.3


def test_a_lone_spike_gives_one_alert_and_leaves_the_regime_as_it_was():
    stretches = (CALM, 1000), (moved(CALM, plus=-50), 1), (CALM, 200)
    tables = [RegimeDetector().update_many(history([6, trial], *stretches))[999:] for trial in range(30)]
    found = [table.filter("alert").select("time", "onset", "severity").rows() for table in tables]
    assert found.count([(1000, 1000, "major")]) >= 26
    assert sum(table["regime"][-1] == table["regime"][0] for table in tables) >= 21


def test_a_second_larger_shock_alerts_while_relearning():
    found = first_alerts((CALM, 1000), (STORM, 60), (moved(CALM, 10), 30))
    assert len(found) >= 18
    assert (found["after"] > found["before"]).all()


def test_a_coarse_grid_does_not_deafen_it():
    found = first_alerts((gridded(3), 1500), (gridded(3, times=3), 150))
    assert len(found) >= 18


def test_a_halt_alerts_once_and_so_does_its_end():
    found = alerts(history(7, (CALM, 500), (still, 5000), (CALM, 200)), 500)
    assert found["time"].to_list() == pytest.approx([505, 5500], abs=5)
    assert "to 0% a bar" in found["message"][0]


def test_a_flat_price_is_quiet():
    table = RegimeDetector(false_alarm_every=100).update_many(np.full(5000, 7.0))
    assert table["score"].max() < 2


@pytest.mark.parametrize("prices", [100 * 1.0001 ** np.arange(5000), 100.0 + np.arange(5000) % 2])
def test_a_predictable_price_raises_no_storm_of_alerts(prices):
    assert len(alerts(prices[:, None])) <= 2


def test_a_tight_pair_that_parts_is_a_change_of_correlation():
    found = first_alerts((normal(2, 0.97), 1000), (normal(2), 50))
    assert (found["cause"] == "correlation").sum() >= 18


def test_the_message_gives_names_values_and_onset():
    prices = history(8, (normal(2, 0.8), 1000), (normal(2, 0.0), 100))
    alert = alerts(prices, 1000, names=["A", "B"]).row(0, named=True)
    returns = np.diff(np.log(prices), axis=0, prepend=np.nan)
    assert alert["after"] == pytest.approx(np.corrcoef(returns[alert["onset"] : alert["time"] + 1].T)[0, 1], abs=0.15)
    assert alert["before"] == pytest.approx(0.8, abs=0.05)
    assert alert["message"] == (
        f"correlation of A and B fell from {alert['before']:.2f} to {alert['after']:z.2f} since bar {alert['onset']}"
    )


def test_severity_follows_the_size_of_the_change():
    small, large = (first_alerts((CALM, 1500), (moved(CALM, times), 300))["severity"] for times in (1.35, 4))
    assert (small == "minor").mean() >= 0.8
    assert (large == "major").all()


def test_lead_lag_names_the_leader_first():
    found = first_alerts((normal(2), 1000), (SHIFTS["lead-lag at lag 2"].after, 200), trials=3)
    assert found["symbols"].to_list() == [["asset 0", "asset 1"]] * 3
    assert found["message"].str.starts_with("correlation of asset 1 with asset 0 2 bars earlier rose").all()


@pytest.mark.parametrize("assets", [5, 50])
def test_the_member_that_changed_is_named(assets):
    basket = normal(assets, 0.3)
    prices = history(9, (basket, 1000), (moved(basket, [1, 1, 1, 3] + [1] * (assets - 4)), 50))
    assert alerts(prices, 1000).select("cause", "symbols").row(0) == ("volatility", ["asset 3"])


@pytest.mark.parametrize("extra", ["constant", "duplicate", "absent", "leaves"])
def test_an_odd_member_does_no_harm(extra):
    false_alarms = 0
    for trial in range(8):
        prices = history([10, trial], (normal(2, 0.8), 1500), (normal(2, 0.1), 60))
        leaves = np.where(np.arange(len(prices)) < 700, history([11, trial], (CALM, len(prices)))[:, 0], np.nan)
        member = {"constant": 1.0, "duplicate": prices[:, 0], "absent": np.nan, "leaves": leaves}[extra]
        found = alerts(np.column_stack([prices, np.broadcast_to(member, len(prices))]))
        false_alarms += (found["time"] < 1500).sum()
        assert found["time"].max() >= 1500
    assert false_alarms <= 4


@pytest.mark.parametrize(
    ("words", "times", "plus"),
    [
        ("spread of asset 0 rose", [2, 1, 1], 0),
        ("imbalance of asset 0 fell", 1, [0, -0.4, 0]),
        ("volume", [1, 1, 3], 0),
    ],
)
def test_liquidity_is_a_cause(words, times, plus):
    random = np.random.default_rng(12)
    liquidity = np.column_stack(
        [random.choice([0.01, 0.02], 1100), random.uniform(-0.6, 0.6, 1100), random.lognormal(5, 0.7, 1100)]
    )
    liquidity[1000:] = liquidity[1000:] * times + plus
    alert = alerts(history(12, (CALM, 1100)), 1000, liquidity).row(0, named=True)
    assert alert["cause"] == "liquidity"
    assert words in alert["message"]


def test_crises_of_the_real_index_alert_and_little_else():
    closes = sp500.load()["Close"]
    found = alerts(closes.to_numpy()[:, None]).filter(pl.col("after") > pl.col("before"), cause="volatility")
    months = set(closes.index[found["time"].to_list()].strftime("%Y-%m"))
    assert months >= {"2011-08", "2015-08", "2018-02"}
    assert months & {"2008-09", "2008-10"}
    assert len(months) <= 15
