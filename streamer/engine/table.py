"""The state of many streams: arrays with a slot for each, in which all zeros is a new stream."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detectors.arrays import Flags, Integers
from streamer.engine.columns import Index

State = TypeVar("State", bound=tuple[Any, ...])
Arrays = dict[str, NDArray[Any]]


class Saved(NamedTuple):
    """A table's used slots, and the settings under which they were learned."""

    names: list[str]
    settings: dict[str, str]
    own_settings: list[dict[str, str]]
    arrays: Arrays


class Table(Generic[State]):
    """`blank` makes a named tuple of arrays, or of such tuples. A stream is restored only under equal settings."""

    def __init__(
        self,
        blank: Callable[[int], State],
        settings: Mapping[str, object],
        own_settings: Callable[[str], Mapping[str, object]] = lambda _: {},
    ) -> None:
        self.state = blank(0)
        self.slots: dict[str, int] = {}
        self._blank, self._settings, self._own_settings = blank, _as_text(settings), own_settings
        self._own: dict[str, dict[str, str]] = {}
        self._names: list[str | None] = []
        self._free: list[int] = []
        self._reindex()

    def find(self, names: pl.Series) -> Integers:
        """Each name's slot, or -1."""
        return self._index.find(names)

    def place(self, names: pl.Series) -> Integers:
        """Each name's slot, after adding those that have none."""
        slots = self.find(names)
        if (slots < 0).any():
            self.add(names.filter(slots < 0).unique(maintain_order=True).to_list())
            slots = self.find(names)
        return slots

    def add(self, names: Sequence[str]) -> None:
        """Give slots to new streams. This may replace `state`."""
        if len(names) > len(self._free):
            self._grow(max(len(self.slots) + len(names), len(self._names) * 3 // 2))
        for name in names:
            self.slots[name] = slot = self._free.pop()
            self._names[slot], self._own[name] = name, _as_text(self._own_settings(name))
        self._reindex()

    def release(self, names: Iterable[str]) -> None:
        if slots := [self.slots.pop(name) for name in names if name in self.slots]:
            for _, array in _arrays(self.state):
                array[slots] = np.zeros((), array.dtype)
            for slot in slots:
                del self._own[str(self._names[slot])]
                self._names[slot] = None
            self._free += slots
            self._reindex()

    def save(self) -> Saved:
        """The arrays may be views of the state."""
        slots = sorted(self.slots.values())
        names = [name for name in self._names if name is not None]
        used = slice(len(slots)) if not slots or slots[-1] < len(slots) else slots
        arrays = {key: array[used] for key, array in _arrays(self.state)}
        return Saved(names, self._settings, [self._own[name] for name in names], arrays)

    def load(self, saved: Saved) -> dict[str, str]:
        """Fill an empty table. Gives the streams that were left out, and why."""
        reasons = {
            name: _difference(saved.settings | own, self._settings | _as_text(self._own_settings(name)))
            for name, own in zip(saved.names, saved.own_settings, strict=True)
        }
        kept = np.array([not reason for reason in reasons.values()], np.bool_)
        if kept.any():
            self.add([name for name, reason in reasons.items() if not reason])
            self._fill(saved.arrays, kept)
        return {name: reason for name, reason in reasons.items() if reason}

    def _fill(self, arrays: Arrays, kept: Flags) -> None:
        for key, array in _arrays(self.state):
            rows = arrays[key].view(array.dtype).reshape(len(kept), *array.shape[1:])
            array[: kept.sum()] = rows if kept.all() else rows[kept]

    def layout(self) -> str:
        """What saved bytes must agree with to be read as this state."""
        return str([(key, array.dtype.descr, array.shape[1:]) for key, array in _arrays(self.state)])

    def sizes(self, slots: int) -> dict[str, int]:
        """The bytes of each array, for that many streams."""
        return {key: slots * array.itemsize * math.prod(array.shape[1:]) for key, array in _arrays(self.state)}

    def _grow(self, capacity: int) -> None:
        larger, size = self._blank(capacity), len(self._names)
        for (_, old), (_, new) in zip(_arrays(self.state), _arrays(larger), strict=True):
            new[:size].view(np.uint8)[...] = old.view(np.uint8)
        self.state = larger
        self._free[:0] = range(capacity - 1, size - 1, -1)
        self._names += [None] * (capacity - size)

    def _reindex(self) -> None:
        self._index = Index(self.slots)
        self.names = pl.Series("stream", self._names, pl.String)  # by slot


def _arrays(state: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for key, value in state._asdict().items():
        if isinstance(value, tuple):
            yield from _arrays(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def _as_text(settings: Mapping[str, object]) -> dict[str, str]:
    return {key: json.dumps(value, default=str) for key, value in settings.items()}


def _difference(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    changed = [key for key in sorted({*before, *now}) if before.get(key) != now.get(key)]
    return f"{', '.join(changed)} changed" if changed else ""
