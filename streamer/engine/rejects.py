"""Says why ticks were rejected."""

import numpy as np
import polars as pl

from detectors.arrays import Records
from streamer.engine.sampling import events
from streamer.ticks import LONGEST_NAME, TIME

_WHY = {
    events.NO_PRICE: ("price", "no finite price, bid or ask"),
    events.NOT_POSITIVE: (
        "price",
        'the price is not positive; if this series can be, list its symbol in market.arithmetic (["*"] for all)',
    ),
    events.BAD_SIZE: ("size", "the size is not finite"),
    events.NO_SIZE: ("size", "bars by volume need trades with a size; set detector.bar to a time or a count of ticks"),
    events.OUT_OF_RANGE: ("clock", "the time is not between 1860 and 2150; is it in another unit?"),
    events.LATE: ("late", "the symbol has already moved on to a later bar"),
    events.LEAP: ("clock", "the time is far from that of the symbol's ticks around it"),
    events.BAD_PRINT: ("bad_print", "the price jumped, and the next tick was back where it had been"),
    events.BAD_SYMBOL: (
        "symbol",
        f"the symbol is empty, over {LONGEST_NAME} bytes, a basket's name, or has U+001F",
    ),
    events.NO_ROOM: ("too_many_streams", "no room for another symbol; raise streams.limit"),
}
_REASONS, _DETAILS = (pl.Series([_WHY[kind][part] for kind in sorted(_WHY)]) for part in range(2))


def reject_frame(ticks: Records, symbols: pl.Series) -> pl.DataFrame:
    kinds = ticks["kind"].astype(np.int64) - events.REJECTED
    origins = pl.Series(ticks["origin"]).scatter(np.flatnonzero(ticks["origin"] == events.NO_ORIGIN), None)
    return pl.DataFrame(
        {
            "reason": _REASONS[kinds],
            "symbol": symbols.str.head(LONGEST_NAME),
            "time": pl.Series(ticks["time"]).cast(TIME),
            "origin": origins,
            "detail": _DETAILS[kinds],
            "order": ticks["order"],
        }
    )
