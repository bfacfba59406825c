"""Ticks as native JSON messages. Decoding them gives the same ticks, to the nanosecond and to the last bit."""

import polars as pl

from streamer.ticks import TIME


def encode(ticks: pl.DataFrame) -> list[bytes]:
    """One message for each tick, in order. Its key on Kafka should be the tick's symbol."""
    fields = [_for_json(column) for column in ticks if column.name != "origin" and column.count()]
    lines = pl.DataFrame(fields).write_ndjson().encode()
    for column in fields:
        if column.has_nulls():  # no text can hold this pattern, because its quotes would be escaped
            lines = lines.replace(f',"{column.name}":null'.encode(), b"")
    return lines.splitlines()


def _for_json(column: pl.Series) -> pl.Series:
    if column.dtype == TIME:
        return column.dt.replace_time_zone(None).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if column.dtype.is_float() and not column.is_finite().all():
        return column.cast(pl.String)  # JSON has no NaN or infinity, and null would hide them from the engine
    return column
