"""Whatever the order in which sources are read, each stream's ticks come out in time order."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.kafka import merge as merging
from streamer.kafka.merge import Mark, Merge
from streamer.kafka.placement import explained_by, partition_of
from streamer.ticks import TIME

PATIENCE = 2_000
SCATTERED = (1, 1)


def merger(sources="abc", topics=1, strayed=SCATTERED):
    merge = Merge(sources, topics)
    merge.patience = PATIENCE
    merge.marks = dict.fromkeys(sources, Mark(strayed=strayed))
    return merge


def ticks(source, times, streams="X", joint=False):
    streams = streams if isinstance(streams, list) else [streams] * len(times)
    frame = pl.DataFrame({"time": pl.Series(times, dtype=pl.Int64).cast(TIME), "stream": streams})
    return frame.with_columns(source=pl.lit(source), known=pl.lit(1, pl.Int64), joint=joint)


def released(merge, *arrived):
    frames = merge.admit(arrived)
    return [row for frame in frames for row in frame.select("stream", pl.col("time").to_physical()).rows()]


def read_to_the_end(merge, sources, when=1 + PATIENCE):
    for source in sources:
        merge.marks[source] = Mark(merge.marks[source].clock, when, merge.marks[source].strayed)


@given(st.integers(0, 2**32), st.booleans())
def test_any_interleaving_gives_time_order(seed, symbol_after_symbol):
    random = np.random.default_rng(seed)
    feed = [(str(random.choice(list("XYZ"))), time) for time in range(120)]
    feed = sorted(feed) if symbol_after_symbol else feed
    queues = {source: [] for source in "abc"}
    for tick in feed:
        queues[random.choice(list("abc"), p=[0.6, 0.35, 0.05])].append(tick)
    merge, out = merger(), []
    while waiting := [source for source, queue in queues.items() if queue]:
        source, count = str(random.choice(waiting)), random.integers(1, 30)
        batch, queues[source] = queues[source][:count], queues[source][count:]
        out += released(merge, ticks(source, [time for _, time in batch], [stream for stream, _ in batch]))
    read_to_the_end(merge, "abc")
    out += released(merge)
    assert sorted(out, key=lambda tick: tick[0]) == sorted(feed)
    assert not merge.held


def test_a_source_that_lags_is_waited_for_and_one_that_is_empty_is_not():
    merge = merger()
    read_to_the_end(merge, "ab")
    read_to_the_end(merge, "c", when=PATIENCE)
    assert released(merge, ticks("a", [1, 2, 3])) == []
    read_to_the_end(merge, "c")
    assert released(merge) == [("X", 1), ("X", 2), ("X", 3)]


def test_a_tick_from_the_far_future_releases_nothing_and_does_not_stay_for_ever():
    merge = merger("ab")
    assert released(merge, ticks("a", [10, 20, 30]), ticks("b", [5, 10**18])) == []
    for turn, time, expected in (1, 40, [5, 10, 20, 30]), (2, 50, [40, 10**18]):
        read_to_the_end(merge, "ab", when=(now := 1 + turn * PATIENCE))
        newer = ticks("a", [time]).with_columns(known=pl.lit(now, pl.Int64))
        assert [time for _, time in released(merge, newer)] == expected


def test_keyed_symbols_are_never_held_but_their_baskets_wait_for_the_clocks():
    merge = merger("ab", strayed=(None, 1))
    assert released(merge, ticks("a", [5]), ticks("a", [5], "basket", joint=True)) == [("X", 5)]
    merge.marks = dict.fromkeys("ab", Mark(clock=6))
    assert released(merge) == [("basket", 5)]


@pytest.mark.parametrize(
    ("topics", "strayed", "keyed"),
    [(1, [(None, 1), (None, None)], True), (1, [(None, 1), (1, None)], False), (2, [(None, None)] * 2, False)],
)
def test_a_feed_is_keyed_when_one_partitioner_explains_every_source(topics, strayed, keyed):
    merge = merger("ab", topics)
    merge.marks = {source: Mark(strayed=at) for source, at in zip("ab", strayed, strict=True)}
    assert merge.is_keyed == keyed


def test_a_symbol_without_its_key_is_not_explained_even_in_the_right_partition():
    home = partition_of("EURUSD", 7)
    assert explained_by(["EURUSD"], {b"EURUSD"}, home, 7)[0]
    assert not explained_by(["EURUSD"], {b"EURUSD"}, (home + 1) % 7, 7)[0]
    assert not any(explained_by(["EURUSD"], {None}, home, 7))


def test_pausing_bounds_what_is_held_when_sources_share_no_symbol(monkeypatch):
    monkeypatch.setattr(merging, "LEAD", 100)
    merge, at, out, most = merger("ab"), {"a": 0, "b": 0}, [], 0
    for turn in range(600):
        source = "b" if turn % 10 == 0 else "a"
        if merge.lead(source) <= 100:
            batch = ticks(source, range(at[source], at[source] + 20), source.upper())
            at[source] += 20
            merge.marks[source] = Mark(at[source] - 1, 0, SCATTERED)
            merge.note_read(source, 1, batch)
            out += released(merge, batch)
            most = max(most, sum(map(len, merge.held)))
    assert at["a"] <= at["b"] + 120
    assert most <= 160
    assert len(out) > 2_000


def test_after_an_outage_a_tick_that_has_long_waited_does_not_pass_an_earlier_one_that_is_only_now_seen():
    merge, back = merger("ab"), 60_000
    assert released(merge, ticks("a", [20])) == []
    read_to_the_end(merge, "ab", when=back)
    assert released(merge, ticks("b", [10]).with_columns(known=pl.lit(back, pl.Int64))) == []
    read_to_the_end(merge, "ab", when=back + PATIENCE)
    assert released(merge) == [("X", 10), ("X", 20)]
