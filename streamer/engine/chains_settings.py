"""The `[surfaces]` section of the configuration."""

from typing import Annotated

from pydantic import Field, field_validator

from streamer.section import Section


class SurfaceSettings(Section):
    """How options are grouped into chains, and how long a chain's models remember."""

    expiry_days: tuple[Annotated[int, Field(ge=1, le=36_500)], ...] = Field(
        (7, 45, 180), max_length=16, description="Days to expiry at which one chain ends and the next begins."
    )
    half_life: int = Field(500, ge=50, description="Snapshots after which a chain's models give one half its weight.")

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
