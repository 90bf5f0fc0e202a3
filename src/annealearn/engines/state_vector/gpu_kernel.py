"""The layers of `passes`, as CUDA kernels. The state is φ(x) = i^|x| ψ(x), as there.

All rows' amplitudes form one array, with the row in the high bits of the index. A block loads a
*tile* of it into shared memory and turns three qubits at a time in registers. Where a tile holds
whole rows, every layer runs before it is written back.
"""

import math
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.engines.state_vector.passes import rotate_two

with checks.needs_extra("gpu"):
    from numba import cuda, from_dtype

DeviceArray = Any

_rotate_two = cuda.jit(rotate_two.py_func, device=True)  # type: ignore[attr-defined]


def padded(index: int) -> int:
    """One spare word in 32 keeps a warp's strided accesses on different banks."""
    return index + (index >> 5)


_padded = cuda.jit(padded, device=True)


@cuda.jit
def prepare(
    real: DeviceArray,
    imag: DeviceArray,
    energies: DeviceArray,
    terms: DeviceArray,
    masks: DeviceArray,
    qubits: int,
) -> None:
    """|+>, and each outcome's energy. A term's sign is the parity of the outcome under its mask."""
    index = cuda.grid(1)
    if index < real.size:
        row, outcome = index >> qubits, index & ((1 << qubits) - 1)
        energy = 0.0
        for term in range(masks.size):
            energy += terms[row, term] * (1 - 2 * (cuda.popc(outcome & masks[term]) & 1))
        quarter_turns = cuda.popc(outcome)
        sign = 1 - (quarter_turns & 2)
        real[index], imag[index] = sign * (1 - (quarter_turns & 1)), sign * (quarter_turns & 1)
        energies[index] = energy


@cuda.jit(device=True)
def _rotate_octet(plane: DeviceArray, at: int, stride: int, t: float) -> None:
    i0, i1, i2 = _padded(at), _padded(at + stride), _padded(at + 2 * stride)
    i3, i4, i5 = _padded(at + 3 * stride), _padded(at + 4 * stride), _padded(at + 5 * stride)
    i6, i7 = _padded(at + 6 * stride), _padded(at + 7 * stride)
    a, b, c, d = _rotate_two(plane[i0], plane[i1], plane[i2], plane[i3], t)
    e, f, g, h = _rotate_two(plane[i4], plane[i5], plane[i6], plane[i7], t)
    plane[i0], plane[i1], plane[i2], plane[i3] = a + t * e, b + t * f, c + t * g, d + t * h
    plane[i4], plane[i5], plane[i6], plane[i7] = e - t * a, f - t * b, g - t * c, h - t * d


@cuda.jit(device=True)
def _rotate_bits(tile: DeviceArray, numbers: int, first: int, last: int, t: float) -> None:
    """Rotate the bits from `first` up to `last` of the tile's real and imaginary halves alike."""
    bit = first
    while bit < last:
        stride, count = 1 << bit, 3 if last - bit >= 3 else 1
        for group in range(cuda.threadIdx.x, numbers >> count, cuda.blockDim.x):
            at = (group >> bit << (bit + count)) | (group & (stride - 1))
            if count == 3:
                _rotate_octet(tile, at, stride, t)
            else:
                u, v = tile[_padded(at)], tile[_padded(at + stride)]
                tile[_padded(at)], tile[_padded(at + stride)] = u + t * v, v - t * u
        cuda.syncthreads()
        bit += count


@cuda.jit(device=True)
def _place(k: int, run: int, first: int, count: int) -> int:
    """Where entry `k` of this block's tile is: it spans the low `run` bits and `count` from `first`."""
    gap = first - run
    middle, top = cuda.blockIdx.x & ((1 << gap) - 1), cuda.blockIdx.x >> gap
    return (((top << count | k >> run) << gap | middle) << run) | (k & ((1 << run) - 1))


def make_sweep(dtype: Any) -> Any:
    """The kernel for one precision, since shared memory needs a constant type."""

    number = from_dtype(np.dtype(dtype))

    def sweep(
        real: DeviceArray,
        imag: DeviceArray,
        energies: DeviceArray,
        layers: DeviceArray,
        run: int,
        first: int,
        count: int,
        turned: int,
    ) -> None:
        """For each layer (-γ, tan β, scale), rotate `turned` bits from bit `first`.

        The pass that starts at bit 0 applies the phase and the scale before that.
        """
        tile, size = cuda.shared.array(0, number), 1 << (run + count)
        for k in range(cuda.threadIdx.x, size, cuda.blockDim.x):
            at = _place(k, run, first, count)
            tile[_padded(k)], tile[_padded(size + k)] = real[at], imag[at]
        for layer in range(len(layers)):
            for k in range(cuda.threadIdx.x, size if first == 0 else 0, cuda.blockDim.x):
                angle = layers[layer, 0] * energies[cuda.blockIdx.x * size + k]
                cos, sin = layers[layer, 2] * math.cos(angle), layers[layer, 2] * math.sin(angle)
                x, y = tile[_padded(k)], tile[_padded(size + k)]
                tile[_padded(k)], tile[_padded(size + k)] = cos * x - sin * y, cos * y + sin * x
            cuda.syncthreads()
            _rotate_bits(tile, 2 * size, run, run + turned, layers[layer, 1])
        for k in range(cuda.threadIdx.x, size, cuda.blockDim.x):
            at = _place(k, run, first, count)
            real[at], imag[at] = tile[_padded(k)], tile[_padded(size + k)]

    return cuda.jit(sweep)


@cuda.jit
def square(real: DeviceArray, imag: DeviceArray) -> None:
    """|φ|², over the real parts."""
    index = cuda.grid(1)
    if index < real.size:
        real[index] = real[index] * real[index] + imag[index] * imag[index]
