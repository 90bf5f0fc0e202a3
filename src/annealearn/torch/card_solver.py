"""The work behind `anneal`, done on the card. Terms, distributions and cotangents stay there."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector.engine import StateVector
from annealearn.engines.state_vector.gpu import anneals, card, marginals
from annealearn.ising.requests import DISTRIBUTION
from annealearn.torch.solver import Solver


class CardSolver(Solver):
    def values(self, J: Tensor, h: Tensor | None, shots: int | None) -> Tensor:
        StateVector().cost(self.graph, DISTRIBUTION)  # refuses too many qubits
        with self._on_card(J, h) as (terms, dynamics):
            dtype = torch.promote_types(J.dtype, torch.float32)
            p = anneals.probabilities(self.graph, terms, dynamics, dtype)
            if shots is not None:
                p = marginals.frequencies(p, shots)
            return p if self.sites is None else marginals.marginals(p, self.sites)

    def term_gradient(self, J: Tensor, h: Tensor | None, cotangent: Tensor) -> Tensor:
        with self._on_card(J, h) as (terms, dynamics):
            weights = self._by_outcome(cotangent.to(terms.device))
            return anneals.term_gradient(self.graph, terms, weights, dynamics, h is not None)

    def time_gradient(self, J: Tensor, h: Tensor | None, cotangent: Tensor) -> Tensor:
        with self._on_card(J, h) as (terms, dynamics):
            weights = self._by_outcome(cotangent.to(terms.device))
            return anneals.time_gradient(self.graph, terms, weights, dynamics)

    @contextmanager
    def _on_card(self, J: Tensor, h: Tensor | None) -> Iterator[tuple[Tensor, Dynamics]]:
        dynamics = self.simulator.only_dynamics()
        with card.using(J.device) as device:
            h = J.new_zeros((len(J), self.graph.n_qubits)) if h is None else h
            yield torch.cat([x.detach().to(device, torch.float64) for x in (J, h)], dim=1), dynamics

    def _by_outcome(self, cotangent: Tensor) -> anneals.Cotangents:
        if (sites := self.sites) is None:
            return lambda rows: cotangent[rows]
        return lambda rows: marginals.by_outcome(cotangent[rows], sites, self.graph.n_qubits)
