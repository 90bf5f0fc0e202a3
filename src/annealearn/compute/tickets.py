"""Lets threads share one kernel whose phases are too short to meet in Python between them.

A phase has `parts` numbered tickets, which may be drawn once every earlier phase is finished. Each
thread tries its own part first, whose data is in its cache, and then any that is left. A waiting
thread holds no ticket, so on a busy machine whichever thread is running carries on alone.
"""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from annealearn.aliases import Integers
from annealearn.compute.atomics import atomic_add, atomic_read, atomic_replace, yield_processor
from annealearn.compute.jit import inline
from annealearn.compute.simd import Pointer

_APART = 16  # so that no two counters share a cache line
# After these two, each part counts the phases in which it has been drawn.
_THREADS, _FINISHED, _FIRST_PART = 0, _APART, 2 * _APART
_LOOKS_BEFORE_YIELDING = 4000  # some microseconds


def share(work: Callable[[Integers], None], parts: int, pool: Executor, threads: int) -> None:
    """Run the kernel `work(counters)` on this thread and on up to `threads - 1` of the pool's."""
    counters = np.zeros(_FIRST_PART + _APART * parts, np.int64)
    helpers = [pool.submit(work, counters) for _ in range(min(threads, parts) - 1)]
    work(counters)
    for helper in helpers:
        helper.result()


@inline
def join(counters: Pointer) -> int:
    """This thread's own part."""
    own: int = atomic_add(counters, _THREADS, 1)
    return own


@inline
def draw(counters: Pointer, own: int, parts: int, phases: int) -> tuple[int, int]:
    """The phase and part to work on next. After the last phase, the part is -1."""
    while True:
        phase = atomic_read(counters, _FINISHED) // parts
        if phase >= phases:
            return phase, -1
        for k in range(parts):
            part = (own + k) % parts
            at = _FIRST_PART + _APART * part
            if atomic_read(counters, at) == phase and atomic_replace(
                counters, at, phase, phase + 1
            ):
                return phase, part
        looks = 0
        while atomic_read(counters, _FINISHED) < (phase + 1) * parts:
            looks += 1
            if looks % _LOOKS_BEFORE_YIELDING == 0:
                yield_processor()


@inline
def finish(counters: Pointer) -> None:
    atomic_add(counters, _FINISHED, 1)
