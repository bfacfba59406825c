"""Kafka messages to ticks. Each message is read by itself, so the result does not depend on how they are batched."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, count
from typing import get_args

import msgspec
import numpy as np
import polars as pl

from streamer.feeds.decoded import Decoded, join
from streamer.feeds.mapped import Envelopes, Mapped, faults_as_rejects
from streamer.feeds.settings import Mapping, MessageSettings, Preset, steps
from streamer.feeds.shapes import Parsed, Shape
from streamer.patterns import as_regex

MAX_MESSAGE_BYTES = 4 * 2**20

# Spares a message that would be rejected, if it is blank, a bare word, or has the word as its type or first key.
_WORD = rb"(heartbeats?|ping|pong|ack|(un)?subscri\w+)"
_CHATTER = re.compile(
    rb'\s*("?%b"?\s*)?\Z|.{0,200}?("(type|event|op|method|channel)"\s*:\s*"%b"|\{\s*"%b"\s*:)' % (_WORD, _WORD, _WORD),
    re.IGNORECASE | re.DOTALL,
)


class Decoder:
    """Give each thread its own."""

    def __init__(self, settings: MessageSettings) -> None:
        self._kinds = [Mapped(mapping) for mapping in settings.mappings]
        tested = {steps(path): str | bool | int | float for kind in self._kinds for path in kind.mapping.where}
        self._selector = Shape(tested) if tested else None
        self._conditions = [_condition(mapping) for mapping in settings.mappings]
        self._paths = {path for mapping in settings.mappings for path in mapping.where}
        self._avro = None
        if settings.schema_registry:
            from streamer.feeds.avro import Avro

            self._avro = Avro(settings)

    def decode(
        self,
        values: Sequence[bytes | None],
        keys: Sequence[bytes | None],
        topic: str,
        timestamps: Sequence[int | None],
        origins: Sequence[int],
    ) -> Decoded:
        """
        Ticks and rejects in the order of their messages. `timestamps` are Kafka's, in milliseconds.

        `keys` and `timestamps` are read only by a mapping that names them. If a schema registry cannot be asked, this
        raises `RegistryUnavailableError`, an `OSError`, and the same batch can be tried again.
        """
        positions = pl.Series("origin", np.arange(len(values)))
        messages, faults = self._as_json(values)
        ticks, rejects = self._read(messages, positions, Envelopes(keys, topic, timestamps))
        if rejects.height:
            is_bad = [values[row] == b"" or not _CHATTER.match(messages[row]) for row in rejects["origin"]]
            rejects = rejects.filter(pl.Series(is_bad))
        if rejects.height or faults:
            rejects = pl.concat([rejects, faults_as_rejects(positions, faults)]).sort("origin", maintain_order=True)
        answered = np.zeros(len(values), np.bool_)
        answered[ticks["origin"].to_numpy()] = answered[rejects["origin"].to_numpy()] = True
        offsets = pl.Series("origin", origins, dtype=pl.Int64)
        return Decoded(_locate(ticks, offsets), _locate(rejects, offsets), skipped=len(values) - int(answered.sum()))

    def _read(
        self, messages: Sequence[bytes], positions: pl.Series, envelopes: Envelopes
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        if self._selector is None:
            return self._kinds[0].read(messages, positions, envelopes)
        parsed = self._selector.parse(messages)
        read = [
            kind.read(list(map(messages.__getitem__, chosen.to_list())), chosen, envelopes)
            for kind, chosen in zip(self._kinds, self._choose(parsed, positions), strict=True)
            if len(chosen)
        ]
        # Sound JSON of another shape is simply another kind of message.
        broken = {row: fault for row, fault in parsed.faults.items() if not isinstance(fault, msgspec.ValidationError)}
        ticks = join([ticks for ticks, _ in read]).sort("origin", maintain_order=True)
        return ticks, pl.concat([faults_as_rejects(positions, broken), *(rejects for _, rejects in read)])

    def _as_json(self, values: Sequence[bytes | None]) -> tuple[Sequence[bytes], dict[int, Exception]]:
        """A message that is absent or cannot be used becomes blank, which is skipped."""
        with suppress(TypeError):  # a tombstone has no length
            if self._avro is None and max(map(len, values), default=0) <= MAX_MESSAGE_BYTES:  # type: ignore[arg-type]
                return values, {}  # type: ignore[return-value]
        messages, faults = [], dict[int, Exception]()
        for position, value in enumerate(values):
            try:
                if value and len(value) > MAX_MESSAGE_BYTES:
                    raise ValueError(f"{len(value):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}")
                messages.append(self._avro.as_json(value) if value and self._avro else value or b"")
            except ValueError as fault:
                faults[position] = fault
                messages.append(b"")
        return messages, faults

    def _choose(self, parsed: Parsed, positions: pl.Series) -> list[pl.Series]:
        """For each kind, the positions of the messages that it is the first to match."""
        tested = {
            path: pl.Series(parsed.columns.get(steps(path), [None] * len(positions)), dtype=pl.String, strict=False)
            for path in self._paths
        }
        first = pl.coalesce(pl.when(condition).then(index) for index, condition in enumerate(self._conditions))
        kinds = pl.DataFrame({_column(path): values for path, values in tested.items()}).select(first).to_series()
        return [positions.filter(kinds == index) for index in range(len(self._kinds))]


def recognise(messages: Sequence[bytes | None]) -> Preset | None:
    """The preset that finds the most ticks in these messages, if any does."""
    found = {
        preset: decode_lines(Decoder(MessageSettings(preset=preset)), messages).ticks.height
        for preset in get_args(Preset)
    }
    best: Preset = max(found, key=found.__getitem__)
    return best if found[best] else None


def decode_lines(decoder: Decoder, lines: Sequence[bytes | None], first: int = 1, topic: str = "") -> Decoded:
    """Decode messages that did not come through Kafka, and so have no key or timestamp."""
    filled = list(filter(None, lines))  # an empty line would cost the parser an exception
    origins, nothing = list(compress(count(first), lines)), [None] * len(filled)
    ticks, rejects, skipped = decoder.decode(filled, nothing, topic, nothing, origins)
    return Decoded(ticks, rejects, skipped + len(lines) - len(filled))


def _column(path: str) -> str:
    return f"at {path}"  # polars would take some paths for patterns


def _condition(mapping: Mapping) -> pl.Expr:
    def as_text(value: str | bool | int) -> str:
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()

    wanted = {path: as_regex(map(as_text, values)) for path, values in mapping.where.items()}
    return pl.all_horizontal(True, *(pl.col(_column(path)).str.contains(regex) for path, regex in wanted.items()))


def _locate(frame: pl.DataFrame, offsets: pl.Series) -> pl.DataFrame:
    """Turn each origin from a position in the batch into its message's offset."""
    if frame.is_empty():
        return frame
    return frame.clone().replace_column(frame.get_column_index("origin"), offsets[frame["origin"]])
