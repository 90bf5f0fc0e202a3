"""The card's work for callers that have NumPy arrays."""

from functools import cached_property

import torch
from torch import Tensor

from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.threads import row_slices
from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector.execute import Plan
from annealearn.engines.state_vector.gpu import anneals, card, marginals
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.results import Result, moment_places


def execute(plan: Plan, problems: Problems, rows: Integers, out: Floats) -> None:
    """As `execute.execute`."""
    graph = problems.graph
    with card.using() as device:
        for some in row_slices(len(rows), anneals.AMPLITUDES_AT_ONCE >> graph.n_qubits):
            terms = _upload(problems.terms[rows[some]], device)
            out[rows[some]] = anneals.Batch(plan, graph, terms).probabilities().cpu().numpy()


def term_gradient(
    problems: Problems, cotangent: Cotangent, dynamics: Dynamics, with_fields: bool
) -> Floats:
    """As `gradient.term_gradient`. Weights on marginals are spread over the outcomes on the card."""
    graph = problems.graph
    with card.using() as device:

        def cotangents(rows: Tensor) -> Tensor:
            chosen = rows.cpu().numpy()
            return sum(
                marginals.by_outcome(_upload(weights[chosen], device), sites, graph.n_qubits)
                for sites, weights in cotangent.terms
            )

        terms = _upload(problems.terms, device)
        return anneals.term_gradient(graph, terms, cotangents, dynamics, with_fields).cpu().numpy()


class OnCard(Result):
    """Distributions that stay on the card. Marginals are reduced there, and only they are copied."""

    def __init__(self, problems: Problems, dynamics: Dynamics) -> None:
        self._qubits = problems.graph.n_qubits
        with card.using() as device:
            terms = _upload(problems.terms, device)
            self._p = anneals.probabilities(problems.graph, terms, dynamics, torch.float64)

    def distribution(self) -> Floats:
        return self._p.cpu().numpy()

    def _moments(self, sites: Integers, subsets: Array) -> Floats:
        with card.using(self._p.device) as device:
            places = torch.from_numpy(moment_places(sites, subsets, self._qubits)).to(device)
            return self._moments_on_card[:, places].contiguous().cpu().numpy()

    @cached_property
    def _moments_on_card(self) -> Tensor:
        return marginals.all_moments(self._p)


def _upload(values: Floats, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float64, device=device)
