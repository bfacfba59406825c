"""Prints every speed benchmark beside its peer, and exits with 1 if a mark is missed.

python -m benchmarks [signatures detector ...]
"""

import subprocess
import sys
from importlib import import_module

from benchmarks.harness import Row

TOPICS = ("signatures", "detector", "feeds", "engine", "replay", "surfaces", "forecasts", "watch", "daemon")


def _duration(seconds: float) -> str:
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= pair[1])
    return f"{seconds / (size or 1e-9):.3g} {unit}"


def _show(row: Row) -> bool:
    missed = row.mark is not None and row.speedup is not None and row.speedup < row.mark
    peer = "" if row.peer_seconds is None else f"{row.peer}: {_duration(row.peer_seconds)}"
    speedup, mark = ("" if ratio is None else f"{ratio:.3g}×" for ratio in (row.speedup, row.mark))
    print(f"| {row.job} | {_duration(row.seconds)} | {peer} | {speedup} | {mark}{' missed' * missed} |", flush=True)
    return missed


def main(topics: list[str]) -> bool:
    if len(topics) == 1:
        return any([_show(row) for row in import_module(f"benchmarks.{topics[0]}").rows()])  # noqa: C419
    print("| Job | regimed | Peer | Speed-up | Mark |\n|---|--:|--:|--:|--:|", flush=True)
    # A process each, so that one peer's threads and memory do not weigh on the next.
    codes = [subprocess.call([sys.executable, "-m", "benchmarks", topic]) for topic in topics or TOPICS]
    return any(codes)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
