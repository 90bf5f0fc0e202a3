"""Lets threads share one kernel whose phases are too short to meet in Python between them.

Each thread draws numbered tickets. A phase is a run of `per_phase` tickets, which may start once
every earlier phase is finished. Nobody waits for a thread that holds no ticket, so any number of
threads, one included, gets through.
"""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from annealearn.aliases import Integers
from annealearn.compute.jit import inline
from annealearn.compute.simd import Pointer, atomic_add, atomic_read

_DRAWN, _FINISHED = 0, 16  # on different cache lines


def share(work: Callable[[Integers], None], pool: Executor, threads: int) -> None:
    """Run the kernel `work(counters)` on this thread and on `threads - 1` of the pool's."""
    counters = np.zeros(32, np.int64)
    helpers = [pool.submit(work, counters) for _ in range(threads - 1)]
    work(counters)
    for helper in helpers:
        helper.result()


@inline
def draw(counters: Pointer, per_phase: int, total: int) -> int:
    """The next ticket, once its phase may start, or -1 if none is left."""
    ticket: int = atomic_add(counters, _DRAWN, 1)
    if ticket >= total:
        return -1
    while atomic_read(counters, _FINISHED) < ticket - ticket % per_phase:
        pass
    return ticket


@inline
def finish(counters: Pointer) -> None:
    atomic_add(counters, _FINISHED, 1)
