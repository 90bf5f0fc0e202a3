"""Checks of the GPU path that its tests and `benchmarks.gpu` share."""

import numpy as np

from annealearn import Graph, Simulator
from annealearn.engines.state_vector.engine import StateVector
from tests.reference import distance


class OnGpu(StateVector):
    """For `check_engine`, which has no `device`."""

    def solve(self, problems, request, dynamics, threads):
        return super().solve(problems, request, dynamics._replace(device="gpu"), threads)


def chain_case(qubits, has_fields, time, rows=3):
    J, h = np.random.default_rng(qubits).uniform(-1, 1, (2, rows, qubits))
    return Graph.chain(qubits), J[:, 1:], h if has_fields else None, time


def errors(graph, J, h, time, tol):
    """Of distributions, marginals and gradients, over `tol`, from the processor's at `tol` / 100.

    A gradient is measured against the range of the cotangent times the time, which bounds it.
    """
    card, truth = (
        Simulator(time, tol=each, engine="state vector", device=device)
        for each, device in [(tol, "gpu"), (tol / 100, "cpu")]
    )
    g = 1e3 + np.random.default_rng(0).random((len(J), 2**graph.n_qubits))
    sites = graph.ends[::-1, ::-1] if graph.n_edges else [(0,)]

    def answers(simulator):
        slopes = simulator.gradient(graph, J, h, cotangent=g)
        return (
            simulator.probabilities(graph, J, h),
            simulator.marginals(graph, J, h, sites=sites),
            np.hstack([x for x in slopes if x is not None]),
        )

    p, marginals, slopes = zip(answers(card), answers(truth), strict=True)
    worst = (
        distance(*p).max(),
        distance(*marginals).max(),
        abs(np.subtract(*slopes)).max(initial=0) / time,
    )
    return np.array(worst) / tol
