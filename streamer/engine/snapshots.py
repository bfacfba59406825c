"""A snapshot is a preamble, a JSON header, and each array's bytes under Zstandard. A checksum covers it all."""

import struct
import zlib
from collections.abc import Mapping
from typing import Any

import cramjam
import msgspec
import numpy as np

from streamer.engine.table import Saved, Table
from streamer.errors import RefusedError

FORMAT = 1

_MAGIC = b"regimed\n"
_PREAMBLE = struct.Struct("<8sII")  # magic, format, CRC-32 of what follows
_LENGTH = struct.Struct("<Q")
_LEAST_ROOM, _MOST_GROWTH = 64 << 20, 50
_WAY_OUT = "`regimed reset` starts the state afresh"


class _Entry(msgspec.Struct):
    names: list[str]
    settings: dict[str, str]
    own_settings: list[dict[str, str]]
    layout: int
    sizes: dict[str, int]  # of each array, compressed


def write(tables: Mapping[str, Table[Any]]) -> bytes:
    entries: dict[str, _Entry] = {}
    blocks: list[bytes] = []
    for key, table in tables.items():
        if table.slots:
            saved = table.save()
            packed = {name: _compress(array) for name, array in saved.arrays.items()}
            sizes = {name: len(block) for name, block in packed.items()}
            entries[key] = _Entry(saved.names, saved.settings, saved.own_settings, _layout(table), sizes)
            blocks += packed.values()
    header = _compress(np.frombuffer(msgspec.json.encode(entries), np.uint8))
    body = b"".join([_LENGTH.pack(len(header)), header, *blocks])
    return _PREAMBLE.pack(_MAGIC, FORMAT, zlib.crc32(body)) + body


def read(snapshot: bytes | memoryview, tables: Mapping[str, Table[Any]]) -> dict[str, str]:
    """Fill empty tables. Gives the streams whose state no longer fits the settings, and why."""
    body = _verified(memoryview(snapshot))
    try:
        return _load(body, tables)
    except (cramjam.DecompressionError, struct.error, ValueError, KeyError) as error:
        raise RefusedError(f"the snapshot is corrupt ({error}); {_WAY_OUT}") from None


def _verified(snapshot: memoryview) -> memoryview:
    if len(snapshot) < _PREAMBLE.size or snapshot[: len(_MAGIC)] != _MAGIC:
        raise RefusedError(f"the snapshot is corrupt (it does not begin like one); {_WAY_OUT}")
    _, version, checksum = _PREAMBLE.unpack_from(snapshot)
    if version != FORMAT:
        raise RefusedError(
            f"the snapshot has format {version} and this release reads format {FORMAT}: "
            f"run the release that wrote it, or {_WAY_OUT}"
        )
    body = snapshot[_PREAMBLE.size :]
    if zlib.crc32(body) != checksum:
        raise RefusedError(f"the snapshot is corrupt (its checksum fails); {_WAY_OUT}")
    return body


def _load(body: memoryview, tables: Mapping[str, Table[Any]]) -> dict[str, str]:
    position = _LENGTH.size + _LENGTH.unpack_from(body)[0]
    entries = msgspec.json.decode(_expand(body[_LENGTH.size : position]).data, type=dict[str, _Entry])
    restarted: dict[str, str] = {}
    for key, entry in entries.items():
        blocks = {}
        for name, size in entry.sizes.items():
            blocks[name] = body[position : position + size]
            position += size
        if (table := tables.get(key)) is None:
            restarted |= dict.fromkeys(entry.names, "its definition changed or is gone")
            continue
        is_wanted = entry.settings == table.save().settings
        if is_wanted and entry.layout != _layout(table):
            raise RefusedError(f"the snapshot's {key} were saved by a release with other state; {_WAY_OUT}")
        sizes = table.sizes(len(entry.names))
        arrays = {name: _expand(block, sizes.get(name)) for name, block in blocks.items() if is_wanted}
        restarted |= table.load(Saved(entry.names, entry.settings, entry.own_settings, arrays))
    return restarted


def _layout(table: Table[Any]) -> int:
    return zlib.crc32(table.layout().encode())


def _compress(array: np.typing.NDArray[Any]) -> bytes:
    return bytes(cramjam.zstd.compress(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, level=1))


def _expand(block: memoryview, size: int | None = None) -> np.typing.NDArray[np.uint8]:
    """Fails if there is more than `size`. Without one, the block is no run of zeros and cannot grow as they do."""
    room = np.empty(_LEAST_ROOM + _MOST_GROWTH * len(block) if size is None else size, np.uint8)
    return room[: cramjam.zstd.decompress_into(block, room.data)]
