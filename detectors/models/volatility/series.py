"""The volatility forecast and its features for one series of prices, for use in a notebook."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from detectors.arrays import Floats, Records
from detectors.compiled import compiled
from detectors.models.volatility.features import (
    HISTORY,
    WINDOW,
    Workspace,
    anchor,
    describe,
    feature_names,
    make_workspace,
    observe,
)
from detectors.models.volatility.forecaster import Forecaster
from detectors.models.volatility.record import LEAST_OUTCOME


class VolatilityForecaster:
    """Forecasts the realised volatility of the next `horizon` bars: the root of their summed squared log returns.

    >>> prices = np.exp(np.random.default_rng(0).normal(0, 0.01, 2000).cumsum())
    >>> latest = VolatilityForecaster(horizon=25).update_many(prices).row(-1, named=True)
    >>> latest["low"] < 0.01 * 25**0.5 < latest["high"]
    True
    """

    def __init__(self, horizon: int = 20, coverage: float = 0.8) -> None:
        self._forecaster = Forecaster(horizon, coverage)
        self._state = self._forecaster.blank(1)
        self._last_price, self._bars = np.nan, 0

    def update_many(self, prices: ArrayLike, alerts: ArrayLike | None = None) -> pl.DataFrame:
        """A row for each price. A NaN price is a gap: its row and the next are null.

        `alerts` flags the bars on which a new regime was announced. `similar_times` holds bar numbers, counted from 0.
        """
        prices = _as_prices(prices)
        count = len(prices)
        flags = np.zeros(count, bool) if alerts is None else np.array(alerts, dtype=bool)
        if flags.shape != prices.shape:
            raise ValueError(f"there are {flags.size} alert flags for {count} prices")
        returns, bars = _log_returns(prices, self._last_price), np.arange(self._bars, self._bars + count)
        self._last_price, self._bars = prices[-1] if count else self._last_price, self._bars + count
        return self._forecaster.advance(self._state, np.zeros(count, np.int64), returns, bars, flags)


def score_forecasts(forecasts: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """One stream's forecasts against what came: each model's mean QLIKE loss, that over the EWMA's, and the coverage.

    Any column named `<model>_volatility` is scored. The published forecast is called "combined".
    """
    outcome = pl.col("realised").shift(-horizon)
    matured = forecasts.drop_nulls("volatility").with_columns(outcome).drop_nulls("realised")
    variance = pl.max_horizontal(pl.col("realised") ** 2, LEAST_OUTCOME * pl.col("ewma_volatility") ** 2)
    models = {name.removesuffix("_volatility"): name for name in matured.columns if name.endswith("_volatility")}
    ratios = {model: variance / pl.col(name) ** 2 for model, name in {**models, "combined": "volatility"}.items()}
    losses = matured.select(**{model: (ratio - ratio.log() - 1).mean() for model, ratio in ratios.items()})
    coverage = matured.select(pl.col("realised").is_between("low", "high").mean()).item()
    return losses.unpivot(variable_name="model", value_name="qlike").with_columns(
        against_ewma=pl.col("qlike") / losses["ewma"].item(),
        coverage=pl.when(pl.col("model") == "combined").then(pl.lit(coverage, pl.Float64)),
    )


def stream_features(prices: ArrayLike, depth: int = 3) -> pl.DataFrame:
    """A row for each price: `anchor`, the present variance of a bar, then the features, which are relative to it.

    A signature term is named by its word in t (time), r (return) and a (absolute return). Rows are null where the
    forecaster gives none.
    """
    returns, workspace = _log_returns(_as_prices(prices), np.nan), make_workspace(depth)
    names = ["anchor", *feature_names(depth)]
    table = np.full((len(returns), len(names)), np.nan)
    _fill(table, returns, np.zeros(1, HISTORY), workspace)
    return pl.DataFrame(table, names, orient="row").fill_nan(None)


def _as_prices(prices: ArrayLike) -> Floats:
    values = np.asarray(prices, dtype=float)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"prices must be one column, not of shape {values.shape}")
    if (bad := (values <= 0) | np.isinf(values)).any():
        raise ValueError(f"prices must be positive and finite, or NaN for a gap, not {values[bad][0]}")
    return values.ravel()


def _log_returns(prices: Floats, before: float) -> Floats:
    logs: Floats = np.log(np.append(before, prices))
    return np.diff(logs)


@compiled
def _fill(table: Floats, returns: Floats, histories: Records, workspace: Workspace) -> None:
    history = histories[0]
    for row, change in enumerate(returns):
        if observe(history, change) and history.bars >= WINDOW:
            table[row, 0] = anchor(history)
            describe(history, workspace, table[row, 1:])
