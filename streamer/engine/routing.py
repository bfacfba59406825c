"""Which streams a tick belongs to. A stream is the unit of ownership: all of its ticks go to one engine."""

from functools import lru_cache

import polars as pl

from streamer.engine.settings import EngineSettings


def route(ticks: pl.DataFrame, config: EngineSettings) -> pl.DataFrame:
    """Add `stream`, and `joint` for a stream of several symbols. Other columns and the ticks' order are kept.

    A tick goes to its symbol's stream, and a copy to each basket that holds it. An option goes to its underlying.
    """
    stream, joint = ticks["symbol"], pl.Series([False]).new_from_index(0, ticks.height)
    if has_options(ticks):
        joint = ticks["underlying"].is_not_null()
        stream = ticks["underlying"].zip_with(joint, stream)
    routed = ticks.hstack([stream.alias("stream"), joint.alias("joint")])
    if not config.baskets:
        return routed if config.streams.each_symbol else routed.filter(joint)
    copies = _memberships(tuple(config.baskets.items()), config.streams.each_symbol)
    routed = routed.join(copies, on=["symbol", "joint"], how="left", maintain_order="left_right")
    if not config.streams.each_symbol:
        routed = routed.filter(pl.col("joint") | pl.col("basket").is_not_null())
    return routed.with_columns(
        stream=pl.coalesce("basket", "stream"), joint=pl.col("joint") | pl.col("basket").is_not_null()
    ).drop("basket")


def has_options(ticks: pl.DataFrame) -> bool:
    return "underlying" in ticks.columns and ticks["underlying"].null_count() < ticks.height


@lru_cache(maxsize=8)
def _memberships(baskets: tuple[tuple[str, tuple[str, ...]], ...], each_symbol: bool) -> pl.DataFrame:
    """A row for each copy of a member's tick. The copy for the symbol's own stream has no basket."""
    held: list[tuple[str, str | None]] = [(symbol, name) for name, members in baskets for symbol in members]
    own = [(symbol, None) for symbol in dict(held)] if each_symbol else []
    return pl.DataFrame([*own, *held], ["symbol", "basket"], orient="row").with_columns(joint=pl.lit(False))
