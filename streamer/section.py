"""What the sections of the configuration share."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days"}


class Section(BaseModel):
    """A table of the configuration file: frozen, and refusing unknown keys by name."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def parse_duration(text: object) -> timedelta:
    """
    >>> parse_duration("1.5m").total_seconds()
    90.0
    """
    if isinstance(text, timedelta):
        return text
    found = re.fullmatch(r"\s*(\d{1,8}(?:\.\d+)?)\s*([a-z]+)\s*", str(text).lower())
    if not found or found[2] not in _UNITS:
        raise ValueError(f'{text!r} is not a duration such as "250ms", "10s", "5m", "1h" or "7d"')
    return timedelta(**{_UNITS[found[2]]: float(found[1])})


Duration = Annotated[timedelta, BeforeValidator(parse_duration), Field(gt=timedelta(0), le=timedelta(days=36_500))]
