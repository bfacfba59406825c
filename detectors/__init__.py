"""Regime detection, signatures and online models: numbers in, numbers out.

Names are imported on first use, so that a program pays only for what it takes.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "RegimeDetector": "regimes.detector",
    "signature": "signatures.truncated",
    "signature_kernel": "signatures.kernel",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
