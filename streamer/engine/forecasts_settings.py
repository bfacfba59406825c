"""The `[forecasts]` section of the configuration."""

from pydantic import Field

from detectors.models.volatility.settings import MOST_HORIZON
from streamer.section import Section


class ForecastSettings(Section):
    """Which streams get a forecast of realised volatility, and of what."""

    streams: tuple[str, ...] = Field(
        (), description='Symbols and baskets that get forecasts, by name or by a pattern such as "EUR*" or "*".'
    )
    horizon: int = Field(20, ge=2, le=MOST_HORIZON, description="The number of bars ahead that a forecast spans.")
    coverage: float = Field(0.8, ge=0.5, le=0.99, description="The share of outcomes that the band should hold.")
