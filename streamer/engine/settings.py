"""The sections of the configuration that the engine reads. config.toml says what each key means."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainValidator, field_validator

from detectors.models.volatility.settings import MOST_HORIZON
from detectors.regimes.self_comparison_settings import SelfComparison
from streamer.errors import RefusedError
from streamer.section import Section, parse_duration
from streamer.ticks import LONGEST_NAME

MOST_MEMBERS = 50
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
    bar: Annotated[Bar, PlainValidator(parse_bar)] = Bar("time", 10 * SECOND)
    false_alarm_every: Annotated[int | timedelta, PlainValidator(_parse_budget)] = 5000
    ema_span: int = Field(8, ge=1, le=100_000)
    liquidity: bool = False
    self_comparison: SelfComparison | None = None


class Split(Section):
    symbol: Name
    date: Annotated[datetime, AfterValidator(_in_utc)]
    ratio: float = Field(ge=1e-6, le=1e6)


class MarketSettings(Section):
    time_of_day: bool = True
    calendar: str | None = None
    arithmetic: tuple[Name, ...] = ()
    splits: tuple[Split, ...] = ()


class StreamSettings(Section):
    each_symbol: bool = True
    limit: int = Field(10_000, ge=1)


class SurfaceSettings(Section):
    """How options are grouped into chains, and how long a chain's models remember."""

    expiry_days: tuple[Annotated[int, Field(ge=1, le=36_500)], ...] = Field((7, 45, 180), max_length=16)
    half_life: int = Field(500, ge=50)

    @field_validator("expiry_days")
    @classmethod
    def _rising(cls, days: tuple[int, ...]) -> tuple[int, ...]:
        if list(days) != sorted(set(days)):
            raise ValueError("the days must rise, as in [7, 45, 180]")
        return days

    @property
    def buckets(self) -> list[str]:
        """
        >>> SurfaceSettings().buckets
        ['0-7d', '7-45d', '45-180d', '180d+']
        """
        edges = (0, *self.expiry_days)
        return [f"{low}-{high}d" for low, high in zip(edges, self.expiry_days, strict=False)] + [f"{edges[-1]}d+"]


class ForecastSettings(Section):
    """Which streams get a forecast of realised volatility, and of what."""

    streams: tuple[str, ...] = ()
    horizon: int = Field(20, ge=2, le=MOST_HORIZON)
    coverage: float = Field(0.8, ge=0.5, le=0.99)


class EngineSettings(Section):
    detector: DetectorSection = DetectorSection()
    market: MarketSettings = MarketSettings()
    streams: StreamSettings = StreamSettings()
    baskets: dict[Name, tuple[Name, ...]] = Field({})
    beliefs: dict[Name, Path] = Field({}, max_length=16)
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
