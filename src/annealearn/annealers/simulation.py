"""An annealer made of an engine, with noise on top."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Self

from annealearn import checks
from annealearn.aliases import Floats
from annealearn.annealers.base import (
    Annealer,
    Chunks,
    Job,
    Linearised,
    Reduced,
    Reducer,
    chunks_of,
)
from annealearn.annealers.cluster import run_on_cluster
from annealearn.annealers.noise import Disordered, Misread, Realisations, with_flips
from annealearn.compute import streams
from annealearn.compute.streams import Keys
from annealearn.compute.threads import thread_count
from annealearn.engines.base import Dynamics, Engine
from annealearn.engines.choice import choose_engine
from annealearn.ising.bath import Bath
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import (
    DISTRIBUTION,
    Refusal,
    Request,
)
from annealearn.ising.results import Result
from annealearn.ising.schedule import Schedule

MOST_REALISATIONS = 10**6
HUGE = 2**22  # numbers in one problem. From here threads share a problem, which saves memory.


class Simulation(Annealer):
    """The part of `Simulator` that runs a model's jobs."""

    is_exact = True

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
        dephasing: float = 0.0,
        relaxation: float = 0.0,
        bath: Bath | None = None,
        trajectories: int = 400,
        engine: str | Engine = "auto",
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
        self.dephasing = dephasing
        self.relaxation = relaxation
        self.bath = bath
        self.trajectories = trajectories
        self.engine = engine
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.device = device

    def for_training(self, tol: float) -> Self:
        """Each problem then meets one draw of the disorder, as on a chip, and a new one at each step.

        Only a closed system has gradients, so any other trains as one.
        """
        own = copy(self).set_params(tol=tol, realisations=1, scheduler=None, device="cpu")
        if self._physics() != "closed":
            own.set_params(dephasing=0, relaxation=0, bath=None, engine="auto")
        return own

    def linearised(
        self, problems: Problems, request: Request, seeds: Keys, with_fields: bool
    ) -> list[Linearised]:
        self.check(problems.graph, request := request._replace(gradient=True))
        pull_back = partial(self._term_gradient, problems, request, with_fields, lambda: seeds)
        return [
            Linearised(
                self._result(problems, request, dynamics, lambda: seeds, 1),
                partial(pull_back, dynamics),
            )
            for dynamics in self._dynamics()
        ]

    def check(self, graph: Graph, request: Request) -> None:
        super().check(graph, request)
        if request.needs_state and (self.disorder or self.readout_error):
            raise Refusal(
                "disorder and readout error leave no single state; set them to 0 for amplitudes, "
                "or ask for probabilities"
            )
        self._engine(graph, self._of_engine(request))

    def check_settings(self) -> None:
        thread_count(self.n_jobs)
        checks.number("disorder", self.disorder)
        checks.whole("realisations", self.realisations, most=MOST_REALISATIONS)
        checks.whole("disorder_seed", self.disorder_seed, least=0, most=2**63)
        checks.number("readout_error", self.readout_error, most=0.5)
        self._dynamics()

    def run(self, job: Job, reduce: Reducer[Reduced]) -> Chunks[Reduced]:
        if self.scheduler is None:
            return super().run(job, reduce)
        self.check(job.graph, job.request)
        return run_on_cluster(self.scheduler, self.on_worker(), job, reduce)

    @property
    def has_own_noise(self) -> bool:
        return bool(self.disorder)

    @property
    def is_slow(self) -> bool:
        return bool(self.disorder) or self._physics() != "closed"

    @property
    def numerical_error(self) -> float:
        return self.tol

    def _of_engine(self, request: Request) -> Request:
        """Σ p² of a mixture needs the whole distributions."""
        is_mixed = self.disorder or self.readout_error
        return request | DISTRIBUTION if request.squares and is_mixed else request

    def _dynamics(self) -> list[Dynamics]:
        return [
            Dynamics.checked(self.schedule, time, self.tol, self.device).open_to(
                self.dephasing, self.relaxation, self.bath, self.trajectories
            )
            for time in self.times()
        ]

    def _physics(self) -> str:
        is_closed = not (self.dephasing or self.relaxation) and self.bath is None
        return "closed" if is_closed else self._dynamics()[0].environment.physics

    def _engine(self, graph: Graph, request: Request) -> Engine:
        return choose_engine(self.engine, graph, request, self._physics())

    def _term_gradient(
        self,
        problems: Problems,
        request: Request,
        with_fields: bool,
        keys: Callable[[], Keys],
        dynamics: Dynamics,
        cotangent: Cotangent,
    ) -> Floats:
        graph, engine = problems.graph, self._engine(problems.graph, request)
        has_fields = with_fields or bool(self.disorder)
        solve = partial(
            engine.gradient,
            dynamics=dynamics,
            with_fields=has_fields,
            threads=thread_count(self.n_jobs),
        )
        found = self._through_noise(solve, problems, request, cotangent, keys)
        return found[:, : graph.n_edges + graph.n_qubits * with_fields]

    def _through_noise(
        self,
        gradient: Callable[[Problems, Cotangent], Floats],
        problems: Problems,
        request: Request,
        cotangent: Cotangent,
        keys: Callable[[], Keys],
    ) -> Floats:
        if self.readout_error:
            cotangent = cotangent.map(partial(with_flips, chance=self.readout_error))
        if not self.disorder:
            return gradient(problems, cotangent)
        realisations = self._realisations(problems, keys(), self._cost(problems.graph, request))
        return realisations.mean(
            lambda some, rows: gradient(some, cotangent.map(lambda x: x[rows]))
        )

    def _realisations(self, problems: Problems, keys: Keys, cost: int) -> Realisations:
        own = streams.split(keys, 1, label=2 * self.disorder_seed + 1)
        return Realisations(problems, own, cost, self.disorder, self.realisations)

    def _cost(self, graph: Graph, request: Request) -> int:
        request = self._of_engine(request)
        return max(self._engine(graph, request).cost(graph, request), request.numbers(graph))

    def _share_out(self, job: Job) -> tuple[list[slice], int, int]:
        cost, threads = self._cost(job.graph, job.request), thread_count(self.n_jobs)
        numbers = cost * len(self.times()) // (32 if self.device == "gpu" else 1)
        chunks = chunks_of(job, numbers, threads, is_slow=self.is_slow)
        return chunks, *thread_shares(threads, len(chunks), cost)

    def _results(self, job: Job, threads: int) -> list[Result]:
        problems = job.problems()
        return job.with_shots(
            [
                self._result(problems, job.request, each, job.keys, threads)
                for each in self._dynamics()
            ]
        )

    def _result(
        self,
        problems: Problems,
        request: Request,
        dynamics: Dynamics,
        keys: Callable[[], Keys],
        threads: int,
    ) -> Result:
        """`keys` is called only if there is disorder."""
        request = self._of_engine(request)
        engine = self._engine(problems.graph, request)
        solve = partial(engine.solve, request=request, dynamics=dynamics, threads=threads)
        if self.disorder:
            result: Result = Disordered(
                self._realisations(problems, keys(), self._cost(problems.graph, request)), solve
            )
        else:
            result = solve(problems)
        return Misread(result, self.readout_error) if self.readout_error else result


def thread_shares(threads: int, chunks: int, cost: int) -> tuple[int, int]:
    """Threads take whole chunks, unless there is one only or the problems are huge."""
    outer = 1 if cost >= HUGE else min(threads, chunks)
    return outer, threads if outer == 1 else 1
