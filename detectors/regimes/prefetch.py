"""Asks the processor for a stream's state ahead of its use. Thousands of streams do not fit in its caches."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import for_range_slice, get_or_insert_function

from detectors.compiled import hot, intrinsic
from detectors.regimes.layout import State
from detectors.regimes.settings import HISTORY

_CACHE_LINE = 64  # bytes
_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA = map(ir.IntType(32), (1, 3, 1))


@hot
def fetch_stream(state: State, slot: int, like: int) -> None:
    """What its next bar will touch. Its counters are not in the cache yet, so those of the stream `like` stand in."""
    row = state.head[like, 0].bars % HISTORY
    _fetch(state.head[slot])
    _fetch(state.history[slot, row])
    _fetch(state.stamps[slot, row : row + 1])
    _fetch(state.filters[slot])
    _fetch(state.gauges[slot])
    _fetch(state.moves[slot])
    _fetch(state.words[slot])
    _fetch(state.path[slot])
    _fetch(state.window[slot].steps)
    _fetch(state.window[slot].mmd)
    _fetch(state.witness[slot].evidence)


@intrinsic
def _fetch(_: Any, array: Any) -> Any:
    """All of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        fields = context.make_array(array)(context, builder, args[0])
        start, size = (
            builder.bitcast(fields.data, ir.IntType(8).as_pointer()),
            builder.mul(fields.nitems, fields.itemsize),
        )
        hints = _FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(hint.type for hint in hints)])
        request = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with for_range_slice(builder, size.type(0), size, size.type(_CACHE_LINE)) as (offset, _):
            builder.call(request, [builder.gep(start, [offset]), *hints])

    return types.void(array), emit
