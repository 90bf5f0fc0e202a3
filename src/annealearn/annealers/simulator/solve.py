"""Exact distributions for a batch of problems: `anneal`, and the core behind it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.aliases import Floats, Integers
from annealearn.annealers.simulator.execute import QUBITS_ALWAYS_SHARED, Plan, execute
from annealearn.annealers.simulator.planner import TIGHT_TOL, plan_anneal
from annealearn.annealers.simulator.strength import group_by_strength
from annealearn.compute.memory import TooLargeError, require_memory
from annealearn.compute.threads import thread_count
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.schedule import Schedule, schedule_or_linear

MOST_QUBITS = 34
SMALLEST_TOL = 1e-12
_ALWAYS_FITS = 2**22  # outcomes


class Dynamics(NamedTuple):
    """Checked settings of an anneal."""

    schedule: Schedule
    time: float
    tol: float
    device: str

    @classmethod
    def checked(
        cls, schedule: Schedule | None, time: float, tol: float, device: str = "cpu"
    ) -> "Dynamics":
        if device not in ("cpu", "gpu"):
            raise ValueError(f"device must be 'cpu' or 'gpu', got {device!r}")
        if checks.number("tol", tol, most=1) < SMALLEST_TOL:
            raise ValueError(f"tol={tol:g} cannot be met: the limit is {SMALLEST_TOL:g}")
        # The planner's margins assume errors well below 1.
        time, tol = checks.number("time", time), min(tol, 1e-2)
        return cls(schedule_or_linear(schedule), time, tol, device)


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
) -> Floats:
    """The outcome probabilities of one anneal for each row.

    Evolves |+>^N under H(s) = -a(s) ΣX + b(s) (Σ J ZZ + Σ h Z), where s = t / time.

    Parameters
    ----------
    graph : Graph
    couplings : (rows, edges)
        J, in the order of `graph.edges`.
    fields : (rows, qubits), optional
        h. Zero by default.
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

    Returns
    -------
    (rows, 2**qubits) float64
        Qubit 0 is the most significant bit of an outcome's index, and bit 0 means Z = +1.
    """
    problems = Problems.checked(graph, couplings, fields)
    return solve(problems, Dynamics.checked(schedule, time, tol, device), thread_count(n_jobs))


def solve(problems: Problems, dynamics: Dynamics, threads: int = 1) -> Floats:
    shape = len(problems.terms), 1 << problems.graph.n_qubits
    check_size(problems.graph, shape[0], threads, dynamics.tol)
    groups, out = group_by_plan(problems, dynamics), np.empty(shape)
    for plan, rows in groups.items():
        if dynamics.device == "gpu":
            from annealearn.annealers.simulator import gpu

            gpu.execute(plan, problems, rows, out)
        else:
            execute(plan, problems, rows, out, threads)
    return out


def check_size(graph: Graph, rows: int, threads: int, tol: float) -> None:
    qubits = graph.n_qubits
    if (rows + 1) << qubits < _ALWAYS_FITS:
        return
    if qubits > MOST_QUBITS:
        raise TooLargeError(
            f"{qubits} qubits cannot be simulated: one distribution takes 2^{qubits + 3} bytes of "
            f"memory. The limit is {MOST_QUBITS} qubits, or what memory holds"
        )
    states = 1 if qubits > QUBITS_ALWAYS_SHARED else min(threads, rows)
    state_bytes = 12 if tol > TIGHT_TOL else 24  # with room for a full table of energies
    require_memory(
        (8 * rows + state_bytes * states) << qubits,
        f"annealing {rows:,} row(s) of {qubits} qubits",
        "use fewer qubits, or fewer rows in one call",
    )


def group_by_plan(problems: Problems, dynamics: Dynamics) -> dict[Plan, Integers]:
    """Round each row's strength up to a level, and plan each level. Rows do not interact."""
    levels = strength_levels(dynamics.schedule, dynamics.tol)
    groups: dict[Plan, Integers] = {}
    # Strongest first, so that an anneal beyond the limits is refused at once.
    for level, mirrored, rows in group_by_strength(problems, levels):
        plan = plan_anneal(
            problems.graph, mirrored, dynamics.schedule, dynamics.time, level, dynamics.tol
        )
        groups[plan] = np.concatenate((groups[plan], rows)) if plan in groups else rows
    return groups


@lru_cache(maxsize=64)
def strength_levels(schedule: Schedule, tol: float) -> Floats:
    """Evenly spaced while the driver outweighs the problem, and geometric beyond."""
    # Fine levels save layers, and coarse ones save planning, which a tight tol on a table makes slow.
    per_octave = 5 if tol > TIGHT_TOL or schedule.s.size == 2 else 2
    driver, problem = (float(np.trapezoid(abs(x), schedule.s)) for x in (schedule.a, schedule.b))
    balance = driver / problem if driver and problem else 1.0
    return balance * (2 ** (np.arange(1, 330 * per_octave) / per_octave) - 1)
