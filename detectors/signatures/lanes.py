"""A vector of `LANES` floats for compiled code, with `+`, `-`, `*` and `/`.

The kernel's recurrence is serial within a pair of paths, so the pairs go side by side in the lanes. An explicit vector
stays in registers through a whole grid cell, which numba's loop vectoriser does not manage. LLVM splits it into
whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, overload, register_model

from detectors.arrays import Floats
from detectors.compiled import compiled, hot, intrinsic

LANES = 16
Lanes = Any
Four = tuple[Lanes, Lanes, Lanes, Lanes]  # about as many as stay in registers through a loop

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """numba's name for the vector. A class of its own, so that cached code can find it again."""


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _as_vector(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _row_pointer(context: Any, builder: Any, kind: Any, rows: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, rows).data
    return builder.bitcast(builder.gep(data, [builder.mul(index, index.type(LANES))]), _FLOATS.as_pointer())


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, args: _as_vector(builder, args[0])


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    """Row `index` of a C-ordered float array of shape (..., LANES), counting through the leading axes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, rows, *args), align=8)

    return _LANES(rows, types.intp), emit


@intrinsic
def store(_: Any, rows: Any, index: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_pointer(context, builder, rows, *args[:2]), align=8)

    return types.void(rows, types.intp, _LANES), emit


@intrinsic
def entry(_: Any, rows: Any, index: Any) -> Any:
    """`load`, but a float from a flat array. Code written with it serves one path or `LANES` of them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_entry_pointer(context, builder, rows, *args), align=8)

    return (types.float64 if rows.ndim == 1 else _LANES)(rows, types.intp), emit


@intrinsic
def put(_: Any, rows: Any, index: Any, value: Any) -> Any:
    """The reverse of `entry`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _entry_pointer(context, builder, rows, *args[:2]), align=8)

    return types.void(rows, types.intp, value), emit


def _entry_pointer(context: Any, builder: Any, kind: Any, rows: Any, index: Any) -> Any:
    if kind.ndim > 1:
        return _row_pointer(context, builder, kind, rows, index)
    return builder.gep(context.make_array(kind)(context, builder, rows).data, [index])


@intrinsic
def read(_: Any, flat: Any, index: Any, count: Any) -> Any:
    """Up to `count` floats from `index` on, then zeros. Memory past them is not touched."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _masked(builder, "load", _FLOATS, *_stretch(context, builder, flat, *args), _FLOATS(None))

    return _LANES(flat, types.intp, types.intp), emit


@intrinsic
def write(_: Any, flat: Any, index: Any, count: Any, value: Any) -> Any:
    """The reverse of `read`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _masked(builder, "store", ir.VoidType(), args[3], *_stretch(context, builder, flat, *args[:3]))

    return types.void(flat, types.intp, types.intp, _LANES), emit


def _stretch(context: Any, builder: Any, kind: Any, flat: Any, index: Any, count: Any) -> tuple[Any, Any, Any]:
    """The address, alignment and mask that LLVM's masked load and store take."""
    counts = builder.bitcast(_as_vector(builder, builder.bitcast(count, ir.DoubleType())), _INTEGERS)
    mask = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), counts)
    return _entry_pointer(context, builder, kind, flat, index), ir.IntType(32)(8), mask


def _masked(builder: Any, action: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, kind, f"llvm.masked.{action}.v{LANES}f64.p0"), args)


@intrinsic
def transpose(_: Any, rows: Any, first: Any) -> Any:
    """Transpose the `LANES` rows from `first` on, in place."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        top, half = _row_pointer(context, builder, rows, *args), LANES // 2
        places = [builder.gep(top, [ir.IntType(32)(row)]) for row in range(LANES)]
        tile = [builder.load(place, align=8) for place in places]
        zips = [_INDICES([start + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for start in (0, half)]
        for _ in range(half.bit_length()):  # each perfect shuffle trades one bit of the row for one of the lane
            tile = [builder.shuffle_vector(tile[row], tile[row + half], order) for row in range(half) for order in zips]
        for place, row in zip(places, tile, strict=True):
            builder.store(row, place, align=8)

    return types.void(rows, types.intp), emit


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two vectors, or on a vector and a float."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def spread(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *(_as_vector(builder, arg) for arg in args))

        return _LANES(*(kind if kind == _LANES else types.float64 for kind in (left, right))), spread

    return apply


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _lanewise(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"]))
    overload(symbol)(lambda left, right: (lambda left, right: apply(left, right)) if _LANES in (left, right) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

at_least = _lanewise(lambda builder, value, low: builder.select(builder.fcmp_ordered(">", value, low), value, low))
at_most = _lanewise(lambda builder, value, high: builder.select(builder.fcmp_ordered("<", value, high), value, high))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, width = args[0], LANES
        while width := width // 2:
            others = ir.VectorType(ir.IntType(32), LANES)([lane ^ width for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, others))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_LANES), emit


def _add_to_exponent(builder: Any, value: Any, low_bits: Any) -> Any:
    shifted = builder.shl(builder.bitcast(low_bits, _INTEGERS), _INTEGERS([52] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), shifted), _FLOATS)


_times_power_of_two = _lanewise(_add_to_exponent)

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
# 2^x on [-1/2, 1/2] to 2e-14, highest power first.
_EXP2 = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 9, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial).coef[::-1]
)


@hot
def exp2(power: Lanes) -> Lanes:
    """2 to a power below 1,000. The C library's version would be called lane by lane."""
    power = at_least(power, -1000.0)
    rounded = power + _ROUNDER
    fraction = power - (rounded - _ROUNDER)
    value = splat(_EXP2[0])
    for coefficient in _EXP2[1:]:
        value = value * fraction + coefficient
    return _times_power_of_two(value, rounded)


@intrinsic
def _split_exponent(_: Any, value: Any) -> Any:
    """A positive value as (exponent, mantissa), the mantissa between 1/√2 and √2."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, shift = builder.bitcast(args[0], _INTEGERS), _INTEGERS([52] * LANES)
        exponent = builder.ashr(builder.sub(bits, builder.bitcast(_FLOATS([0.5**0.5] * LANES), _INTEGERS)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        return context.make_tuple(builder, signature.return_type, [builder.sitofp(exponent, _FLOATS), mantissa])

    return types.UniTuple(_LANES, 2)(_LANES), emit


_ARTANH = tuple(2 / math.log(2) / power for power in range(11, 0, -2))


@hot
def log2(value: Lanes) -> Lanes:
    """The logarithm of a positive value, to 3e-11."""
    exponent, mantissa = _split_exponent(value)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = splat(_ARTANH[0])
    for coefficient in _ARTANH[1:]:
        series = series * (ratio * ratio) + coefficient
    return exponent + ratio * series


@hot
def load_four(rows: Floats, first: int, gap: int) -> Four:
    return load(rows, first), load(rows, first + gap), load(rows, first + 2 * gap), load(rows, first + 3 * gap)


@hot
def store_four(rows: Floats, first: int, values: Four) -> None:
    store(rows, first, values[0])
    store(rows, first + 1, values[1])
    store(rows, first + 2, values[2])
    store(rows, first + 3, values[3])


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line: a vector that straddles two lines loads at half speed."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size].reshape(shape)


@compiled
def lane_rows(count: int) -> Floats:
    """`aligned_zeros(count, LANES)` for compiled code."""
    spare = np.zeros(count * LANES + 8)
    start = -np.int64(spare.ctypes.data) % 64 // 8
    return spare[start : start + count * LANES].reshape(count, LANES)
