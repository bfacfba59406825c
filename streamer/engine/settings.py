"""The sections of the configuration that the engine reads."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainValidator, field_validator

from detectors.regimes.self_comparison_settings import SelfComparison
from streamer.engine.chains_settings import SurfaceSettings
from streamer.engine.forecasts_settings import ForecastSettings
from streamer.errors import RefusedError
from streamer.section import Section, parse_duration

MOST_MEMBERS = 50
LONGEST_NAME = 200
FEWEST_BARS_AN_ALARM = 20
SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR


def nanoseconds(span: timedelta) -> int:
    return span // timedelta(microseconds=1) * 1000


class Bar(NamedTuple):
    """What closes a bar: a span of `size` nanoseconds, or that many ticks, or that much volume."""

    by: Literal["time", "ticks", "volume"]
    size: float


def parse_bar(text: object) -> Bar:
    """
    >>> parse_bar("500 ticks"), parse_bar("10ms")
    (Bar(by='ticks', size=500.0), Bar(by='time', size=10000000))
    """
    if isinstance(text, Bar):
        return text
    found = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*(ticks?|volume)\s*", str(text).lower())
    if found and float(found[1]) > 0:
        return Bar("volume" if found[2] == "volume" else "ticks", float(found[1]))
    try:
        span = parse_duration(text)
    except ValueError:
        raise ValueError(f'{text!r} is not a bar such as "10s", "1d", "500 ticks" or "10000 volume"') from None
    if not timedelta(milliseconds=10) <= span <= timedelta(days=366):
        raise ValueError("a bar lasts from 10ms to 366d")
    return Bar("time", nanoseconds(span))


def _parse_budget(value: object) -> int | timedelta:
    if isinstance(value, int | float) or re.fullmatch(r"[0-9]{1,15}", str(value)):
        bars = value if isinstance(value, int | float) else int(str(value))
        if not FEWEST_BARS_AN_ALARM <= bars <= 1e12:
            raise ValueError(f"must be from {FEWEST_BARS_AN_ALARM} to 10^12 bars")
        return round(bars)
    span = parse_duration(value)
    if not timedelta(0) < span <= timedelta(days=36_500):
        raise ValueError("must be longer than 0s and at most 36500d")
    return span


def _in_utc(moment: datetime) -> datetime:
    if not 1700 < moment.year < 2200:
        raise ValueError("must be a date such as 2024-06-10")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class DetectorSection(Section):
    bar: Annotated[Bar, PlainValidator(parse_bar)] = Field(
        Bar("time", 10 * SECOND), description='A duration, or a count such as "500 ticks" or "10000 volume".'
    )
    false_alarm_every: Annotated[int | timedelta, PlainValidator(_parse_budget)] = Field(
        5000, description='For each stream: bars, or a duration such as "7d".'
    )
    ema_span: int = Field(8, ge=1, le=100_000, description="The span of score_ema and mmd_ema, in bars.")
    liquidity: bool = Field(False, description="Watch the spread, the order imbalance and the volume too.")
    self_comparison: SelfComparison | None = Field(None, description="Publish the paper's statistic as mmd.")


class Split(Section):
    symbol: Name = Field(description="The symbol that splits.")
    date: Annotated[datetime, AfterValidator(_in_utc)] = Field(description="From when it trades at the new price.")
    ratio: float = Field(ge=1e-6, le=1e6, description="New shares for each old one: 0.1 is a reverse split.")


class MarketSettings(Section):
    time_of_day: bool = Field(True, description="Learn the daily pattern of volatility, and do not alert on it.")
    calendar: str | None = Field(None, description='Use only ticks in the hours of this exchange, such as "XNYS".')
    arithmetic: tuple[Name, ...] = Field((), description="Symbols that can go negative. A * stands for any text.")
    splits: tuple[Split, ...] = Field((), description="Declared splits, each with a symbol, a date and a ratio.")


class StreamSettings(Section):
    each_symbol: bool = Field(True, description="Every symbol is a stream. If false, only baskets and chains are.")
    limit: int = Field(10_000, ge=1, description="The most symbols that one engine (one partition) follows.")


class EngineSettings(Section):
    detector: DetectorSection = DetectorSection()
    market: MarketSettings = MarketSettings()
    streams: StreamSettings = StreamSettings()
    baskets: dict[Name, tuple[Name, ...]] = Field({}, description="Names, and the symbols that each joins.")
    beliefs: dict[Name, Path] = Field({}, max_length=16, description="Names, and files of prices from those periods.")
    surfaces: SurfaceSettings = SurfaceSettings()
    forecasts: ForecastSettings = ForecastSettings()

    @field_validator("baskets")
    @classmethod
    def _are_usable(cls, baskets: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for name, members in baskets.items():
            if not 2 <= len(set(members)) == len(members) <= MOST_MEMBERS:
                raise ValueError(f"{name!r} needs 2 to {MOST_MEMBERS} symbols, each named once")
            if clashes := baskets.keys() & members:
                raise ValueError(f"{min(clashes)!r} is both a basket and a symbol: rename the basket")
        return baskets

    def as_one_basket(self, symbols: Iterable[str]) -> Self:
        """These settings, with all the symbols joined in one stream and no stream of their own."""
        members = tuple(sorted(symbols))
        if not 2 <= len(members) <= MOST_MEMBERS:
            raise RefusedError(
                f"--basket joins 2 to {MOST_MEMBERS} symbols, and there are {len(members)}: "
                "leave it out, or choose members under [baskets]"
            )
        name = "basket" + "s" * ("basket" in members)
        streams = self.streams.model_copy(update={"each_symbol": False})
        return self.model_copy(update={"baskets": {name: members}, "streams": streams})
