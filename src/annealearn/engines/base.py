"""What an engine is given, and what it promises."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from annealearn import checks
from annealearn.aliases import Floats, Integers
from annealearn.ising.bath import Bath
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import DISTRIBUTION, Refusal, Request
from annealearn.ising.results import Result
from annealearn.ising.schedule import Schedule, schedule_or_linear

SMALLEST_TOL, SMALLEST_TOL_IN_A_BATH = 1e-12, 1e-3


class Environment(NamedTuple):
    """What the qubits are open to. Rates are in 1 / (the schedule's unit of time)."""

    dephasing: float = 0.0
    relaxation: float = 0.0
    bath: Bath | None = None
    trajectories: int = 1

    @property
    def physics(self) -> str:
        """Which engines can solve it."""
        if self.bath is not None:
            return "bath"
        return "damped" if self.dephasing or self.relaxation else "closed"


class Dynamics(NamedTuple):
    """Checked settings of an anneal."""

    schedule: Schedule
    time: float
    tol: float
    device: str
    environment: Environment = Environment()

    @classmethod
    def checked(
        cls, schedule: Schedule | None, time: float, tol: float, device: str = "cpu"
    ) -> Dynamics:
        if device not in ("cpu", "gpu"):
            raise ValueError(f"device must be 'cpu' or 'gpu', got {device!r}")
        if checks.number("tol", tol, most=1) < SMALLEST_TOL:
            raise ValueError(f"tol={tol:g} cannot be met: the limit is {SMALLEST_TOL:g}")
        # The planner's margins assume errors well below 1.
        time, tol = checks.number("time", time), min(tol, 1e-2)
        return cls(schedule_or_linear(schedule), time, tol, device)

    def open_to(
        self, dephasing: float, relaxation: float, bath: Bath | None, trajectories: int
    ) -> Dynamics:
        rates = checks.number("dephasing", dephasing), checks.number("relaxation", relaxation)
        count = checks.whole("trajectories", trajectories, most=10**6)
        if bath is not None:
            if not isinstance(bath, Bath):
                raise TypeError(f"bath must be a Bath or None, got {bath!r}; see Bath.device")
            if not self.schedule.time_unit:
                raise ValueError(
                    "a bath's temperature is in mK, but the linear schedule has no units; use "
                    "Schedule.device or Schedule.from_table, or give dephasing in place of a bath"
                )
            if any(rates):
                raise ValueError(
                    "a bath dephases and relaxes by itself; give it or the rates, not both"
                )
            bath = bath if bath.coupling or bath.field_noise else None
        if not (any(rates) or bath):
            return self
        if self.device != "cpu":
            raise Refusal("dephasing, relaxation and a bath need device='cpu'")
        tol = max(self.tol, SMALLEST_TOL_IN_A_BATH) if bath else self.tol
        return self._replace(tol=tol, environment=Environment(*rates, bath, count))


class Engine:
    """One way to solve the Schrödinger equation of an anneal. Pass one as ``Simulator(engine=...)``.

    Write `solve`. Write `cost` too if it cannot take every graph and request.
    `annealearn.testing.check_engine` tests the result.

    Examples
    --------
    >>> import numpy as np
    >>> from annealearn import Simulator
    >>> from annealearn.parts import Distributions
    >>> class Sudden(Engine):
    ...     def solve(self, problems, request, dynamics, threads):
    ...         return Distributions(abs(problems.start_amplitudes()) ** 2)
    >>> Simulator(0, engine=Sudden()).probabilities(Graph.chain(2), [[1]])
    array([[0.25, 0.25, 0.25, 0.25]])
    """

    physics = "closed"  # or "damped" or "bath": the environment that it can solve
    may_decline = False  # whether `attempt` may leave rows to another engine

    def cost(self, graph: Graph, request: Request) -> int:
        """About how many numbers it works on for one problem. Raises `Refusal` if it cannot answer."""
        return 1 << graph.n_qubits

    def work(self, graph: Graph, request: Request) -> float:
        """For a choice between engines: how many amplitudes would take as long as one problem."""
        return self.cost(graph, request)

    def attempt(
        self, problems: Problems, request: Request, dynamics: Dynamics, threads: int, budget: float
    ) -> tuple[Integers, Result]:
        """The rows that it can solve, each within a `budget` of work, and their result."""
        return np.arange(len(problems)), self.solve(problems, request, dynamics, threads)

    def why_declined(self, dynamics: Dynamics) -> str:
        return f"the engine {type(self).__name__} cannot solve these rows"

    def solve(
        self, problems: Problems, request: Request, dynamics: Dynamics, threads: int
    ) -> Result:
        """Within `dynamics.tol`, and for each problem whatever its neighbours. Shots come later."""
        raise NotImplementedError

    def fill(self, out: Floats, problems: Problems, dynamics: Dynamics, threads: int) -> None:
        """Write the distributions into the caller's array."""
        out[:] = self.solve(problems, DISTRIBUTION, dynamics, threads).distribution()

    def gradient(
        self,
        problems: Problems,
        cotangent: Cotangent,
        dynamics: Dynamics,
        with_fields: bool,
        threads: int,
    ) -> Floats:
        """Of the cotangent's sum, by each coupling and then, if asked, by each field."""
        raise self._no_gradient()

    def schedule_gradient(
        self, problems: Problems, cotangent: Cotangent, dynamics: Dynamics, threads: int
    ) -> Floats:
        """(problems, 2, points): the same by a and by b at the schedule's points, over the time."""
        raise self._no_gradient()

    def _no_gradient(self) -> Refusal:
        return Refusal(
            f"the engine {type(self).__name__} gives no such gradient; use engine='state vector'"
        )
