"""The records that are written one at a time: alerts, and the score that says a stream is stale."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from streamer.engine.settings import HOUR
from streamer.records import ALERTS, SCORES
from streamer.ticks import TIME

ORDER = {"order": pl.Int64()}  # the row of the tick that gave rise to a record: see events.py

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAILY_PACE = 20 * HOUR
_AFTER_LAST_BAR = 10**6  # so that stream and time still tell all scores apart


def alert_record(stream: str, time: int, onset: int, pace: float, sentence: str, **fields: object) -> dict[str, object]:
    """Times and the pace are in nanoseconds. `fields` are the rest of `ALERTS`."""
    message = f"{sentence} since {_since(time, onset, pace)}"
    identity = hashlib.blake2b(repr((stream, int(time), int(onset), sentence)).encode(), digest_size=12).hexdigest()
    return {"id": identity, "stream": stream, "time": int(time), "onset": int(onset), "message": message, **fields}


def alert_frame(records: Sequence[dict[str, object]]) -> pl.DataFrame:
    """Each record needs an `order` too."""
    return pl.DataFrame(records, pl.Schema(ALERTS | ORDER))


def stale_scores(streams: Sequence[str], last_bars: Sequence[int]) -> pl.DataFrame:
    times = pl.Series([int(time) + _AFTER_LAST_BAR for time in last_bars], dtype=pl.Int64).cast(TIME)
    known = {"stream": pl.Series(streams, dtype=pl.String), "time": times, "state": "stale", "alert": False, "order": 0}
    return pl.select(pl.lit(known.get(name)).cast(kind).alias(name) for name, kind in (SCORES | ORDER).items())


def _since(time: int, onset: int, pace: float) -> str:
    """
    >>> _since(15 * HOUR, 14 * HOUR + HOUR // 30, HOUR / 60), _since(72 * HOUR, 48 * HOUR, 24 * HOUR)
    ('14:02 UTC', '1970-01-02')
    """
    now, then = (_EPOCH + timedelta(microseconds=int(moment) // 1000) for moment in (time, onset))
    if pace >= _DAILY_PACE:
        return f"{then - timedelta(microseconds=1):%Y-%m-%d}"  # a bar that ends at midnight is the day before's
    return f"{then:%H:%M} UTC" if then.date() == now.date() else f"{then:%Y-%m-%d %H:%M} UTC"
