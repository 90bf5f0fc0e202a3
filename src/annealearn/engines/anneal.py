"""The shortest way in: problems to distributions."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from annealearn.aliases import Floats
from annealearn.compute.threads import thread_count
from annealearn.engines.base import Dynamics
from annealearn.engines.choice import cheapest_engine
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.requests import DISTRIBUTION
from annealearn.ising.schedule import Schedule


def anneal(
    graph: Graph,
    couplings: ArrayLike,
    fields: ArrayLike | None = None,
    *,
    time: float,
    schedule: Schedule | None = None,
    tol: float = 1e-4,
    n_jobs: int | None = -1,
    device: str = "cpu",
    out: Floats | None = None,
) -> Floats:
    """The outcome probabilities of one anneal for each row.

    Evolves |+>^N under H(s) = -a(s) ΣX + b(s) (Σ J ZZ + Σ h Z), where s = t / time.
    `Simulator` also gives marginals, samples and amplitudes, and adds noise.

    Parameters
    ----------
    graph : Graph
    couplings : (rows, edges)
        J, in the order of `graph.edges`.
    fields : (rows, qubits), optional
        The fields h, which are zero by default.
    time : float
        Without a unit for the linear schedule, and in ns for any other.
    schedule : Schedule, optional
        Linear by default: a = 1 - s, b = s.
    tol : float
        The largest total-variation distance of any row from its exact distribution.
    n_jobs : int
        Threads; -1 is all cores. A row's result depends neither on this nor on the other rows.
    device : {"cpu", "gpu"}
        "gpu" needs the `gpu` extra, and has never run on a real card.
    out : (rows, 2**qubits) float64, optional
        Where to write. Fresh memory for a large answer can cost more than a short anneal does,
        so a loop gains by reusing one array.

    Returns
    -------
    (rows, 2**qubits) float64
        Qubit 0 is the most significant bit of an outcome's index, and bit 0 means Z = +1.

    Examples
    --------
    A ferromagnetic pair mostly ends aligned, as 00 or 11.

    >>> anneal(Graph.chain(2), [[-1]], time=5).round(2)
    array([[0.49, 0.01, 0.01, 0.49]])
    """
    problems = Problems.checked(graph, couplings, fields)
    dynamics = Dynamics.checked(schedule, time, tol, device)
    engine = cheapest_engine("auto", graph, DISTRIBUTION)
    if out is None:
        return engine.solve(problems, DISTRIBUTION, dynamics, thread_count(n_jobs)).distribution()
    shape = len(problems), 2**graph.n_qubits
    is_writable = isinstance(out, np.ndarray) and out.flags.carray
    if not is_writable or out.shape != shape or out.dtype != np.float64:
        raise ValueError(f"out must be a writable, C-contiguous float64 array of shape {shape}")
    engine.fill(out, problems, dynamics, thread_count(n_jobs))
    return out
