"""Which qubits are coupled."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any, Self

import numpy as np

from annealearn.aliases import Integers

MOST_QUBITS = 10_000


@dataclass(frozen=True, init=False, repr=False)
class Graph:
    """The qubits and couplers of an annealer. Couplings follow the order of `edges`.

    Parameters
    ----------
    edges : pairs of qubit numbers, counted from 0
    n_qubits : int, optional
        Needed only where the last qubits have no edge.

    Examples
    --------
    >>> Graph([(0, 1), (1, 2)])
    Graph.chain(3)
    >>> Graph.pegasus_cell().n_edges
    20
    """

    edges: tuple[tuple[int, int], ...]
    n_qubits: int

    def __init__(self, edges: Iterable[Iterable[int]], n_qubits: int | None = None) -> None:
        pairs = tuple(_checked_edge(edge) for edge in edges)
        seen: set[frozenset[int]] = set()
        for pair in pairs:
            if frozenset(pair) in seen:
                raise ValueError(f"edge {pair} is repeated; list each pair of qubits once")
            seen.add(frozenset(pair))
        needed = 1 + max((max(pair) for pair in pairs), default=-1)
        if n_qubits is None and not pairs:
            raise ValueError("a graph with no edges needs n_qubits")
        size = _checked_size(needed if n_qubits is None else n_qubits)
        if size < needed:
            raise ValueError(f"the edges use qubit {needed - 1}, but n_qubits is {size}")
        object.__setattr__(self, "edges", pairs)
        object.__setattr__(self, "n_qubits", size)

    @cached_property
    def n_edges(self) -> int:
        return len(self.edges)

    @cached_property
    def ends(self) -> Integers:
        """`edges` as an array, (edges, 2)."""
        return np.array(self.edges, np.int64).reshape(-1, 2)

    @cached_property
    def component_labels(self) -> Integers:
        """A number for each qubit, shared by those that edges connect."""
        labels, neighbours = np.full(self.n_qubits, -1), self.neighbours()
        for first in range(self.n_qubits):
            reached = {first} if labels[first] < 0 else set()
            while reached:
                labels[list(reached)] = first
                reached = {q for qubit in reached for q in neighbours[qubit] if labels[q] < 0}
        return labels

    @property
    def most_neighbours(self) -> int:
        return int(np.bincount(self.ends.ravel()).max(initial=0))

    def neighbours(self) -> list[set[int]]:
        found: list[set[int]] = [set() for _ in range(self.n_qubits)]
        for i, j in self.edges:
            found[i].add(j)
            found[j].add(i)
        return found

    def growth_order(self, start: int) -> Iterator[int]:
        """Every qubit, each next one being the most tied to those before it."""
        neighbours, taken = self.neighbours(), {start}
        yield start
        while free := [qubit for qubit in range(self.n_qubits) if qubit not in taken]:
            best = max(free, key=lambda q: (len(neighbours[q] & taken), len(neighbours[q])))
            taken.add(best)
            yield best

    @classmethod
    def chain(cls, n: int) -> Self:
        """Edges (0, 1), (1, 2), ..."""
        return cls([(q, q + 1) for q in range(_checked_size(n) - 1)], n)

    @classmethod
    def ring(cls, n: int) -> Self:
        """A chain, then the edge (n - 1, 0)."""
        return cls([(q, (q + 1) % n) for q in range(_checked_size(n, least=3))])

    @classmethod
    def complete(cls, n: int) -> Self:
        """Edges (0, 1), (0, 2), ..., (1, 2), ..."""
        return cls(combinations(range(_checked_size(n, most=500)), 2), n)

    @classmethod
    def square(cls, rows: int, columns: int) -> Self:
        """A square lattice, numbered row by row. The edges along rows come first."""
        count = _checked_size(_checked_size(rows) * _checked_size(columns))
        across = [(q, q + 1) for q in range(count) if (q + 1) % columns]
        return cls([*across, *((q, q + columns) for q in range(count - columns))], count)

    @classmethod
    def pegasus_cell(cls) -> Self:
        """The paper's 8 qubits and 20 couplers: 0..3 to 4..7, then four pairs."""
        return cls([*product(range(4), range(4, 8)), (0, 1), (2, 3), (4, 5), (6, 7)])

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """Keep the order of `graph.edges`.

        Nodes that are 0 to n - 1 keep their numbers. Any others are numbered in the order of
        `graph.nodes`.
        """
        nodes = list(graph.nodes)
        if set(nodes) == set(range(len(nodes))):
            nodes.sort()
        number = {node: qubit for qubit, node in enumerate(nodes)}
        return cls([(number[u], number[v]) for u, v in graph.edges()], len(nodes))

    def to_networkx(self) -> Any:
        """A `networkx.Graph`. Each edge's `index` is its column among the couplings."""
        import networkx

        graph = networkx.empty_graph(self.n_qubits)
        graph.add_edges_from((i, j, {"index": k}) for k, (i, j) in enumerate(self.edges))
        return graph

    @cached_property
    def _hash(self) -> int:
        return hash((self.edges, self.n_qubits))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Graph, (self.edges, self.n_qubits)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        n = self.n_qubits
        if self == Graph.chain(n):
            return f"Graph.chain({n})"
        if self == Graph.pegasus_cell():
            return "Graph.pegasus_cell()"
        if self.n_edges > 100:
            return f"<Graph of {n:,} qubits and {self.n_edges:,} edges>"
        return f"Graph({list(self.edges)}, n_qubits={n})"


def _checked_edge(edge: Iterable[int]) -> tuple[int, int]:
    try:
        i, j = map(operator.index, edge)
    except (TypeError, ValueError):
        raise ValueError(f"an edge must be a pair of whole numbers, got {edge!r}") from None
    if min(i, j) < 0:
        raise ValueError(f"edge {(i, j)} has a negative qubit; qubits are counted from 0")
    if i == j:
        raise ValueError(f"edge {(i, j)} is a self-loop; a term on one qubit is a field")
    return i, j


def _checked_size(n: int, least: int = 1, most: int = MOST_QUBITS) -> int:
    if not hasattr(n, "__index__") or not least <= n <= most:
        raise ValueError(f"this graph needs a whole number of qubits, {least} to {most}; got {n!r}")
    return int(n)
