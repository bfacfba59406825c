"""Moving numbers between flat arrays and the lanes, a square tile at a time: one by one costs more than using them."""

from detectors.arrays import Floats, Integers
from detectors.compiled import hot
from detectors.signatures.lanes import LANES, load, read, store, transpose, write


@hot
def collect(flat: Floats, count: int, rows: Floats) -> None:
    """Fill the lanes of `rows` with the successive runs of `count` floats in `flat`, then zeros to a tile's end."""
    for tile in range(0, count, LANES):
        for lane in range(LANES):
            at = lane * count + tile
            store(rows, tile + lane, read(flat, at, min(count - tile, len(flat) - at)))
        transpose(rows, tile)


@hot
def collect_steps(points: Floats, channels: int, firsts: Integers, stops: Integers, rows: Floats) -> None:
    """Fill each lane of `rows` with the steps from the flat `points[first:stop]`, then zeros to a tile's end."""
    for tile in range(0, len(rows), LANES):
        for lane in range(len(firsts)):
            at = firsts[lane] + tile
            count = stops[lane] - channels - at
            store(rows, tile + lane, read(points, at + channels, count) - read(points, at, count))
        transpose(rows, tile)


@hot
def spread(rows: Floats, count: int, out: Floats, firsts: Integers) -> None:
    """Copy each lane's first `count` rows to the flat `out`, from its `first` on. This scrambles their tiles."""
    for tile in range(0, count, LANES):
        transpose(rows, tile)
        for lane in range(len(firsts)):
            write(out, firsts[lane] + tile, count - tile, load(rows, tile + lane))


@hot
def whole_tiles(count: int) -> int:
    """`count` rounded up to whole tiles."""
    return -(-count // LANES) * LANES
