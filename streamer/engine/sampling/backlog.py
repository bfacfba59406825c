"""The queues in which members' slices wait for slower members: linked lists in one pool that all baskets share."""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Integers, Record, Records
from detectors.compiled import compiled, hot
from streamer.engine.sampling.events import BAR

QUEUE = [("front", np.int64), ("back", np.int64), ("queued", np.int64)]


class Pool(NamedTuple):
    """Place 0 holds no slice: its link leads to the first free place."""

    slices: Records
    links: Integers


class Backlog:
    """Owns the pool. The queues themselves are records with the fields of `QUEUE`, in the streams' state."""

    def __init__(self) -> None:
        self._pool = Pool(np.zeros(1, BAR), np.ones(1, np.int64))

    def with_room(self, queues: Records, more: int) -> Pool:
        """The free list ends at the pool's length, and so runs on into any places added."""
        size, needed = len(self._pool.links), int(queues["queued"].sum()) + more + 1
        if needed > size:
            places = max(needed, size * 3 // 2)
            larger = Pool(np.zeros(places, BAR), np.arange(1, places + 1))
            larger.slices[:size], larger.links[:size] = self._pool
            self._pool = larger
        return self._pool

    def listed(self, queues: Records) -> Records:
        """The waiting slices, queue after queue."""
        slices = np.empty(queues["queued"].sum(), BAR)
        _list(self._pool, queues.ravel(), slices)
        return slices

    def refill(self, queues: Records, slices: Records) -> None:
        """The reverse of `listed`, for restored queues, of which only the length holds."""
        _refill(self.with_room(queues, 0), queues.ravel(), slices)


@hot
def push(pool: Pool, queue: Record, piece: Record) -> None:
    place = pool.links[0]
    pool.links[0] = pool.links[place]
    pool.slices[place] = piece
    if queue.queued:
        pool.links[queue.back] = place
    else:
        queue.front = place
    queue.back = place
    queue.queued += 1


@hot
def drop_front(pool: Pool, queue: Record) -> None:
    place = queue.front
    queue.front = pool.links[place]
    queue.queued -= 1
    pool.links[place] = pool.links[0]
    pool.links[0] = place


@compiled
def _list(pool: Pool, queues: Records, out: Records) -> None:
    count = 0
    for queue in queues:
        place = queue.front
        for _ in range(queue.queued):
            out[count] = pool.slices[place]
            count, place = count + 1, pool.links[place]


@compiled
def _refill(pool: Pool, queues: Records, slices: Records) -> None:
    count = 0
    for queue in queues:
        length, queue.queued = queue.queued, 0
        for _ in range(length):
            push(pool, queue, slices[count])
            count += 1
