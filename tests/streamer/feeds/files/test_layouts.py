import bz2
import gzip
import json
import lzma
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from streamer.commands.options import file_flags
from streamer.errors import RefusedError
from streamer.feeds.settings import FileOptions, MessageSettings
from streamer.ticks import TICKS
from tests.streamer.feeds.files.helpers import FIRST, ONE, TWO, prices, said
from tests.streamer.feeds.helpers import filled

ONE_SYMBOL = {
    "plain": "date,close\n2024-01-12,1234.5\n2024-01-15,1236.25",
    "windows": "\ufeffDATE , Close \r\n2024-01-12 , 1234.5\r\n\r\n,\r\n2024-01-15, 1236.25\r\n",
    "old mac": "date,close\r2024-01-12,1234.5\r2024-01-15,1236.25\r",
    "newest first": "date,close\n2024-01-15,1236.25\n2024-01-12,1234.5\n",
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume\n2024-01-12,1,1,1,9,1234.5,5\n2024-01-15,1,1,1,9,1236.25,5\n",
    "german": "sep=;\nKurse, täglich;\n\nDatum;Schluss\n12.01.2024;1.234,5\n15.01.2024;1.236,25\n",
    "american": 'Date,Close/Last,Volume\n01/15/2024,"$1,236.25",1.2M\n01/12/2024,"$1,234.50",N/A\n',
    "titled": "Prices of X,,\nExported,2024-02-01,\n,,\nDate,Open,Close\n12-Jan-24,1,1234.5\n15-Jan-24,1,1236.25\n",
    "tabs": "<DATE>\t<CLOSE>\n20240112\t1 234,5\n20240115\t1 236,25\n",
    "spaces": "      date    close\n2024-01-12   1234.5 \n2024-01-15  1236.25\n",
    "packed, no header": "20240112 000000;1234.5\n20240115 000000;1236.25\n",
    "day numbers": "Date,Price (USD)\n45303,1234.5\n45306,1236.25\n",
    "initials": "t,o,h,l,c,v\n1705017600000,1,1,1,1234.5,5\n1705276800000,1,1,1,1236.25,5\n",
    "no header": "2024-01-12,1234.5\n2024-01-15,1236.25\n",
    "odd names": ",when,level\n0,2024-01-12,1234.5\n1,2024-01-15,1236.25\n",
    "quoted breaks": 'date,close,note\n2024-01-12,1234.5,"a,\nb"\n2024-01-15,1236.25,\n',
    "stray quote": 'date,close,note\n2024-01-12,1234.5,5" disk\n2024-01-15,1236.25,\n',
    "json lines": '{"Date": "01/12/2024", "Close": 1234.5}\n\n{"Date": "01/15/2024", "Close": "1236.25"}\n',
    "json array": json.dumps(
        [{"date": "2024-01-12", "close": 1234.5}, {"date": "2024-01-15", "close": 1236.25}], indent=1
    ),
}
TWO_SYMBOLS = {
    "long": "Ticker,Date,Last\nA,2024-01-12,1.5\nB,2024-01-12,20\nA,2024-01-15,2.5\nB,2024-01-15,21\n",
    "by symbol": "sym|ts|px\nA|2024-01-12|1.5\nA|2024-01-15|2.5\nB|2024-01-12|20\nB|2024-01-15|21\n",
    "wide": ",A,B\n2024-01-12,1.5,20\n2024-01-15,2.5,21\n",
    "compound": "date,A.Open,A.Close,B.Open,B.Close\n2024-01-12,9,1.5,9,20\n2024-01-15,9,2.5,9,21\n",
    "yfinance": "Price,Adj Close,Adj Close,Close,Close,Low,Low\nTicker,A,B,A,B,A,B\nDate,,,,,,\n"
    "2024-01-12,1.5,20,9,9,9,9\n2024-01-15,2.5,21,9,9,9,9\n",
    "yfinance by ticker": "Ticker,A,A,B,B\nPrice,Close,Volume,Close,Volume\nDate,,,,\n"
    "2024-01-12,1.5,9,20,9\n2024-01-15,2.5,9,21,9\n",
}


@pytest.mark.parametrize("form", ONE_SYMBOL | TWO_SYMBOLS)
def test_the_usual_exports_need_no_flags(read, form):
    reading = read((ONE_SYMBOL | TWO_SYMBOLS)[form])
    named = "level" if form == "odd names" else "X"
    assert prices(reading) == (TWO if form in TWO_SYMBOLS else [(when, named, price) for when, _, price in ONE])
    assert not reading.summary.faults
    assert all(TICKS[name] == dtype for name, dtype in reading.frame().schema.items())


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lambda data: bz2.compress(data, 1), lzma.compress])
def test_compression(read, compress):
    packed = compress(ONE_SYMBOL["plain"].encode())
    assert prices(read(packed, "X.csv.gz")) == ONE
    with pytest.raises(RefusedError, match=r"X\.csv"):
        read(packed[:-12])


def test_parquet_types(read):
    frame = pl.DataFrame({"Date": [date(2024, 1, 12)], "Time": [time(9, 30)], "Ticker": ["A"], "Last": [2], "x": [[1]]})
    frame = frame.cast({"Ticker": pl.Categorical, "Last": pl.Decimal(9, 2)})
    reading = read(frame, "[x]*.parquet", timezone="America/New_York")
    assert prices(reading) == [(FIRST + timedelta(hours=14.5), "A", 2)]


@pytest.mark.parametrize(
    ("content", "flag", "answer", "expected"),
    [
        ("date,close\n01/02/2024,2\n", "--date-order", {"date_order": "dmy"}, (datetime(2024, 2, 1, tzinfo=UTC), 2)),
        ("date;close\n2024-01-12;1.234\n", "--decimal", {"decimal": "comma"}, (FIRST, 1234)),
        ('date,close\n2024-01-12,"1,234"\n', "--decimal", {"decimal": "comma"}, (FIRST, 1.234)),
        ("date,last,close\n2024-01-12,1,2\n", "--column price=", {"column": [("price", "CLOSE")]}, (FIRST, 2)),
        ("date,symbol,a,b\n2024-01-12,X,1,2\n", "--column price=", {"column": [("price", "b")]}, (FIRST, 2)),
        ("2024-01-12,1,2\n", "--column price=", {"column": [("price", "3")]}, (FIRST, 2)),
        ("from,to,close\n2024-01-11,2024-01-12,2\n", "--column time=", {"column": [("time", "to")]}, (FIRST, 2)),
        ("time,close\n45303,2\n", "--time-format", {"time_format": "excel"}, (FIRST, 2)),
    ],
)
def test_what_is_ambiguous_is_asked_and_the_flag_settles_it(read, content, flag, answer, expected):
    with pytest.raises(RefusedError, match=flag):
        read(content)
    assert read(content, **answer).frame().select("time", "price").rows() == [expected]


def test_a_row_far_down_can_settle_the_spelling(read):
    reading = read("date;close\n" + "01/02/2024;1,234\n" * 1500 + "13/02/2024;1,5\n")
    assert prices(reading)[0] == (datetime(2024, 2, 1, tzinfo=UTC), "X", 1.234)


def test_a_short_year_that_comes_first_is_not_taken_for_the_day(read):
    content = "date,close\n24-01-12,1234.5\n24-01-15,1236.25\n"
    with pytest.raises(RefusedError, match="--date-order ymd"):
        read(content)
    assert prices(read(content, date_order="ymd")) == ONE


def test_times_of_day_alone_and_row_counters(read):
    reading = read("time,price\n9:30:00,1\n16:00:00.5,2\n")
    assert reading.frame()["time"].dt.time().to_list() == [time(9, 30), time(16, 0, 0, 500_000)]
    assert "have no date" in said(reading)
    for name in "step", "day":
        reading = read(f"{name},A,B\n0,5,6\n1,5,6\n2,5,6\n3,5,6\n")
        assert reading.summary.symbols == {"A", "B"}
        assert "a minute apart" in said(reading)


def test_one_stray_comma_does_not_turn_decimals_into_thousands(read):
    reading = read("date,close\n" + "2024-01-12,1.234\n" * 9 + '2024-01-15,"1,5"\n')
    assert reading.frame()["price"].to_list() == [1.234] * 9
    assert reading.summary.faults == {"unreadable price": 1}


def test_mixed_date_orders_are_refused(read):
    with pytest.raises(RefusedError, match=r"13/01/2024.*01/14/2024.*--date-order"):
        read("date,close\n13/01/2024,1\n01/14/2024,1\n")


def test_choices_are_stated(read):
    assert "the price is 'Adj Close'" in said(read(ONE_SYMBOL["yahoo"]))
    assert prices(read(ONE_SYMBOL["yahoo"], column=[("price", "Close")], symbol="Y"))[0] == (FIRST, "Y", 9)
    assert "--timezone" in said(read("time,price\n2024-01-12 09:30:00,1\n"))
    assert "--timezone" not in said(read("time,price\n2024-01-12 09:30:00Z,1\n")) + said(read(ONE_SYMBOL["plain"]))


def test_symbols_under_an_unknown_name_are_not_merged_into_one_series(read):
    content = "date,firm,value\n2024-01-12,A,1.5\n2024-01-15,A,2.5\n2024-01-12,B,20\n2024-01-15,B,21\n"
    with pytest.raises(RefusedError, match="--column symbol='firm'"):
        read(content)
    assert prices(read(content, column=[("symbol", "firm")])) == TWO
    assert read(content, symbol="Y").summary.ticks == 4
    bounce = "time,side,price\n" + "1705017600,buy,100.01\n1705017601,sell,100.00\n" * 5
    assert read(bounce).summary.symbols == {"X"}


def test_bare_columns_of_numbers_are_a_wide_table(read):
    assert read("1.5,2.5\n1.6,2.4\n").summary.symbols == {"column 1", "column 2"}


@pytest.mark.parametrize("row", ["2024-01-12,09:30", "20240112,93000", "2024-01-12 00:00:00,9:30:00 AM"])
def test_separate_date_and_time_columns(read, row):
    reading = read(f"Date,Time,Price\n{row},2\n", timezone="Europe/Paris")
    assert prices(reading) == [(FIRST + timedelta(hours=8.5), "X", 2)]


def test_rows_without_a_time_keep_their_order(read):
    reading = read("close\n3\n1\n2\n")
    assert reading.frame()["price"].to_list() == [3, 1, 2]
    assert reading.frame()["time"].n_unique() == 3
    assert "--column time=" in said(reading)


def test_wide_tables_have_holes_and_tickers_that_look_like_names(read):
    reading = read(
        "Date,TS,SYM,LOW,7203,Index\n2024-01-12,1.5,,NaN,#N/A,7.5\n2024-01-13,,,,,\n2024-01-15,oops,2.5,3,4,\n"
    )
    found = [(symbol, price) for _, symbol, price in prices(reading)]
    assert found == [("TS", 1.5), ("Index", 7.5), ("SYM", 2.5), ("LOW", 3), ("7203", 4)]
    assert (reading.summary.used, reading.summary.skipped, reading.summary.faults) == (2, 1, {"unreadable price": 1})
    chosen = read("date,A,B,C\n2024-01-12,1,2,3\n", column=[("price", "A"), ("price", "C")])
    assert chosen.summary.symbols == {"A", "C"}


def test_a_column_of_prices_names_no_symbols_whatever_it_is_called(read):
    assert prices(read("Date,COIN,stock\n2024-01-12,1.5,20.5\n")) == [(FIRST, "COIN", 1.5), (FIRST, "stock", 20.5)]


def test_a_last_price_that_is_always_zero_gives_way_to_the_quotes(read):
    ticks = read("time,bid,ask,last\n2024-01-12,1.5,1.6,0.0\n2024-01-15,1.6,1.7,0.0\n").frame()
    assert ("price" in ticks.columns, ticks["bid"].to_list()) == (False, [1.5, 1.6])


@pytest.mark.parametrize("clock", [time(9, 30, 0, 125_000), timedelta(hours=9.5, milliseconds=125)])
def test_a_typed_time_of_day_keeps_its_fraction(read, clock):
    reading = read(pl.DataFrame({"date": [FIRST.date()], "time": [clock], "price": [1.5]}))
    assert prices(reading) == [(FIRST + timedelta(hours=9.5, milliseconds=125), "X", 1.5)]


def test_a_day_of_the_month_is_not_taken_for_the_date(read):
    with pytest.raises(RefusedError, match="separate columns"):
        read("year,month,day,close\n2024,1,31,1.5\n2024,2,1,1.6\n")


def test_the_summary_accounts_for_every_row(read):
    rows = ["2024-01-12,NA,1", "", "soon,A,1", "2024-01-12,A,dear", "2024-01-12,A,null", "2024-01-12,,1"]
    reading = read(
        "\n".join(["date,symbol,price", *rows, "2024-01-12,A,1,234.5", "2024-01-15,A,NaN", "2024-01-15,A,-1"])
    )
    assert said(reading).splitlines() == [
        "Used 3 of 9 rows: 3 ticks of 2 symbols.",
        "Skipped 1: empty, or not a trade or quote.",
        "Rejected 1: unreadable time (first in X.csv, row 4: 'soon').",
        "Rejected 1: unreadable price (first in X.csv, row 5: 'dear').",
        "Rejected 1: no price (first in X.csv, row 6).",
        "Rejected 1: no symbol (first in X.csv, row 7).",
        "Rejected 1: more cells than the header (first in X.csv, row 8).",
    ]


@pytest.mark.parametrize(
    ("header", "names", "symbol"),
    [
        ("underlying,optionroot", "SPX,P1", "P1"),
        ("symbol,exchange", "SPX,W", "SPX 2024-01-31 2700.0 P"),
        ("contractSymbol,exchange", "SPX240131P02700000,W", "SPX 2024-01-31 2700.0 P"),
    ],
)
def test_option_chains(read, header, names, symbol):
    terms = "type,expiration,quotedate,strike,bid,ask,impliedvol,delta\n"
    reading = read(f"{header},{terms}{names},put,01/31/2024,01/12/2024,2700,0,1.5,25,-40\n")
    expected = {"time": FIRST, "symbol": symbol, "bid": 0, "ask": 1.5, "underlying": "SPX", "strike": 2700}
    expected |= {"expiry": datetime(2024, 1, 31, tzinfo=UTC), "is_call": False, "delta": -0.4, "iv": 0.25}
    assert filled(reading.frame(), "origin") == [expected]
    assert "iv is in percent" in said(reading)


def test_recorded_messages_are_recognised_or_mapped(read):
    match = '{"type": "match", "time": "2024-01-12T00:00:00Z", "product_id": "A", "price": "2", "size": "1"}\n'
    reading = read('{"type": "subscriptions"}\n' + match + match[:30])
    assert prices(reading) == [(FIRST, "A", 2)]
    assert (reading.summary.skipped, reading.summary.faults) == (1, {"malformed": 1})
    assert "read as coinbase messages" in said(reading)
    own = MessageSettings(mapping={"fields": {"time": "[0]", "symbol": "[1]", "price": "[2].p"}})
    assert prices(read('[1705017600, "A", {"p": 2}]\n', messages=own)) == [(FIRST, "A", 2)]


def bars(names, rows=60):
    random = np.random.default_rng(0)
    close = 100 * np.exp(random.normal(0, 0.01, rows).cumsum())
    start = np.append(100, close[:-1])
    high, low = np.maximum(start, close) + random.random(rows), np.minimum(start, close) - random.random(rows)
    return pl.DataFrame(dict(zip(names, [days(rows), start, high, low, close, random.random(rows)], strict=True)))


def days(rows):
    return pl.date_range(FIRST, FIRST + timedelta(days=rows - 1), eager=True)


def test_bars_under_german_names_are_one_symbol(read):
    table = bars(["Datum", "Eröffnung", "Hoch", "Tief", "Schluss", "Volumen"])
    reading = read(table.write_csv(separator=";", decimal_comma=True))
    assert reading.frame()["price"].to_list() == table["Schluss"].to_list()


@pytest.mark.parametrize("spelling", [{}, {"separator": ";", "decimal_comma": True}])
def test_bars_under_unknown_names_are_not_taken_for_five_symbols(read, spelling):
    table = bars(["Fecha", "Apertura", "Máximo", "Mínimo", "Cierre", "Títulos"])
    with pytest.raises(RefusedError, match=r"high, low and close.*'Apertura', 'Cierre' with --column price="):
        read(table.write_csv(**spelling))
    reading = read(table.write_csv(**spelling), column=[("price", "Cierre")])
    assert reading.frame()["price"].to_list() == table["Cierre"].to_list()


@pytest.mark.parametrize("high", [None, 1.0])
def test_one_wrong_high_does_not_hide_such_bars(read, high):
    table = bars(["Data", "Apertura", "Massimo", "Minimo", "Chiusura", "Titoli"])
    with pytest.raises(RefusedError, match="high, low and close"):
        read(table.with_columns(table["Massimo"].scatter(30, high)).write_csv())


def test_a_yield_curve_and_symbols_of_nested_prices_stay_wide_tables(read):
    noise = np.random.default_rng(0).normal(0, 0.02, (4, 60))
    for levels in [3, 3.5, 4, 4.5], [20, 50, 50, 90]:
        table = pl.DataFrame({"date": days(60)} | dict(zip("ABCD", np.array(levels)[:, None] + noise, strict=True)))
        assert read(table.write_csv()).summary.symbols == set("ABCD")


def test_the_flags_reach_a_command():
    app, seen = typer.Typer(), []

    @app.command()
    @file_flags
    def command(options: FileOptions, bar: str = "10s"):
        seen.append((options, bar))

    CliRunner().invoke(app, ["--column", "price=Adj Close", "--date-order", "dmy", "--bar", "1m"])
    assert seen == [(FileOptions(column=[("price", "Adj Close")], date_order="dmy"), "1m")]
    assert "--timezone: 'Mars'" in str(CliRunner().invoke(app, ["--timezone", "Mars"]).exception)
