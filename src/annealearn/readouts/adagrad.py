"""Mini-batch AdaGrad on the softmax cross-entropy, as one kernel.

With a few classes, BLAS wastes most of each product and the rows are read three times. Here ten
rows are read once, packed, scored and added to the gradient while they are cached, and the next
ten are prefetched meanwhile.

Weights and gradients are stored as [vector of columns][class][lane], and packed rows as
[vector of columns][row][lane]. A last column of ones carries the intercept.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from annealearn.aliases import Array, Integers, Singles
from annealearn.compute import tickets
from annealearn.compute.jit import inline, kernel
from annealearn.compute.simd import (
    CACHE_LINE,
    Pointer,
    Vector,
    advance,
    aligned_empty,
    lane_count,
    lane_sum,
    lanes,
    load,
    pointer,
    prefetch,
    splat,
    sqrt,
    store,
)

Vectors = tuple[Vector, ...]

_ROWS = 10
_CLASSES = 5  # at a time: five by two vectors of sums fill the registers
_TILE = 32  # vectors of columns that stay in the L1 cache
_EPSILON = 1e-8


class AdaGrad:
    """The optimiser's state. Weights start at zero."""

    def __init__(self, columns: int, classes: int, rate: float, batch_size: int) -> None:
        self.columns, self.classes, self.rate, self.batch_size = columns, classes, rate, batch_size
        width = lane_count(np.float32)
        vectors = 2 * (columns // (2 * width) + 1)
        padded = classes + -classes % _CLASSES
        # A large batch is summed in two halves on any number of threads, so all agree to the bit.
        self.shards = 2 if batch_size * columns >= 50_000 else 1
        self._weights, self._squares = _zeros(2, vectors, padded, width)
        self._gradients = _zeros(self.shards, vectors, padded, width)
        self._packed = _zeros(self.shards, vectors, _ROWS, width)
        self._sums = _zeros(self.shards, _ROWS + 1, padded, width)

    def train(
        self,
        X: Singles,
        order: Integers,
        labels: Integers,
        importance: Singles,
        pool: Executor,
        threads: int,
    ) -> None:
        """One step for each batch of `X[order]`, whose `labels` and `importance` are given."""
        state = self._weights, self._squares, self._gradients, self._packed, self._sums
        settings = self.classes, self.batch_size, self.rate
        work = partial(_train, X, order, labels, importance, *state, *settings)
        tickets.share(work, self.shards, pool, threads)

    def solution(self) -> tuple[Singles, Singles]:
        """Coefficients (classes, columns) and intercepts."""
        rows = self._weights.transpose(1, 0, 2)[: self.classes].reshape(self.classes, -1)
        return rows[:, : self.columns].copy(), rows[:, self.columns].copy()


def _zeros(*shape: int) -> Array:
    array = aligned_empty(int(np.prod(shape)), np.float32).reshape(shape)
    array[:] = 0
    return array


@inline
def _load_five(at: Pointer) -> Vectors:
    n = lanes(at)
    return load(at, 0), load(at, n), load(at, 2 * n), load(at, 3 * n), load(at, 4 * n)


@inline
def _store_five(at: Pointer, five: Vectors) -> None:
    for k in range(_CLASSES):
        store(at, k * lanes(at), five[k])


@inline
def _add_products(s: Vectors, w: Vectors, x: Vector) -> Vectors:
    return s[0] + w[0] * x, s[1] + w[1] * x, s[2] + w[2] * x, s[3] + w[3] * x, s[4] + w[4] * x


@inline
def _pack(packed: Pointer, row: Pointer, columns: int, first: int, last: int) -> None:
    width = lanes(packed)
    whole = max(min(last, columns // width), first)
    for vector in range(first, whole):
        store(packed, vector * _ROWS * width, load(row, vector * width))
    for column in range(whole * width, min(last * width, columns + 1)):
        value = row[column] if column < columns else np.float32(1)
        packed[column // width * _ROWS * width + column % width] = value


@inline
def _add_scores(
    sums: Pointer, packed: Pointer, weights: Pointer, padded: int, first: int, last: int
) -> None:
    width = lanes(sums)
    for group in range(0, padded, _CLASSES):
        for row in range(0, _ROWS, 2):
            at = advance(sums, (row * padded + group) * width)
            upper, lower = _load_five(at), _load_five(advance(at, padded * width))
            for vector in range(first, last):
                w = _load_five(advance(weights, (vector * padded + group) * width))
                x = advance(packed, (vector * _ROWS + row) * width)
                upper = _add_products(upper, w, load(x, 0))
                lower = _add_products(lower, w, load(x, width))
            _store_five(at, upper)
            _store_five(advance(at, padded * width), lower)


@inline
def _to_errors(sums: Pointer, classes: int, label: int, importance: float) -> None:
    """Replace one row's sums by importance · (softmax - target), in every lane."""
    width, top, total = lanes(sums), np.float32(-np.inf), np.float32(0)
    for k in range(classes):
        sums[k * width] = lane_sum(load(sums, k * width))
        top = max(top, sums[k * width])
    for k in range(classes):
        # The floor keeps gradients clear of denormal numbers, which are slow.
        sums[k * width] = np.exp(max(sums[k * width] - top, np.float32(-30)))
        total += sums[k * width]
    for k in range(classes):
        store(sums, k * width, splat(sums, importance * (sums[k * width] / total - (k == label))))


@inline
def _add_gradient(gradient: Pointer, x: Pointer, errors: Pointer, padded: int) -> None:
    """For two vectors of columns."""
    width = lanes(x)
    for group in range(0, padded, _CLASSES):
        at = advance(gradient, group * width)
        left, right = _load_five(at), _load_five(advance(at, padded * width))
        for row in range(_ROWS):
            error = _load_five(advance(errors, (row * padded + group) * width))
            left = _add_products(left, error, load(x, row * width))
            right = _add_products(right, error, load(x, (_ROWS + row) * width))
        _store_five(at, left)
        _store_five(advance(at, padded * width), right)


@inline
def _step(
    weights: Pointer,
    squares: Pointer,
    gradients: Pointer,
    size: int,
    part: int,
    parts: int,
    rate: float,
) -> None:
    """w -= rate · g / √Σg² for one part of the weights, and clear their gradients."""
    width = lanes(weights)
    for vector in range(size // width * part // parts, size // width * (part + 1) // parts):
        at, g = vector * width, splat(weights, 0)
        for shard in range(parts):
            g = g + load(gradients, shard * size + at)
            store(gradients, shard * size + at, splat(g, 0))
        total = load(squares, at) + g * g + splat(g, _EPSILON**2)
        store(squares, at, total)
        store(weights, at, load(weights, at) - splat(g, rate) * g / sqrt(total))


@kernel
def _train(
    X: Singles,
    order: Integers,
    labels: Integers,
    importance: Singles,
    weights: Singles,
    squares: Singles,
    gradients: Singles,
    packs: Singles,
    all_sums: Singles,
    classes: int,
    batch_size: int,
    rate: float,
    counters: Integers,
) -> None:
    data, columns, rows, w = pointer(X), X.shape[1], pointer(order), pointer(weights)
    shards, vectors, padded, _ = gradients.shape
    width = lanes(w)
    phases = 2 * ((order.size + batch_size - 1) // batch_size)
    own = tickets.join(pointer(counters))
    while True:
        phase, shard = tickets.draw(pointer(counters), own, shards, phases)
        if shard < 0:
            return
        if phase & 1:
            _step(w, pointer(squares), pointer(gradients), weights.size, shard, shards, rate)
            tickets.finish(pointer(counters))
            continue
        gradient = advance(pointer(gradients), shard * weights.size)
        packed = advance(pointer(packs), shard * vectors * _ROWS * width)
        sums = advance(pointer(all_sums), shard * (_ROWS + 1) * padded * width)
        start = phase // 2 * batch_size
        size = min(batch_size, order.size - start)
        end = start + size * (shard + 1) // shards
        for first in range(start + size * shard // shards, end, _ROWS):
            for k in range(_ROWS * padded):
                store(sums, k * width, splat(w, 0))
            for tile in range(0, vectors, _TILE):
                last = min(tile + _TILE, vectors)
                for k in range(min(_ROWS, end - first)):
                    row = advance(data, rows[first + k] * columns)
                    _pack(advance(packed, k * width), row, columns, tile, last)
                _add_scores(sums, packed, w, padded, tile, last)
            for k in range(_ROWS):  # past the end, stale rows get no importance
                n = min(first + k, end - 1)
                share = importance[n] / size * (first + k < end)
                _to_errors(advance(sums, k * padded * width), classes, labels[n], share)
            coming = first + _ROWS + (batch_size - size // shards) * (first + _ROWS >= end)
            for vector in range(0, vectors, 2):
                for k in range(min(_ROWS, order.size - coming)):
                    for line in range(0, 2 * width, CACHE_LINE // 4):
                        prefetch(data, rows[coming + k] * columns + vector * width + line)
                x = advance(packed, vector * _ROWS * width)
                _add_gradient(advance(gradient, vector * padded * width), x, sums, padded)
        tickets.finish(pointer(counters))
