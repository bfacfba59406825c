"""Writes the sample of the current snapshot format: `python -m tests.streamer.engine.format_sample`.

A sample, once released, is never rewritten. If it no longer opens, raise `snapshots.FORMAT` and add a new one.
"""

from pathlib import Path

from streamer.engine.snapshots import FORMAT
from tests.streamer.engine.markets import Desk, merged, stormy

TABLES = {"baskets": {"pair": ["A", "B"]}}
MARKET = merged(stormy(300), stormy(300, 1, "B"))
SAVED_AFTER = 602  # ticks


def path(version):
    return Path(__file__).with_name(f"format-{version}.snapshot")


if __name__ == "__main__":
    desk = Desk(**TABLES)
    desk.send(MARKET[:SAVED_AFTER])
    path(FORMAT).write_bytes(desk.engine.snapshot())
