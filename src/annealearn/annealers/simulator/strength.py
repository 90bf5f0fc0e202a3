"""How hard a row is to simulate, as one number."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from annealearn.compute.jit import kernel
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

# At equal strength under this norm, flat and lopsided rows have about the same error.
NORM = 6


def strengths(problems: Problems) -> NDArray[np.float64]:
    """The 6-norm, over qubits, of the largest local field: |h| + Σ |J|."""
    out = np.empty(len(problems))
    _strengths(problems.terms, _ends(problems.graph), out)
    return out


@lru_cache(maxsize=64)
def _ends(graph: Graph) -> NDArray[np.int64]:
    return np.array(graph.edges, np.int64).reshape(-1, 2)


@kernel
def _strengths(
    terms: NDArray[np.float64], ends: NDArray[np.int64], out: NDArray[np.float64]
) -> None:
    n_edges = len(ends)
    local = np.empty(terms.shape[1] - n_edges)
    for row in range(len(terms)):
        for qubit in range(local.size):
            local[qubit] = abs(terms[row, n_edges + qubit])
        for edge in range(n_edges):
            local[ends[edge, 0]] += abs(terms[row, edge])
            local[ends[edge, 1]] += abs(terms[row, edge])
        total = 0.0
        for qubit in range(local.size):
            total += local[qubit] ** NORM
        out[row] = total ** (1 / NORM)
