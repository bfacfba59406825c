"""The one way that this project compiles a function."""

import hashlib
import inspect
import re
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic  # for what is written in LLVM's own terms

_OWN_IMPORT = re.compile(r"^from ((?:detectors|streamer)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Fused multiply-add only: the other fast-math flags would break NaN tests and reorder sums.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Division by zero gives inf or NaN."""
    return _cached(function, numba.njit(**_OPTIONS)(function))


def hot(function: Function) -> Function:
    """Like `compiled`, for an inner step that allocates and returns no array, and so need not count references."""
    return _cached(function, numba.njit(**_OPTIONS, _nrt=False, forceinline=True, no_cfunc_wrapper=True)(function))


def is_loaded(function: Callable[..., Any]) -> bool:
    """Whether a compiled function has run in this process, so that a call will not wait for the compiler."""
    return bool(function.signatures)  # type: ignore[attr-defined]


def _cached(function: Function, dispatcher: Any) -> Function:
    try:
        dispatcher._cache = _ImportAwareCache(function)
    except RuntimeError:  # numba has tried NUMBA_CACHE_DIR, the package's folder and the user's cache
        warnings.warn("compiled code cannot be kept, so every start is slow: set NUMBA_CACHE_DIR", stacklevel=1)
    return cast("Function", dispatcher)


class _ImportAwareCache(FunctionCache):  # type: ignore[misc]
    """numba watches only a function's own file, so an upgrade of a callee would leave stale machine code."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), _fingerprint(self._py_func.__module__)


@cache
def _fingerprint(name: str) -> str:
    """A hash of a module's source and, in turn, of the modules of ours that it imports."""
    source = Path(inspect.getfile(sys.modules[name])).read_text(encoding="utf-8")
    imported = set()
    for module, names in _OWN_IMPORT.findall(source):
        imported |= {module, *(f"{module}.{each}" for each in re.findall(r"\w+", names))}
    others = [_fingerprint(other) for other in sorted(imported & sys.modules.keys())]
    return hashlib.sha256("".join([source, *others]).encode()).hexdigest()
