import os
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.config import load_config
from streamer.errors import RefusedError
from streamer.kafka import exchange, snapshots
from streamer.kafka.journal import Read, Step
from streamer.kafka.pipeline import Pipeline
from streamer.kafka.reader import Batch
from streamer.kafka.topics import Layout
from streamer.records import Output
from streamer.references import load_references

STATE = os.urandom(1_200_000)
RECORDS = dict(snapshots.cut([memoryview(STATE[:10]), memoryview(STATE[10:])], slot=1))


def test_chunks_are_under_512_kib_and_the_manifest_is_last():
    assert max(map(len, RECORDS.values())) < 512 << 10
    assert list(RECORDS)[-1] == snapshots.MANIFEST
    assert snapshots.join(RECORDS, "here") == (STATE, 1)


def test_a_snapshot_that_was_cut_short_leaves_the_former_one_whole():
    *chunks, _ = snapshots.cut([memoryview(bytes(2_000_000))], slot=0)
    assert snapshots.join(RECORDS | dict(chunks), "here") == (STATE, 1)


@given(st.sampled_from(list(RECORDS)), st.binary() | st.just(b"[" * 100_000))
def test_junk_in_any_record_is_refused_with_the_way_out(key, junk):
    with pytest.raises(RefusedError, match=r"corrupt.*regimed reset"):
        snapshots.join(RECORDS | {key: junk}, "here")


def test_a_later_format_is_refused_by_its_number():
    with pytest.raises(RefusedError, match="format 2"):
        snapshots.join({snapshots.MANIFEST: b'{"format": 2, "anything": []}'}, "here")


@given(st.binary().filter(lambda junk: not junk.startswith((b"\x80", b"\x81"))))
def test_junk_in_the_exchange_topic_is_refused(junk):
    with pytest.raises(RefusedError):
        exchange.unpack(junk)


def test_a_saved_sample_of_format_1_is_restored_and_its_held_ticks_are_scored():
    """The records of a task that had read four unkeyed ticks, and was holding them for its other partition."""
    records = msgspec.msgpack.decode(Path(__file__).with_name("format-1.msgpack").read_bytes())
    config = load_config()
    pipeline = Pipeline(0, Layout(1, {"ticks": 2}), config, load_references(config))
    assert pipeline.restore(snapshots.join(records, "here")[0]) == 12
    assert (pipeline.steps, pipeline.positions) == (7, {("ticks", 0): 4, ("ticks", 1): 9})

    read_to_the_end = [Batch(Read(*source, end, 3_000, 3_000), []) for source, end in pipeline.positions.items()]
    outputs = pipeline.take(Step(7, patience=2_000), read_to_the_end).outputs
    assert Output.concat([*outputs, pipeline.engine.finish()]).scores["price"].to_list() == [
        100,
        100.01,
        100.02,
        100.03,
    ]
