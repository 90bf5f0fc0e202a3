"""A feature matrix that is held in memory if it fits a budget, and in a temporary file if not."""

import mmap
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom

import numpy as np

from annealearn import checks
from annealearn.aliases import Integers, Singles
from annealearn.compute.memory import TooLargeError, available_memory, gigabytes, require_memory
from annealearn.compute.threads import row_slices
from annealearn.storage.atomic import naming_a_full_disk

DEFAULT_BUDGET = 2e9
_BLOCK_BYTES = 2**26
_ROWS_MAPPED = 200  # each may bring a huge page of the file cache with it


def memory_budget(memory_gb: float | None) -> float:
    """In bytes. By default 2 GB, or half of what is free if that is less."""
    if memory_gb is None:
        return min(DEFAULT_BUDGET, available_memory() / 2)
    return 1e9 * checks.number("memory_gb", memory_gb)


class Store:
    """float32 rows in memory."""

    def __init__(self, array: Singles) -> None:
        self.array, self.shape = array, array.shape

    def slices(self, nbytes: int = _BLOCK_BYTES) -> list[slice]:
        return row_slices(self.shape[0], nbytes // (4 * self.shape[1]))

    def read(self, rows: slice) -> Singles:
        """May be a view: write it back after changing it."""
        return self.array[rows]

    def write(self, rows: slice, block: Singles) -> None:
        if not np.may_share_memory(block, self.array):
            self.array[rows] = block

    def shuffled(self, order: Integers, batch_size: int) -> Iterator[tuple[Singles, slice]]:
        """The whole matrix, ready for some whole batches of `order` at a time."""
        batches = max(8 * _BLOCK_BYTES // (4 * self.shape[1] * batch_size), 1)
        for some in row_slices(order.size, batches * batch_size):
            yield self.array, some


class _FileStore(Store):
    def __init__(self, file: BufferedRandom, shape: tuple[int, int]) -> None:
        self.file, self.shape, self._row_bytes = file, shape, 4 * shape[1]

    def read(self, rows: slice) -> Singles:
        first, last, _ = rows.indices(self.shape[0])
        block = np.empty((last - first, self.shape[1]), np.float32)
        self.file.seek(self._row_bytes * first)
        self.file.readinto(block.data)
        return block

    def write(self, rows: slice, block: Singles) -> None:
        self.file.seek(self._row_bytes * rows.start)
        self.file.write(block.data)

    def shuffled(self, order: Integers, batch_size: int) -> Iterator[tuple[Singles, slice]]:
        """Mapped, since copying takes longer than training. Used rows are let go at once."""
        self.file.flush()
        mapped = mmap.mmap(self.file.fileno(), 0)
        array = np.frombuffer(mapped, np.float32).reshape(self.shape)
        for some in row_slices(order.size, max(_ROWS_MAPPED // batch_size, 1) * batch_size):
            if sys.platform != "win32":  # a disk then reads these rows together, and no others
                for start in (self._row_bytes * order[some]).tolist():
                    gap = start % mmap.PAGESIZE
                    mapped.madvise(mmap.MADV_WILLNEED, start - gap, self._row_bytes + gap)
            yield array, some
            if sys.platform != "win32":
                mapped.madvise(mmap.MADV_DONTNEED)


@contextmanager
def open_store(rows: int, columns: int, budget: float) -> Iterator[Store]:
    """The file has no name, so it goes away however the process ends."""
    nbytes = 4 * rows * columns
    if nbytes <= budget:
        job = f"holding {rows:,} rows of {columns:,} features"
        require_memory(nbytes, job, "use a built-in readout and a lower memory_gb")
        yield Store(np.empty((rows, columns), np.float32))
        return
    folder = tempfile.gettempdir()
    if nbytes > 0.95 * (free := shutil.disk_usage(folder).free):
        raise TooLargeError(
            f"{rows:,} rows of {columns:,} features take {gigabytes(nbytes)}, more than the memory "
            f"budget ({gigabytes(budget)}) and the free disk in {folder} ({gigabytes(free)}); use "
            "fewer qubits or observables='zz', raise memory_gb, or point TMPDIR at a larger disk"
        )
    with (
        naming_a_full_disk(f"the features to a temporary file in {folder}"),
        tempfile.TemporaryFile(prefix="annealearn-") as file,
    ):
        yield _FileStore(file, (rows, columns))
