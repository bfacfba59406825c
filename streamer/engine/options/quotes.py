"""Which option ticks are bad, and which of a snapshot's good ones say something about the smile."""

import numpy as np
import polars as pl

from detectors.models.surface.black import fill_greeks
from streamer.engine.settings import DAY
from streamer.ticks import LONGEST_NAME, TICKS

WING = 0.01  # closer than this to a delta of 0 or 1, a price is a tick or two, and vendors fill in placeholders
MOST_IV = 10.0
EXPIRY_DAY = pl.col("expiry") // DAY * DAY  # the expiries of one day share a smile
_YEAR = 365 * DAY
_SMILE = ("underlying", "bar", "expiry")
_NAME = rf"^[^\x00-\x1f]{{1,{LONGEST_NAME}}}$"

_time, _expiry, _iv, _delta = pl.col("time"), pl.col("expiry"), pl.col("iv"), pl.col("delta")
_bid, _ask, _strike, _is_call = pl.col("bid"), pl.col("ask"), pl.col("strike"), pl.col("is_call")
_prices = pl.col("price", "bid", "ask", "strike", "underlying_price")
_lacks_greeks = _iv.is_null() | _delta.is_null()
_FAULTS = (
    (~pl.col("symbol").str.len_bytes().is_between(1, LONGEST_NAME), "symbol", "the name is empty or too long"),
    (~pl.col("underlying").str.contains(_NAME), "symbol", "the underlying is empty, too long or not printable"),
    (_expiry.is_null(), "option", "it has no expiry"),
    (_time - DAY > _expiry, "clock", "it is stamped over a day after its expiry"),
    (pl.any_horizontal(~_prices.is_finite() | (_prices < 0)), "price", "a price is negative or not finite"),
    (~_iv.is_between(0, MOST_IV), "option", f"iv is not from 0 to {MOST_IV:g}; it is a fraction, so 20% is 0.2"),
    (~_delta.is_between(-1, 1), "option", "delta is not from -1 to 1"),
    (_is_call & (_delta < 0), "option", "it is a call with a negative delta"),
    (
        _lacks_greeks & (_strike.is_null() | _is_call.is_null()),
        "option",
        "it needs delta and iv, or else a strike and whether it is a call",
    ),
)
_COMPLAINTS = pl.DataFrame([fault[1:] for fault in _FAULTS], ["reason", "detail"], orient="row")
_QUOTE = (
    pl.col("order", "origin", "underlying", "symbol", "time", "expiry", "strike", "underlying_price", "delta", "iv"),
    pl.coalesce(_is_call, _delta >= 0),
    pl.coalesce((_bid + _ask) / 2, "price").alias("price"),
    ((_bid > 0) & ~(_bid > _ask).fill_null(False)).fill_null(True).alias("has_market"),
    pl.coalesce(pl.when(fault[0]).then(number) for number, fault in enumerate(_FAULTS)).alias("fault"),
)


def screen(ticks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Quotes with times in ns and one price: the good ones, and the bad ones with a `reason` and a `detail`."""
    present = set(ticks.columns)
    absent = [pl.Series(name, [], dtype).clear(len(ticks)) for name, dtype in TICKS.items() if name not in present]
    quotes = ticks.hstack(absent).cast({"time": pl.Int64, "expiry": pl.Int64}).select(_QUOTE)
    faults = quotes.drop_in_place("fault")
    if faults.null_count() == len(faults):
        return quotes, quotes.clear()
    return quotes.filter(faults.is_null()), quotes.filter(faults.is_not_null()).hstack(_COMPLAINTS[faults.drop_nulls()])


def smile_points(quotes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """From closed snapshots: the quotes worth using, with `iv` and a call's `delta`; and those that lack a forward."""
    has_twin = (_is_call.any() & ~_is_call.all()).over(*_SMILE, "strike") & _strike.is_not_null()
    call_delta = pl.when(_is_call).then(_delta).otherwise(1 - _delta.abs())
    quotes = quotes.with_columns(has_twin=has_twin, delta=call_delta).filter("has_market", _expiry > _time)
    unpriced = quotes.clear()
    if quotes["iv"].has_nulls() or quotes["delta"].has_nulls():
        quotes = _with_forward(quotes)
        unpriced = quotes.filter(_lacks_greeks & pl.col("forward").is_null())
        quotes = _with_greeks(quotes)
    # Of a strike's call and put, the one out of the money is liquid, and its twin's volatility is often made up.
    is_spare = pl.col("has_twin") & (_is_call == (_delta > 0.5))
    is_usable = _iv.is_between(0, MOST_IV, closed="right") & _delta.is_between(WING, 1 - WING)
    return quotes.filter(is_usable & ~is_spare), unpriced


def _with_forward(quotes: pl.DataFrame) -> pl.DataFrame:
    """Put-call parity at the strike nearest the money knows rates and dividends, which the spot does not.

    A quote that has its own iv keeps to the spot all the same, since its price may be in another unit, such as coins.
    """
    price = pl.col("price")
    strikes = quotes.filter(price > 0).group_by(*_SMILE, "strike")
    pairs = strikes.agg(gap=price.filter(_is_call).max() - price.filter(~_is_call).max()).drop_nulls()
    nearest = pairs.sort(pl.col("gap").abs(), "strike").unique(_SMILE, keep="first")
    quotes = quotes.join(
        nearest.select(*_SMILE, forward=_strike + pl.col("gap")), _SMILE, "left", maintain_order="left"
    )
    return quotes.with_columns(
        forward=pl.coalesce(pl.when(_iv.is_null()).then("forward"), "underlying_price", "forward")
    )


def _with_greeks(quotes: pl.DataFrame) -> pl.DataFrame:
    columns = quotes.select("price", "forward", "strike", (_expiry - _time) / _YEAR, "is_call", "iv", "delta")
    price, forward, strike, years, is_call, iv, delta = (np.array(column.to_numpy()) for column in columns)
    fill_greeks(price, forward, strike, years, is_call, iv, delta)
    return quotes.with_columns(iv=iv, delta=delta)
