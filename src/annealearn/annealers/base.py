"""What an annealer is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from annealearn import checks
from annealearn.aliases import Array, Floats
from annealearn.compute import streams
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

Chunks = Iterator[tuple[slice, Array]]


class Encoding(Protocol):
    """Turns each row of data into `per_row` consecutive problems, whatever its neighbours."""

    @property
    def graph(self) -> Graph: ...

    @property
    def per_row(self) -> int: ...

    def problems(self, rows: Array) -> Problems: ...


@dataclass(frozen=True, eq=False)
class Job:
    """All that is to be annealed, so an annealer can price or refuse it before running any.

    Attributes
    ----------
    rows : (rows, columns)
        The raw data.
    encoding : Encoding
    shots : int or None
        None asks for exact distributions.
    seed : int
        With a problem's key, it decides simulated shots.
    reduce : callable
        Takes one (problems, outcomes) array of probabilities or frequencies for each anneal time,
        for some whole rows, and returns one result for each row. It runs where they were made.
    """

    rows: Array
    encoding: Encoding
    shots: int | None
    seed: int
    reduce: Callable[[list[Floats]], Array]

    def part(self, rows: slice | NDArray[np.intp]) -> Self:
        return replace(self, rows=self.rows[rows])

    def problems(self) -> Problems:
        return self.encoding.problems(self.rows)

    def keys(self) -> streams.Keys:
        """One for each problem, from the raw row and the tile or patch. Noise hangs on these."""
        return streams.split(streams.row_keys(self.rows), self.encoding.per_row)


class Annealer(BaseEstimator):
    """Settings of a machine that anneals, reachable through an estimator's `set_params`."""

    time: float | Sequence[float]
    has_exact_distributions = False

    def run(self, job: Job) -> Chunks:
        """Yields (rows, their reduced results), in order, until the job is covered."""
        raise NotImplementedError

    def check_settings(self) -> None:
        self.times()

    def suited_to(self, job: Job) -> Self:
        """The annealer that a model fitted on this job should keep."""
        return self

    def resolution(self) -> float:
        """The total-variation distance below which differences may be numerical noise."""
        return 0.0

    def times(self) -> list[float]:
        times = np.ravel(np.array(self.time, object)).tolist()
        if not times:
            raise ValueError("time must be a number, or a list of at least one")
        return [checks.number("time", time) for time in times]
