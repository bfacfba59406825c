"""Which partition a name belongs in."""

import zlib
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import repeat

from aiokafka.partitioner import murmur2

_NAMES_REMEMBERED = 1 << 17


@lru_cache(_NAMES_REMEMBERED)
def partition_of(name: str, partitions: int) -> int:
    """
    Where Kafka's Java client puts this key. Streams are owned by the same rule, so most feeds need no second hop.

    >>> partition_of("foobar", 1000)  # Kafka's own tests give its murmur2 as -790332482
    166
    """
    return (int(murmur2(name.encode())) & 0x7FFFFFFF) % partitions


@lru_cache(_NAMES_REMEMBERED)
def _librdkafka_partition_of(name: str, partitions: int) -> int:
    return zlib.crc32(name.encode()) % partitions


PARTITIONERS = (partition_of, _librdkafka_partition_of)


def explained_by(symbols: Collection[str], keys: Iterable[bytes | None], partition: int, partitions: int) -> list[bool]:
    """For each of the usual partitioners: did it put these symbols in this partition, by their keys?"""
    keyed = partitions == 1 or set(keys).issuperset(map(str.encode, symbols))
    return [keyed and set(map(place, symbols, repeat(partitions))) <= {partition} for place in PARTITIONERS]
