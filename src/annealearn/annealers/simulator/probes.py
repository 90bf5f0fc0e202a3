"""Small, hard problems that stand in for users' rows while steps are chosen."""

from functools import lru_cache
from itertools import islice

import numpy as np

from annealearn.annealers.simulator.strength import strengths
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems


@lru_cache(maxsize=64)
def unit_probes(
    graph: Graph, mirrored: bool, qubits: int, each_kind: int = 8, seed: int = 0
) -> Problems:
    """Problems of strength just under 1 on the graph's densest part, in ten kinds of row."""
    graph = _densest_part(graph, qubits)
    is_coupling = np.arange(graph.n_edges + graph.n_qubits) < graph.n_edges
    each_kind *= 4 if graph.n_qubits < 4 else 1  # cheap, and each has few energy gaps
    draws = np.random.RandomState(seed).uniform(-1, 1, (8, each_kind, is_coupling.size))
    field_ratios = np.roll(np.geomspace(0.1, 6, each_kind), each_kind // 2)[:, None]
    terms = np.concatenate(
        [
            draws[0],
            np.sign(draws[1]),
            -abs(draws[2]) * np.where(is_coupling, 1, 0.3),  # ferromagnets
            (-1) ** np.arange(each_kind)[:, None] * (1 + 0.1 * draws[3]),  # nearly uniform
            draws[4] * np.where(is_coupling, 1, 0.01),
            draws[5] * np.where(is_coupling, 0.01, 1),
            draws[6] ** 5,  # a few strong terms
            draws[7] ** 21,
            np.where(is_coupling, 1, field_ratios),  # exactly uniform: errors add up coherently
            np.where(is_coupling, -1, field_ratios),
        ]
    )
    if mirrored:
        terms *= is_coupling
    size = np.maximum(strengths(Problems(graph, terms)), 1e-300)
    # Spread a little, so that between them they meet any resonance.
    wanted = np.tile(np.linspace(1, 0.85, each_kind), 10)
    return Problems(graph, terms * (wanted / size)[:, None])


def _densest_part(graph: Graph, qubits: int) -> Graph:
    """Grown from the best-connected qubit."""
    if graph.n_qubits <= qubits:
        return graph
    hub = int(np.argmax([len(others) for others in graph.neighbours()]))
    taken = set(islice(graph.growth_order(hub), qubits))
    number = {qubit: k for k, qubit in enumerate(sorted(taken))}
    edges = [(number[i], number[j]) for i, j in graph.edges if i in taken and j in taken]
    return Graph(edges, qubits)
