"""Hamiltonian disorder and readout error."""

import numpy as np

from annealearn.aliases import Floats
from annealearn.annealers.simulator.solve import Dynamics, solve
from annealearn.compute import streams
from annealearn.compute.threads import row_slices
from annealearn.ising.problems import Problems

_NUMBERS_AT_ONCE = 2**19


def solve_disordered(
    problems: Problems,
    keys: streams.Keys,
    dynamics: Dynamics,
    disorder: float,
    realisations: int,
    threads: int,
) -> Floats:
    """The mean distribution when U[-disorder, disorder) is added to every coupling and field."""
    outcomes, n_terms = 2**problems.graph.n_qubits, problems.terms.shape[1]
    total = np.zeros((len(problems), outcomes))
    at_once = max(_NUMBERS_AT_ONCE // outcomes, 1)
    for rows in row_slices(len(problems), at_once // realisations):
        each = streams.split(keys[rows], realisations).reshape(-1, realisations)
        # How realisations are grouped depends on the qubits alone, so sums round alike in any batch.
        for some in row_slices(realisations, at_once):
            draws = streams.uniform(each[:, some].ravel(), n_terms).reshape(len(each), -1, n_terms)
            terms = problems.terms[rows, None] + disorder * (2 * draws - 1)
            found = solve(Problems(problems.graph, terms.reshape(-1, n_terms)), dynamics, threads)
            total[rows] += found.reshape(len(each), -1, outcomes).sum(axis=1)
    total /= realisations
    return total


def flip_bits(probabilities: Floats, chance: float) -> None:
    """In place: the distribution that is seen when each bit is misread with this chance."""
    rows, outcomes = probabilities.shape
    for qubit in range(outcomes.bit_length() - 1):
        pairs = probabilities.reshape(rows << qubit, 2, -1)
        moved = chance * (pairs[:, 1] - pairs[:, 0])
        pairs[:, 0] += moved
        pairs[:, 1] -= moved
