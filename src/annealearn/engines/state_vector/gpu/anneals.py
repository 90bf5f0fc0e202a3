"""Distributions and their gradients, on tensors that stay on the card.

Terms are float64 (rows, edges + qubits). Call these within `card.using`.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from annealearn.compute.threads import checkpoint, row_slices
from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector.execute import Plan
from annealearn.engines.state_vector.gpu import card, kernels, plans, tiles
from annealearn.ising.graph import Graph

AMPLITUDES_AT_ONCE = 2**26
WORK_PER_WAIT = 2**35  # amplitudes times layers: a longer queue would hold up Ctrl-C
_RADIANS_OF_A_NUDGE = 1e-4

# Gives the cotangent (rows, 2**qubits) of the rows asked for, so that all need not exist at once.
Cotangents = Callable[[Tensor], Tensor]


def probabilities(graph: Graph, terms: Tensor, dynamics: Dynamics, dtype: torch.dtype) -> Tensor:
    """(rows, 2**qubits)."""
    out = terms.new_empty((len(terms), 1 << graph.n_qubits), dtype=dtype)
    for plan, rows in _batches(graph, terms, dynamics):
        out[rows] = Batch(plan, graph, terms[rows]).probabilities().to(dtype)
    return out


def term_gradient(
    graph: Graph, terms: Tensor, cotangents: Cotangents, dynamics: Dynamics, with_fields: bool
) -> Tensor:
    """As `gradient.term_gradient`."""
    out = torch.empty_like(terms)
    # Half a state cannot give ∂/∂h, which is not zero at h = 0.
    for plan, rows in _batches(graph, terms, dynamics, may_mirror=not with_fields):
        out[rows] = Batch(plan, graph, terms[rows]).gradient(cotangents(rows))
    return out[:, : graph.n_edges + graph.n_qubits * with_fields]


def time_gradient(
    graph: Graph, terms: Tensor, cotangents: Cotangents, dynamics: Dynamics
) -> Tensor:
    """(rows,): by the anneal's time. One number is cheapest as a central difference, in float64."""
    out, qubits = terms.new_zeros(len(terms)), graph.n_qubits
    if not dynamics.time:  # probabilities are even in the time
        return out
    for plan, rows in _batches(graph, terms, dynamics):
        own, (turns, tangents) = terms[rows], abs(plan.layers[:, :2]).sum(axis=0)
        radians = math.tau * turns * own.abs().sum(dim=1).max().item() + qubits * tangents
        nudge = _RADIANS_OF_A_NUDGE / (1 + radians)
        longer, shorter = (
            Batch(plans.stretched(plan, 1 + x, qubits), graph, own).probabilities()
            for x in (nudge, -nudge)
        )
        out[rows] = ((longer - shorter) * cotangents(rows)).sum(dim=1) / (2 * nudge * dynamics.time)
    return out


def _batches(
    graph: Graph, terms: Tensor, dynamics: Dynamics, may_mirror: bool = True
) -> Iterator[tuple[Plan, Tensor]]:
    for plan, rows in plans.group_by_plan(graph, terms, dynamics, may_mirror).items():
        for some in row_slices(len(rows), AMPLITUDES_AT_ONCE >> graph.n_qubits):
            yield plan, rows[some]


class Batch:
    """Rows that share a plan, with their energies and room for their states."""

    def __init__(self, plan: Plan, graph: Graph, terms: Tensor) -> None:
        qubits = graph.n_qubits
        self.mirrored = plan.mirrored and qubits > 1
        self.width = qubits - 1 - self.mirrored
        self.layers = plans.there_and_back(plan, qubits, terms.device)
        self.places = plans.term_places(graph, terms.device)
        self.energies = self.layers.new_zeros((len(terms), 1 << qubits))
        self.energies[:, self.places] = terms.to(self.layers.dtype)
        tiles.walsh_transform(self.energies)
        self.states = self.layers.new_empty((len(terms), 2, 2 << self.width))
        self.there, self.back = range(len(plan.layers)), range(len(plan.layers), len(self.layers))

    def probabilities(self) -> Tensor:
        out = torch.empty_like(self.energies)
        self._sweep(self.there, out, finishes=True)
        if len(tiles.passes(self.width, out.itemsize, 1, self.mirrored)) > 1:
            total = out
            while total.shape[1] > 1:  # the order of `torch.sum` depends on the number of rows
                total = torch.add(*total.chunk(2, dim=1))
            out /= total
        return out

    def gradient(self, cotangents: Tensor) -> Tensor:
        """(rows, edges + qubits), by the method of `adjoint`."""
        slopes = torch.zeros_like(self.energies)
        self._sweep(self.there, slopes, finishes=False)
        # Centred and scaled to ±1, which float32 needs.
        g = cotangents.to(torch.promote_types(cotangents.dtype, slopes.dtype))
        low, high = (x / 2 for x in g.aminmax(dim=1, keepdim=True))
        size = (high - low).clamp(min=torch.finfo(g.dtype).tiny)
        g = (g - (low + high)).div_(size).to(slopes.dtype)
        if self.mirrored:
            u, v, w, z = g.chunk(4, dim=1)
            v, w = (w, v) if len(self.there) % 2 else (v, w)
            g = torch.cat((u + z.flip(1), v + w.flip(1)), dim=1)
        adjoints = torch.mul(self.states, g[:, None], out=torch.empty_like(self.states))
        self._sweep(self.back, slopes, finishes=True, adjoints=adjoints)
        return tiles.walsh_transform(slopes)[:, self.places].double() * size

    def _sweep(
        self, layers: range, out: Tensor, finishes: bool, adjoints: Tensor | None = None
    ) -> None:
        is_back, rows = adjoints is not None, len(out)
        passes = tiles.passes(self.width, out.itemsize, 1 + is_back, self.mirrored)
        tensors = self.states, adjoints if is_back else self.states, self.energies, out, self.layers
        for some in row_slices(len(layers), WORK_PER_WAIT // out.numel()):
            if some.start:
                card.wait(out.device)
            checkpoint()
            piece = layers[some]
            step = len(piece) if len(passes) == 1 else 1
            for first in piece[::step]:
                for each in passes:
                    is_end = finishes and first + step == layers.stop and each is passes[-1]
                    numbers = rows, first, first + step, int(is_end)
                    constants = {"MIRRORED": int(self.mirrored), "BACK": is_back}
                    each.launch(kernels.sweep, rows, *tensors, *numbers, **constants)
