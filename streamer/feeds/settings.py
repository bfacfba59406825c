"""The `[messages]` section, which says where in a message a tick's fields are, and the flags that settle a file."""

import re
import tomllib
import zoneinfo
from contextlib import suppress
from datetime import time
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from streamer.section import Section

Preset = Literal["native", "binance", "coinbase", "okx", "deribit", "cryptofeed"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Number = Literal["price", "size", "bid", "ask", "bid_size", "ask_size", "underlying_price", "strike", "delta", "iv"]
TickField = Literal["time", "symbol", "underlying", "expiry", "is_call", Number]
Role = Literal["date", TickField]

NUMBERS: tuple[Number, ...] = get_args(Number)
PRICES = ("price", "bid", "ask", "iv")  # a tick needs one of these
TIME_FORMATS = ("s", "ms", "us", "ns", "excel")
EACH = "[]"
ENVELOPE = {"@key": ("symbol", "underlying"), "@topic": ("symbol", "underlying"), "@timestamp": ("time",)}

_KEY, _INDEX = r"[^.\[\]\"\\\x00-\x1f]+", r"\[\d{0,2}\]"


def steps(path: str) -> tuple[str | int, ...]:
    """
    >>> steps("data[].bids[0][1]")
    ('data', '[]', 'bids', 0, 1)
    """
    found = re.findall(f"{_KEY}|{_INDEX}", path)
    return tuple(int(step[1:-1]) if step[0] == "[" and step != EACH else step for step in found)


def _check_path(path: str) -> str:
    if not re.fullmatch(rf"({_KEY}|{_INDEX})(\.{_KEY}|{_INDEX}){{0,15}}", path) or path.count(EACH) > 1:
        raise ValueError(f'{path!r} is not a path such as "price", "data.p", "trades[].px" or "bids[0][0]"')
    return path


def _check_timezone(name: str) -> str:
    if name != "UTC" and name not in zoneinfo.available_timezones():
        raise ValueError(f"{name!r} is not a time zone such as UTC or America/New_York")
    return name


def _check_time_format(text: str) -> str:
    import polars as pl  # not at the top, where --help would wait for it

    with suppress(pl.exceptions.PolarsError):
        if (
            text in TIME_FORMATS
            or pl.Series([0], dtype=pl.Datetime("us", "UTC")).dt.to_string(text).str.to_datetime(text).count()
        ):
            return text
    raise ValueError(f"{text!r} is neither one of {', '.join(TIME_FORMATS)} nor a format such as %d.%m.%Y %H:%M")


def _check_symbol_pattern(pattern: str) -> str:
    import polars as pl

    try:
        groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
    except pl.exceptions.PolarsError:
        raise ValueError(f"{pattern!r} is not a regular expression") from None
    if not groups or not set(groups) <= {"symbol", "underlying", "expiry", "strike", "is_call"}:
        raise ValueError("its groups must be named symbol, underlying, expiry, strike or is_call")
    return pattern


_one_or_many = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value,))
FieldPath = Annotated[str, AfterValidator(_check_path)]
Timezone = Annotated[str, AfterValidator(_check_timezone)]
TimeFormat = Annotated[str, AfterValidator(_check_time_format)]


class Mapping(Section):
    """One kind of message: how to tell it from the others, and where its fields are. See docs/messages.md."""

    fields: dict[TickField, FieldPath]
    where: dict[FieldPath, Annotated[tuple[str | bool | int, ...], _one_or_many]] = Field({})
    scale: dict[Number, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field({})
    symbol_pattern: Annotated[str, AfterValidator(_check_symbol_pattern)] | None = None
    time_format: TimeFormat | None = None
    expiry_format: TimeFormat | None = None
    expiry_time: time = time(0)
    timezone: Timezone = "UTC"

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not ({"time", "symbol"} <= self.fields.keys() and self.fields.keys() & PRICES):
            raise ValueError("fields must include time, symbol, and price or bid and ask")
        if len({path.partition(EACH)[0] for path in self.fields.values() if EACH in path}) > 1:
            raise ValueError("fields can come from only one array of ticks")
        if any(EACH in path for path in self.where):
            raise ValueError("where applies to a whole message: use [0] in place of []")
        numbers = {path for name, path in self.fields.items() if name in NUMBERS}
        if numbers & {path for name, path in self.fields.items() if name not in NUMBERS}:
            raise ValueError("one path cannot give both a number and another kind of field")
        for name, path in [*self.fields.items(), *(("where", path) for path in self.where)]:
            if path in ENVELOPE and name not in ENVELOPE[path]:
                raise ValueError(f"{path} can give only {' or '.join(ENVELOPE[path])}")
        _check_paths_agree(list(self.fields.values()))
        return self


def _check_paths_agree(paths: list[str]) -> None:
    shapes: dict[tuple[str | int, ...], object] = {}
    for path in paths:
        route = steps(path)
        for depth, step in enumerate([*route, None]):
            shape = EACH if step == EACH else type(step)
            if shapes.setdefault(route[:depth], shape) != shape:
                raise ValueError(f"{path!r} disagrees with another path on what is a value, an object or an array")


class MessageSettings(Section):
    preset: Preset = "native"
    mapping: Annotated[tuple[Mapping, ...], _one_or_many] = ()
    schema_registry: Annotated[str, Field(pattern=r"^(https?://[^@\s]+)?$")] = ""
    schema_registry_user: str = ""
    schema_registry_password: SecretStr = SecretStr("")

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        if self.mapping and self.preset != "native":
            raise ValueError("give a preset or a mapping, not both")
        _check_paths_agree([path for mapping in self.mapping for path in mapping.where])
        return self

    @property
    def mappings(self) -> tuple[Mapping, ...]:
        return self.mapping or _load_preset(self.preset)


@cache
def _load_preset(name: Preset) -> tuple[Mapping, ...]:
    text = files("streamer.feeds").joinpath("presets", f"{name}.toml").read_text(encoding="utf-8")
    return MessageSettings.model_validate(tomllib.loads(text)["messages"]).mapping


class FileOptions(Section):
    """Answers to what a file can leave open. Each is a flag of the commands that read files."""

    column: tuple[tuple[Role, str], ...] = ()
    symbol: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    timezone: Timezone | None = None
    time_format: TimeFormat | None = None
