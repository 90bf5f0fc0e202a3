"""Small, hard problems that stand in for users' rows while steps are chosen.

A row may put its strength anywhere, so the probes cover each kind of neighbourhood that a graph
has, patches of every size within those, and strength that sits on a few terms.
"""

from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from annealearn.aliases import Floats
from annealearn.engines.state_vector.strength import strengths
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

_MOST_STARTS, _CROWDED_QUBITS = 32, 13
_LOPSIDED_QUBITS, _LOPSIDED_ROWS = 4, 192


class Probes(NamedTuple):
    """Problems of strength up to 1, by the margin that their errors need."""

    spread: list[Problems]  # of many kinds, on each typical part
    uniform: list[Problems]  # on patches of those parts
    lopsided: list[Problems]
    crowded: list[Problems]  # uniform, around a qubit with more neighbours than the parts hold


@lru_cache(maxsize=64)
def make_probes(graph: Graph, mirrored: bool, qubits: int) -> Probes:
    parts = _typical_parts(graph, qubits)
    is_crowded = graph.most_neighbours > max(2, *(part.most_neighbours for part in parts))
    return Probes(
        [unit_probes(part, mirrored) for part in parts],
        [Problems(part, _uniform_patches(part, mirrored)) for part in parts],
        [_lopsided_probes(graph, mirrored)],
        [_crowded_probes(graph, mirrored)] if is_crowded else [],
    )


def _lopsided_probes(graph: Graph, mirrored: bool) -> Problems:
    """Strength on a few terms gives high, sharp frequencies. Many tiny problems scan them."""
    part = _typical_parts(graph, _LOPSIDED_QUBITS)[0]
    random = np.random.RandomState(0)
    draws = random.uniform(-1, 1, (_LOPSIDED_ROWS, part.n_edges + part.n_qubits))
    terms = draws ** random.choice([1, 3, 7], (_LOPSIDED_ROWS, 1))
    return Problems(part, _at_strength(part, terms, mirrored, np.linspace(1, 0.8, len(terms))))


def _crowded_probes(graph: Graph, mirrored: bool) -> Problems:
    neighbours = graph.neighbours()
    hub = max(range(graph.n_qubits), key=lambda qubit: len(neighbours[qubit]))
    part = _induced(graph, [hub, *sorted(neighbours[hub])][:_CROWDED_QUBITS])
    rows = [
        np.r_[np.full(part.n_edges, sign), np.full(part.n_qubits, 1e-3)] for sign in (1.0, -1.0)
    ]
    return Problems(part, _at_strength(part, np.array(rows), mirrored, 1.0))


def unit_probes(graph: Graph, mirrored: bool, each_kind: int = 8, seed: int = 0) -> Problems:
    """Problems of strength just under 1, in ten kinds of row."""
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
    # Spread a little, so that between them they meet any resonance.
    wanted = np.tile(np.linspace(1, 0.85, each_kind), 10)
    return Problems(graph, _at_strength(graph, terms, mirrored, wanted))


def _uniform_patches(graph: Graph, mirrored: bool) -> Floats:
    """Equal couplings of either sign on ever larger patches, such as a clique, and on a star."""
    ends, rows = graph.ends, []
    order = list(graph.growth_order(_starts(graph)[0]))
    for size in range(min(3, graph.n_qubits), graph.n_qubits + 1):
        is_inside = np.isin(range(graph.n_qubits), order[:size])
        is_coupled = is_inside[ends].all(axis=1)
        for field in [0] if mirrored else [1e-3, 0.7]:
            rows += [np.r_[sign * is_coupled, field * is_inside] for sign in (1, -1)]
    is_spoke = (ends == np.bincount(ends.ravel(), minlength=1).argmax()).any(axis=1)
    rows.append(np.r_[is_spoke, np.zeros(graph.n_qubits)])
    return _at_strength(graph, np.array(rows, np.float64), mirrored, 1.0)


def _at_strength(graph: Graph, terms: Floats, mirrored: bool, wanted: Floats | float) -> Floats:
    if mirrored:
        terms[:, graph.n_edges :] = 0
    return terms * (wanted / np.maximum(strengths(Problems(graph, terms)), 1e-300))[:, None]


def _starts(graph: Graph) -> list[int]:
    """A qubit for each count of triangles and neighbours that occurs, the most clustered first."""
    neighbours = graph.neighbours()
    kinds = {
        (sum(len(others & neighbours[other]) for other in others), len(others)): qubit
        for qubit, others in reversed(list(enumerate(neighbours)))
    }
    return [kinds[kind] for kind in sorted(kinds, reverse=True)[:_MOST_STARTS]]


def _typical_parts(graph: Graph, qubits: int) -> list[Graph]:
    """Of the parts grown from each start: the most clustered, the densest, the most and least starlike."""
    if graph.n_qubits <= qubits:
        return [graph]
    parts = [_grown_part(graph, start, qubits) for start in _starts(graph)]
    densest = max(parts, key=lambda part: part.n_edges)
    by_hub = sorted(parts, key=lambda part: part.most_neighbours)
    return list(dict.fromkeys([parts[0], densest, by_hub[-1], by_hub[0]]))


def _grown_part(graph: Graph, start: int, qubits: int) -> Graph:
    part = _induced(graph, list(islice(graph.growth_order(start), qubits)))
    loose_ends = [qubit for qubit, others in enumerate(part.neighbours()) if len(others) == 1]
    # A piece of a ring is closed again, since waves that run round it add up.
    if len(loose_ends) == 2 and qubits > 4 and min(map(len, graph.neighbours())) > 1:
        return Graph({*part.edges, (loose_ends[0], loose_ends[1])}, qubits)
    return part


def _induced(graph: Graph, qubits: list[int]) -> Graph:
    number = {qubit: k for k, qubit in enumerate(sorted(qubits))}
    return Graph(
        [(number[i], number[j]) for i, j in graph.edges if i in number and j in number], len(qubits)
    )
