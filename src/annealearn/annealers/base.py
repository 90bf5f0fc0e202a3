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
    row_keys : (rows,) or None
        See `draws`. None where nothing is drawn at random.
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
    row_keys: streams.Keys | None
    encoding: Encoding
    shots: int | None
    seed: int
    reduce: Callable[[list[Floats]], Array]

    def part(self, rows: slice | NDArray[np.intp]) -> Self:
        keys = None if self.row_keys is None else self.row_keys[rows]
        return replace(self, rows=self.rows[rows], row_keys=keys)

    def problems(self) -> Problems:
        return self.encoding.problems(self.rows)

    def keys(self) -> streams.Keys:
        """One for each problem, from its row's key and its tile or patch."""
        assert self.row_keys is not None
        return streams.split(self.row_keys, self.encoding.per_row)


class Annealer(BaseEstimator):
    """Settings of a machine that anneals, reachable through an estimator's `set_params`."""

    time: float | Sequence[float]
    has_exact_distributions = False

    def run(self, job: Job) -> Chunks:
        """Yields (rows, their reduced results), in order, until the job is covered."""
        raise NotImplementedError

    def check_settings(self) -> None:
        self.times()

    @property
    def has_own_noise(self) -> bool:
        """Whether it draws at random even without shots."""
        return False

    def follow(self, settings: "Annealer | None") -> None:
        """Take over what may still change after a fit, from the annealer that the user holds."""

    def describe(self) -> dict[str, object]:
        """What `annealearn info` should say beyond the settings."""
        return {}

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
