"""The processor's plans, for rows that are on the card and in the form that the kernels take."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector.execute import Plan
from annealearn.engines.state_vector.layout import term_masks
from annealearn.engines.state_vector.planner import plan_anneal
from annealearn.engines.state_vector.solve import strength_levels
from annealearn.engines.state_vector.strength import NORM
from annealearn.ising.graph import Graph


def group_by_plan(
    graph: Graph, terms: Tensor, dynamics: Dynamics, may_mirror: bool = True
) -> dict[Plan, Tensor]:
    """`solve.group_by_plan` for float64 terms on the card. Only a count for each level leaves it.

    The processor would take longer to measure small rows than the card takes to anneal them.
    """
    schedule, time, tol, *_ = dynamics
    levels = strength_levels(schedule, tol)
    powers = ((terms.abs() @ _incidence(graph, terms.device)) ** NORM).sum(dim=1)
    level = torch.bucketize(powers, torch.from_numpy(levels[:-1]).to(terms.device) ** NORM)
    kinds = 2 * level + (terms[:, graph.n_edges :] == 0).all(dim=1)
    kinds, order = kinds.where(terms.isfinite().all(dim=1), -1).sort(descending=True, stable=True)
    present, counts = torch.stack(kinds.unique_consecutive(return_counts=True)).tolist()
    if -1 in present:
        raise ValueError("couplings and fields must be finite")
    groups: dict[Plan, Tensor] = {}
    for kind, rows in zip(present, order.split(counts), strict=True):
        mirrored = may_mirror and kind % 2 == 1
        plan = plan_anneal(graph, mirrored, schedule, time, levels.item(kind // 2), tol)
        groups[plan] = torch.cat((groups[plan], rows)) if plan in groups else rows
    return groups


@lru_cache(maxsize=64)
def _incidence(graph: Graph, device: torch.device) -> Tensor:
    """(terms, qubits): 1 where the term acts on the qubit."""
    single = np.eye(graph.n_qubits)
    return torch.from_numpy(np.vstack([single[graph.ends].sum(axis=1), single])).to(device)


@lru_cache(maxsize=64)
def term_places(graph: Graph, device: torch.device) -> Tensor:
    """Where each term is in the Walsh transform of the energies."""
    return torch.from_numpy(term_masks(graph, False, graph.n_qubits, 0)).to(device)


@lru_cache(maxsize=256)
def there_and_back(plan: Plan, qubits: int, device: torch.device) -> Tensor:
    """(2 × layers, 4): the plan's layers and then those that undo them, as `kernels.sweep` takes them.

    Each scale is the cosines that its rotation leaves out, so the state keeps a length of 1.
    """
    turns, tangents = plan.layers[:, :2].astype(plan.dtype).astype(np.float64).T
    scales = (1 + tangents**2) ** (-qubits / 2)
    there = np.c_[turns, tangents, scales, np.zeros_like(turns)]
    there[0, 2] *= 2 ** (-qubits / 2)
    back = np.c_[np.r_[-turns[1:], 0], -tangents, scales, -2 * math.tau * turns][::-1]
    return torch.from_numpy(np.vstack([there, back]).astype(plan.dtype, order="C")).to(device)


def stretched(plan: Plan, factor: float, qubits: int) -> Plan:
    """The same layers in float64, for an anneal `factor` times as long."""
    angles = np.c_[-math.tau * plan.layers[:, 0], np.arctan(plan.layers[:, 1])]
    return Plan.from_angles(factor * angles, qubits, np.float64, plan.mirrored)
