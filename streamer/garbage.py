"""Python's search for garbage, which by default takes a third of a start and of a compilation."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Imports and the compiler make objects that last, and a poll thousands that die at once. Few form cycles."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # or the interpreter would search once more, on its way out
