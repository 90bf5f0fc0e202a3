"""A batch of Ising problems on one graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annealearn import checks
from annealearn.aliases import Floats
from annealearn.compute.memory import require_memory
from annealearn.compute.products import FixedProduct
from annealearn.ising.graph import Graph


@dataclass(frozen=True, eq=False)
class Problems:
    """Each row of `terms` is one problem: its couplings in edge order, then its fields."""

    graph: Graph
    terms: Floats

    def __post_init__(self) -> None:
        # Kernels trust this, and do not check bounds.
        if self.terms.shape[1:] != (self.graph.n_edges + self.graph.n_qubits,):
            raise ValueError(f"terms of shape {self.terms.shape} do not suit {self.graph!r}")

    @classmethod
    def checked(cls, graph: Graph, couplings: ArrayLike, fields: ArrayLike | None = None) -> Self:
        if not isinstance(graph, Graph):
            raise TypeError(f"graph must be a Graph, got {graph!r}; try Graph(edges)")
        J = _matrix("couplings", couplings, graph.n_edges, "edge")
        if fields is None:
            h = np.zeros((len(J), graph.n_qubits))
        elif len(h := _matrix("fields", fields, graph.n_qubits, "qubit")) != len(J):
            raise ValueError(f"couplings has {len(J)} rows but fields has {len(h)}")
        return cls(graph, np.ascontiguousarray(np.concatenate((J, h), axis=1)))

    @property
    def couplings(self) -> Floats:
        return self.terms[:, : self.graph.n_edges]

    @property
    def fields(self) -> Floats:
        return self.terms[:, self.graph.n_edges :]

    def boltzmann(self, beta: float) -> Floats:
        """(rows, 2**qubits): the thermal distributions exp(-βE) / Z."""
        weights = -beta * FixedProduct(_term_signs(self.graph))(self.terms)
        weights = np.exp(weights - weights.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def __len__(self) -> int:
        return len(self.terms)


def spins(qubits: int) -> NDArray[np.int8]:
    """(2**qubits, qubits): the spins of each outcome. Qubit 0 is the top bit, and bit 0 is +1."""
    return 1 - 2 * (np.arange(2**qubits)[:, None] >> np.arange(qubits)[::-1] & 1).astype(np.int8)


def _term_signs(graph: Graph) -> Floats:
    require_memory(
        24 * (graph.n_edges + graph.n_qubits) << graph.n_qubits,
        "a thermal state",
        "use fewer qubits",
    )
    z = spins(graph.n_qubits).T
    return np.array([*(z[i] * z[j] for i, j in graph.edges), *z], np.float64)


def _matrix(name: str, values: ArrayLike, columns: int, each: str) -> Floats:
    array = checks.finite_array(name, values)
    if array.ndim != 2 or array.shape[1] != columns:
        hint = f"; for one row, pass [{name}]" if array.shape == (columns,) else ""
        raise ValueError(
            f"{name} must have shape (rows, {columns}), a column for each {each}, "
            f"got {array.shape}{hint}"
        )
    return array
