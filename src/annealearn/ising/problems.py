"""A batch of Ising problems on one graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annealearn import checks
from annealearn.aliases import Array, Complexes, Floats
from annealearn.compute.memory import require_memory
from annealearn.compute.products import FixedProduct
from annealearn.ising.graph import Graph

# A refit may round its components differently. This is far below what a chip resolves.
SAME_TERMS = 1e-5


@dataclass(frozen=True, eq=False)
class Problems:
    """A batch of Ising problems on one graph. Make one with `Problems.checked`.

    Attributes
    ----------
    graph : Graph
    terms : (problems, edges + qubits)
        The couplings in edge order, then the fields.
    start : None for |+>, (problems, qubits) of spins, or (problems, 2**qubits) of amplitudes

    Examples
    --------
    >>> Problems.checked(Graph.chain(2), couplings=[[-1]], fields=[[0.5, 0]]).terms
    array([[-1. ,  0.5,  0. ]])
    """

    graph: Graph
    terms: Floats
    start: Array | None = None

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

    @classmethod
    def padded(cls, graph: Graph, terms: Floats) -> Self:
        """From terms that may lack the fields, which are then zero."""
        if terms.shape[1] == graph.n_edges:
            terms = np.hstack([terms, np.zeros((len(terms), graph.n_qubits))])
        return cls(graph, terms)

    def starting_from(self, start: ArrayLike | str | None) -> Self:
        """From one bit string, set of spins or state for all problems, or from one for each."""
        return self if start is None else replace(self, start=_checked_start(start, self))

    def part(self, rows: slice | Array) -> Self:
        return type(self)(
            self.graph, self.terms[rows], None if self.start is None else self.start[rows]
        )

    @property
    def starts_from_amplitudes(self) -> bool:
        return self.start is not None and self.start.dtype != np.int8

    def start_amplitudes(self) -> Complexes:
        """A new array, (problems, 2**qubits)."""
        qubits = self.graph.n_qubits
        if self.start is None:
            return np.full((len(self), 2**qubits), 2 ** (-qubits / 2), np.complex128)
        if self.starts_from_amplitudes:
            return np.array(self.start, order="C")
        states = np.zeros((len(self), 2**qubits), np.complex128)
        states[np.arange(len(self)), (self.start < 0) @ (1 << np.arange(qubits)[::-1])] = 1
        return states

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


def _checked_start(start: ArrayLike | str, problems: Problems) -> Array:
    qubits, array = problems.graph.n_qubits, np.asarray(start)
    if array.dtype.kind == "U" and array.ndim < 2 and all(len(x) == qubits for x in array.flat):
        array = np.array([[{"0": 1, "1": -1}.get(bit, 0) for bit in text] for text in array.flat])
    array = np.atleast_2d(array)
    if array.dtype.kind in "iufc" and array.ndim == 2 and len(array) in (1, len(problems)):
        shape = len(problems), array.shape[1]
        if shape[1] == qubits and np.isin(array, (1, -1)).all():
            return np.broadcast_to(array.real.astype(np.int8), shape)
        if shape[1] == 2**qubits:
            norms = np.linalg.norm(array, axis=1, keepdims=True)
            if not (abs(norms - 1) < 1e-3).all():
                raise ValueError(
                    f"a state to start from must have length 1, got {norms.flat[abs(norms - 1).argmax()]:g}"
                )
            return np.broadcast_to((array / norms).astype(np.complex128), shape)
    raise ValueError(
        f"start must be a string of {qubits} bits, {qubits} spins of +1 or -1, or 2**{qubits} "
        f"amplitudes, once or for each of the {len(problems):,} rows; got {str(start)[:60]}"
    )


def _matrix(name: str, values: ArrayLike, columns: int, each: str) -> Floats:
    array = checks.finite_array(name, values)
    if array.ndim != 2 or array.shape[1] != columns:
        hint = f"; for one row, pass [{name}]" if array.shape == (columns,) else ""
        raise ValueError(
            f"{name} must have shape (rows, {columns}), a column for each {each}, "
            f"got {array.shape}{hint}"
        )
    return array
