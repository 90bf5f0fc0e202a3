"""The state vector as an engine."""

from annealearn.aliases import Floats
from annealearn.engines.base import Dynamics, Engine
from annealearn.engines.state_vector import gradient
from annealearn.engines.state_vector.solve import solve
from annealearn.engines.state_vector.states import solve_states
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.requests import MOST_DENSE_QUBITS, Request, TooManyQubits
from annealearn.ising.results import Distributions, Result, States


class StateVector(Engine):
    def cost(self, graph: Graph, request: Request) -> int:
        if graph.n_qubits > MOST_DENSE_QUBITS:
            raise TooManyQubits(
                f"{graph.n_qubits} qubits cannot be simulated as one state: the limit is "
                f"{MOST_DENSE_QUBITS} qubits in each connected part, or what memory holds. Use "
                "several smaller tiles, a QPU or a SamplerAnnealer"
            )
        return 1 << graph.n_qubits

    def solve(
        self, problems: Problems, request: Request, dynamics: Dynamics, threads: int
    ) -> Result:
        if request.amplitudes or problems.start is not None:
            return States(solve_states(problems, dynamics, threads))
        return Distributions(solve(problems, dynamics, threads))

    def gradient(
        self,
        problems: Problems,
        cotangents: Floats,
        dynamics: Dynamics,
        with_fields: bool,
        threads: int,
    ) -> Floats:
        return gradient.term_gradient(problems, cotangents, dynamics, with_fields, threads)

    def schedule_gradient(
        self, problems: Problems, cotangents: Floats, dynamics: Dynamics, threads: int
    ) -> Floats:
        return gradient.schedule_gradient(problems, cotangents, dynamics, threads)
