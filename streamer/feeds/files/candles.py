"""Knows a bar's open, high, low and close by their numbers, whatever their columns are called."""

from itertools import combinations

import numpy as np
import polars as pl

from detectors.arrays import Floats
from streamer.feeds.files.numbers import parse_numbers

_FEWEST_ROWS = 20
_MOSTLY = 0.95  # of the rows: a real file has some whose high is missing or wrong
_LEAST_CROSSINGS = 0.2  # of the rows: points on a yield curve also lie between two others, but keep their order


def opens_and_closes(columns: list[pl.Series]) -> tuple[int, int] | None:
    """Two columns that keep changing places, and always lie between the same two others."""
    for mark in "point", "comma":
        table = np.array([parse_numbers(cells, mark)[0].to_numpy() for cells in columns])
        for pair in combinations(range(len(table)), 2):
            first, second = table[list(pair)]
            known = np.isfinite(first + second)
            if known.sum() < _FEWEST_ROWS or np.diff((first > second)[known]).mean() < _LEAST_CROSSINGS:
                continue
            top, bottom = np.maximum(first, second)[known], np.minimum(first, second)[known]
            others = np.delete(table, pair, axis=0)[:, known]
            # A high is no further off than the moves themselves are long, unlike another symbol's price.
            reach = 5 * (top - bottom).mean()
            gaps = others - top, bottom - others
            if all(_has_extreme(gap, reach) for gap in gaps):
                return pair
    return None


def _has_extreme(gaps: Floats, reach: float) -> bool:
    return bool((((gaps >= 0).mean(axis=1) > _MOSTLY) & (np.nan_to_num(gaps).mean(axis=1) < reach)).any())
