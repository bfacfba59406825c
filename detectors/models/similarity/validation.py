"""Expanding-window validation of the similarity forecaster, and a random search over its settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from detectors.arrays import Floats
from detectors.models.similarity.forecaster import SimilarityForecaster
from detectors.models.similarity.metrics import error_metrics
from detectors.models.similarity.settings import Distance, SimilaritySettings

Scale = Literal["step", "deviation"]
Benchmark = Literal["last", "average"]

_SCALES = {"step": lambda past: np.abs(np.diff(past)).mean(), "deviation": lambda past: past.std(ddof=1)}
_BENCHMARKS = {"last": lambda past: past[-1], "average": lambda past: past.mean()}


class Search(NamedTuple):
    """The outcome of `search_similarity`."""

    best: SimilaritySettings
    errors: pl.DataFrame  # of the best settings, a row for each series
    history: pl.DataFrame  # every setting tried, with its errors averaged over the series, best first
    forecasts: dict[str, pl.DataFrame]  # of the best settings, from the end of each series


def validate_similarity(
    series: ArrayLike | pl.DataFrame,
    settings: SimilaritySettings,
    windows: int = 10,
    scale: Scale = "step",
    benchmark: Benchmark = "last",
) -> pl.DataFrame:
    """The error metrics of each column of `series`, averaged over the windows.

    The series is cut into `windows` + 1 segments, with the remainder in the first. Each later segment's start is
    forecast from all that came before it. `scale` is the past's mean absolute step or its deviation, and `benchmark`
    its last value or its average.
    """
    if scale not in _SCALES or benchmark not in _BENCHMARKS:
        raise ValueError(f"scale must be one of {list(_SCALES)} and benchmark one of {list(_BENCHMARKS)}")
    rows = []
    for name, values in _columns(series).items():
        segment = len(values) // (windows + 1) if windows > 0 else 0
        first = len(values) - windows * segment
        if segment < settings.length or first <= 2 * settings.length:
            raise ValueError(
                f"{len(values)} values cannot fill {windows} windows of {settings.length} steps, "
                "after two such blocks to learn from: ask for fewer windows"
            )
        for origin in range(first, len(values), segment):
            past, actual = values[:origin], values[origin : origin + settings.length]
            if not np.isnan(actual).all():
                forecast = SimilarityForecaster.fit(past, settings, band=False).paths().mean(axis=0)
                known = past[~np.isnan(past)]
                metrics = error_metrics(actual, forecast, _SCALES[scale](known), _BENCHMARKS[benchmark](known))
                rows.append({"series": name, **metrics})
    if not rows:
        raise ValueError("every validation window is a gap")
    return pl.DataFrame(rows).group_by("series", maintain_order=True).mean()


def search_similarity(
    series: ArrayLike | pl.DataFrame,
    lengths: int | Sequence[int] = 20,
    samples: int = 30,
    windows: int = 10,
    base: SimilaritySettings | None = None,
    **scoring: Any,
) -> Search:
    """Validate `samples` random choices of length, distance, similarity and rescaling. `base` gives the rest.

    The best has the least error relative to the benchmark's, which unlike a plain error compares across series and
    lengths. `scoring` is the `scale` and `benchmark` of `validate_similarity`.
    """
    if samples < 1 or not np.size(lengths):
        raise ValueError(f"a search needs at least one sample and one length, not {samples} and {lengths}")
    base = base or SimilaritySettings()
    random = np.random.default_rng(base.seed)
    choices: list[dict[str, Any]] = [
        {
            "length": int(random.choice(np.ravel(lengths))),
            "distance": str(random.choice(get_args(Distance))),
            "similarity": round(random.uniform(0.01, 0.99), 2),
            "rescale": bool(random.integers(2)),
        }
        for _ in range(samples)
    ]
    errors = [validate_similarity(series, replace(base, **choice), windows, **scoring) for choice in choices]
    history = pl.DataFrame(choices).hstack(pl.concat(table.drop("series").mean() for table in errors))
    order = np.argsort(history["rmae"].to_numpy(), kind="stable")
    best = replace(base, **choices[order[0]])
    forecasts = {name: SimilarityForecaster.fit(values, best).forecast() for name, values in _columns(series).items()}
    return Search(best, errors[order[0]], history[order], forecasts)


def _columns(series: ArrayLike | pl.DataFrame) -> dict[str, Floats]:
    if isinstance(series, pl.DataFrame):  # its dates, if any, are no series
        return {column.name: column.cast(pl.Float64).to_numpy() for column in series if column.dtype.is_numeric()}
    values = np.asarray(series, dtype=float)
    columns = np.atleast_2d(values.T)
    return dict(zip(map(str, getattr(series, "columns", range(len(columns)))), columns, strict=True))
