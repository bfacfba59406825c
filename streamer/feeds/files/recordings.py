"""JSON files: recorded messages, one to a line, or flat objects that are the rows of a table."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec
import polars as pl

from streamer.errors import RefusedError
from streamer.feeds.decoded import Decoded
from streamer.feeds.decoder import Decoder, decode_lines, recognise
from streamer.feeds.files.names import is_known
from streamer.feeds.files.table import Piece, Table, blocks, open_text
from streamer.feeds.mapped import set_aside
from streamer.feeds.settings import FileOptions, MessageSettings
from streamer.feeds.shapes import Shape
from streamer.ticks import TICKS

MAX_ARRAY_CHARACTERS = 32 * 2**20
MAX_ARRAY_VALUES = 2_000_000
MAX_KEYS = 2000

_SAMPLE_LINES = 2000
_CELLS_AT_ONCE = 500_000
_KEY = re.compile(r'[^"\\\x00-\x1f]*')  # msgspec takes no other as a field's name
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


class Recording:
    def __init__(self, path: Path, settings: MessageSettings, notes: list[str]) -> None:
        self._path, self._decoder, self.notes = path, Decoder(settings), notes

    def __iter__(self) -> Iterator[tuple[Decoded, int, float]]:
        for lines, first, done in _lines(self._path):
            yield decode_lines(self._decoder, lines, first, self._path.stem), len(lines), done


def from_json(path: Path, messages: MessageSettings, options: FileOptions) -> Recording | Table:
    """The configured mapping is tried first, then the presets, and then the names that tables use."""
    sample = next(_lines(path))[0][:_SAMPLE_LINES]
    messages = MessageSettings(preset=messages.preset, mapping=messages.mapping)  # a file holds no Avro
    if messages != MessageSettings() and decode_lines(Decoder(messages), sample, topic=path.stem).ticks.height:
        return Recording(path, messages, [])
    names = list(dict.fromkeys(chain.from_iterable(map(_flat_keys, sample))))
    preset = recognise(sample)
    is_table = options != FileOptions() or any(is_known(name) and name not in (*TICKS, "type", "id") for name in names)
    if preset and not (preset == "native" and is_table):
        return Recording(path, MessageSettings(preset=preset), [f"read as {preset} messages"] * (preset != "native"))
    if not names:
        raise RefusedError(
            "it starts like JSON, but fits no preset and is no table. Describe its lines in [messages.mapping]"
        )
    if len(names) > MAX_KEYS:
        raise RefusedError(f"its objects have {len(names):,} keys, and the limit is {MAX_KEYS:,}. Write it as CSV")
    return Table(names, lambda wanted: _pieces(path, [names[position] for position in wanted]))


def _lines(path: Path, at_once: int = 50_000) -> Iterator[tuple[list[bytes], int, float]]:
    first = 1
    for lines, done in _elements(path) or ((block.encode().splitlines(), done) for block, done in blocks(path)):
        for start in range(0, len(lines), at_once):
            yield lines[start : start + at_once], first + start, done
        first += len(lines)


def _elements(path: Path) -> list[tuple[list[bytes], float]] | None:
    """The elements of a file that is one JSON array, which cannot be read in parts."""
    with open_text(path) as (text, _):
        if not re.match(r"\s*\[\s*\{", start := text.read(1000)):
            return None
        whole = start + text.read(MAX_ARRAY_CHARACTERS)
    if re.search(r"\] *\n *\[", whole):  # an array to each line
        return None
    if len(whole) > MAX_ARRAY_CHARACTERS or whole.count(",") > MAX_ARRAY_VALUES:
        raise RefusedError("it is too large to read as one JSON array. Write it as JSON Lines")
    try:
        return [(list(map(bytes, msgspec.json.decode(whole, type=list[msgspec.Raw]))), 1.0)]
    except (msgspec.DecodeError, RecursionError) as error:
        raise RefusedError(f"it is not a sound JSON array: {error}") from None


def _flat_keys(line: bytes) -> list[str]:
    try:
        members = _OBJECT.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return []
    return [key for key, value in members.items() if memoryview(value)[0] not in b"[{" and _KEY.fullmatch(key)]


def _pieces(path: Path, keys: Sequence[str]) -> Iterator[Piece]:
    shape = Shape({(key,): str | int | float | bool for key in keys})
    for lines, first, done in _lines(path, _CELLS_AT_ONCE // len(keys)):
        parsed = shape.parse([line if line.strip() else b"{}" for line in lines])
        cells = {"origin": pl.int_range(first, first + len(lines), eager=True)} | {
            str(index): pl.Series(parsed.columns.get((key,), [None] * len(lines)), dtype=pl.String, strict=False)
            for index, key in enumerate(keys)
        }
        cells, rejects = set_aside(cells, parsed.faults)
        origins = cells.pop("origin")
        yield Piece(list(cells.values()), origins, done, rejects)
