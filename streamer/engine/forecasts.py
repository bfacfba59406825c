"""The volatility forecasts of the streams that have them switched on. No other stream gets a slot here."""

import numpy as np
import polars as pl

from detectors.arrays import Floats
from detectors.models.volatility.forecaster import Forecaster, State
from streamer.engine.settings import EngineSettings
from streamer.engine.table import Table
from streamer.patterns import matches
from streamer.records import FORECASTS


class Forecasts(Table[State]):
    def __init__(self, config: EngineSettings) -> None:
        horizon, coverage = config.forecasts.horizon, config.forecasts.coverage
        self._config, self._forecaster = config, Forecaster(horizon, coverage)
        self.wanted = config.forecasts.streams
        shared = {"detector.bar": config.detector.bar, "forecasts.horizon": horizon, "forecasts.coverage": coverage}
        super().__init__(self._forecaster.blank, shared, self._settings_of)

    def advance(self, scores: pl.DataFrame, returns: Floats) -> pl.DataFrame:
        """Records, with their `order`, for the bars behind `scores`. `returns` is (bar, member), NaN on a gap."""
        chosen = matches(scores["stream"], self.wanted)
        if not chosen.any():
            return FORECASTS.to_frame()
        bars = scores.select("stream", "time", "alert", "order").filter(chosen)
        slots = self.place(bars["stream"])
        stamps, alerts = (bars[name].to_physical().to_numpy(writable=True) for name in ("time", "alert"))
        readings = self._forecaster.advance(self.state, slots, _mean_of_members(returns[chosen]), stamps, alerts)
        records = bars.hstack(readings).with_columns(
            pl.col("similar_times").cast(FORECASTS["similar_times"]),
            horizon=pl.lit(self._forecaster.horizon, pl.Int64),
        )
        return records.select(*FORECASTS, "order").drop_nulls("volatility")

    def _settings_of(self, stream: str) -> dict[str, object]:
        members = pl.Series(self._config.baskets.get(stream, [stream]))
        return {
            "forecasts.streams": bool(matches(pl.Series([stream]), self.wanted)[0]),
            "streams.each_symbol": self._config.streams.each_symbol or stream in self._config.baskets,
            "baskets": members.to_list(),
            "market.arithmetic": matches(members, self._config.market.arithmetic).tolist(),
        }


def _mean_of_members(returns: Floats) -> Floats:
    """A basket is forecast as an equally weighted holding of the members that have a return."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(returns, axis=1) / np.isfinite(returns).sum(axis=1))
