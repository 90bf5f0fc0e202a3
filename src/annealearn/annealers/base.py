"""What an annealer is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from annealearn import checks
from annealearn.aliases import Array, Floats
from annealearn.compute import streams
from annealearn.compute.memory import reuse_freed_memory
from annealearn.compute.streams import Keys
from annealearn.compute.threads import map_threads, row_slices, thread_count
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal, Request
from annealearn.ising.results import Result

Reduced = TypeVar("Reduced")
# Takes a result for each anneal time, and the rows that they are of. It runs where they were made.
Reducer = Callable[[list[Result], Array], Reduced]
Chunks = Iterator[tuple[slice, Reduced]]
Purpose = Literal["training", "prediction", "diagnosis"]

NUMBERS_PER_CHUNK = 2**19  # of the results, which then stay in the cache for the reducer


class ProblemSource(Protocol):
    """A fitted encoder. Each row becomes consecutive problems, whatever its neighbours."""

    graph_: Graph

    @property
    def problems_per_row(self) -> int: ...

    def problems(self, X: Array) -> Problems: ...


@dataclass(frozen=True, eq=False)
class Job:
    """All that is to be annealed, so an annealer can price or refuse it before running any.

    Attributes
    ----------
    rows : (rows, columns)
        The raw data.
    row_keys : (rows,) or None
        See `draws`. None where nothing is drawn at random.
    seed : int
        With a problem's key, it decides simulated shots.
    """

    rows: Array
    row_keys: Keys | None
    encoder: ProblemSource
    request: Request
    seed: int
    purpose: Purpose

    @property
    def graph(self) -> Graph:
        return self.encoder.graph_

    def part(self, rows: slice | Array) -> Self:
        keys = None if self.row_keys is None else self.row_keys[rows]
        return replace(self, rows=self.rows[rows], row_keys=keys)

    def problems(self) -> Problems:
        return self.encoder.problems(self.rows)

    def keys(self) -> Keys:
        """One for each problem, from its row's key and its tile or patch."""
        row_keys = streams.row_keys(self.rows) if self.row_keys is None else self.row_keys
        return streams.split(row_keys, self.encoder.problems_per_row)

    def seeds(self, times: int) -> Keys:
        """(times, problems): a stream for the shots of each."""
        # Even labels are for shots and odd ones for disorder.
        return streams.split(self.keys(), times, label=2 * self.seed).reshape(-1, times).T.copy()

    def with_shots(self, results: list[Result]) -> list[Result]:
        if self.request.shots is None:
            return results
        pairs = zip(results, self.seeds(len(results)), strict=True)
        return [result.after_shots(self.graph, self.request, seeds) for result, seeds in pairs]


class Linearised(NamedTuple):
    """An exact result, and the map from a cotangent of it to the gradient by the terms."""

    result: Result
    pull_back: Callable[[Cotangent], Floats]


class Annealer(BaseEstimator):
    """Whatever turns Ising problems into results: a simulator, a chip or a sampler.

    For one of your own, write `answer`, with settings as in any scikit-learn estimator.
    `annealearn.testing.check_annealer` tests the result.

    Attributes
    ----------
    is_exact : bool
        Whether it answers without shots. Shots are then drawn from its answers.
    costs_money : bool
        Studies that fit hundreds of models refuse it, and it sees each job whole.

    Examples
    --------
    >>> from annealearn import AnnealFeatures, Tiles
    >>> from annealearn.parts import Distributions
    >>> class Thermal(Annealer):
    ...     is_exact = True
    ...     def answer(self, problems, request, seeds):
    ...         return Distributions(problems.boltzmann(beta=2))
    >>> AnnealFeatures(Tiles(n_tiles=2), Thermal()).fit_transform([[0], [1], [3]]).shape
    (3, 128)
    """

    is_exact = False
    costs_money = False
    is_replay = False  # it only hands back what was measured, whatever the shots
    n_jobs: int | None = 1
    scheduler: str | None = None

    def answer(self, problems: Problems, request: Request, seeds: Keys) -> Result:
        """`Reads` with `request.shots` of each problem or, if exact, `Distributions`.

        `seeds` has a 64-bit number for each problem, which should decide all that is random.
        """
        raise NotImplementedError

    def check(self, graph: Graph, request: Request) -> None:
        """Raise a `Refusal` that names what would work, if this cannot be answered."""
        self.check_settings()
        name = type(self).__name__
        if request.needs_state and not self.is_exact:
            raise Refusal(
                f"a {name} gives only reads, and no amplitudes; use a Simulator, or observables "
                "of a distribution, marginals or samples"
            )
        request.check(graph)
        if request.shots is None and not self.is_exact:
            raise Refusal(f"a {name} gives no exact probabilities; set shots, such as shots=1000")

    def check_settings(self) -> None:
        self.times()

    def run(self, job: Job, reduce: Reducer[Reduced]) -> Chunks[Reduced]:
        """Yields (rows, their reduced results), in order, until the job is covered."""
        self.check(job.graph, job.request)
        chunks, outer, inner = self._share_out(job)
        if len(chunks) > 1:
            reuse_freed_memory()
        found = map_threads(
            lambda rows: reduce(self._results(job.part(rows), inner), job.rows[rows]), chunks, outer
        )
        return zip(chunks, found, strict=True)

    def times(self) -> list[float]:
        """It gives a result for each, and their features go side by side."""
        times = np.ravel(np.array(getattr(self, "time", 0), object)).tolist()
        if not times:
            raise ValueError("time must be a number, or a list of at least one")
        return [checks.number("time", time) for time in times]

    @property
    def has_own_noise(self) -> bool:
        """Whether it draws at random even without shots."""
        return False

    @property
    def is_slow(self) -> bool:
        """Whether one problem takes as long as many plain anneals."""
        return False

    @property
    def numerical_error(self) -> float:
        """The total-variation distance below which differences may be numerical noise."""
        return 0.0

    def tightened_for(self, job: Job) -> Self:
        """The annealer that a model fitted on this job should keep: one precise enough for it."""
        return self

    def for_training(self, tol: float) -> Annealer:
        """The annealer, with `linearised`, through which an encoder for this one is trained."""
        raise Refusal(
            f"a {type(self).__name__} gives no gradients. Train with a Simulator, and then give "
            "this annealer to annealearn.frozen(model)"
        )

    def linearised(
        self, problems: Problems, request: Request, seeds: Keys, with_fields: bool
    ) -> list[Linearised]:
        """One for each time. `seeds` decides any noise of its own."""
        raise NotImplementedError

    def on_worker(self) -> Self:
        """What runs on each thread of the cluster at `scheduler`."""
        return copy(self).set_params(scheduler=None, n_jobs=1)

    def follow(self, settings: Any) -> None:
        """Take over what may still change after a fit, from the annealer that the user holds."""

    def check_refit(self, settings: Any) -> None:
        """Raise if a new fit with the annealer `settings` would pay again for what this one has."""

    def describe(self) -> dict[str, object]:
        """What `annealearn info` should say beyond the settings."""
        return {}

    def _results(self, job: Job, threads: int) -> list[Result]:
        if len(self.times()) > 1:
            raise Refusal(f"a {type(self).__name__} gives one answer, so it takes one time")
        result = self.answer(problems := job.problems(), job.request, job.seeds(1)[0])
        if not isinstance(result, Result):
            raise TypeError(
                f"answer must return Reads, Distributions or States, got {type(result)}"
            )
        result.check(len(problems), job.graph.n_qubits)
        return job.with_shots([result])

    def _share_out(self, job: Job) -> tuple[list[slice], int, int]:
        """Chunks of rows, how many threads take them, and how many work within each."""
        whole = 1 << job.graph.n_qubits if self.is_exact and job.graph.n_qubits <= 20 else 0
        numbers, threads = max(job.request.numbers(job.graph), whole), thread_count(self.n_jobs)
        chunks = chunks_of(job, numbers, threads, is_slow=not self.is_exact)
        return chunks, min(threads, len(chunks)), 1


def chunks_of(
    job: Job, numbers_per_problem: int, threads: int = 1, is_slow: bool = False
) -> list[slice]:
    per_row = max(job.encoder.problems_per_row * numbers_per_problem, job.rows.shape[1], 1)
    size = NUMBERS_PER_CHUNK // per_row
    if is_slow or len(job.rows) * per_row > NUMBERS_PER_CHUNK // 2:  # worth sharing out
        size = min(size, -(-len(job.rows) // threads))
    return row_slices(len(job.rows), size)
