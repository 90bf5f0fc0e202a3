"""Runs a plan on a CUDA device. Checked in Numba's CUDA simulator, never on a real card."""

import math
import threading
import warnings
from functools import cache
from typing import Any

import numpy as np

from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.memory import TooLargeError, gigabytes
from annealearn.compute.threads import checkpoint, row_slices
from annealearn.engines.state_vector import gpu_kernel
from annealearn.engines.state_vector.execute import Plan, layer_scales
from annealearn.engines.state_vector.gpu_kernel import cuda, padded
from annealearn.engines.state_vector.layout import term_masks
from annealearn.ising.problems import Problems

_LEAST_TILE_BITS = 11  # small rows share a tile, so that a block has work for all its threads
_RUN_BITS = 5  # neighbouring amplitudes in the later passes, so that a warp reads whole lines
_MOST_THREADS = 512
_AMPLITUDES_AT_ONCE = 2**26
_LAYERS_PER_LAUNCH = 256
_DEFAULT_SHARED_BYTES = 48 * 1024

_device = threading.Lock()


def execute(plan: Plan, problems: Problems, rows: Integers, out: Floats) -> None:
    """As `execute.execute`. The flip symmetry is not used."""
    if not cuda.is_available():
        raise OSError("device='gpu' needs an NVIDIA card and its driver, and Numba finds none")
    qubits = problems.graph.n_qubits
    with _device, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size.*")  # small jobs cannot fill a card
        for some in row_slices(len(rows), _AMPLITUDES_AT_ONCE >> qubits):
            squares = _squares(plan, Problems(problems.graph, problems.terms[rows[some]]))
            out[rows[some]] = squares / squares.sum(axis=1, keepdims=True, dtype=np.float64)


def _squares(plan: Plan, problems: Problems) -> Array:
    qubits, itemsize = problems.graph.n_qubits, np.dtype(plan.dtype).itemsize
    tile_bits = min(max(qubits, _LEAST_TILE_BITS), _most_tile_bits(itemsize))
    terms = np.pad(problems.terms, [(0, -len(problems) % 2 ** max(tile_bits - qubits, 0)), (0, 0)])
    size = len(terms) << qubits
    if 3 * size * itemsize > (total := cuda.current_context().get_memory_info().total):
        raise TooLargeError(
            f"{qubits} qubits need {gigabytes(3 * size * itemsize)}; the GPU has {gigabytes(total)}"
        )
    real, imag, energies = (cuda.device_array(size, plan.dtype) for _ in range(3))
    masks = term_masks(problems.graph, False, qubits, 0)
    threads = min(_MOST_THREADS, 2**tile_bits // 8)
    everywhere = -(-size // threads), threads
    gpu_kernel.prepare[everywhere](
        real, imag, energies, cuda.to_device(terms), cuda.to_device(masks), qubits
    )
    turns, tangents, _ = plan.layers.T
    scales = layer_scales(tangents, qubits)  # here no idle qubit is rotated
    layers = cuda.to_device(np.c_[math.tau * turns, tangents, scales].astype(plan.dtype))
    # Each pass is (run, first, count, turned), as the kernel takes them.
    passes, step = [(0, 0, tile_bits, min(qubits, tile_bits))], tile_bits - _RUN_BITS
    for first in range(tile_bits, qubits, step):
        count = min(step, qubits - first)
        passes.append((tile_bits - count, first, count, count))
    shared_bytes = padded(2 << tile_bits) * itemsize
    sweep = _sweep(plan.dtype)
    if shared_bytes > _DEFAULT_SHARED_BYTES:
        _allow_shared_memory(sweep, (real, imag, energies, layers, *passes[0]), shared_bytes)
    for some in row_slices(len(plan.layers), _LAYERS_PER_LAUNCH if len(passes) == 1 else 1):
        checkpoint()
        for bits in passes:
            sweep[size >> tile_bits, threads, 0, shared_bytes](
                real, imag, energies, layers[some], *bits
            )
        if size >= _AMPLITUDES_AT_ONCE:  # or a long queue would hold up Ctrl-C
            cuda.synchronize()
    gpu_kernel.square[everywhere](real, imag)
    return np.asarray(real.copy_to_host().reshape(len(terms), -1)[: len(problems)])


_sweep = cache(gpu_kernel.make_sweep)


def _most_tile_bits(itemsize: int) -> int:
    """14 in float32 on an A100 or H100."""
    numbers = cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK_OPTIN // itemsize
    return max(bits for bits in range(8, 16) if padded(2 << bits) <= numbers)


def _allow_shared_memory(kernel: Any, arguments: tuple[Any, ...], nbytes: int) -> None:
    """CUDA wants more than 48 KB asked for. numba-cuda sets its carve-out by the same call."""
    from cuda.bindings.driver import CUfunction_attribute
    from numba.cuda.cudadrv.driver import driver

    function = kernel.compile(tuple(map(kernel.typeof_pyval, arguments))).library.get_cufunc()
    attribute = CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    driver.cuKernelSetAttribute(attribute, nbytes, function.handle, cuda.get_current_device().id)
