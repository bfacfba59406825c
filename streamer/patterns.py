"""Lists of names in the configuration, in which a * stands for any text."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from detectors.arrays import Flags


def matches(names: pl.Series, patterns: Sequence[str]) -> Flags:
    """
    >>> matches(pl.Series(["CL.1", "CLx1", "EURUSD"]), ["CL.1", "EUR*"]).tolist()
    [True, False, True]
    """
    if not patterns or "*" in patterns:
        return np.full(len(names), bool(patterns))
    return names.str.contains(as_regex(patterns)).to_numpy(writable=True)


def as_regex(patterns: Iterable[str]) -> str:
    choices = "|".join(".*".join(map(pl.escape_regex, pattern.split("*"))) for pattern in patterns)
    return f"^(?s:{choices})$"
