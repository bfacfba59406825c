import json
import math
import sys
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from streamer.feeds.decoded import join
from streamer.feeds.decoder import MAX_MESSAGE_BYTES, Decoder, decode_lines
from streamer.feeds.encoding import encode
from streamer.feeds.explain import explain
from streamer.feeds.settings import MessageSettings
from streamer.feeds.simulator import Market, simulate
from streamer.records import REJECTS
from streamer.ticks import TICKS, TIME
from tests.streamer.feeds.helpers import decode, filled

NOW = datetime(2024, 3, 1, 14, 30, tzinfo=UTC)
TRADE = {"time": "2024-03-01T14:30:00Z", "symbol": "A", "price": 1.5}
FIELDS = {"time": "t", "symbol": "s", "price": "p"}


def test_trades_quotes_and_options():
    quote = {"time": 1709303400000, "symbol": 7203, "bid": "1.25", "ask": "", "venue": {"any": ["thing"]}}
    option = {"time": 1709303400.0, "symbol": "C", "underlying": "A", "expiry": "2024-06-21", "delta": 0.4, "iv": 0.2}
    ticks, rejects, skipped = decode([TRADE, quote, option | {"is_call": "put"}])
    assert filled(ticks) == [
        {"time": NOW, "symbol": "A", "origin": 100, "price": 1.5},
        {"time": NOW, "symbol": "7203", "origin": 101, "bid": 1.25},
        option | {"time": NOW, "origin": 102, "expiry": datetime(2024, 6, 21, tzinfo=UTC), "is_call": False},
    ]
    assert all(TICKS[name] == dtype for name, dtype in ticks.schema.items())
    assert (rejects.height, skipped) == (0, 0)


@pytest.mark.parametrize(
    ("message", "detail"),
    [
        (b'{"time": 1, "sym', "truncated"),
        (b"\xff\xfe", "malformed"),
        (b"", "truncated"),
        (json.dumps(TRADE).encode() * 2, "trailing"),
        ([1, 2], "Expected `object`"),
        (TRADE | {"price": "dear"}, "$.price"),
        (TRADE | {"price": True}, "$.price"),
        (TRADE | {"price": None}, "no price"),
        (TRADE | {"time": "noon"}, "unreadable time: noon"),
        (TRADE | {"time": 10**30}, "unreadable time"),
        (TRADE | {"time": None}, "no time"),
        (TRADE | {"symbol": None}, "no symbol"),
        (TRADE | {"symbol": "A" * 201}, "over 200 bytes"),
        (TRADE | {"underlying": "B", "expiry": "never"}, "unreadable expiry"),
        (b'{"x":' + b"[" * 100_000, "nested too deeply"),
        (b" " * MAX_MESSAGE_BYTES + b"1", "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_rejected_with_its_cause_and_spoils_nothing(message, detail):
    ticks, rejects, skipped = decode([TRADE, message, TRADE])
    assert (ticks["origin"].to_list(), rejects["origin"].to_list(), skipped) == ([100, 102], [101], 0)
    assert detail in rejects["detail"][0]
    assert rejects.schema == REJECTS


def test_unusable_values_are_left_for_the_engine():
    prices = decode([TRADE | {"price": price} for price in (math.nan, -math.inf, "NaN", -1, 0)]).ticks["price"]
    assert str(prices.to_list()) == "[nan, -inf, nan, -1.0, 0.0]"


@pytest.mark.parametrize("preset", ["native", "okx"])
def test_chatter_is_skipped(preset):
    chatter = [None, b"pong", {"type": "heartbeat", "time": 1}, {"event": "subscribe"}, {"ping": 1}]
    ticks, rejects, skipped = decode(chatter, preset=preset)
    assert (ticks.height, rejects.height, skipped) == (0, 0, len(chatter))


def test_an_empty_batch():
    assert [decode([], preset=preset).skipped for preset in ("native", "okx")] == [0, 0]


def test_nested_paths_arrays_filters_and_scales():
    mapping = {
        "where": {"head.kind": "trade*", "live": True},
        "fields": {"time": "head.at", "symbol": "rows[].id", "price": "rows[].deal[0]", "size": "rows[].deal[2]"},
        "scale": {"price": 0.25},
    }
    head = {"kind": "trades", "at": 1709303400}
    rows = [{"id": "A", "deal": [6, "x", 9, "more"]}, {"id": "B", "deal": "?"}, {"id": "C", "deal": [10]}]
    others = [{"head": head, "live": False, "rows": rows}, {"head": None}, {"head": []}, {"head": head, "live": True}]
    ticks, rejects, skipped = decode([*others, {"head": head, "live": True, "rows": rows}], mapping=mapping)
    assert filled(ticks, "time") == [
        {"symbol": "A", "origin": 104, "price": 1.5, "size": 9},
        {"symbol": "C", "origin": 104, "price": 2.5},
    ]
    assert (rejects["origin"].to_list(), skipped) == ([104], 4)


def test_a_message_that_is_an_array_of_ticks():
    mapping = {"fields": {name: f"[].{key}" for name, key in FIELDS.items()}}
    ticks, rejects, skipped = decode([[{"t": 1, "s": "A", "p": 2}] * 2, [], {}, [0] * 50_001], mapping=mapping)
    assert (ticks["origin"].to_list(), rejects["origin"].to_list(), skipped) == ([100, 100], [102, 103], 1)


def test_the_symbol_and_time_can_come_from_kafka():
    mapping = {"fields": {"time": "@timestamp", "symbol": "@key", "price": "p"}}
    ticks, rejects, _ = decode([{"p": 2}] * 4, [b"A", None, b"", b"C"], [1709303400000, 1, 1, -1], mapping=mapping)
    assert filled(ticks, "origin") == [{"time": NOW, "symbol": "A", "price": 2}]
    assert rejects["detail"].to_list() == ["no symbol", "no symbol", "no time"]
    mapping = {"fields": FIELDS | {"symbol": "@topic"}, "symbol_pattern": "^t(?P<symbol>.*)s$"}
    assert decode([{"t": 1, "p": 2}], mapping=mapping).ticks["symbol"].to_list() == ["ick"]


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"fields": {"time": "t", "symbol": "s"}}, "must include"),
        ({"fields": FIELDS | {"prise": "p"}}, "prise"),
        ({"fields": FIELDS | {"size": "a..b"}}, "not a path"),
        ({"fields": FIELDS | {"size": "@key"}}, "@key"),
        ({"fields": FIELDS | {"size": "p.q"}}, "disagrees"),
        ({"fields": FIELDS | {"size": "t"}}, "a number and"),
        ({"fields": FIELDS | {"bid": "a[].b", "ask": "b[].a"}}, "one array"),
        ({"fields": FIELDS, "where": {"a[].b": 1}}, "whole message"),
        ({"fields": FIELDS, "symbol_pattern": "(?P<colour>.*)"}, "must be named"),
        ({"fields": FIELDS, "symbol_pattern": "("}, "regular expression"),
        ({"fields": FIELDS, "timezone": "Mars/Base"}, "time zone"),
        ({"fields": FIELDS, "time_format": "%Q"}, "format"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(mapping, cause):
    with pytest.raises(ValidationError, match=cause):
        MessageSettings(mapping=mapping)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("null"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
DAMAGED = st.dictionaries(st.sampled_from(list(TICKS)), JUNK, max_size=2).map(lambda changes: TRADE | changes)


@given(
    st.lists(DAMAGED.map(lambda message: json.dumps(message).encode()) | st.binary(min_size=1, max_size=9), max_size=6)
)
def test_junk_is_accounted_for_and_batching_makes_no_difference(messages):
    together = decode(messages)
    alone = [decode_lines(Decoder(MessageSettings()), [message], 100 + at) for at, message in enumerate(messages)]
    assert together.ticks.height + together.rejects.height + together.skipped == len(messages)
    assert str(filled(together.ticks)) == str(filled(join([each.ticks for each in alone])))
    assert together.rejects.rows() == [row for each in alone for row in each.rejects.rows()]


@given(
    st.lists(st.tuples(st.integers(-8 * 10**18, 9 * 10**18), st.text(min_size=1, max_size=9), st.floats()), min_size=1)
)
def test_encoding_round_trips_exactly(rows):
    ticks = pl.DataFrame(rows, {"time": pl.Int64, "symbol": pl.String, "price": pl.Float64}, orient="row")
    ticks = ticks.cast({"time": TIME})
    assert_frame_equal(decode(encode(ticks)).ticks.drop("origin"), ticks, check_exact=True)


def test_a_whole_market_round_trips_without_nulls():
    ticks = next(simulate(Market(), 3))
    messages = encode(ticks)
    assert not any(b"null" in message for message in messages)
    assert_frame_equal(decode(messages).ticks.drop("origin"), ticks.drop("origin"), check_exact=True)


def test_no_python_runs_for_each_message():
    def lines_run(count):
        messages = [json.dumps(TRADE).encode()] * count + [b"junk"]
        events = []
        previous = sys.gettrace()
        sys.settrace(trace := lambda *event: events.append(1) or trace)
        decode_lines(decoder, messages)
        sys.settrace(previous)
        return len(events)

    decoder = Decoder(MessageSettings())
    lines_run(10)
    assert lines_run(20_000) < lines_run(1000) + 1000


def explained(messages):
    nothing = [None] * len(messages)
    lines, understood = explain(
        MessageSettings(), [json.dumps(each).encode() for each in messages], nothing, "t", nothing
    )
    return "\n".join(lines), understood


def test_an_explanation_shows_each_outcome():
    text, understood = explained([TRADE, TRADE | {"time": "noon"}, {"type": "heartbeat"}])
    assert understood
    assert "3 messages: 1 ticks, 1 rejected, 1 skipped" in text
    assert "tick: time 2024-03-01 14:30:00 UTC, symbol A, price 1.5" in text
    assert "rejected: unreadable time: noon" in text


def test_when_nothing_parses_the_way_out_is_named():
    text, understood = explained([{"e": "trade", "T": 1709303400000, "s": "A", "p": "1", "q": "1"}])
    assert not understood
    assert 'preset = "binance"' in text
    assert "[messages.mapping]" in explained([{"what": "ever"}])[0]
