"""Prints every speed benchmark beside its peer, and exits with 1 if a mark is missed.

python -m benchmarks [signatures detector ...]
"""

import subprocess
import sys
from importlib import import_module

from benchmarks.harness import Row

TOPICS = (
    *("signatures", "detector", "daemon", "replay", "engine", "starts"),
    *("features", "feeds", "surfaces", "forecasts", "watch"),
)


def _show(row: Row) -> bool:
    print(row, flush=True)
    return row.is_missed


def main(topics: list[str]) -> bool:
    if len(topics) == 1:
        return any([_show(row) for row in import_module(f"benchmarks.{topics[0]}").rows()])  # noqa: C419
    print("| Job | regimed | Peer | Gain | Mark |\n|---|--:|--:|--:|--:|", flush=True)
    # A process each, so that one peer's threads and memory do not weigh on the next.
    codes = [subprocess.call([sys.executable, "-m", "benchmarks", topic]) for topic in topics or TOPICS]
    return any(codes)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
