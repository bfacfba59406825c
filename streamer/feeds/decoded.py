"""The last step of every reader: columns of fields are sorted into ticks and rejects."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from detectors.arrays import Flags
from streamer.feeds.settings import PRICES
from streamer.records import REJECTS
from streamer.ticks import LONGEST_NAME, TICKS

NO_TICKS = pl.DataFrame(schema={name: TICKS[name] for name in ("time", "symbol", "origin")})
NO_REJECTS = pl.DataFrame(schema=REJECTS)

_OPTION_TERMS = ("underlying_price", "expiry", "strike", "is_call", "delta", "iv")
_CALLS = {"c": True, "call": True, "true": True, "1": True, "p": False, "put": False, "false": False, "0": False}

Columns = dict[str, pl.Series]


class Decoded(NamedTuple):
    ticks: pl.DataFrame
    rejects: pl.DataFrame
    skipped: int  # messages or rows that were not meant to be ticks: heartbeats, acknowledgements, empty rows


def parse_is_call(values: pl.Series) -> pl.Series:
    text = values.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.replace_strict(_CALLS, default=None, return_dtype=pl.Boolean)


def rejects_of(origins: pl.Series, **columns: pl.Series | str | None) -> pl.DataFrame:
    given = pl.DataFrame({"origin": origins} | columns)
    return pl.concat([NO_REJECTS, given.cast({name: REJECTS[name] for name in given.columns})], how="diagonal")


def join(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Batches of ticks, end to end. They need not have the same columns."""
    ticks = pl.concat([NO_TICKS, *frames], how="diagonal")
    return ticks.select(name for name in TICKS if name in ticks.columns)


def sift(fields: Columns, written: Columns) -> tuple[pl.DataFrame, pl.DataFrame]:
    """
    Ticks and rejects. `written` has some of the fields as they came, to tell the unreadable from the missing.

    Values that can be read but not used, such as a negative price, are left for the engine to judge.
    """
    ticks = pl.DataFrame(_tidy_options({name: fields[name] for name in TICKS if name in fields}))
    rejects, bad = [NO_REJECTS], None
    for wrong, reason, detail in _faults(ticks, written):
        rows = wrong if bad is None else wrong & ~bad
        bad = wrong if bad is None else wrong | bad
        found = ticks.filter(rows)
        rejects.append(
            rejects_of(
                found["origin"],
                reason=reason,
                symbol=found["symbol"].str.head(LONGEST_NAME),
                time=found["time"],
                detail=detail if isinstance(detail, str) else detail.filter(rows),
            )
        )
    return (ticks, NO_REJECTS) if bad is None else (ticks.filter(~bad), pl.concat(rejects))


def _tidy_options(fields: Columns) -> Columns:
    if "underlying" not in fields:
        return {name: values for name, values in fields.items() if name not in _OPTION_TERMS}
    no_option = fields["underlying"].is_null()
    return {name: values.set(no_option, None) if name in _OPTION_TERMS else values for name, values in fields.items()}


def _has_wrong_length(names: pl.Series) -> Flags:
    lengths = names.str.len_bytes().to_numpy()
    return np.asarray((lengths == 0) | (lengths > LONGEST_NAME))


def _faults(ticks: pl.DataFrame, written: Columns) -> Iterator[tuple[pl.Series, str, pl.Series | str]]:
    """Only those that occur, which null counts tell for nothing."""
    for name, text in written.items():
        if name in ticks.columns and ticks[name].null_count() > text.null_count():
            wrong = ticks[name].is_null() & text.is_not_null()
            if name in _OPTION_TERMS:
                wrong &= ticks["underlying"].is_not_null()
            yield wrong, "malformed", f"unreadable {name}: " + text.cast(pl.String).str.head(60)
    for name in ("time", "symbol"):
        if ticks[name].has_nulls():
            yield ticks[name].is_null(), "malformed", f"no {name}"
    for name in ("symbol", "underlying"):
        if name in ticks.columns and (misfits := _has_wrong_length(ticks[name])).any():
            yield pl.Series(misfits), "malformed", f"the {name} is empty or over {LONGEST_NAME} bytes"
    prices = [name for name in PRICES if name in ticks.columns]
    if all(ticks[name].has_nulls() for name in prices):
        unpriced = ticks.select(
            pl.all_horizontal(pl.col("origin").is_not_null(), *(pl.col(name).is_null() for name in prices))
        ).to_series()
        if unpriced.any():
            yield unpriced, "malformed", "no price"
