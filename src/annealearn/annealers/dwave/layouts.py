"""Large graphs laid on a chip's working qubits, one qubit for each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.aliases import Floats, Integers
from annealearn.annealers.dwave.packing import long_path
from annealearn.ising.graph import Graph

_CANDIDATES, _MOVES_PER_SITE = 48, 400
# Of the lattice, in the lengths of a qubit. Closer sites have more couplers to choose from.
_SPACINGS = (0.5, 0.42, 0.35, 0.3)


@dataclass(frozen=True, eq=False)
class Layout:
    """A graph, and where it lies on a chip. `qpu.working_graph` gives that of the whole chip.

    Give `graph` to the encoder, and `qubits` to `DWaveAnnealer`.

    Attributes
    ----------
    graph : Graph
    qubits : (graph.n_qubits,)
        The chip's number for each of the graph's qubits.

    Examples
    --------
    >>> from annealearn.qpu import LocalQPU, working_graph
    >>> with LocalQPU() as qpu:
    ...     chip = working_graph(config_file=qpu.config_file)
    >>> chip.chain(2000).graph
    Graph.chain(2000)
    >>> chip.square(10, 10).qubits.shape
    (100,)
    """

    graph: Graph
    qubits: Integers
    topology: dict[str, Any] = field(repr=False)

    def subgraph(self, qubits: Iterable[int]) -> Layout:
        """These qubits, by the chip's numbers, with every coupler between them."""
        place = {qubit: k for k, qubit in enumerate(self.qubits.tolist())}
        number = {qubit: k for k, qubit in enumerate(dict.fromkeys(map(int, qubits)))}
        for qubit in number.keys() - place.keys():
            raise ValueError(f"qubit {qubit} is not among this layout's working `qubits`")
        pairs = self.qubits[self.graph.ends].tolist()
        edges = [(number[u], number[v]) for u, v in pairs if u in number and v in number]
        return Layout(Graph(edges, len(number)), np.array(list(number)), self.topology)

    def chain(self, n: int) -> Layout:
        """`Graph.chain(n)`."""
        path = long_path(dict(enumerate(self.graph.neighbours())))
        if checks.whole("n", n) > len(path):
            raise ValueError(f"the longest chain found here has {len(path):,} qubits, not {n:,}")
        return Layout(Graph.chain(n), self.qubits[path[:n]], self.topology)

    def square(self, rows: int, columns: int) -> Layout:
        """`Graph.square(rows, columns)`, with every edge on a working coupler.

        Qubits are strips that run down or across the chip, coupled where they cross. The lattice is
        turned by 45°, so that its two sublattices take the two directions.
        """
        lattice, (runs_across, centres) = Graph.square(rows, columns), self._geometry()
        is_coupled = np.zeros((self.graph.n_qubits,) * 2, np.int8)
        is_coupled[tuple(self.graph.ends.T)] = is_coupled[tuple(self.graph.ends.T[::-1])] = 1
        row, column = np.divmod(np.arange(lattice.n_qubits), columns)
        turned = np.c_[row + column, row - column] / 2
        for spacing in _SPACINGS:
            targets = spacing * (turned - turned.mean(axis=0)) + centres.mean(axis=0)
            candidates = [
                (((centres - target) ** 2).sum(axis=1) + 1e3 * (runs_across != side)).argsort()[
                    :_CANDIDATES
                ]
                for target, side in zip(targets, (row + column) % 2, strict=True)
            ]
            if (
                chosen := _without_conflicts(lattice, np.array(candidates), is_coupled)
            ) is not None:
                return Layout(lattice, self.qubits[chosen], self.topology)
        raise ValueError(f"found no place for a {rows} × {columns} lattice here; try a smaller one")

    def _geometry(self) -> tuple[Integers, Floats]:
        """Each qubit's direction, and its centre in units of its length."""
        from dwave.graphs import pegasus_coordinates, zephyr_coordinates

        shape, qubits = self.topology["shape"], self.qubits.tolist()
        if self.topology["type"] == "pegasus":
            u, w, k, z = np.array(
                list(pegasus_coordinates(*shape).iter_linear_to_pegasus(qubits))
            ).T
            offsets = np.array([[2, 10, 6], [6, 2, 10]])[u, k // 4]
            aside, along = w + (k + 0.5) / 12, z + (offsets + 6) / 12
        else:
            u, w, _, j, z = np.array(
                list(zephyr_coordinates(*shape).iter_linear_to_zephyr(qubits))
            ).T
            aside, along = w / 2, z + j / 2 + 1 / 4
        centres: Floats = np.stack([np.where(u, along, aside), np.where(u, aside, along)], axis=1)
        return u, centres


def _without_conflicts(graph: Graph, candidates: Integers, is_coupled: Any) -> Integers | None:
    """One candidate for each site, all distinct and with every edge coupled.

    A site in conflict moves to its best candidate. Conflicts that last weigh ever more, which
    shakes the search out of dead ends (Morris's breakout method).
    """
    random, neighbours = (
        np.random.default_rng(0),
        [np.array(sorted(x), int) for x in graph.neighbours()],
    )
    chosen, users = candidates[:, 0].copy(), [set[int]() for _ in is_coupled]
    for site, qubit in enumerate(chosen):
        users[qubit].add(site)
    crowding, dislike = np.bincount(chosen, minlength=len(users)), np.zeros(candidates.shape)
    waiting = list(range(graph.n_qubits))
    for _ in range(_MOVES_PER_SITE * graph.n_qubits):
        if not waiting:
            return chosen
        site = waiting.pop(random.integers(len(waiting)))
        own, others = candidates[site], chosen[neighbours[site]]
        if crowding[chosen[site]] == 1 and is_coupled[chosen[site], others].all():
            continue
        dislike[site] = 0.9 * dislike[site] + (own == chosen[site])
        users[chosen[site]].discard(site)
        crowding[chosen[site]] -= 1
        conflicts = crowding[own] - is_coupled[others[:, None], own].sum(axis=0)
        chosen[site] = qubit = own[
            (conflicts + 0.5 * dislike[site] + 0.6 * random.random(own.size)).argmin()
        ]
        upset = [*users[qubit], *neighbours[site][is_coupled[qubit, others] == 0]]
        waiting += [each for each in {*upset, *[site][: len(upset)]} if each not in waiting]
        users[qubit].add(site)
        crowding[qubit] += 1
    return None
