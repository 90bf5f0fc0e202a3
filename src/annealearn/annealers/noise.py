"""Hamiltonian disorder and readout error, on top of any engine's results."""

from collections.abc import Callable

import numpy as np

from annealearn.aliases import Array, Floats, Integers, Spins
from annealearn.compute import streams
from annealearn.compute.streams import Keys
from annealearn.compute.threads import row_slices
from annealearn.ising.problems import Problems
from annealearn.ising.results import Result

_NUMBERS_AT_ONCE = 2**19


class Disordered(Result):
    """The mean result when U[-disorder, disorder) is added to every coupling and field.

    The realisations are solved when it is read, a few at a time. `cost` is that of solving one.
    """

    def __init__(
        self,
        problems: Problems,
        keys: Keys,
        solve: Callable[[Problems], Result],
        cost: int,
        disorder: float,
        realisations: int,
    ) -> None:
        self._problems, self._keys, self._solve = problems, keys, solve
        self._at_once = max(_NUMBERS_AT_ONCE // cost, 1)
        self._disorder, self._realisations = disorder, realisations
        self._distribution: Floats | None = None

    def distribution(self) -> Floats:
        if self._distribution is None:
            self._distribution = self._mean(lambda result: result.distribution())
        return self._distribution

    def samples(self, shots: int, keys: Keys) -> Spins:
        """Each shot comes from a realisation chosen at random."""
        out = np.empty((keys.size, shots, self._problems.graph.n_qubits), np.int8)
        chosen = (streams.uniform(keys, shots) * self._realisations).astype(np.int64)
        for row, own in enumerate(chosen):
            used, places, counts = np.unique(own, return_inverse=True, return_counts=True)
            order, rows = places.argsort(kind="stable"), slice(row, row + 1)
            seeds, found = streams.split(keys[rows], used.size, 1), []
            for some in row_slices(used.size, self._at_once):
                reads = self._realised(rows, used[some]).samples(int(counts.max()), seeds[some])
                found.append(reads[np.arange(counts.max()) < counts[some, None]])
            out[row, order] = np.concatenate(found)
        return out

    def _moments(self, sites: Integers, subsets: Array) -> Floats:
        if 2**self._problems.graph.n_qubits <= _NUMBERS_AT_ONCE // 8:  # then solve only once
            return super()._moments(sites, subsets)
        return self._mean(lambda result: result._moments(sites, subsets))

    def _mean(self, read: Callable[[Result], Floats]) -> Floats:
        means = []
        for rows in row_slices(len(self._problems), self._at_once // self._realisations):
            total: Floats | float = 0.0
            # How realisations are grouped depends on the graph alone, so sums round alike in any batch.
            for some in row_slices(self._realisations, self._at_once):
                found = read(self._realised(rows, some))
                total += found.reshape(rows.stop - rows.start, -1, *found.shape[1:]).sum(axis=1)
            means.append(total / self._realisations)
        return np.concatenate(means) if means else read(self._solve(self._problems))

    def _realised(self, rows: slice, realisations: slice | Integers) -> Result:
        keys = streams.split(self._keys[rows], self._realisations).reshape(-1, self._realisations)
        keys = keys[:, realisations]
        problems = self._problems.part(np.arange(rows.start, rows.stop).repeat(keys.shape[1]))
        draws = streams.uniform(keys.ravel(), problems.terms.shape[1])
        problems.terms[:] += self._disorder * (2 * draws - 1)
        return self._solve(problems)


class Misread(Result):
    """What is seen of a result when each bit is flipped with this chance."""

    def __init__(self, result: Result, chance: float) -> None:
        self._result, self._chance = result, chance

    def distribution(self) -> Floats:
        probabilities = self._result.distribution().copy()
        rows, outcomes = probabilities.shape
        for qubit in range(outcomes.bit_length() - 1):
            pairs = probabilities.reshape(rows << qubit, 2, outcomes >> (qubit + 1))
            moved = self._chance * (pairs[:, 1] - pairs[:, 0])
            pairs[:, 0] += moved
            pairs[:, 1] -= moved
        return probabilities

    def samples(self, shots: int, keys: Keys) -> Spins:
        spins = self._result.samples(shots, keys)
        for reads, key in zip(spins, streams.split(keys, 1, label=2**62), strict=True):
            reads[np.random.default_rng(key).random(reads.shape, np.float32) < self._chance] *= -1
        return spins

    def _moments(self, sites: Integers, subsets: Array) -> Floats:
        return np.asarray(
            self._result._moments(sites, subsets) * (1 - 2 * self._chance) ** subsets.sum(axis=1)
        )
