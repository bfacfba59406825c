from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from detectors.regimes.hindsight.two_sample import compare_markets
from streamer.cli import app
from streamer.errors import RefusedError


def walk(seed, volatility=0.01, bars=600):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, volatility, bars).cumsum())


@pytest.fixture
def compare(tmp_path):
    def run(first, second, *flags, steps=(timedelta(days=1),) * 2):
        paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
        for path, columns, step in zip(paths, (first, second), steps, strict=True):
            table, start = pl.DataFrame(columns), datetime.fromisoformat("2020-01-01T00:00:00")
            table.with_columns(time=pl.Series([start + row * step for row in range(len(table))])).write_csv(path)
        return CliRunner().invoke(app, ["compare", *map(str, paths), *flags], catch_exceptions=False).output

    return run


def test_says_what_the_library_says(compare):
    first, second = walk(0), walk(1, 0.02)
    expected, output = compare_markets(first, second), compare({"price": first}, {"close": second})
    assert f"MMD² {expected.mmd:.3g}, p-value {expected.p_value:.4f}: they differ." in output
    assert expected.differences[0].sentence(["the price"]) in output


def test_two_samples_of_one_market_do_not_differ(compare):
    assert "no difference at the 5% level" in compare({"price": walk(0)}, {"price": walk(1)})


def test_a_basket_is_matched_by_name(compare):
    output = compare({"X": walk(0), "Y": walk(1), "Z": walk(2)}, {"Y": walk(3, 0.03), "X": walk(4)})
    assert "volatility of Y rose" in output
    assert "volatility of X rose" not in output
    assert "Left out 1 of its symbols" in output


def test_a_generators_many_runs_are_one_sample(compare):
    output = compare({f"run{seed}": walk(seed, bars=41) for seed in range(60)}, {"price": walk(99)})
    assert "2,400 returns" in output
    assert "no difference" in output


def test_bars_of_different_lengths_are_pointed_out_and_can_be_mended(compare):
    files = {"price": walk(0, 0.001, 2400)}, {"price": walk(1, 0.002)}
    steps = timedelta(minutes=1), timedelta(minutes=4)
    assert "The bars differ in length" in compare(*files, steps=steps)
    assert "no difference" in compare(*files, "--bar", "4m", steps=steps)


def test_bad_prices_are_counted(compare):
    holed = np.where(np.arange(600) % 50 == 7, -1, walk(0))
    assert "Set aside 12: the price is not positive" in compare({"price": holed}, {"price": walk(1)})


def test_the_calendar_is_kept(compare, tmp_path):
    (tmp_path / "config.toml").write_text('market.calendar = "XNYS"')
    files = {"price": walk(0, 0.001, 2880)}, {"price": walk(1, 0.001, 2880)}  # New Year's Day and the day after
    output = compare(*files, "--config", str(tmp_path / "config.toml"), steps=(timedelta(minutes=1),) * 2)
    assert output.count("389 returns") == 2


def test_a_symbol_cannot_act_on_the_terminal(compare):
    output = compare({"X\x1b[2J": walk(0), "Y": walk(1)}, {"X\x1b[2J": walk(2, 0.03), "Y": walk(3)})
    assert r"volatility of X\x1b[2J rose" in output


@pytest.mark.parametrize(
    ("second", "message"),
    [({"X": walk(0, bars=50)}, r"b\.csv gives 49 returns"), ({"P": walk(0), "Q": walk(1)}, "share no symbol")],
)
def test_refusals_name_the_cause(compare, second, message):
    with pytest.raises(RefusedError, match=message):
        compare({"X": walk(0), "Y": walk(1)}, second)
