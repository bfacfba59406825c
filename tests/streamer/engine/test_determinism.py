from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.engine import engine
from streamer.records import Output
from tests.streamer.engine.markets import DAY, Desk, assert_same, inserted, merged, replay, steady, stormy, ticks

BARS = ["10s", "2 ticks", "3 volume"]


def tables(bar):
    baskets = {"pair": ["A", "B"], "other": ["C", "A"], "three": ["A", "B", "C"]}
    return {"detector": {"bar": bar}, "baskets": baskets, "streams": {"limit": 3}}


def untidy_market():
    market = merged(stormy(300), stormy(300, 1, "B"), steady(300, 2, "C")[::3], steady(20, 3, "D")[2:])
    faults = {200: (400, np.nan), 500: (10, 100), 800: (9000 * DAY, 100), 1000: (2140, 150)}
    for row, (time, price) in faults.items():
        market = inserted(market, row, ticks([time], [price], size=[1]))
    return market


MARKET = untidy_market()
WHOLE = {}


def whole(bar):
    return WHOLE.get(bar) or WHOLE.setdefault(bar, replay(MARKET, **tables(bar)))


def pieces(cuts):
    edges = [0, *sorted(cuts), len(MARKET)]
    return [MARKET[start:end] for start, end in pairwise(edges)]


cuts = st.lists(st.integers(0, len(MARKET)) | st.integers(795, 805) | st.integers(998, 1004), max_size=6)


@pytest.mark.parametrize("bar", BARS)
def test_the_market_of_these_tests_has_every_kind_of_record(bar):
    assert set(whole(bar).rejects["reason"]) == {"price", "late", "clock", "bad_print", "too_many_streams"}
    assert set(whole(bar).scores["stream"]) == {"A", "B", "C", "pair", "other", "three"}
    assert whole(bar).alerts.height


@given(cuts, st.sampled_from(BARS))
def test_output_and_its_order_do_not_depend_on_batches(cuts, bar):
    assert_same(replay(*pieces(cuts), **tables(bar)), whole(bar))


def test_a_large_batch_is_taken_in_steps(monkeypatch):
    expected = whole("10s")
    monkeypatch.setattr(engine, "_ROWS_A_STEP", 67)
    assert_same(replay(MARKET, **tables("10s")), expected)


@settings(max_examples=15)
@given(st.integers(0, len(MARKET)), st.sampled_from(BARS))
def test_a_shorter_input_gives_a_prefix(length, bar):
    for kind, frame in Desk(**tables(bar)).send(MARKET[:length]).frames().items():
        assert frame.equals(getattr(whole(bar), kind).head(len(frame)))


@settings(max_examples=12)
@given(cuts, st.sampled_from(BARS))
def test_a_restored_engine_goes_on_as_if_nothing_had_happened(cuts, bar):
    desk, outputs = Desk(**tables(bar)), []
    for piece in pieces(cuts):
        outputs.append(desk.send(piece))
        desk = Desk(desk.engine.snapshot(), **tables(bar))
        assert desk.engine.restarted == {}
    assert_same(Output.concat([*outputs, desk.engine.finish()]), whole(bar))


numbers = st.none() | st.floats() | st.floats(99, 101)
junk = st.lists(
    st.tuples(st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(0, 10**11), st.sampled_from("ABC"), *[numbers] * 6),
    max_size=40,
)


@given(junk, st.sampled_from(BARS), st.booleans())
def test_any_values_give_finite_records_or_rejects(rows, bar, arithmetic):
    columns = dict.fromkeys(["price", "size", "bid", "ask", "bid_size", "ask_size"], pl.Float64)
    frame = pl.DataFrame(rows, {"time": pl.Int64, "symbol": pl.String, **columns}, orient="row")
    frame = frame.with_columns(pl.col("time").cast(MARKET["time"].dtype), origin=pl.int_range(pl.len()))
    output = replay(frame, market={"arithmetic": ["*"] * arithmetic}, **tables(bar))
    assert output.scores["price"].is_finite().all()
    assert output.rejects["origin"].is_unique().all()
