"""Checks of users' arguments that need no compiled code, so that settings can use them too."""

import math
from numbers import Integral


def is_whole(value: object, least: int, most: float = math.inf) -> bool:
    return isinstance(value, (int, Integral)) and least <= int(value) <= most  # `int` first, which is quicker


def as_whole(value: int, name: str, least: int, most: float = math.inf) -> int:
    """`value` as a plain integer within its limits."""
    if not is_whole(value, least, most):
        limits = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)
