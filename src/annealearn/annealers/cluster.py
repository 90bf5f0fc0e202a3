"""Running tasks on a Dask cluster. Nothing is shared but the connection."""

import logging
import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import perf_counter, sleep
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.aliases import Array
from annealearn.annealers.base import Annealer, Chunks, Job, Reduced, Reducer
from annealearn.compute.streams import Keys
from annealearn.compute.threads import row_slices

logger = logging.getLogger("annealearn")

# Seconds. A queue such as Slurm's may take minutes to start the first worker.
WAIT_FOR_A_FIRST_WORKER, WAIT_FOR_ANOTHER_WORKER = 600, 60
_SECONDS_PER_TASK = 0.3
_MOST_BYTES_BACK = 2**24
_MOST_BYTES_OUT = 2**23  # Dask warns from 10 MB


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def slots(self, patience: float | None = None) -> int:
        """The workers' threads. With none, it waits `patience` seconds for some and then fails."""
        patience, start = patience or WAIT_FOR_ANOTHER_WORKER, perf_counter()
        if not (found := self._count_slots()):
            logger.warning(f"{self._address} has no worker; waiting up to {patience:g} s for one.")
        while not found:
            if perf_counter() > start + patience:
                raise TimeoutError(
                    f"the Dask scheduler at {self._address} had no worker for {patience:g} s"
                )
            sleep(0.2)
            found = self._count_slots()
        return found

    def _count_slots(self) -> int:
        if self._client.status != "running":
            raise CancelledError
        return int(sum(self._client.nthreads().values()))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._client.status != "running":
            raise CancelledError
        return self._client.submit(function, *arguments, pure=False)

    def share(self, value: object) -> Any:
        """Sent once, in pieces. Unlike scattered data, it outlives any worker."""
        from cloudpickle import dumps  # which also takes the functions of a script or notebook

        content = dumps(value)
        starts = range(0, len(content), _MOST_BYTES_OUT)
        pieces = [self.submit(bytes, content[at : at + _MOST_BYTES_OUT]) for at in starts]
        return self.submit(_unpickled, *pieces)

    def tree(self, combine: Callable[[Any, Any], Any], tasks: list[Any]) -> Any:
        """Their results, combined in pairs on the workers."""
        while len(tasks) > 1:
            pairs = zip(tasks[::2], tasks[1::2], strict=False)
            tasks = [self.submit(combine, *pair) for pair in pairs] + tasks[len(tasks) // 2 * 2 :]
        return tasks[0]

    def by_worker(self, tasks: list[Any], most: int) -> list[list[int]]:
        """The finished tasks' places, in sets whose results lie together: about one for each thread."""
        homes, places = self._client.who_has(tasks), defaultdict(list)
        for place, task in enumerate(tasks):
            places[tuple(homes.get(task.key, ()))[:1]].append(place)
        threads = max(self.slots() // len(places), 1)
        return [
            own[some]
            for own in places.values()
            for some in row_slices(len(own), min(most, -(-len(own) // threads)))
        ]

    def result(self, task: Any) -> Any:
        return self.first_finished([task]).result()

    def first_finished(self, tasks: list[Any]) -> Any:
        from distributed import wait

        with self._client.as_current():
            while True:
                with suppress(TimeoutError):
                    return wait(tasks, timeout=1, return_when="FIRST_COMPLETED").done.pop()
                self.slots()


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    with checks.needs_extra("dask"):
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError

    if not isinstance(address, str):
        raise TypeError(f"scheduler must be an address such as 'tcp://host:8786', got {address!r}")
    with (
        _quiet("distributed.client", "distributed.batched"),
        Client(address, set_as_default=False, timeout=10) as client,
    ):
        try:
            (cluster := Cluster(client, address)).slots(WAIT_FOR_A_FIRST_WORKER)
            yield cluster
        except KilledWorker:
            raise OSError(
                "a task ended several Dask workers in turn; they may lack memory"
            ) from None
        except (CancelledError, CommClosedError):
            raise ConnectionError(
                f"lost the connection to the Dask scheduler at {address}"
            ) from None


@contextmanager
def _quiet(*names: str) -> Iterator[None]:
    """Dask logs a traceback for what is then raised here in one line."""

    def refuse(record: logging.LogRecord) -> bool:
        return False

    for name in names:
        logging.getLogger(name).addFilter(refuse)
    try:
        yield
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(refuse)


def most_rows_out(job: Job) -> int:
    """In one task."""
    return _MOST_BYTES_OUT // (job.rows[:1].nbytes + 8)


def run_on_cluster(
    address: str, annealer: Annealer, job: Job, reduce: Reducer[Reduced]
) -> Chunks[Reduced]:
    """Workers encode, anneal, sample and reduce. Only rows go out, and only results come back."""
    most_rows = most_rows_out(job)
    with connect(address) as cluster:
        shared = cluster.share((annealer, job.part(slice(0)), reduce))
        pending: deque[tuple[slice, Any]] = deque()
        start, size, slots, counted_at = 0, 1, 1, -np.inf
        while pending or start < len(job.rows):
            if perf_counter() > counted_at + 2:  # workers come and go
                slots, counted_at = cluster.slots(), perf_counter()
            while start < len(job.rows) and len(pending) <= 2 * slots:
                # Tasks shrink towards the end, so that all workers finish together.
                left = len(job.rows) - start
                rows = slice(start, start + min(size, left, max(left // (2 * slots), size // 4, 1)))
                part = job.part(rows)
                pending.append((rows, cluster.submit(_measure, shared, part.rows, part.row_keys)))
                start = rows.stop
            rows, task = pending.popleft()
            chunks, seconds, nbytes = cluster.result(task)
            growth = min(_SECONDS_PER_TASK / seconds, _MOST_BYTES_BACK / nbytes)
            size = max(min(int((rows.stop - rows.start) * growth), most_rows), 1)
            for some, reduced in chunks:
                yield slice(rows.start + some.start, rows.start + some.stop), reduced


def _unpickled(*pieces: bytes) -> Any:
    return pickle.loads(b"".join(pieces))


def _measure(
    shared: tuple[Annealer, Job, Reducer[Any]], rows: Array, keys: Keys | None
) -> tuple[list[tuple[slice, Any]], float, int]:
    """The chunks, the seconds that they took and their size."""
    from dask.sizeof import sizeof

    annealer, job, reduce = shared
    start = perf_counter()
    chunks = list(annealer.run(replace(job, rows=rows, row_keys=keys), reduce))
    return chunks, perf_counter() - start + 1e-6, sizeof(chunks)
