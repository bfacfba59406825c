"""Which partition a name belongs in."""

import zlib
from collections.abc import Collection
from functools import lru_cache

from aiokafka.partitioner import murmur2


@lru_cache(maxsize=1 << 17)
def _java_hash(name: str) -> int:
    return int(murmur2(name.encode())) & 0x7FFFFFFF


def _librdkafka_hash(name: str) -> int:
    return zlib.crc32(name.encode())


PARTITIONERS = (_java_hash, _librdkafka_hash)


def partition_of(name: str, partitions: int) -> int:
    """
    Where Kafka's Java client puts this key. Streams are owned by the same rule, so most feeds need no second hop.

    >>> partition_of("foobar", 1000)  # Kafka's own tests give its murmur2 as -790332482
    166
    """
    return _java_hash(name) % partitions


def explained_by(
    symbols: Collection[str], keys: Collection[bytes | None], partition: int, partitions: int
) -> list[bool]:
    """For each of the usual partitioners: did it put these symbols in this partition, by their keys?"""
    keyed = partitions == 1 or all(symbol.encode() in keys for symbol in symbols)
    return [keyed and all(hashed(symbol) % partitions == partition for symbol in symbols) for hashed in PARTITIONERS]
