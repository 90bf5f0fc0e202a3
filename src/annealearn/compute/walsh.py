"""The Walsh transform: out[mask] = Σ values[x] (-1)^|x & mask|."""

import numpy as np

from annealearn.aliases import Floats
from annealearn.compute.jit import kernel


def walsh_transform(values: Floats) -> Floats:
    """Along the last axis, whose length is a power of two. Done twice, it multiplies by that length."""
    out = np.array(values, np.float64, order="C")
    _transform(out.reshape(-1), out.shape[-1])
    return out


@kernel
def _transform(flat: Floats, length: int) -> None:
    if length >= 4:  # two bits at once, since such short strides fill no vector
        for k in range(flat.size // 4):
            a, b, c, d = flat[4 * k], flat[4 * k + 1], flat[4 * k + 2], flat[4 * k + 3]
            flat[4 * k], flat[4 * k + 1] = a + b + (c + d), a - b + (c - d)
            flat[4 * k + 2], flat[4 * k + 3] = a + b - (c + d), a - b - (c - d)
    for first in range(0, flat.size, length):
        stride = 4 if length >= 4 else 1
        while stride < length:
            for start in range(first, first + length, 2 * stride):
                low, high = flat[start : start + stride], flat[start + stride : start + 2 * stride]
                for k in range(stride):
                    low[k], high[k] = low[k] + high[k], low[k] - high[k]
            stride *= 2
