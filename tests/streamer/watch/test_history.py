import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from streamer.watch.history import RECENT_BARS, Recent, Whole

SCHEMA = {"stream": pl.String, "time": pl.Int64, "state": pl.String, "score": pl.Float64, "regime": pl.Int64}
BLANK = pl.DataFrame(schema=SCHEMA)
NAMES = pl.Series(list("abc"))


@given(st.lists(st.tuples(st.text("abc", min_size=1, max_size=4), st.sampled_from([0, 1, 7, 300, 700])), max_size=8))
def test_recent_equals_plain_lists(steps):
    recent, lists, time = Recent(BLANK), {}, 1_700_000_000_000
    for streams, bars in steps:
        if not bars:
            recent.forget(pl.Series(list(streams)))
            lists = {stream: rows for stream, rows in lists.items() if stream not in streams}
            continue
        rows = [
            (stream, time + bar, (None, "stale", "watching")[bar % 3], (None, bar / 4)[bar % 2], bar)
            for bar in range(bars)
            for stream in streams
        ]
        time += bars
        recent.add(pl.DataFrame(rows, schema=SCHEMA, orient="row"))
        for row in rows:
            lists.setdefault(row[0], []).append(row)
    expected = [row for stream in sorted(lists) for row in lists[stream][-RECENT_BARS:]]
    assert recent.rows(NAMES).sort("stream", maintain_order=True).rows() == expected


def bars_of(streams, count):
    scores = np.random.default_rng(0).exponential(size=count * streams)
    time, stream = np.divmod(np.arange(count * streams), streams)
    columns = {"stream": stream, "time": time, "state": "watching", "score": scores, "regime": time // 100}
    return pl.DataFrame(columns).cast(SCHEMA)


def test_whole_keeps_each_runs_peak_whatever_the_batches():
    rows, whole = bars_of(1, 20_000), Whole(BLANK)
    for batch in rows.iter_slices(777):
        whole.add(batch)
    kept = whole.rows(pl.Series(["0"]))
    assert kept["score"].to_list() == rows["score"].to_numpy().reshape(-1, 8).max(axis=1).tolist()
    assert kept["time"].to_list() == list(range(7, 20_000, 8))


def test_whole_keeps_a_short_history_as_it_is():
    rows, whole = bars_of(2, 1_000), Whole(BLANK)
    whole.add(rows)
    assert whole.rows(pl.Series(["0", "1"])).drop("bars").equals(rows)
