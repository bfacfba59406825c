"""What watching costs with 5,000 streams. The first three rows hold up the daemon's loop; the others run beside it."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl

from benchmarks.harness import Row, best_time
from streamer.records import SCORES, Output
from streamer.watch.board import Board
from streamer.watch.metrics import service_metrics, stream_metrics
from streamer.watch.views import overview_json
from streamer.watch.vitals import Vitals

STREAMS = 5_000


def rows() -> Iterator[Row]:
    numbers = dict.fromkeys(("score", "score_ema", "threshold", "price"), np.random.default_rng(0).random(STREAMS))
    labels = {"stream": [f"S{n}" for n in range(STREAMS)], "state": "watching", "regime_label": "normal volatility"}
    bar = pl.DataFrame(numbers | labels | {"time": datetime(2024, 1, 1, tzinfo=UTC), "regime": 0})
    output = Output(scores=pl.concat([SCORES.to_frame(), bar], how="diagonal_relaxed").cast(SCORES))
    board = Board()

    def take() -> None:
        board.take(output)
        board.standing()

    yield Row("Board: a bar of 5,000 streams", best_time(take))
    standing = board.standing()
    yield Row("Page: one stream's history", best_time(lambda: board.histories(pl.Series(["S7"]))))
    yield Row("Scrape: the service's metrics", best_time(lambda: service_metrics(standing, Vitals(), STREAMS)))
    yield Row("Scrape: the metrics of 5,000 streams", best_time(lambda: stream_metrics(standing, STREAMS)))
    yield Row("Page: the ranking of 5,000 streams", best_time(lambda: overview_json(standing, "", None)))
