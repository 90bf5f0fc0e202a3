"""How hard a row is to simulate, as one number."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from annealearn.compute.jit import kernel
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

# At equal strength under this norm, flat and lopsided rows have about the same error.
NORM = 6


def strengths(problems: Problems) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The 6-norm over qubits of the largest local field, |h| + Σ |J|, and whether all h are 0."""
    out, lacks_fields = np.empty(len(problems)), np.ones(len(problems), np.bool_)
    _strengths(problems.terms, _ends(problems.graph), out, lacks_fields)
    return out, lacks_fields


@lru_cache(maxsize=64)
def _ends(graph: Graph) -> NDArray[np.int64]:
    return np.array(graph.edges, np.int64).reshape(-1, 2)


@kernel
def _strengths(
    terms: NDArray[np.float64],
    ends: NDArray[np.int64],
    out: NDArray[np.float64],
    lacks_fields: NDArray[np.bool_],
) -> None:
    n_edges = len(ends)
    local = np.empty(terms.shape[1] - n_edges)
    for row in range(len(terms)):
        for qubit in range(local.size):
            local[qubit] = abs(terms[row, n_edges + qubit])
            lacks_fields[row] &= local[qubit] == 0
        for edge in range(n_edges):
            local[ends[edge, 0]] += abs(terms[row, edge])
            local[ends[edge, 1]] += abs(terms[row, edge])
        total = 0.0
        for qubit in range(local.size):
            total += local[qubit] ** NORM
        out[row] = total ** (1 / NORM)
