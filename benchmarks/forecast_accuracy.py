"""Every volatility model on files of prices, through the real engine and scored strictly forward.

python -m benchmarks.forecast_accuracy BAR FILE...
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from detectors.models.image.volatility import image_forecasts
from detectors.models.volatility.series import score_forecasts
from streamer.config import load_config
from streamer.engine.engine import Engine
from streamer.engine.routing import route
from streamer.feeds.files.reader import read_files
from streamer.feeds.settings import FileOptions
from streamer.records import Output
from streamer.references import returns_of

# The only image model whose state is plain arrays, as it would do as a fourth member of the published forecast.
WITH_NETWORK = (0.75 * pl.col("volatility") ** 2 + 0.25 * pl.col("network_volatility") ** 2).sqrt()


def rows(bar: str, paths: list[Path]) -> Iterator[dict[str, object]]:
    """For each stream, each model's QLIKE loss over the EWMA's, and the band's coverage."""
    config = load_config(None, detector={"bar": bar}, forecasts={"streams": ["*"]})
    batches = [route(ticks, config) for ticks in read_files(paths, FileOptions(), config.messages)]
    engine, horizon = Engine(config), config.forecasts.horizon
    published = Output.concat([*map(engine.process, batches), engine.finish()]).forecasts
    bars = returns_of(config, batches).with_columns(pl.col("returns").list.first()).drop_nans()
    for (stream,), forecasts in published.sort("stream", maintain_order=True).group_by("stream", maintain_order=True):
        prices = np.exp(np.append(0, bars.filter(stream=stream)["returns"].cum_sum()))
        images = image_forecasts(prices, horizon)[0].drop_nulls()
        scores = score_forecasts(forecasts.hstack(images).with_columns(with_network_volatility=WITH_NETWORK), horizon)
        ratios = dict(scores.select("model", "against_ewma").iter_rows())
        yield {
            "stream": stream,
            "bars": len(forecasts),
            **ratios,
            "ewma": scores["qlike"][0],
            "coverage": scores["coverage"][-1],
        }


if __name__ == "__main__":
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=160,
        float_precision=3,
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(pl.DataFrame(rows(sys.argv[1], [Path(name) for name in sys.argv[2:]])))
