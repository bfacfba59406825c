"""The similarity forecaster on daily closes: the search of segen's example, then every origin, strictly forward.

python -m benchmarks.similarity_accuracy CLOSES.csv
"""

import sys

import numpy as np
import polars as pl

from detectors.models.similarity.forecaster import SimilarityForecaster
from detectors.models.similarity.settings import SimilaritySettings
from detectors.models.similarity.validation import search_similarity

LENGTH, FIRST_ORIGIN = 20, 160


def walk_forward(closes: np.ndarray, settings: SimilaritySettings) -> dict[str, float]:
    model, steps = SimilarityForecaster(settings), []
    for origin, close in enumerate(closes[:-LENGTH], start=1):
        model.learn_one(close)
        if origin >= FIRST_ORIGIN:
            steps.append(model.forecast().with_columns(actual=closes[origin : origin + LENGTH], last=close))
    actual = pl.col("actual")
    scores = pl.concat(steps).select(
        mae=(actual - pl.col("mean")).abs().mean(),
        last_value_mae=(actual - pl.col("last")).abs().mean(),
        paths_cover=actual.is_between("path_low", "path_high").mean(),
        band_covers=actual.is_between("low", "high").mean(),
    )
    return scores.row(0, named=True)


if __name__ == "__main__":
    table = pl.read_csv(sys.argv[1]).select(pl.selectors.numeric())
    forward = [
        {"series": series.name, "method": method, "distance": distance}
        | walk_forward(series.to_numpy(), SimilaritySettings(LENGTH, distance, method=method))
        for series in table
        for method in ("network", "followers")
        for distance in ("euclidean", "signature")
    ]
    with pl.Config(tbl_rows=-1, float_precision=4, tbl_width_chars=120):
        print(search_similarity(table, [LENGTH], samples=10, windows=5).errors.select("series", "mae"))
        print(pl.DataFrame(forward))
