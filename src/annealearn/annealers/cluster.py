"""Running a job's chunks on a Dask cluster. Nothing is shared but the connection."""

import pickle
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.aliases import Array
from annealearn.annealers.base import Annealer, Chunks, Job

_SECONDS_PER_TASK = 0.3
_MOST_BYTES_PER_TASK = 2**24
_WAIT_FOR_WORKERS = 600


@contextmanager
def connect(address: str) -> Iterator[Any]:
    with checks.needs_extra("dask"):
        from distributed import Client

    if not isinstance(address, str):
        raise TypeError(f"scheduler must be an address such as 'tcp://host:8786', got {address!r}")
    with Client(address, set_as_default=False, timeout=10) as client:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
        yield client


def share(client: Any, value: object) -> Any:
    """Sent once. Unlike scattered data, it outlives any worker."""
    return client.submit(pickle.loads, pickle.dumps(value), pure=False)


def run_on_cluster(address: str, annealer: Annealer, job: Job) -> Chunks:
    """Workers encode, anneal, sample and reduce. Only rows go out, and only results come back."""
    with connect(address) as client:
        shared = share(client, (annealer, job.part(slice(0))))
        pending: deque[tuple[slice, Any]] = deque()
        start, size, slots, counted_at = 0, 1, 1, -np.inf
        while pending or start < len(job.rows):
            if perf_counter() > counted_at + 2:  # workers come and go
                slots, counted_at = max(sum(client.nthreads().values()), 1), perf_counter()
            while start < len(job.rows) and len(pending) <= 2 * slots:
                # Tasks shrink towards the end, so that all workers finish together.
                left = len(job.rows) - start
                rows = slice(start, start + min(size, left, max(left // (2 * slots), size // 4, 1)))
                pending.append((rows, client.submit(_measure, shared, job.rows[rows], pure=False)))
                start = rows.stop
            rows, future = pending.popleft()
            result, seconds = future.result()
            by_time = _SECONDS_PER_TASK / seconds
            by_bytes = _MOST_BYTES_PER_TASK / (result.nbytes + job.rows[rows].nbytes)
            size = max(int(len(result) * min(by_time, by_bytes)), 1)
            yield rows, result


def _measure(shared: tuple[Annealer, Job], rows: Array) -> tuple[Array, float]:
    annealer, job = shared
    start = perf_counter()
    result = np.concatenate([block for _, block in annealer.run(replace(job, rows=rows))])
    return result, perf_counter() - start + 1e-6
