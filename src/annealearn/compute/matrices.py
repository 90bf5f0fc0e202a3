"""Dense linear algebra on our own threads, over a BLAS that is held to one.

BLAS's threads spin while they wait for each other, which makes a factorisation many times slower
when other programs use the cores. Here threads take whole tiles and sleep between them. The tiles
do not depend on the number of threads, so neither do the results.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import blas, cholesky, lapack
from threadpoolctl import ThreadpoolController

from annealearn.aliases import Array, Floats
from annealearn.compute.threads import row_slices, run_threads, thread_count

_TILE, _PANEL = 512, 256
_WORK_WORTH_THREADS = 4e7  # multiply-adds


class _Hold:
    """The limit is the whole process's, so the first holder sets it and the last one lifts it."""

    lock = threading.Lock()
    holders = 0
    threads = 1  # what BLAS was allowed before, which is what we then use
    limiter: Any = None


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Yields how many threads of our own may take BLAS's place."""
    with _Hold.lock:
        if not _Hold.holders:
            allowed = [library.num_threads or 1 for library in _libraries().lib_controllers]
            _Hold.threads, _Hold.limiter = min(allowed, default=1), _libraries().limit(limits=1)
        _Hold.holders += 1
    try:
        yield min(_Hold.threads, thread_count(-1))
    finally:
        with _Hold.lock:
            _Hold.holders -= 1
            if not _Hold.holders:
                _Hold.limiter.restore_original_limits()


def _share(function: Callable[[Any], object], tiles: Sequence[Any], work: float) -> None:
    with one_blas_thread() as threads:
        run_threads(function, tiles, min(threads, len(tiles)) if work > _WORK_WORTH_THREADS else 1)


def product(a: Array, b: Array) -> Array:
    """`a @ b`."""
    out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    tiles = [(i, j) for i in row_slices(len(a), _TILE) for j in row_slices(b.shape[1], 4 * _TILE)]
    _share(lambda at: np.matmul(a[at[0]], b[:, at[1]], out=out[at]), tiles, out.size * len(b))
    return out


def add_gram(total: Floats, rows: Array) -> None:
    """Add `rows @ rows.T` to the lower triangle of `total`. `mirror_lower` completes it."""

    def add(at: tuple[slice, slice]) -> None:
        total[at] += rows[at[0]] @ rows[at[1]].T

    strips = row_slices(len(rows), _TILE)
    tiles = [(lower, upper) for k, upper in enumerate(strips) for lower in strips[k + 1 :]]
    _share(add, tiles + [(each, each) for each in strips], len(rows) * rows.size / 2)


def mirror_lower(matrix: Floats) -> Floats:
    """In place, for the sums of `add_gram`."""
    for strip in row_slices(len(matrix), _TILE):
        for other in row_slices(strip.start, _TILE):
            matrix[other, strip] = matrix[strip, other].T
    return matrix


def times_lower_transposed(rows: Array, lower: Array) -> Array:
    """`rows @ lower.T`, skipping the zeros of a lower-triangular matrix."""
    out = np.empty_like(rows)

    def multiply(some: slice) -> None:
        np.matmul(rows[:, : some.stop], lower[some, : some.stop].T, out=out[:, some])

    _share(multiply, row_slices(len(lower), _PANEL)[::-1], rows.size * len(lower) / 2)
    return out


def invert_cholesky(matrix: Array) -> Array:
    """In place, the lower-triangular W with Wᵀ W = matrix⁻¹. Reads the lower triangle only.

    Raises LinAlgError unless the matrix is positive definite.
    """
    panels = row_slices(len(matrix), _PANEL)
    with one_blas_thread():
        for k, panel in enumerate(panels):
            _factor_columns(matrix, panel, panels[k + 1 :])
        for k, panel in enumerate(panels):
            _invert_rows(matrix, panel, panels[:k])
    return matrix


def _factor_columns(matrix: Array, panel: slice, below: list[slice]) -> None:
    done = matrix[panel, : panel.start]
    corner = cholesky(matrix[panel, panel] - done @ done.T, lower=True, check_finite=False)
    matrix[panel, panel], matrix[panel, panel.stop :] = corner, 0

    divide = blas.get_blas_funcs("trsm", [corner])

    def factor(rows: slice) -> None:
        rest = matrix[rows, panel] - matrix[rows, : panel.start] @ done.T
        matrix[rows, panel] = divide(1.0, corner, rest.T, lower=True, overwrite_b=True).T

    _share(factor, below, len(below) * _PANEL**2 * panel.stop)


def _invert_rows(matrix: Array, panel: slice, above: list[slice]) -> None:
    factor = matrix[panel, : panel.start].copy()
    matrix[panel, panel] = corner = lapack.get_lapack_funcs("trtri", [matrix])(
        matrix[panel, panel], lower=True
    )[0]

    def invert(columns: slice) -> None:
        between = slice(columns.start, panel.start)
        matrix[panel, columns] = -corner @ (factor[:, between] @ matrix[between, columns])

    _share(invert, above, _PANEL * panel.start**2 / 2)
