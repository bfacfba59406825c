"""Oversized messages, snapshots and settings, read by a process that may not take more than 1 GiB."""

import os
import struct
import subprocess
import sys
import zlib

import cramjam
import msgspec
import pytest

from tests.streamer.engine.markets import Desk, steady

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

CAPPED = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from streamer.config import load_config
from streamer.engine.engine import Engine
from streamer.errors import RefusedError
from streamer.feeds.decoder import Decoder, decode_lines

for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        if path.suffix == ".toml":
            load_config(path)
        elif path.suffix == ".snapshot":
            Engine.restore(load_config(), path.read_bytes())
        else:
            decoder = Decoder(load_config(messages={"preset": path.suffix[1:]}).messages)
            ticks, rejects, _ = decode_lines(decoder, [path.read_bytes()] * 10)
            print(path.name, "rejected" if (len(ticks), len(rejects)) == (0, 10) else "read")
    except RefusedError:
        print(path.name, "rejected")
"""


def zeros(gigabytes):
    return bytes(cramjam.zstd.compress(bytes(10**7))) * 100 * gigabytes


def snapshot(header, *blocks):
    body = b"".join([struct.pack("<Q", len(header)), header, *blocks])
    return b"regimed\n" + struct.pack("<II", 1, zlib.crc32(body)) + body


def with_huge_array():
    desk = Desk()
    desk.send(steady(2))
    saved = desk.engine.snapshot()
    entries = msgspec.json.decode(cramjam.zstd.decompress(saved[24 : 24 + struct.unpack_from("<Q", saved, 16)[0]]))
    entries["symbols"]["sizes"] = {"sampling.signed": len(zeros(5))}
    return snapshot(bytes(cramjam.zstd.compress(msgspec.json.encode(entries))), zeros(5))


def test_oversized_and_nested_input_is_refused_under_the_cap(tmp_path):
    inputs = {
        "large.native": b'{"time": 1, "price": 1, "symbol": "A"}' + b" " * 50_000_000,
        "nested.native": b'{"time": 1, "price": 1, "symbol": "A", "more": ' + b"[" * 10**6 + b"]" * 10**6 + b"}",
        "nested.binance": b'{"data":' * 400_000,
        "many.okx": b'{"arg": {"channel": "trades"}, "data": [' + b"{}," * 10**6 + b"{}]}",
        "header.snapshot": snapshot(zeros(5)),
        "array.snapshot": with_huge_array(),
        "large.toml": b"#" * 50_000_000,
        "nested.toml": b"a = " + b"[" * 10**6,
        "dotted.toml": b"a." * 10**6 + b"a = 1",
    }
    for name, content in inputs.items():
        (tmp_path / name).write_bytes(content)
    threads = {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"}  # each one's stack counts towards the cap
    command = [sys.executable, "-c", CAPPED, tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | threads)
    assert output.stdout.splitlines() == [f"{name} rejected" for name in sorted(inputs)]
