"""The simulator, as it is used directly."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.aliases import Array, Complexes, Floats, Spins
from annealearn.annealers import draws
from annealearn.annealers.base import (
    NUMBERS_PER_CHUNK,
    Job,
)
from annealearn.annealers.simulation import HUGE, Simulation, thread_shares
from annealearn.compute import streams
from annealearn.compute.memory import require_memory
from annealearn.compute.threads import map_threads, row_slices, thread_count
from annealearn.engines.base import SMALLEST_TOL, Dynamics
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import (
    AMPLITUDES,
    DISTRIBUTION,
    GRADIENT,
    Request,
    as_sites,
    checked_sites,
)
from annealearn.ising.results import Result

_SIGNAL_OVER_TOL = 100


class ScheduleGradient(NamedTuple):
    """By the time (rows,), and by A and B (rows, points), or by a and b on the linear schedule."""

    time: Floats
    A: Floats
    B: Floats


class Simulator(Simulation):
    """A simulated annealer: a closed system, unless it is given dephasing, relaxation or a bath.

    Each method takes `graph`, `couplings` (rows, edges) and `fields` (rows, qubits) as `anneal`
    does. `start` replaces |+> with a bit string such as "0110", spins of +1 and -1, or 2**qubits
    amplitudes: one for all rows, or one for each.

    Parameters
    ----------
    time : float, or a list of them for features side by side
        Without a unit for the linear schedule, and in ns for any other.
    schedule : Schedule, optional
        Linear by default.
    tol : float
        The largest total-variation error of a distribution or a marginal, and the largest Euclidean
        error of amplitudes. A model tightens it where the anneal is so short or weak that its rows
        differ by little more than this.
    disorder : float
        Adds U[-disorder, disorder) to every coupling and field, and averages the distributions.
        The paper uses 0.1.
    realisations : int
        How many draws of the disorder are averaged.
    disorder_seed : int
        With a row's key, it decides those draws.
    readout_error : float
        The chance that each bit is misread.
    dephasing, relaxation : float
        Rates r of the Lindblad jumps √r Z and √r |0><1| on each qubit, in 1 / (the unit of `time`).
    bath : Bath, optional
        For up to 8 coupled qubits, on a schedule in ns. With it, `tol` is at least 1e-3.
    trajectories : int
        Beyond 12 coupled qubits, dephasing and relaxation are averaged over this many. In place of
        `tol`, the chance of any event then has a standard error of at most 0.5 / √trajectories.
    engine : str or Engine
        "auto" gives each row to the cheapest that meets `tol`. The others are "state vector",
        "components", "windows", "fermions" and "matrix product", and for open systems "density
        matrix", "trajectories" and "levels".
    n_jobs : int
        Threads; -1 is all cores. Results do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do a model's annealing.
    device : {"cpu", "gpu"}
        As for `anneal`.

    Examples
    --------
    >>> simulator, chain, J = Simulator(time=5), Graph.chain(3), [[-1, 1]]
    >>> simulator.marginals(chain, J, sites=[(0, 1), (1, 2)]).round(2)
    array([[[0.48, 0.02, 0.02, 0.48],
            [0.02, 0.48, 0.48, 0.02]]])
    >>> simulator.samples(chain, J, shots=100, seed=0).shape
    (1, 100, 3)
    """

    def probabilities(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> Floats:
        """(rows, 2**qubits): like `anneal`, with this simulator's disorder and readout error."""
        problems = Problems.checked(graph, couplings, fields).starting_from(start)
        return self._ask(problems, DISTRIBUTION, lambda result, rows: result.distribution())

    def amplitudes(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> Complexes:
        """(rows, 2**qubits): the state at the end, in the Schrödinger picture, with every phase."""
        problems = Problems.checked(graph, couplings, fields).starting_from(start)
        return self._ask(problems, AMPLITUDES, lambda result, rows: result.amplitudes())

    def marginals(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        sites: Iterable[Iterable[int]],
        start: ArrayLike | None = None,
    ) -> Floats:
        """(rows, sites, 2**k): the distribution of each tuple of k qubits alone, in its order."""
        problems = Problems.checked(graph, couplings, fields).starting_from(start)
        chosen = checked_sites(sites, graph)
        return self._ask(
            problems, Request(sites=as_sites(chosen)), lambda result, rows: result.marginals(chosen)
        )

    def samples(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        shots: int = 1000,
        seed: int | None = None,
        start: ArrayLike | None = None,
    ) -> Spins:
        """(rows, shots, qubits) of +1 and -1. Equal rows get shots of their own."""
        problems = Problems.checked(graph, couplings, fields).starting_from(start)
        shots = checks.whole("shots", shots)
        label = np.random.default_rng(seed).integers(2**62)
        keys = streams.split(draws.training_keys(problems.terms), 1, int(label))
        request = Request(samples=True, shots=shots)
        return self._ask(problems, request, lambda result, rows: result.samples(shots, keys[rows]))

    def entropies(
        self, graph: Graph, couplings: ArrayLike, fields: ArrayLike | None = None
    ) -> Floats:
        """(rows, qubits - 1): the entanglement of the first 1, 2, ... qubits with the rest, in nats."""
        problems = Problems.checked(graph, couplings, fields)
        return self._ask(problems, Request(entropies=True), lambda result, _: result.entropies())

    def log_participation(
        self, graph: Graph, couplings: ArrayLike, fields: ArrayLike | None = None
    ) -> Floats:
        """(rows,): -ln Σ p² over the number of qubits, from 0 for one outcome to ln 2 for all alike."""
        problems = Problems.checked(graph, couplings, fields)
        found = self._ask(problems, Request(squares=True), lambda result, _: result.log_squares())
        return -found / graph.n_qubits

    def snapshots(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        at: ArrayLike,
        start: ArrayLike | None = None,
    ) -> Complexes:
        """(rows, points, 2**qubits): the amplitudes at each share s = t / time of one anneal."""
        problems = Problems.checked(graph, couplings, fields).starting_from(start)
        shares, dynamics = checks.finite_array("at", at), self.only_dynamics()
        if shares.ndim != 1 or not shares.size or shares.min() < 0 or shares.max() > 1:
            raise ValueError(f"at must be a list of shares of the anneal from 0 to 1, got {at!r}")
        self.check(graph, AMPLITUDES)
        nbytes = 16 * len(problems) * shares.size << graph.n_qubits
        require_memory(nbytes, "these snapshots", "take fewer points or rows")
        states = problems.start_amplitudes()
        out = np.repeat(states[:, None], shares.size, axis=1)
        # Evolution keeps distances, so the errors of the stretches just add up.
        stops = np.union1d([0], shares)
        stretch = copy(self).set_params(tol=max(dynamics.tol / stops.size, SMALLEST_TOL))
        for first, last in pairwise(stops):
            stretch.time = dynamics.time * (last - first)
            stretch.schedule = dynamics.schedule.along([(0, first), (1, last)])
            states = stretch.amplitudes(graph, problems.couplings, problems.fields, start=states)
            out[:, shares == last] = states[:, None]
        return out

    def gradient(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        cotangent: ArrayLike,
        sites: Iterable[Iterable[int]] | None = None,
    ) -> tuple[Floats, Floats | None]:
        """The gradient of Σ cotangent · probabilities, row by row, for a cotangent (rows, 2**qubits).

        With `sites`, it is that of Σ cotangent · marginals, for a cotangent (rows, sites, 2**k).
        Returns (dJ, dh) in the shapes of the couplings and the fields. dh is None where they are.
        """
        problems, dynamics = Problems.checked(graph, couplings, fields), self.only_dynamics()
        request, weights = self._checked_cotangent(problems, cotangent, sites)
        keys = partial(streams.row_keys, problems.terms)
        found = self._term_gradient(problems, request, fields is not None, keys, dynamics, weights)
        return found[:, : graph.n_edges], None if fields is None else found[:, graph.n_edges :]

    def schedule_gradient(
        self,
        graph: Graph,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        *,
        cotangent: ArrayLike,
    ) -> ScheduleGradient:
        """Like `gradient`, by the anneal's `time`, and by `A` and `B` at each point of its schedule."""
        problems = Problems.checked(graph, couplings, fields)
        weights, dynamics = self._checked_cotangent(problems, cotangent)[1], self.only_dynamics()
        solve = partial(
            self._engine(graph, GRADIENT).schedule_gradient,
            dynamics=dynamics,
            threads=thread_count(self.n_jobs),
        )
        found = self._through_noise(
            solve, problems, GRADIENT, weights, partial(streams.row_keys, problems.terms)
        )
        schedule = dynamics.schedule
        by_time = (found * [schedule.a, schedule.b]).sum(axis=(1, 2))
        found *= dynamics.time * (np.pi if schedule.time_unit else 1)
        return ScheduleGradient(by_time, found[:, 0], found[:, 1])

    def tightened_for(self, job: Job) -> Self:
        """Tighten `tol` until a sample of the rows differ by far more than it.

        Standardising would otherwise magnify the error of a very short or weak anneal.
        """
        graph, per_row = job.graph, job.encoder.problems_per_row
        cost = self._cost(graph, job.request)
        if job.request.shots is not None or cost >= HUGE or self.bath is not None:
            return self
        count = min(max(2**17 // (per_row * cost), 3), 32, len(job.rows))
        problems = job.part(np.linspace(0, len(job.rows) - 1, count).astype(np.intp)).problems()
        if not np.ptp(problems.terms.reshape(count, -1), axis=0).any():
            return self
        clean = copy(self).set_params(disorder=0, readout_error=0, device="cpu", n_jobs=1)
        sites = graph.ends if graph.n_edges else np.arange(graph.n_qubits)[:, None]
        ask = clean.probabilities if job.request.is_dense else partial(clean.marginals, sites=sites)
        for clean.time in filter(None, self.times()):
            while clean.tol > SMALLEST_TOL:
                found = ask(graph, problems.couplings, problems.fields)
                found = found.reshape(count, -1, found.shape[-1])
                if (
                    abs(found - found.mean(axis=0)).sum(axis=2).mean() / 2
                    >= _SIGNAL_OVER_TOL * clean.tol
                ):
                    break
                clean.tol = max(clean.tol / 100, SMALLEST_TOL)
        return copy(self).set_params(tol=clean.tol)

    def only_dynamics(self) -> Dynamics:
        if np.ndim(self.time):
            raise ValueError(f"this needs a simulator with one time, got {self.time!r}")
        return self._dynamics()[0]

    def _checked_cotangent(
        self, problems: Problems, cotangent: ArrayLike, sites: Iterable[Iterable[int]] | None = None
    ) -> tuple[Request, Cotangent]:
        chosen = None if sites is None else checked_sites(sites, problems.graph)
        request = GRADIENT if chosen is None else Request(sites=as_sites(chosen), gradient=True)
        self.check(problems.graph, request)
        weights = checks.finite_array("cotangent", cotangent)
        each = (
            [2**problems.graph.n_qubits] if chosen is None else [len(chosen), 2 ** chosen.shape[1]]
        )
        if weights.shape != (shape := (len(problems), *each)):
            name = "probabilities" if chosen is None else "marginals"
            raise ValueError(f"cotangent must have the {name}' shape, {shape}, got {weights.shape}")
        if chosen is None:
            return request, Cotangent.of_distribution(weights)
        return request, Cotangent([(chosen, weights)])

    def _ask(
        self, problems: Problems, request: Request, read: Callable[[Result, slice], Array]
    ) -> Array:
        """Rows go in chunks, unless all that is made is wanted."""
        graph, threads, dynamics = problems.graph, thread_count(self.n_jobs), self.only_dynamics()
        self.check(graph, request)
        job = f"the answer for {len(problems):,} row(s) of {graph.n_qubits} qubits"
        require_memory(8 * len(problems) * request.numbers(graph), job, "ask for less in one call")
        cost = self._cost(graph, request)
        size = len(problems) if request.is_dense else NUMBERS_PER_CHUNK // cost
        chunks = row_slices(len(problems), size) or [slice(0)]
        outer, inner = thread_shares(threads, len(chunks), cost)

        def answer(rows: slice) -> Array:
            some = problems.part(rows)
            keys = partial(streams.row_keys, some.terms)
            return read(self._result(some, request, dynamics, keys, inner), rows)

        found = list(map_threads(answer, chunks, outer))
        return found[0] if len(found) == 1 else np.concatenate(found)
