import gzip
import os
import re
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import RefusedError
from streamer.feeds.files.reader import read_files
from tests.streamer.feeds.files.helpers import with_files
from tests.streamer.feeds.files.test_layouts import ONE_SYMBOL, TWO_SYMBOLS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"date,close\n", "no rows"),
        (b"date,close\nsoon,1\n", "unreadable time"),
        ("date,close\n".encode("utf-16"), "CSV UTF-8"),
        (b"PAR1 and nothing", "X.csv"),
        (b"name,colour\nA,red\n", "--column price="),
        (b'[{"date": 1', "JSON"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(RefusedError, match=cause):
        read(content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path, cause in (tmp_path / "gone.csv", "No such file"), (tmp_path, "folder"):
        with pytest.raises(RefusedError, match=cause):
            read_files([path])


@with_files
@given(
    st.sampled_from(list((ONE_SYMBOL | TWO_SYMBOLS).values())),
    st.lists(
        st.tuples(st.integers(0, 99), st.integers(0, 9), st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\n"]))
    ),
)
def test_junk_gives_sound_ticks_or_a_refusal(read, text, edits):
    content = text.encode()
    for start, length, junk in edits:
        content = content[:start] + junk + content[start + length :]
    try:
        ticks = read(content).frame()
    except RefusedError:
        return
    assert ticks["time"].is_sorted()
    assert ticks["time"].count() == ticks["symbol"].count() == ticks.height > 0


PEAK_MEMORY = """
import re, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from streamer.errors import RefusedError
from streamer.feeds.files.reader import read_files
for path in sys.argv[1:]:
    try:
        print(sum(batch.height for batch in read_files([path])), end=" ")
    except RefusedError:
        print("refused", end=" ")
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def outcomes_and_megabytes(paths):
    """Under a cap of 1 GiB. Each thread's stack counts towards it, so there are few."""
    command, threads = [sys.executable, "-c", PEAK_MEMORY, *paths], {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"}
    output = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | threads)
    return [(outcome, int(peak) / 1024) for outcome, peak in re.findall(r"(\w+) (\d+)", output.stdout)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_oversized_input_is_refused_in_little_memory(tmp_path):
    bombs = {
        "line": gzip.compress(b"1" * 10**7) * 200,
        "columns": b"a," * 10**6 + b"\n1\n",
        "short rows": b",".join(b"s%d" % column for column in range(2000)) + b"\n1.5" * 10**6,
        "nested": b'{"a":' * 500_000,
        "nested array": b"[" * 10**6,
        "array": gzip.compress(b'[{"a": 1}') + gzip.compress(b",{}" * 10**6) * 10 + gzip.compress(b"]"),
    }
    for name, content in bombs.items():
        (tmp_path / name).write_bytes(content)
    for kind in pl.String, pl.Categorical:  # 2 GB of text in a few kilobytes
        bombs[kind] = pl.select(time=pl.int_range(20_000), symbol=pl.lit("x" * 10**5, kind), price=1.5)
        bombs[kind].write_parquet(tmp_path / str(kind))
    outcomes = outcomes_and_megabytes(tmp_path.iterdir())
    assert [outcome for outcome, _ in outcomes] == ["refused"] * len(bombs)
    assert outcomes[-1][1] < 400


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_millions_of_empty_lines_take_little_memory(tmp_path):
    for name, start in ("csv", "time,price\n2024-01-12,1.5"), ("json", '{"time": 1, "symbol": "A", "price": 1.5}'):
        (tmp_path / name).write_text(start + "\n" * 5_000_000)
    assert [(ticks, peak < 400) for ticks, peak in outcomes_and_megabytes(tmp_path.iterdir())] == [("1", True)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_does_not_grow_with_a_file_in_time_order(tmp_path):
    for rows in 10**6, 6 * 10**6:
        times = pl.int_range(rows, eager=True) + 1_700_000_000_000
        pl.DataFrame({"time": times, "symbol": "A", "price": 1.5}).write_csv(tmp_path / str(rows))
    (_, small), (ticks, large) = outcomes_and_megabytes(sorted(tmp_path.iterdir()))
    assert ticks == "6000000"
    assert large - small < 80  # the extra ticks alone would take 200 MB
