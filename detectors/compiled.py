"""The one way that this project compiles a function."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
Record = Any  # one element of a structured array: compiled code reads its fields as attributes

Function = TypeVar("Function", bound=Callable[..., Any])

intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic  # for what is written in LLVM's own terms

_OWN_PACKAGES = ("detectors.", "streamer.")
# Fused multiply-add only: the other fast-math flags would break NaN tests and reorder sums.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Division by zero gives inf or NaN."""
    return _cached(function, numba.njit(**_OPTIONS)(function))


def hot(function: Function) -> Function:
    """Like `compiled`, for an inner step that allocates and returns no array, and so need not count references."""
    return _cached(function, numba.njit(**_OPTIONS, _nrt=False, forceinline=True, no_cfunc_wrapper=True)(function))


def _cached(function: Function, dispatcher: Any) -> Function:
    dispatcher._cache = _ImportAwareCache(function)
    return cast("Function", dispatcher)


class _ImportAwareCache(FunctionCache):  # type: ignore[misc]
    """numba watches only a function's own file, so an upgrade of a callee would leave stale machine code."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), _fingerprint(self._py_func.__module__)


@cache
def _fingerprint(name: str) -> str:
    """A hash of a module's source and, in turn, of the modules of ours that it imports."""
    source = Path(inspect.getfile(sys.modules[name])).read_bytes()
    imported = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_OWN_PACKAGES):
            imported |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    others = [_fingerprint(other) for other in sorted(imported & sys.modules.keys())]
    return hashlib.sha256(source + "".join(others).encode()).hexdigest()
