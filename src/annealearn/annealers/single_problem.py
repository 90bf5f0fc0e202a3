"""Reads of one problem given as Ocean gives it, by the simulator."""

import numpy as np

from annealearn.aliases import Floats, Integers, Spins
from annealearn.annealers.simulator import Simulator
from annealearn.ising.graph import Graph


def read_spins(
    simulator: Simulator,
    h: Floats,
    ends: Integers,
    J: Floats,
    reads: int,
    seed: int | None,
    start: Spins | None = None,
) -> Spins:
    """(reads, qubits). Couplings that are zero are left out, so that the graph falls into parts."""
    if not h.size:
        return np.empty((reads, 0), np.int8)
    graph = Graph(ends[J != 0].tolist(), h.size)
    return simulator.samples(graph, [J[J != 0]], [h], shots=reads, seed=seed, start=start)[0]
