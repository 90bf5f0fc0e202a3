"""The distributions of a batch of problems that start in |+>."""

from functools import lru_cache

import numpy as np

from annealearn.aliases import Floats, Integers
from annealearn.compute.memory import require_memory
from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector.execute import QUBITS_ALWAYS_SHARED, Plan, execute
from annealearn.engines.state_vector.planner import TIGHT_TOL, plan_anneal
from annealearn.engines.state_vector.strength import group_by_strength
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.schedule import Schedule

_ALWAYS_FITS = 2**22  # outcomes


def solve(
    problems: Problems, dynamics: Dynamics, threads: int = 1, out: Floats | None = None
) -> Floats:
    shape = len(problems.terms), 1 << problems.graph.n_qubits
    check_size(
        problems.graph, shape[0] if out is None else min(shape[0], threads), threads, dynamics.tol
    )
    groups, out = group_by_plan(problems, dynamics), np.empty(shape) if out is None else out
    for plan, rows in groups.items():
        run_plan(plan, problems, rows, out, dynamics, threads)
    return out


def run_plan(
    plan: Plan, problems: Problems, rows: Integers, out: Floats, dynamics: Dynamics, threads: int
) -> None:
    if dynamics.device == "gpu":
        from annealearn.engines.state_vector import gpu

        gpu.execute(plan, problems, rows, out)
    else:
        execute(plan, problems, rows, out, threads)


def check_size(graph: Graph, rows: int, threads: int, tol: float) -> None:
    qubits = graph.n_qubits
    if (rows + 1) << qubits < _ALWAYS_FITS:
        return
    states = 1 if qubits > QUBITS_ALWAYS_SHARED else min(threads, rows)
    state_bytes = 12 if tol > TIGHT_TOL else 24  # with room for a full table of energies
    require_memory(
        (8 * rows + state_bytes * states) << qubits,
        f"annealing {rows:,} row(s) of {qubits} qubits",
        "use fewer qubits, or fewer rows in one call",
    )


def group_by_plan(
    problems: Problems, dynamics: Dynamics, may_mirror: bool = True
) -> dict[Plan, Integers]:
    """Round each row's strength up to a level, and plan each level. Rows do not interact."""
    levels = strength_levels(dynamics.schedule, dynamics.tol)
    groups: dict[Plan, Integers] = {}
    # Strongest first, so that an anneal beyond the limits is refused at once.
    for level, mirrored, rows in group_by_strength(problems, levels):
        plan = plan_anneal(
            problems.graph,
            mirrored and may_mirror,
            dynamics.schedule,
            dynamics.time,
            level,
            dynamics.tol,
        )
        groups[plan] = np.concatenate((groups[plan], rows)) if plan in groups else rows
    return groups


@lru_cache(maxsize=64)
def strength_levels(schedule: Schedule, tol: float) -> Floats:
    """Evenly spaced while the driver outweighs the problem, and geometric beyond."""
    # Fine levels save layers, and coarse ones save planning, which a tight tol on a table makes slow.
    per_octave = 5 if tol > TIGHT_TOL or schedule.s.size == 2 else 2
    driver, problem = schedule.areas
    balance = driver / problem if driver and problem else 1.0
    return balance * (2 ** (np.arange(1, 330 * per_octave) / per_octave) - 1)
