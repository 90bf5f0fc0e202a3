"""The simulator as an annealer for the estimators."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.aliases import Array, Floats
from annealearn.annealers.base import Annealer, Chunks, Job
from annealearn.annealers.cluster import run_on_cluster
from annealearn.annealers.simulator.execute import QUBITS_ALWAYS_SHARED
from annealearn.annealers.simulator.noise import flip_bits, solve_disordered
from annealearn.annealers.simulator.solve import SMALLEST_TOL, Dynamics, check_size, solve
from annealearn.compute import streams
from annealearn.compute.memory import reuse_freed_memory
from annealearn.compute.sampling import sample_frequencies
from annealearn.compute.threads import map_threads, row_slices, thread_count
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.schedule import Schedule

MOST_REALISATIONS = 10**6
_NUMBERS_PER_CHUNK = 2**19  # of the distributions, which then stay in the cache for the reducer
_SIGNAL_OVER_TOL = 100


class Simulator(Annealer):
    """A closed-system annealer, simulated.

    Parameters
    ----------
    time : float, or a list of them for features side by side
        Without a unit for the linear schedule, and in ns for any other.
    schedule : Schedule, optional
        Linear by default.
    tol : float
        The largest total-variation error of any distribution. A model tightens it where the
        anneal is so short or weak that its rows differ by little more than this.
    disorder : float
        Adds U[-disorder, disorder) to every coupling and field, and averages the distributions.
        The paper uses 0.1.
    realisations : int
        How many draws of the disorder are averaged.
    disorder_seed : int
        With a row's key, it decides those draws.
    readout_error : float
        The chance that each bit is misread.
    n_jobs : int
        Threads; -1 is all cores. Results do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the annealing.
    device : {"cpu", "gpu"}
        As for `anneal`.
    """

    has_exact_distributions = True

    def __init__(
        self,
        time: float | Sequence[float] = 3.0,
        schedule: Schedule | None = None,
        *,
        tol: float = 1e-4,
        disorder: float = 0.0,
        realisations: int = 100,
        disorder_seed: int = 0,
        readout_error: float = 0.0,
        n_jobs: int | None = -1,
        scheduler: str | None = None,
        device: str = "cpu",
    ) -> None:
        self.time = time
        self.schedule = schedule
        self.tol = tol
        self.disorder = disorder
        self.realisations = realisations
        self.disorder_seed = disorder_seed
        self.readout_error = readout_error
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.device = device

    def probabilities(
        self, graph: Graph, couplings: ArrayLike, fields: ArrayLike | None = None
    ) -> Floats:
        """Like `anneal`, with this simulator's disorder and readout error."""
        problems = Problems.checked(graph, couplings, fields)
        if np.ndim(self.time):
            raise ValueError(f"probabilities needs one time, got {self.time!r}")
        keys = partial(streams.row_keys, problems.terms)
        return self.distributions(problems, keys, thread_count(self.n_jobs))[0]

    def run(self, job: Job) -> Chunks:
        if self.scheduler is not None:
            self.check_settings()
            # Each of a worker's threads takes a task of its own.
            return run_on_cluster(
                self.scheduler, copy(self).set_params(scheduler=None, n_jobs=1), job
            )
        graph, threads = job.encoding.graph, thread_count(self.n_jobs)
        numbers = job.encoding.per_row * len(self._dynamics())
        check_size(graph, numbers, threads, self.tol)
        per_row = max(numbers << graph.n_qubits, job.rows.shape[1])
        size = max(_NUMBERS_PER_CHUNK * (32 if self.device == "gpu" else 1) // per_row, 1)
        if len(job.rows) * per_row > _NUMBERS_PER_CHUNK // 2 or self.disorder:  # worth sharing out
            size = min(size, -(-len(job.rows) // threads))
        if len(chunks := row_slices(len(job.rows), size)) > 1:
            reuse_freed_memory()
        # Threads take whole chunks, unless there is one only or the states are huge.
        outer = 1 if graph.n_qubits >= QUBITS_ALWAYS_SHARED else min(threads, len(chunks))
        inner = threads if outer == 1 else 1
        results = map_threads(lambda rows: self.measure(job.part(rows), inner), chunks, outer)
        return zip(chunks, results, strict=True)

    def measure(self, job: Job, threads: int = 1) -> Array:
        """Simulate, sample and reduce a small job, all here."""
        return job.reduce(sample(job, self.exact(job, threads)))

    def exact(self, job: Job, threads: int = 1) -> list[Floats]:
        """The exact distribution of each of a small job's problems, at each time."""
        return self.distributions(job.problems(), job.keys, threads)

    def suited_to(self, job: Job) -> Self:
        """Tighten `tol` until a sample of the rows differ by far more than it.

        Standardising would otherwise magnify the error of a very short or weak anneal.
        """
        graph, per_row = job.encoding.graph, job.encoding.per_row
        check_size(graph, 1, 1, self._dynamics()[0].tol)
        if job.shots is not None or graph.n_qubits >= QUBITS_ALWAYS_SHARED:
            return self
        count = min(max(2**17 // (per_row << graph.n_qubits), 3), 32, len(job.rows))
        problems = job.part(np.linspace(0, len(job.rows) - 1, count).astype(np.intp)).problems()
        if not np.ptp(problems.terms.reshape(count, -1), axis=0).any():
            return self
        suited = copy(self)
        for time in filter(None, self.times()):
            while suited.tol > SMALLEST_TOL:
                found = solve(problems, Dynamics.checked(self.schedule, time, suited.tol))
                found = found.reshape(count, per_row, -1)
                signal = abs(found - found.mean(axis=0)).sum(axis=2).mean() / 2
                if signal >= _SIGNAL_OVER_TOL * suited.tol:
                    break
                suited.tol = max(suited.tol / 100, SMALLEST_TOL)
        return suited

    @property
    def has_own_noise(self) -> bool:
        return bool(self.disorder)

    def resolution(self) -> float:
        return self.tol

    def check_settings(self) -> None:
        thread_count(self.n_jobs)
        self._dynamics()

    def _dynamics(self) -> list[Dynamics]:
        checks.number("disorder", self.disorder)
        checks.whole("realisations", self.realisations, most=MOST_REALISATIONS)
        checks.whole("disorder_seed", self.disorder_seed, least=0, most=2**63)
        checks.number("readout_error", self.readout_error, most=0.5)
        return [
            Dynamics.checked(self.schedule, time, self.tol, self.device) for time in self.times()
        ]

    def distributions(
        self, problems: Problems, keys: Callable[[], streams.Keys], threads: int
    ) -> list[Floats]:
        """One array for each time. `keys` is called only if there is disorder."""
        results = []
        for dynamics in self._dynamics():
            if self.disorder:
                check_size(problems.graph, len(problems), threads, dynamics.tol)
                own = streams.split(keys(), 1, label=2 * self.disorder_seed + 1)
                noise = self.disorder, self.realisations
                results.append(solve_disordered(problems, own, dynamics, *noise, threads))
            else:
                results.append(solve(problems, dynamics, threads))
            if self.readout_error:
                flip_bits(results[-1], self.readout_error)
        return results


def sample(job: Job, distributions: list[Floats]) -> list[Floats]:
    """The frequencies of the job's shots. Each problem at each time has noise of its own."""
    if job.shots is None:
        return distributions
    # Even labels are for shots and odd ones for disorder.
    keys = streams.split(job.keys(), len(distributions), label=2 * job.seed)
    each_time = keys.reshape(-1, len(distributions)).T.copy()
    return [
        sample_frequencies(p, job.shots, k) for p, k in zip(distributions, each_time, strict=True)
    ]
