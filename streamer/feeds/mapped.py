"""One mapping at work: the messages of its kind become ticks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from streamer.feeds.decoded import NO_REJECTS, NO_TICKS, Columns, parse_is_call, rejects_of, sift
from streamer.feeds.settings import EACH, ENVELOPE, NUMBERS, Mapping, steps
from streamer.feeds.shapes import Route, Shape
from streamer.feeds.times import parse_times

MAX_TICKS_PER_MESSAGE = 50_000

_ARRAY = Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_TICKS_PER_MESSAGE)]
_TYPES: dict[str, Any] = {
    "time": int | float | str,
    "expiry": int | float | str,
    "symbol": str | int,
    "underlying": str | int,
    "is_call": bool | str | int,
} | dict.fromkeys(NUMBERS, float)


@dataclass(frozen=True)
class Envelopes:
    """What Kafka says about each message of a batch, besides its value."""

    keys: Sequence[bytes | None]
    topic: str
    timestamps: Sequence[int | None]

    def column(self, name: str, positions: pl.Series) -> pl.Series:
        if name == "@topic":
            return pl.repeat(self.topic, len(positions), eager=True)
        if name == "@key":
            texts: dict[bytes | None, str] = {key: key.decode(errors="replace") for key in set(self.keys) if key}
            return pl.Series(list(map(texts.get, self.keys)), dtype=pl.String).gather(positions)
        stamps = pl.Series(self.timestamps, dtype=pl.Int64).gather(positions)
        return stamps.set(stamps < 0, None).cast(pl.Datetime("ms", "UTC"))  # Kafka writes -1 for none


class Mapped:
    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self._from_envelope: dict[str, str] = {}
        self._outer: dict[str, Route] = {}
        self._inner: dict[str, Route] = {}  # from each element of the message's array
        self._array: Route | None = None
        for name, path in mapping.fields.items():
            route = steps(path)
            if path in ENVELOPE:
                self._from_envelope[name] = path
            elif EACH in route:
                self._array, self._inner[name] = route[: route.index(EACH)], route[route.index(EACH) + 1 :]
            else:
                self._outer[name] = route
        self._message = Shape(_types(self._outer) | ({} if self._array is None else {self._array: _ARRAY}))
        self._element = Shape(_types(self._inner))

    def read(
        self, messages: Sequence[bytes], positions: pl.Series, envelopes: Envelopes
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Ticks and rejects, whose `origin` is the position of their message in the batch."""
        parsed = self._message.parse(messages)
        written = {"origin": positions} | _columns(self._outer, parsed.columns)
        written, rejects = set_aside(written, parsed.faults)
        if self._array is not None:
            found = parsed.columns.get(self._array, [None] * len(messages))
            arrays = [array or () for row, array in enumerate(found) if row not in parsed.faults]
            parents = np.repeat(np.arange(len(arrays)), list(map(len, arrays)))
            parsed = self._element.parse(list(chain.from_iterable(arrays)))
            written = {name: values.gather(parents) for name, values in written.items()}
            written, more = set_aside(written | _columns(self._inner, parsed.columns), parsed.faults)
            rejects = pl.concat([rejects, more])
        if written["origin"].is_empty():
            return NO_TICKS, rejects
        written |= {name: envelopes.column(path, written["origin"]) for name, path in self._from_envelope.items()}
        ticks, more = sift(*self._interpret(written))
        return ticks, pl.concat([rejects, more]) if more.height else rejects

    def _interpret(self, written: Columns) -> tuple[Columns, Columns]:
        mapping = self.mapping
        for name in {"time", "symbol"} - written.keys():
            written[name] = pl.Series(dtype=pl.String).clear(len(written["origin"]))
        if mapping.symbol_pattern:
            groups = written["symbol"].str.extract_groups(mapping.symbol_pattern).struct.unnest().to_dict()
            written |= {
                name: found.zip_with(found.is_not_null(), written.get(name, found).cast(pl.String))
                for name, found in groups.items()
            }
        fields = written | {"time": parse_times(written["time"], mapping.timezone, mapping.time_format)}
        if "expiry" in written:
            time_of_day = datetime.combine(date.min, mapping.expiry_time) - datetime.min  # noqa: DTZ901
            dates = parse_times(written["expiry"], mapping.timezone, mapping.expiry_format)
            fields["expiry"] = dates + pl.Series([time_of_day], dtype=pl.Duration("ns"))
        if "is_call" in written:
            fields["is_call"] = parse_is_call(written["is_call"])
        for number in written.keys() & NUMBERS:
            if fields[number].dtype != pl.Float64:
                fields[number] = fields[number].cast(pl.Float64, strict=False)
        fields |= {name: fields[name] * factor for name, factor in mapping.scale.items() if name in fields}
        return fields, written


def faults_as_rejects(positions: pl.Series, faults: dict[int, Exception]) -> pl.DataFrame:
    if not faults:
        return NO_REJECTS
    details = [
        "nested too deeply" if isinstance(fault, RecursionError) else str(fault)[:200] for fault in faults.values()
    ]
    return rejects_of(positions.gather(list(faults)), reason="malformed", detail=pl.Series(details))


def set_aside(columns: Columns, faults: dict[int, Exception]) -> tuple[Columns, pl.DataFrame]:
    if not faults:
        return columns, NO_REJECTS
    sound = pl.repeat(True, len(columns["origin"]), eager=True).scatter(list(faults), False)
    return pl.DataFrame(columns).filter(sound).to_dict(), faults_as_rejects(columns["origin"], faults)


def _types(routes: dict[str, Route]) -> dict[Route, Any]:
    return {route: _TYPES[name] for name, route in routes.items()}


def _columns(routes: dict[str, Route], found: dict[Route, list[Any]]) -> Columns:
    return {name: _column(name, found[route]) for name, route in routes.items() if route in found}


def _column(name: str, values: list[Any]) -> pl.Series:
    if name in NUMBERS:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if name == "time" and values and not isinstance(values[0], str):
        with suppress(TypeError, OverflowError):
            return pl.Series(values, dtype=pl.Int64)
    return pl.Series(values, dtype=pl.String, strict=False)
