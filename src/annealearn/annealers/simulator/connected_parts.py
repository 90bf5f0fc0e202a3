"""Reads of one large, sparse problem, by annealing each connected cluster on its own."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from annealearn.aliases import Floats, Integers
from annealearn.compute.threads import row_slices
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

# Small clusters all count as complete graphs, so that those of one size share a batch and a plan.
_MOST_QUBITS_BATCHED = 10


def cluster_labels(qubits: int, edges: Integers, J: Floats) -> NDArray[np.int32]:
    """Each qubit's cluster under the couplings that are not zero."""
    ends = edges[J != 0].T
    return connected_components(coo_array((np.ones(ends.shape[1]), ends), (qubits,) * 2), False)[1]


def read_spins(
    h: Floats,
    edges: Integers,
    J: Floats,
    distributions: Callable[[Problems], Floats],
    reads: int,
    random: np.random.Generator,
) -> NDArray[np.int8]:
    """(reads, qubits) of ±1. `edges` is (couplings, 2), in places of `h`."""
    labels = cluster_labels(h.size, edges, J)
    members: dict[int, list[int]] = defaultdict(list)
    places = []
    for qubit, label in enumerate(labels.tolist()):
        places.append(len(members[label]))
        members[label].append(qubit)
    couplings: dict[int, dict[tuple[int, ...], float]] = defaultdict(dict)
    for (i, j), value in zip(edges[J != 0].tolist(), J[J != 0].tolist(), strict=True):
        couplings[labels[i]][tuple(sorted((places[i], places[j])))] = value
    batches = defaultdict(list)
    complete = [Graph.complete(n + 1) for n in range(_MOST_QUBITS_BATCHED)]
    for label, qubits in members.items():
        size = len(qubits)
        graph = (
            complete[size - 1] if size <= len(complete) else Graph(sorted(couplings[label]), size)
        )
        batches[graph].append((qubits, [couplings[label].get(edge, 0.0) for edge in graph.edges]))
    spins = np.empty((h.size, reads), np.int8)
    for graph, batch in batches.items():
        shifts = np.arange(graph.n_qubits)[::-1, None]
        for some in row_slices(len(batch), 2**22 >> graph.n_qubits):
            terms = np.array([[*values, *h[qubits]] for qubits, values in batch[some]])
            for (qubits, _), p in zip(
                batch[some], distributions(Problems(graph, terms)), strict=True
            ):
                spins[qubits] = 1 - 2 * (random.choice(p.size, reads, p=p) >> shifts & 1)
    return spins.T
