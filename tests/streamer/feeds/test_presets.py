"""Messages in each exchange's form, with made-up values."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.feeds.decoder import recognise
from tests.streamer.feeds.helpers import decode, filled

NOW, MS, ISO = datetime(2024, 3, 1, 14, 30, tzinfo=UTC), 1709303400000, "2024-03-01T14:30:00.000000Z"
TRADE = {"time": NOW, "symbol": "X", "price": 2.5, "size": 3}
PRICES = {"time": NOW, "symbol": "X", "bid": 2, "ask": 3}
QUOTE = PRICES | {"bid_size": 40, "ask_size": 50}
OPTION = {
    "symbol": "ETH-5APR24-2800-P",
    "underlying": "ETH",
    "underlying_price": 3000,
    "expiry": datetime(2024, 4, 5, 8, tzinfo=UTC),
    "strike": 2800,
    "is_call": False,
    "iv": 0.5,
}

BINANCE_TRADE = {"e": "aggTrade", "E": MS + 9, "T": MS, "a": 77, "s": "X", "p": "2.5", "q": "3"}
BINANCE_BOOK = {"s": "X", "b": "2", "B": "40", "a": "3", "A": "50"}
OKX_TRADE = {"instId": "X", "px": "2.5", "sz": "3", "ts": str(MS)}
OKX_BOOK = {"instId": "X", "last": "9", "bidPx": "2", "bidSz": "40", "askPx": "3", "askSz": "50", "ts": str(MS)}
DERIBIT_BOOK = {"timestamp": MS, "best_bid_price": 2, "best_ask_price": 3, "best_bid_amount": 40, "best_ask_amount": 50}
DERIBIT_TRADE = {"timestamp": MS, "instrument_name": "X", "price": 2.5, "amount": 3, "index_price": 3000}
DERIBIT_GREEKS = {"underlying_price": 3000, "mark_price": 2.5, "mark_iv": 50, "greeks": {"delta": -0.3}}
CRYPTOFEED = {"exchange": "KRAKEN", "symbol": "X", "timestamp": MS / 1000, "receipt_timestamp": MS / 1000 + 1}


def deribit(channel, data):
    return {"jsonrpc": "2.0", "method": "subscription", "params": {"channel": channel, "data": data}}


CASES = {
    "binance": [
        ({"result": None, "id": 1}, []),
        (BINANCE_TRADE, [TRADE]),
        ({"stream": "x@aggTrade", "data": BINANCE_TRADE}, [TRADE]),
        ({"stream": "x@bookTicker", "data": BINANCE_BOOK | {"e": "bookTicker", "T": MS}}, [QUOTE]),
        ({"stream": "x@bookTicker", "data": BINANCE_BOOK}, [QUOTE | {"time": NOW.replace(second=1)}]),
        ({"stream": "x@depth", "data": {"e": "depthUpdate", "s": "X", "T": MS, "b": [["2", "1"]], "a": []}}, []),
    ],
    "coinbase": [
        ({"type": "subscriptions", "channels": []}, []),
        ({"type": "match", "time": ISO, "product_id": "X", "price": "2.5", "size": "3"}, [TRADE]),
        ({"type": "ticker", "time": ISO, "product_id": "X", "price": "9", "best_bid": "2", "best_ask": "3"}, [PRICES]),
        ({"type": "l2update", "time": ISO, "product_id": "X", "changes": []}, []),
    ],
    "okx": [
        ({"event": "subscribe", "arg": {"channel": "trades", "instId": "X"}}, []),
        ({"arg": {"channel": "trades"}, "data": [OKX_TRADE] * 2}, [TRADE] * 2),
        ({"arg": {"channel": "tickers"}, "data": [OKX_BOOK]}, [QUOTE]),
        (
            {"arg": {"channel": "bbo-tbt", "instId": "X"}, "data": [{"ts": MS, "bids": [["2", "40"]], "asks": []}]},
            [{"time": NOW, "symbol": "X", "bid": 2, "bid_size": 40}],
        ),
    ],
    "deribit": [
        ({"jsonrpc": "2.0", "id": 0, "result": ["ticker.X.raw"]}, []),
        (deribit("ticker.X.raw", DERIBIT_BOOK | {"instrument_name": "X"}), [QUOTE]),
        (deribit("trades.X.raw", [DERIBIT_TRADE]), [TRADE]),
        (
            deribit(
                "ticker.ETH-5APR24-2800-P.raw", DERIBIT_BOOK | DERIBIT_GREEKS | {"instrument_name": OPTION["symbol"]}
            ),
            [QUOTE | OPTION | {"price": 2.5, "delta": -0.3}],
        ),
        (
            deribit("trades.option.ETH.raw", [DERIBIT_TRADE | {"instrument_name": OPTION["symbol"], "iv": 50}]),
            [TRADE | OPTION],
        ),
    ],
    "cryptofeed": [
        (CRYPTOFEED | {"side": "buy", "amount": 3, "price": 2.5, "id": "1", "type": None}, [TRADE]),
        (CRYPTOFEED | {"bid": 2, "ask": 3}, [PRICES]),
        (CRYPTOFEED | {"book": {"bid": {"2": 1}, "ask": {}}}, []),
    ],
}


@pytest.mark.parametrize("preset", CASES)
def test_a_preset_reads_and_recognises_its_exchange(preset):
    messages, expected = zip(*CASES[preset], strict=True)
    ticks, rejects, skipped = decode(messages, timestamps=[MS + 1000] * len(messages), preset=preset)
    assert filled(ticks, "origin") == [tick for each in expected for tick in each]
    assert (rejects.height, skipped) == (0, expected.count([]))
    assert recognise([json.dumps(message).encode() for message in messages]) == preset


@given(
    st.sampled_from(list(CASES)), st.integers(0, 300), st.sampled_from([b"", b"null", b"[]", b'"x"', b"\xff", b"1e999"])
)
def test_damage_to_one_message_costs_no_other(preset, place, junk):
    sound = [json.dumps(message).encode() for message, _ in CASES[preset]]
    parts = [message.split(b": ") for message in sound]
    damaged = [
        b": ".join([*each[: place % len(each)], junk + b', "x": ' + b": ".join(each[place % len(each) :])])
        for each in parts
    ]
    alone, mixed = decode(sound, preset=preset).ticks, decode(sound + damaged, preset=preset).ticks
    assert filled(mixed.head(alone.height)) == filled(alone)
