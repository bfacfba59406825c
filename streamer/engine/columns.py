"""
Column operations for the hot path. Most of polars goes through its query planner and thread pool, which costs a small
batch more than the work does. Indexing a series, `cast`, `vstack` and `hstack` do not.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from detectors.arrays import Integers


class Index:
    """Finds many names at once."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self._names = pl.Enum(list(numbers))
        self._numbers = np.array([*numbers.values(), -1], np.int64)

    def find(self, names: pl.Series) -> Integers:
        """Each name's number, or -1."""
        codes = names.cast(self._names, strict=False).to_physical().to_numpy()
        if codes.dtype.kind == "f":  # an unknown name has become NaN
            codes = np.fmax(codes, -1).astype(np.int64)
        return self._numbers.take(codes)


def take(frame: pl.DataFrame, rows: Integers) -> pl.DataFrame:
    positions = pl.Series(rows.astype(np.uint32))
    return pl.DataFrame([column[positions] for column in frame.get_columns()])


def constant(name: str, value: object, rows: int) -> pl.Series:
    return pl.Series(name, [value]).new_from_index(0, rows)


def nanoseconds_of(times: pl.Series) -> Integers:
    return times.cast(pl.Int64).to_numpy()
