"""The engine has no clock. A timer outside it reads `ACTIVITY`, logs a `Decision`, and then hands it in."""

import msgspec
import polars as pl

ACTIVITY = pl.Schema(
    {
        "stream": pl.String(),  # or a member that a basket is waiting for, named by `member_key`
        "ticks": pl.Int64(),  # a counter: while it stands still, the stream is quiet
        "pace": pl.Int64(),  # the usual nanoseconds between bars; null while unknown
        "open": pl.Boolean(),  # whether closing it could publish a bar
        "stale": pl.Boolean(),
    }
)
SEPARATOR = "\x1f"


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    """Names from `ACTIVITY`. Unknown ones are ignored."""

    close: tuple[str, ...] = ()  # publish the open bar; later ticks for it are late
    stale: tuple[str, ...] = ()  # publish all there is, then one record that says so; a basket goes on without a member
    evict: tuple[str, ...] = ()  # forget the stream


def member_key(basket: str, symbol: str) -> str:
    return f"{basket}{SEPARATOR}{symbol}"
