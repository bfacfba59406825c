"""
JSON messages to columns, with no Python bytecode for each message.

The paths that are wanted become msgspec types, and `map` drives the decoder and then picks each field out.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import attrgetter
from typing import Annotated, Any

import msgspec

Route = tuple[str | int, ...]

# Python writes a bare NaN, which is not JSON, and some exchanges write "" for a number that is missing.
_LOOSE_VALUE = re.compile(rb'([:,\[]\s*)(NaN|-?Infinity|"")(?=\s*[,}\]])')
_ONLY_NULL = Annotated[str, msgspec.Meta(min_length=1, max_length=0)]  # plain None would swallow the text "null"
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


@dataclass(frozen=True)
class Parsed:
    """`columns` has a value for every message, None for those in `faults`. Routes never yet seen are left out."""

    columns: dict[Route, list[Any]]
    faults: dict[int, Exception]


class Shape:
    """
    Reads the values at some routes, each of a given type.

    Picking out a field costs time even when it is absent, and most feeds use few of those that they could. So the
    usual decoder insists that fields never yet seen are null, and the first message that differs widens it.
    """

    def __init__(self, types: dict[Route, Any]) -> None:
        self._types = types
        self._full = _decoder(types)
        self._blank = None if () in types else self._full.type()
        self._seen: set[Route] = set()
        self._usual = _decoder(dict.fromkeys(types, _ONLY_NULL))

    def parse(self, messages: Sequence[Any]) -> Parsed:
        rows: list[Any] = []
        faults: dict[int, Exception] = {}
        remaining = iter(messages)
        while len(rows) < len(messages):
            try:
                rows.extend(map(self._usual.decode, remaining))  # keeps what came before a fault, and goes on after it
            except _FAULTS:
                try:
                    rows.append(self._parse_unusual(messages[len(rows)]))
                except _FAULTS as fault:
                    faults[len(rows)] = fault.with_traceback(None)
                    rows.append(self._blank)
        return Parsed({route: _pick(rows, route) for route in self._types if route in self._seen}, faults)

    def _parse_unusual(self, message: Any) -> Any:
        try:
            row = self._full.decode(message)
        except msgspec.DecodeError:
            row = self._full.decode(_LOOSE_VALUE.sub(_tighten, bytes(message)))
        if new := {route for route in self._types.keys() - self._seen if _pick([row], route) != [None]}:
            self._seen |= new
            self._usual = _decoder(self._types | dict.fromkeys(self._types.keys() - self._seen, _ONLY_NULL))
        return row


def _tighten(found: re.Match[bytes]) -> bytes:
    return found[1] + (b"null" if found[2] == b'""' else b'"' + found[2] + b'"')


def _decoder(types: dict[Route, Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_type_of(types), strict=False)  # not strict: numbers may come as strings


def _type_of(types: dict[Route, Any]) -> Any:
    if () in types:
        return types[()]
    below: dict[str | int, dict[Route, Any]] = {}
    for route, kind in types.items():
        below.setdefault(route[0], {})[route[1:]] = kind
    indices = [step for step in below if isinstance(step, int)]
    fields: list[Any] = [
        (_attribute(step), _type_of(below[step]) | None if step in below else Any, None)
        for step in (range(max(indices) + 1) if indices else below)
    ]
    names = {_attribute(step): str(step) for step in below}
    return msgspec.defstruct("Message", fields, array_like=bool(indices), rename=names, gc=False)


def _attribute(step: str | int) -> str:
    return sys.intern(f"_{str(step).encode().hex()}")  # a JSON key can be any text, and an attribute cannot


def _pick(rows: Sequence[Any], route: Route) -> list[Any]:
    values: Iterable[Any] = map(attrgetter(_attribute(route[0])), rows) if route else rows
    for step in route[1:]:
        values = map(getattr, values, repeat(_attribute(step)), repeat(None))
    return list(values)
