"""A matrix product that sums in a fixed order.

BLAS rounds a row differently alone than in a batch. Here each entry is one chain of multiply-adds
from first column to last, so a row's couplings and scores never depend on its neighbours.
"""

import numpy as np

from annealearn.aliases import Array
from annealearn.compute.jit import kernel
from annealearn.compute.simd import advance, lane_count, lanes, load, pointer, splat, store


class FixedProduct:
    """`x @ weights`, in the weights' precision. Make one for each job: it suits this processor."""

    def __init__(self, weights: Array) -> None:
        self.weights = weights
        depth, columns = weights.shape
        panel = 2 * lane_count(weights.dtype)
        whole, rest = divmod(columns, panel)
        self._panels = np.zeros((whole + bool(rest), depth, panel), weights.dtype)
        self._panels[:whole] = (
            weights[:, : whole * panel].reshape(depth, whole, panel).swapaxes(0, 1)
        )
        self._panels[whole:, :, :rest] = weights[:, whole * panel :]

    def __call__(self, x: Array) -> Array:
        count, depth, panel = self._panels.shape
        if x.shape[1] != depth:
            raise ValueError(f"expected {depth} columns, got {x.shape[1]}")
        out = np.empty((len(x), count * panel), self._panels.dtype)
        _multiply(np.require(x, out.dtype, ["C", "W"]), self._panels, out)
        return out[:, : self.weights.shape[1]]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FixedProduct, (self.weights,)


@kernel
def _multiply(x: Array, panels: Array, out: Array) -> None:
    """Four rows by two vectors at a time. Past the end, the last row stands in."""
    rows, depth = x.shape
    source, target, stride = pointer(x), pointer(out), out.shape[1]
    width = lanes(target)
    for panel in range(len(panels)):
        weights, at = advance(pointer(panels), panel * depth * 2 * width), 2 * width * panel
        for i in range(0, rows, 4):
            j, k, m = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(target, 0)
            for n in range(depth):
                w0, w1 = load(weights, 2 * n * width), load(weights, (2 * n + 1) * width)
                a, b = splat(w0, source[i * depth + n]), splat(w0, source[j * depth + n])
                c, d = splat(w0, source[k * depth + n]), splat(w0, source[m * depth + n])
                a0, a1, b0, b1 = a0 + a * w0, a1 + a * w1, b0 + b * w0, b1 + b * w1
                c0, c1, d0, d1 = c0 + c * w0, c1 + c * w1, d0 + d * w0, d1 + d * w1
            for row, low, high in ((i, a0, a1), (j, b0, b1), (k, c0, c1), (m, d0, d1)):
                store(target, row * stride + at, low)
                store(target, row * stride + at + width, high)
