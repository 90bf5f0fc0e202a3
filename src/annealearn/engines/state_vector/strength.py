"""How hard a row is to simulate, as one number."""

import numpy as np

from annealearn.aliases import Floats, Integers
from annealearn.compute.jit import inline, kernel
from annealearn.ising.problems import Problems

# At equal strength under this norm, flat and lopsided rows have about the same error.
NORM = 6


def strengths(problems: Problems) -> Floats:
    """The 6-norm over qubits of the largest local field, |h| + Σ |J|."""
    return _measure(problems.terms, problems.graph.ends, np.ones(1))[0] ** (1 / NORM)


def group_by_strength(problems: Problems, levels: Floats) -> list[tuple[float, bool, Integers]]:
    """Rows that round up to one level, and alike in whether all h are 0. Strongest first."""
    _, order, groups = _measure(problems.terms, problems.graph.ends, levels)
    return [
        (levels.item(kind // 2), kind % 2 == 1, order[start:end])
        for kind, start, end in groups.tolist()
    ]


@inline
def _sort_by_kind(kinds: Integers, top: int) -> tuple[Integers, ...]:
    """A counting sort, from the top kind down."""
    places, groups = np.zeros(top + 1, np.int64), np.empty((top + 1, 3), np.int64)
    for kind in kinds:
        places[kind] += 1
    found = start = 0
    for kind in range(top, -1, -1):
        end = start + places[kind]
        groups[found, 0], groups[found, 1], groups[found, 2] = kind, start, end
        found, places[kind], start = found + (end > start), start, end
    order = np.empty(kinds.size, np.int64)
    for row, kind in enumerate(kinds):
        order[places[kind]] = row
        places[kind] += 1
    return order, groups[:found]


@kernel
def _measure(terms: Floats, ends: Integers, levels: Floats) -> tuple[Floats, Integers, Integers]:
    """Each strength to the NORM, the rows sorted by kind, and each kind with its start and end.

    A row's kind is twice its level, plus 1 if it has no fields. One call does it all, since for a
    lone row each call costs as much as the anneal.
    """
    rows, n_edges, top = len(terms), len(ends), 0
    powers, kinds = np.empty(rows), np.empty(rows, np.int64)
    local = np.empty(terms.shape[1] - n_edges)
    for row in range(rows):
        lacks_fields, total, level = True, 0.0, 0
        for qubit in range(local.size):
            local[qubit] = abs(terms[row, n_edges + qubit])
            lacks_fields &= local[qubit] == 0
        for edge in range(n_edges):
            local[ends[edge, 0]] += abs(terms[row, edge])
            local[ends[edge, 1]] += abs(terms[row, edge])
        for qubit in range(local.size):
            total += local[qubit] ** NORM
        while level < levels.size - 1 and levels[level] ** NORM < total:
            level += 1
        powers[row], kinds[row] = total, 2 * level + lacks_fields
        top = max(top, kinds[row])
    order, groups = _sort_by_kind(kinds, top)
    return powers, order, groups
