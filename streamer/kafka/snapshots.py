"""
A task's state in its partition of the compacted state topic.

A snapshot is cut into chunks, which go out a few at a time among the ordinary commits, so that no reader waits for a
large transaction. Snapshots take turns in two slots of keys, and the manifest that names the slot goes last: a crash
half way leaves the former snapshot whole.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from streamer.errors import RefusedError
from streamer.kafka.clients import RECORD_BYTES
from streamer.kafka.topics import cannot_recover

FORMAT = 1
MANIFEST = "manifest"


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    slot: int
    checksums: list[int]  # CRC-32 of each chunk


def _key(slot: int, chunk: int) -> str:
    return f"{slot}.{chunk}"


def cut(parts: Iterable[memoryview], slot: int) -> Iterator[tuple[str, bytes]]:
    """The keys and values of the records that hold `parts` end to end."""
    checksums = []
    pieces = (part[start : start + RECORD_BYTES] for part in parts for start in range(0, len(part), RECORD_BYTES))
    for number, piece in enumerate(pieces):
        chunk = bytes(piece)
        checksums.append(zlib.crc32(chunk))
        yield _key(slot, number), chunk
    yield MANIFEST, msgspec.json.encode(Manifest(FORMAT, slot, checksums))


def join(records: Mapping[str, bytes], place: str) -> tuple[bytearray, int]:
    """The state and its slot, from the last value of each key. `place` names the partition in a refusal."""
    try:
        if (found := msgspec.json.decode(records[MANIFEST], type=_Versioned).format) != FORMAT:
            raise RefusedError(
                f"the snapshot in {place} has format {found}, and this version reads format {FORMAT}. "
                "Run the version that wrote it, or `regimed reset` to start afresh."
            )
        manifest = msgspec.json.decode(records[MANIFEST], type=Manifest)
    except (ValueError, RecursionError) as error:
        raise cannot_recover(f"the snapshot in {place} is corrupt: its manifest cannot be read") from error
    state = bytearray()
    for number, checksum in enumerate(manifest.checksums):
        chunk = records.get(_key(manifest.slot, number))
        if not chunk or zlib.crc32(chunk) != checksum:
            raise cannot_recover(f"the snapshot in {place} is corrupt: chunk {number} is missing or fails its checksum")
        state += chunk
    return state, manifest.slot
