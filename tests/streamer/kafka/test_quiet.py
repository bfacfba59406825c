"""Quiet streams, through the real broker."""

import signal
from dataclasses import replace
from datetime import timedelta

import polars as pl

from tests.desk import until
from tests.streamer.kafka.rig import MARKET, finished, first_bars, watch_market

BRISK = replace(MARKET, bar=timedelta(seconds=1), symbols=2, chain=False)
STREAMS = {*BRISK.parts, *BRISK.baskets}


def bars(desk):
    return sorted(
        (score["stream"], score["time"], score["score"]) for score in desk.read("scores") if score["state"] != "stale"
    )


def stale(desk):
    return sorted(score["stream"] for score in desk.read("scores") if score["state"] == "stale")


def test_the_last_bar_then_stale_then_eviction_each_once_through_a_crash(desk):
    watch_market(desk, BRISK, snapshot_every="1h", evict_after="4s")
    bar = pl.col("origin") // 15
    rare, silent = (pl.col("symbol") == "SILVER") & (bar % 3 > 0), (pl.col("symbol") == "COPPER") & (bar > 150)
    desk.send(ticks := first_bars(250, BRISK).filter(~rare, ~silent))
    expected = finished(desk.config, ticks)

    first = desk.start()
    until(lambda: len(desk.messages("scores")) >= len(expected))
    first.stop(signal.SIGKILL)  # the timer's decisions are now in the journal alone
    second = desk.start()
    until(lambda: len(stale(desk)) >= len(STREAMS))
    until(lambda: sum(line["count"] for line in second.logged("streams evicted")) == len(STREAMS))

    assert bars(desk) == sorted((score["stream"], score["time"], score["score"]) for score in expected)
    assert stale(desk) == sorted(STREAMS)
    metrics = second.get("/metrics")[1]
    assert 'stream="' not in metrics
    assert f"regimed_evictions_total {len(STREAMS)}.0" in metrics
