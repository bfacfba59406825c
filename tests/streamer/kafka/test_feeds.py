"""However a feed is laid out on Kafka, the scores are those of an offline replay."""

import json
from dataclasses import replace

import polars as pl
from polars.testing import assert_frame_equal

from streamer.feeds.encoding import encode
from streamer.records import SCORES
from tests.desk import until
from tests.streamer.kafka.rig import MARKET, assert_published, first_bars, replayed, watch_market

NO_CHAIN = replace(MARKET, chain=False)


def test_feed_through_run_gives_the_scores_of_replay(desk):
    watch_market(desk)
    first_bars(450).drop("origin").write_parquet(file := desk.folder / "ticks.parquet")
    assert desk.command("replay", file, "--out", desk.folder).returncode == 0
    assert desk.command("feed", file).returncode == 0
    daemon = desk.start()

    offline = pl.read_parquet(desk.folder / "scores.parquet")
    closed = offline.filter(pl.col("time") < pl.col("time").max().over("stream"))
    until(lambda: len(desk.messages("scores")) >= len(closed))
    assert daemon.stop() == 0
    assert closed["alert"].any()
    assert_frame_equal(
        desk.table("scores", SCORES).sort("stream", "time"), closed.sort("stream", "time"), check_exact=True
    )


def test_a_long_unkeyed_backlog_is_merged_while_one_task_has_none_of_it_to_read(desk):
    watch_market(desk, market := replace(NO_CHAIN, ticks_per_bar=150))
    desk.create(partitions=4)
    ticks = first_bars(200, market)
    # Partition 0 gets most, so it would finish last; partition 3 gets nothing.
    desk.send_messages(encode(ticks), partitions=[0, 0, 1, 0, 2, 0, 1])
    assert_published(desk, replayed(desk.config, ticks), desk.start())


def test_a_symbols_trades_and_quotes_in_two_topics_of_different_sizes(desk):
    quotes = f"{desk.name}.quotes"
    watch_market(desk, NO_CHAIN, input=[desk.topic, quotes])
    desk.create(quotes, partitions=2)
    mid, is_quote = pl.coalesce("price", (pl.col("bid") + pl.col("ask")) / 2), pl.col("origin") % 7 < 3
    ticks = first_bars(450, NO_CHAIN).select(
        "time",
        "symbol",
        "origin",
        price=pl.when(~is_quote).then(mid),
        bid=pl.when(is_quote).then(mid * 0.9999),
        ask=pl.when(is_quote).then(mid * 1.0001),
    )
    desk.send(ticks.filter(~is_quote))
    desk.send(ticks.filter(is_quote), quotes)
    assert_published(desk, replayed(desk.config, ticks), desk.start())


def test_every_codec_another_partitioner_and_bad_messages_among_the_good(desk):
    watch_market(desk, NO_CHAIN)
    ticks = first_bars(150, NO_CHAIN)
    bad = [
        b"{",
        b"\xff\xfe",
        *(b'{"time": "2024-01-02T00:00:00Z", "symbol": "ALPHA", "price": %s}' % price for price in (b"-1", b'"NaN"')),
    ]
    codecs = ("none", "gzip", "snappy", "lz4", "zstd")
    for codec, part in zip(codecs, ticks.iter_slices(len(ticks) // 5), strict=True):
        producer = desk.producer(**{"compression.type": codec, "partitioner": "consistent_random"})
        desk.send(part, producer=producer)
        desk.send_messages([*bad, None], ["ALPHA"] * 5, producer=producer)
    daemon = desk.start()

    until(lambda: len(desk.messages("rejects")) == 5 * len(bad))
    counted = [line for line in daemon.get("/metrics")[1].splitlines() if line.startswith("regimed_rejects_total")]
    assert_published(desk, replayed(desk.config, ticks), daemon, rejects=5 * len(bad))
    assert counted
    assert sum(reject["reason"] == "malformed" for reject in desk.read("rejects")) == 10


def test_a_feed_of_which_nothing_parses_is_loud_until_a_tick_comes(desk):
    desk.create(partitions=1)
    desk.send_messages([json.dumps({"px": n, "sym": "A"}).encode() for n in range(50)])
    daemon = desk.start()
    assert "regimed check" in daemon.wait_for("no message parses as a tick")[0]["hint"]
    assert daemon.get("/readyz")[0] == 503
    assert desk.command("check").returncode == 1
    desk.send(first_bars(1, NO_CHAIN))
    daemon.ready()
