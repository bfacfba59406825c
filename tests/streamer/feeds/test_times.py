from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.feeds.times import parse_times
from streamer.ticks import TIME

AFTERNOON = datetime(2024, 3, 1, 14, 30, tzinfo=UTC)
MIDNIGHT = datetime(2024, 3, 1, tzinfo=UTC)
SPELLINGS = {
    "2024-03-01T14:30:00Z": AFTERNOON,
    "2024-03-01 14:30:00": AFTERNOON,
    "2024-03-01T09:30:00-05:00": AFTERNOON,
    "2024-03-01T20:00:00+0530": AFTERNOON,
    "2024-03-01 15:30:00+01": AFTERNOON,
    "2024-03-01 14:30 UTC": AFTERNOON,
    "2024/3/1 2:30 PM": AFTERNOON,
    "2024.03.01 14:30:00,000": AFTERNOON,
    "2024.03.01D14:30:00.000000000": AFTERNOON,
    "20240301-14:30:00.000": AFTERNOON,
    "20240301 143000250": AFTERNOON + timedelta(milliseconds=250),
    "Fri, 01 Mar 2024 14:30:00 GMT": AFTERNOON,
    "1709303400": AFTERNOON,
    "1709303400.25": AFTERNOON + timedelta(milliseconds=250),
    "1709303400000": AFTERNOON,
    "1709303400000000": AFTERNOON,
    "1709303400000000000": AFTERNOON,
    "1.7093034e+18": AFTERNOON,
    "-1.5": datetime(1969, 12, 31, 23, 59, 58, 500_000, tzinfo=UTC),
    " 2024-03-01 ": MIDNIGHT,
    "2024/03/01 14:30:00.000": AFTERNOON,
    "2024-03": MIDNIGHT,
    "1-Mar-24": MIDNIGHT,
    "March 1st, 2024": MIDNIGHT,
    "Mar 01, 2024 12:00 am": MIDNIGHT,
}
UNREADABLE = [
    *("", "soon", "2024-02-30", "2024-03-01T25:00:00Z", "2024-03-01 14:30 PM", "2024-03-01T14:30:00+99:00"),
    *("01/03/2024", "9999-01-01T00:00:00Z", "0001-01-01", "99999999999", "9" * 30, "1.70931E+12", "2024-03-2\u0662"),
]


def test_spellings_are_read_alone_and_together():
    expected = SPELLINGS | dict.fromkeys(UNREADABLE)
    together = parse_times(pl.Series([*expected, None]))
    assert together.dtype == TIME
    assert dict(zip([*expected, None], together, strict=True)) == expected | {None: None}
    assert {text: parse_times(pl.Series([text]))[0] for text in expected} == expected


@given(st.datetimes(datetime(1700, 1, 2), datetime(2259, 12, 30)), st.integers(-14 * 60, 14 * 60))  # noqa: DTZ001
def test_iso_agrees_with_the_standard_library(clock, minutes):
    moment = clock.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    assert parse_times(pl.Series([moment.isoformat()]))[0] == moment


def test_nanoseconds_survive():
    texts = ["2024-03-01T14:30:00.123456789Z", "1709303400.123456789", "1709303400123.456789", "1709303400123456789"]
    assert parse_times(pl.Series(texts)).dt.epoch("ns").to_list() == [1709303400123456789] * 4


@pytest.mark.parametrize(("order", "day"), [("dmy", (2003, 2, 1)), ("mdy", (2003, 1, 2)), ("ymd", (2001, 2, 3))])
def test_short_dates_follow_the_order(order, day):
    assert parse_times(pl.Series(["01/02/03"]), order=order)[0].date() == date(*day)


def test_a_zone_applies_only_to_times_that_name_none():
    texts = ["2024-03-01 09:30:00", "2024-03-01T14:30:00Z", "1709303400", "2024-07-01 09:30"]
    summer = datetime(2024, 7, 1, 13, 30, tzinfo=UTC)
    assert parse_times(pl.Series(texts), "America/New_York").to_list() == [AFTERNOON] * 3 + [summer]


def test_local_times_that_are_skipped_or_repeated_are_not_guessed():
    assert parse_times(pl.Series(["2024-03-10 02:30:00", "2024-11-03 01:30:00"]), "America/New_York").count() == 0


def test_a_stated_form_overrules_size():
    assert parse_times(pl.Series([86_400_000]), form="ms")[0] == datetime(1970, 1, 2, tzinfo=UTC)
    assert parse_times(pl.Series([45352.604166667]), form="excel")[0] == AFTERNOON
    assert parse_times(pl.Series(["01MAR24", "x"]), form="%d%b%y").to_list() == [MIDNIGHT, None]


def test_dates_beyond_nanoseconds_do_not_wrap_round():
    assert parse_times(pl.Series([date(9999, 12, 31), date(2024, 3, 1)])).to_list() == [None, MIDNIGHT]


@given(st.data(), st.sampled_from(["", ".125", ".125250", ".125250375"]), st.sampled_from(["", "Z", "+00:00", "+0000"]))
def test_a_time_reads_the_same_among_others_of_one_form_as_among_strangers(data, fraction, zone):
    usual = f"2024-03-01T14:30:00{fraction}{zone}"
    edits = data.draw(st.lists(st.tuples(st.integers(0, len(usual) - 1), st.sampled_from("0123456789 T+-.Z"))))
    texts = [usual[:at] + letter + usual[at + 1 :] for at, letter in edits] + [usual]
    among = [parse_times(pl.Series([*texts, *[other] * 2 * len(texts)]))[: len(texts)] for other in (usual, "soon")]
    assert among[0].dt.epoch("ns").to_list() == among[1].dt.epoch("ns").to_list()
    assert among[0].dt.epoch("ns")[-1] == 1709303400 * 10**9 + round(float(fraction or 0) * 1e9)
