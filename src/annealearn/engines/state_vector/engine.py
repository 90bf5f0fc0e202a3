"""The state vector as an engine."""

from annealearn.aliases import Floats
from annealearn.engines.base import Dynamics, Engine
from annealearn.engines.state_vector import gradient
from annealearn.engines.state_vector.solve import solve
from annealearn.engines.state_vector.states import solve_states
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import MOST_DENSE_QUBITS, Refusal, Request, TooManyQubits
from annealearn.ising.results import Distributions, Result, States


class StateVector(Engine):
    def cost(self, graph: Graph, request: Request) -> int:
        if graph.n_qubits > MOST_DENSE_QUBITS:
            raise TooManyQubits(
                f"{graph.n_qubits:,} qubits are too many for one state, where the limit is "
                f"{MOST_DENSE_QUBITS} or what memory holds"
            )
        return 1 << graph.n_qubits

    def solve(
        self, problems: Problems, request: Request, dynamics: Dynamics, threads: int
    ) -> Result:
        if request.needs_state or problems.start is not None:
            return States(solve_states(problems, dynamics, threads))
        if dynamics.device == "gpu" and not request.is_dense:
            from annealearn.engines.state_vector import gpu

            return gpu.OnCard(problems, dynamics)
        return Distributions(solve(problems, dynamics, threads))

    def fill(self, out: Floats, problems: Problems, dynamics: Dynamics, threads: int) -> None:
        solve(problems, dynamics, threads, out)

    def gradient(
        self,
        problems: Problems,
        cotangent: Cotangent,
        dynamics: Dynamics,
        with_fields: bool,
        threads: int,
    ) -> Floats:
        if dynamics.device == "gpu":
            from annealearn.engines.state_vector import gpu

            return gpu.term_gradient(problems, cotangent, dynamics, with_fields)
        weights = cotangent.by_outcome(problems.graph.n_qubits)
        return gradient.term_gradient(problems, weights, dynamics, with_fields, threads)

    def schedule_gradient(
        self, problems: Problems, cotangent: Cotangent, dynamics: Dynamics, threads: int
    ) -> Floats:
        if dynamics.device != "cpu":
            raise Refusal("a gradient by the schedule needs device='cpu'")
        weights = cotangent.by_outcome(problems.graph.n_qubits)
        return gradient.schedule_gradient(problems, weights, dynamics, threads)
