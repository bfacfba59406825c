import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import RefusedError
from streamer.kafka import exchange, snapshots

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
