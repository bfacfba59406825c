from itertools import islice

import numpy as np
import polars as pl
import pytest

from streamer.feeds.simulator import Market, simulate
from streamer.ticks import TICKS

MARKET = Market(chain=False)


def first(market, bars, size):
    return pl.concat(islice(simulate(market, size), bars // size))


@pytest.fixture(scope="module")
def returns():
    ticks = first(MARKET, 3000, 1000).with_columns(middle=pl.coalesce("price", (pl.col("bid") + pl.col("ask")) / 2))
    closes = ticks.group_by("symbol").agg(pl.col("middle").gather_every(5, 4).log().diff())
    return {symbol: np.array(values, float) for symbol, values in closes.iter_rows()}


def correlation(one, other):
    return np.corrcoef(one, other)[0, 1]


def test_the_ticks_depend_on_the_seed_and_not_on_the_batches():
    ticks = first(Market(), 12, 12)
    assert ticks.equals(first(Market(), 12, 1))
    assert not ticks.equals(first(Market(seed=1), 12, 12))
    assert ticks["time"].is_sorted()
    assert all(TICKS[name] == dtype for name, dtype in ticks.schema.items())


def test_thousands_of_symbols():
    counts = next(simulate(Market(symbols=5000, basket=False, chain=False, ticks_per_bar=2), 3))[
        "symbol"
    ].value_counts()
    assert counts["count"].to_list() == [6] * 5000


def test_the_script_is_what_happens(returns):
    def around(stream, cause, symbol, shift=0):
        bar = next(each.bar for each in MARKET.script(range(3000)) if (each.stream, each.cause) == (stream, cause))
        return returns[symbol][bar - 350 - shift : bar - shift], returns[symbol][bar - shift : bar + 350 - shift]

    assert [each.std() for each in around("ALPHA", "volatility", "ALPHA")] == pytest.approx([5e-4, 15e-4], rel=0.15)
    assert [each.mean() / 5e-4 for each in around("BRAVO", "drift", "BRAVO")] == pytest.approx([0, 0.7], abs=0.2)
    for stream, cause, one, other, shift, expected in [
        ("metals", "correlation", "SILVER", "GOLD", 0, [0.8, 0]),
        ("metals", "lead-lag", "COPPER", "GOLD", 1, [0, 0.8]),
        ("CHARLIE", "autocorrelation", "CHARLIE", "CHARLIE", 1, [0, -0.5]),
    ]:
        found = list(map(correlation, around(stream, cause, one), around(stream, cause, other, shift)))
        assert found == pytest.approx(expected, abs=0.15)


def test_the_script_repeats_and_can_be_left_out():
    assert [(each.bar, each.stream) for each in MARKET.script(range(3000, 3600))] == [(3400, "ALPHA"), (3550, "metals")]
    calm = Market(symbols=1, basket=False, chain=False, scripted=False, ticks_per_bar=1)
    assert calm.script(range(3000)) == []
    assert first(calm, 1000, 1000)["price"].log().diff()[400:].std() == pytest.approx(5e-4, rel=0.1)


def test_the_chains_persistence_moves_along_the_smile():
    ticks = first(Market(symbols=0, basket=False), 1700, 850)
    delta, y = ticks["delta"].to_numpy().reshape(-1, 100), ticks["iv"].to_numpy().reshape(-1, 100)

    def persistence(centre, bars):
        weights = np.exp(-0.5 * ((delta[bars] - centre) / 0.05) ** 2)
        level = (weights * y[bars]).sum(axis=1) / weights.sum(axis=1)
        return correlation(level[1:], level[:-1])

    assert persistence(0.5, slice(850)) > 0.6 > 0.35 > persistence(0.3, slice(850))
    assert persistence(0.3, slice(850, None)) > 0.6 > 0.35 > persistence(0.5, slice(850, None))
