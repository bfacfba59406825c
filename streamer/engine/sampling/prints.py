"""
The third stage: lone bad prints are set aside, and a one-sided quote is moved to where the middle would be.

A tick that jumps far beyond the lane's usual move is held. If the next tick is back where the price was, it was a bad
print. If not, the jump has lasted. A market can really crash one day and recover the next, so a jump that comes after
a long pause must be much larger to be doubted.
"""

import math

import numpy as np

from detectors.arrays import Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.sampling.events import BAD_PRINT, CLOSE, GOOD, NO_SIZE, REJECTED, emit
from streamer.engine.settings import HOUR

TAPE = np.dtype(
    [
        ("started", np.int64),
        ("held", np.int64),
        ("has_sizes", np.int64),
        ("time", np.int64),
        ("price", np.float64),
        ("spread", np.float64),
        ("moves", np.float64),  # how many are behind `usual_move`
        ("usual_move", np.float64),  # the mean size of the changes that are not zero
    ]
)

JUMP, JUMP_AFTER_PAUSE = 8.0, 25.0  # in usual moves
PAUSE = HOUR
FIRST_JUMP = 0.02  # of the price, until there is a usual move
BACK = 0.25  # of the jump: the next tick is back if it is this near the old price
MEMORY = 64


@compiled
def screen(tapes: Records, held: Records, needs_sizes: bool, ticks: Records, out: Records) -> int:
    """Gives the count in `out`."""
    count = 0
    for row in range(len(ticks)):
        tick = ticks[row]
        if tick.kind >= REJECTED:
            count = emit(out, count, tick, tick, tick.kind)
            continue
        tape, doubted = tapes[tick.lane], held[tick.lane]
        if tick.kind != GOOD:
            count = _obey(tape, doubted, tick, out, count)
            continue
        if needs_sizes and not tape.has_sizes:
            if math.isnan(tick.size):
                count = emit(out, count, tick, tick, NO_SIZE)
                continue
            tape.has_sizes = 1
        if tick.side and tape.spread < abs(tick.price):
            tick.price -= tick.side * tape.spread / 2
        if tape.held:
            if abs(tick.price - tape.price) <= BACK * abs(doubted.price - tape.price):
                count, tape.held = emit(out, count, doubted, tick, BAD_PRINT), 0
            else:
                count = _accept(tape, doubted, tick, out, count)
        if tape.started and abs(tick.price - tape.price) > _largest_move(tape, tick.time):
            held[tick.lane], tape.held = tick, 1
        else:
            count = _accept(tape, tick, tick, out, count)
    return count


@hot
def _obey(tape: Record, doubted: Record, command: Record, out: Records, count: int) -> int:
    if tape.held and command.kind == CLOSE:
        return count  # the bar's price is still in doubt
    if tape.held:
        count = _accept(tape, doubted, command, out, count)
    return emit(out, count, command, command, command.kind)


@hot
def _largest_move(tape: Record, time: int) -> float:
    if not tape.moves:
        return float(FIRST_JUMP * abs(tape.price))
    usual_moves = JUMP if time - tape.time < PAUSE else JUMP_AFTER_PAUSE
    if tape.moves < MEMORY:
        usual_moves += 50 / tape.moves  # a mean of few may be far too small
    return float(usual_moves * tape.usual_move)


@hot
def _accept(tape: Record, tick: Record, cause: Record, out: Records, count: int) -> int:
    move = abs(tick.price - tape.price)
    if tape.started and move > 1e-12 * abs(tick.price):
        move = min(move, 4 * JUMP * tape.usual_move) if tape.moves else move
        tape.moves = min(tape.moves + 1, MEMORY)
        tape.usual_move += (move - tape.usual_move) / tape.moves
    if not math.isnan(tick.spread):
        tape.spread = tick.spread
    tape.started, tape.held, tape.time, tape.price = 1, 0, tick.time, tick.price
    return emit(out, count, tick, cause, GOOD)
