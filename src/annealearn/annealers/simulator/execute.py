"""Runs given layers on the processor, in calls short enough for Ctrl-C to get through."""

import math
import threading
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from annealearn.annealers.simulator import kernel
from annealearn.annealers.simulator.layout import Layout, make_layout
from annealearn.compute.threads import checkpoint, row_slices, run_threads, thread_pool
from annealearn.ising.problems import Problems

# Work is counted in amplitudes times layers, about a nanosecond each.
_WORK_PER_CALL = 2**23
_WORK_WORTH_A_THREAD = 2**19
# From here a layer is long enough for threads to meet between its stages.
_QUBITS_WORTH_SHARING = 20
# From here threads always share one state, which saves memory.
QUBITS_ALWAYS_SHARED = 22


@dataclass(frozen=True, eq=False)
class Plan:
    """Layers as the kernel takes them: (-γ / 2π, tan β, scale), and the precision to use."""

    layers: NDArray[np.float64]
    dtype: type
    mirrored: bool

    @classmethod
    def from_angles(
        cls, angles: NDArray[np.float64], qubits: int, dtype: type, mirrored: bool
    ) -> Self:
        layers = np.ones((len(angles), 3))
        layers[:, 0] = angles[:, 0] / -math.tau
        layers[:, 1] = np.tan(angles[:, 1])
        # Each rotation leaves out a cosine. Shrink by 2**16, exactly, as that growth piles up.
        growth = np.cumsum(np.log2(1 + layers[:-1, 1] ** 2)) * (max(qubits, 4) / 2) // 16
        layers[1:, 2] = 2.0 ** (-16 * np.diff(growth, prepend=0))
        return cls(layers, dtype, mirrored)


def execute(
    plan: Plan, problems: Problems, rows: NDArray[np.int64], out: NDArray[np.float64], threads: int
) -> None:
    """Write the distributions of `problems` at `rows` to the same rows of `out`."""
    layout = make_layout(problems.graph, plan.mirrored, plan.dtype)
    few_rows = len(rows) < threads and layout.qubits >= _QUBITS_WORTH_SHARING
    if few_rows or layout.qubits >= QUBITS_ALWAYS_SHARED:
        _share_each_state(layout, plan, problems, rows, out, threads)
        return
    row_work = len(plan.layers) << layout.qubits
    threads = max(min(threads, len(rows) * row_work // _WORK_WORTH_A_THREAD), 1)
    size = min(_WORK_PER_CALL // row_work + 1, -(-len(rows) // threads))
    size += -size % layout.rows_at_once
    layers_per_call = max(4 * _WORK_PER_CALL // (size << layout.qubits), 1)

    def run(chunk: slice) -> None:
        work = kernel.make_workspace(layout)
        evolve = partial(kernel.evolve, layout, problems.terms, rows[chunk], out, work)
        if size > layout.rows_at_once or len(plan.layers) <= layers_per_call:
            evolve(plan.layers, kernel.ALL, 0, 1)
            return
        evolve(plan.layers[:0], kernel.PREPARE, 0, 1)
        for some in row_slices(len(plan.layers), layers_per_call):
            checkpoint()
            evolve(plan.layers[some], kernel.LAYERS, 0, 1)
        evolve(plan.layers[:0], kernel.FINISH, 0, 1)

    chunks = row_slices(len(rows), size)
    run_threads(run, chunks, min(threads, len(chunks)))


def _share_each_state(
    layout: Layout,
    plan: Plan,
    problems: Problems,
    rows: NDArray[np.int64],
    out: NDArray[np.float64],
    threads: int,
) -> None:
    """All threads work on one row at a time, and meet after each stage of each layer."""
    parts = max(1 << (threads - 1).bit_length(), (1 << layout.qubits) // _WORK_PER_CALL)
    parts = min(parts, layout.cells // 512)
    spans = 8 << np.cumsum(layout.passes)
    stages = [kernel.SHARE, *np.flatnonzero(spans > layout.cells // parts).tolist()]
    stages += [kernel.MIRROR] * layout.mirrored
    work = kernel.make_workspace(layout)
    with thread_pool(threads, threading.Event()) as pool:
        for k in range(len(rows)):
            evolve = partial(kernel.evolve, layout, problems.terms, rows[k : k + 1], out, work)
            evolve(plan.layers[:0], kernel.PREPARE, 0, 1)
            for layer in plan.layers[:, None]:
                if layout.high_vectors:
                    evolve(layer, kernel.TABLES, 0, 1)
                for stage in stages:
                    checkpoint()
                    list(pool.map(partial(evolve, layer, stage), range(parts), [parts] * parts))
            evolve(plan.layers[:0], kernel.FINISH, 0, 1)
