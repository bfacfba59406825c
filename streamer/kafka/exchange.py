"""What tasks send one another through the exchange topic: ticks in columns, and how far each source is read."""

import io
from collections.abc import Iterator

import msgspec
import polars as pl

from streamer.kafka.clients import RECORD_BYTES
from streamer.kafka.merge import Mark
from streamer.kafka.topics import cannot_recover


class _Parcel(msgspec.Struct):
    marks: dict[str, Mark] = {}
    ticks: bytes = b""


def to_arrow(ticks: pl.DataFrame) -> bytes:
    return ticks.rechunk().write_ipc_stream(None, compression="zstd").getvalue()


def from_arrow(data: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(io.BytesIO(data))


def pack_ticks(ticks: pl.DataFrame) -> Iterator[bytes]:
    """In as many records as it takes."""
    data = to_arrow(ticks)
    if len(data) <= RECORD_BYTES or len(ticks) == 1:
        yield msgspec.msgpack.encode(_Parcel(ticks=data))
    else:
        yield from pack_ticks(ticks[: len(ticks) // 2])
        yield from pack_ticks(ticks[len(ticks) // 2 :])


def pack_marks(marks: dict[str, Mark]) -> bytes:
    """To be sent after the ticks that they cover."""
    return msgspec.msgpack.encode(_Parcel(marks=marks))


def unpack(value: bytes | None) -> tuple[dict[str, Mark], pl.DataFrame | None]:
    try:
        parcel = msgspec.msgpack.decode(value or b"", type=_Parcel)
        return parcel.marks, from_arrow(parcel.ticks) if parcel.ticks else None
    except (msgspec.DecodeError, pl.exceptions.PolarsError, OSError) as error:
        raise cannot_recover("the exchange topic holds a record that regimed did not write") from error
