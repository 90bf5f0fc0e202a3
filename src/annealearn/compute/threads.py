"""Plain threads over kernels that release the GIL.

Numba's own thread pools are not safe to fork or to enter from two threads, so they are not used.
Each call owns its threads and ends them.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


@cache
def _cores() -> int:
    from joblib import cpu_count

    # joblib sets NUMBA_NUM_THREADS to each worker's share, as under GridSearchCV(n_jobs=...).
    return min(int(cpu_count()), int(os.environ.get("NUMBA_NUM_THREADS", 2**20)))


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is all cores and -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, (int, Integral)) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    if n_jobs is None or n_jobs == 1 or hasattr(_worker, "cancelled"):
        return 1
    if n_jobs < 0:
        return max(_cores() + 1 + n_jobs, 1)
    return min(n_jobs, 4 * (os.cpu_count() or 1))


def checkpoint() -> None:
    """Call between kernels: it ends a worker whose results are no longer wanted."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, with only a few results in flight. An error or Ctrl-C stops the workers."""
    if threads <= 1:
        for item in items:
            checkpoint()
            yield function(item)
        return
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(threads, "annealearn", setattr, (_worker, "cancelled", cancelled))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def run_threads(function: Callable[[Item], object], items: Iterable[Item], threads: int) -> None:
    """`map_threads` for a function that writes its own results."""
    deque(map_threads(function, items, threads), maxlen=0)


def row_slices(n_rows: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
