import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from streamer.feeds.decoded import join
from streamer.feeds.files import ordering, table
from streamer.feeds.files.reader import read_files
from streamer.ticks import TIME
from tests.streamer.feeds.files.helpers import FIRST, SECOND, TWO, prices, said, with_files


def test_equal_times_keep_the_order_in_which_they_happened(read):
    assert read("ts,price\n1,1\n2,2\n2,3\n3,4\n").frame()["price"].to_list() == [1, 2, 3, 4]
    assert read("ts,price\n3,4\n2,3\n2,2\n1,1\n").frame()["price"].to_list() == [1, 2, 3, 4]


def test_several_files_are_merged_by_time(tmp_path):
    (tmp_path / "A.csv").write_text("date,close\n2024-01-15,2.5\n2024-01-12,1.5\n")
    pl.DataFrame({"time": [FIRST, SECOND], "price": [20, 21]}).write_ipc(tmp_path / "B.arrow")
    (tmp_path / "holiday.csv").write_text("date,close\n")
    shares = []
    reading = read_files(sorted(tmp_path.iterdir()), progress=shares.append)
    assert prices(reading) == TWO
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert "holiday.csv: it has no rows" in said(reading)


def test_rows_are_not_lost_between_blocks(read, monkeypatch):
    monkeypatch.setattr(table, "BLOCK", 300)
    reading = read("ts,price,note\n" + "".join(f'{row},{row},"one\n2,3\n""four"""\n' for row in range(1, 100)))
    assert reading.frame()["price"].to_list() == list(range(1, 100))
    assert reading.summary.rows == 99


@with_files
@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=14), min_size=1, max_size=3), st.booleans())
def test_ordering_equals_a_stable_sort(monkeypatch, files, descending):
    monkeypatch.setattr(ordering, "_BLOCK_ROWS", 2)
    monkeypatch.setattr(ordering, "_BATCH_ROWS", 3)
    order, expected = ordering.Ordering(), []
    for number, times in enumerate(files):
        times = sorted(times, reverse=True) if descending else times
        rows = [(moment, str(number), row) for row, moment in enumerate(times)]
        frame = pl.DataFrame(rows, ["time", "symbol", "origin"], orient="row").cast({"time": TIME})
        for piece in frame.iter_slices(5):
            order.add(piece, number)
        expected += rows[::-1] if np.sign(np.diff(times)).sum() < 0 else rows
    assert join(list(order)).cast({"time": pl.Int64}).rows() == sorted(expected, key=lambda row: row[0])
