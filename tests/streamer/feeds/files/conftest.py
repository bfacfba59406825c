import polars as pl
import pytest

from streamer.feeds.files.reader import read_files
from streamer.feeds.settings import FileOptions


@pytest.fixture
def read(tmp_path):
    def read(content, name="X.csv", messages=None, **options):
        path = tmp_path / name
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_files([path], FileOptions(**options), messages)

    return read
