import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from detectors.models.surface.smile import CENTRES
from streamer.feeds.simulator import Market, simulate
from streamer.records import SURFACES
from tests.desk import until
from tests.detectors.models.surface.chains import alpha, beta
from tests.streamer.engine.test_chains import replay

SNAPSHOTS, MOVED_AT = 950, 850


def test_a_chain_spread_over_partitions_recovers_its_curves_and_alerts_when_they_move(desk):
    market = Market(symbols=0, basket=False)
    ticks = next(simulate(market, SNAPSHOTS))
    desk.send(ticks)  # keyed by contract, and all before the start, so that one partition is read far ahead of another
    desk.start()
    until(lambda: len(desk.messages("surfaces")) == 19 * SNAPSHOTS)

    surfaces = desk.table("surfaces", SURFACES)
    assert_frame_equal(surfaces, replay(ticks).surfaces)
    before = surfaces.filter(pl.col("time") == market.start + MOVED_AT * market.bar)
    slope, intercept = before["slope"].to_numpy(), before["intercept"].to_numpy()
    assert np.sqrt(np.mean((slope - beta(CENTRES)) ** 2)) < 0.09
    # The simulator quotes 0.2 + 0.05 y.
    assert np.sqrt(np.mean(((intercept - 0.2 * (1 - slope)) / 0.05 - alpha(CENTRES)) ** 2)) < 0.01
    (alert,) = desk.read("alerts")
    assert alert["cause"] == "surface"
    assert alert["time"] > before["time"][0].strftime("%Y-%m-%dT%H:%M:%S")
    assert "deltas" in alert["message"]
    assert desk.read("rejects") == []
