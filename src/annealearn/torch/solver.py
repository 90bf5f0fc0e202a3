"""The work behind `anneal`, done by a `Simulator` on the processor."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from annealearn.aliases import Floats, Integers
from annealearn.annealers.simulator import Simulator
from annealearn.compute.sampling import sample_frequencies
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.results import Distributions


@dataclass(frozen=True, eq=False)
class Solver:
    """Takes J (rows, edges), h (rows, qubits) or None, and cotangents in the shape of the values."""

    graph: Graph
    simulator: Simulator
    sites: Integers | None

    def values(self, J: Tensor, h: Tensor | None, shots: int | None) -> Tensor:
        """(rows, 2**qubits), or with sites (rows, sites, 2**k)."""
        problems = self._problems(J, h)
        if self.sites is not None and shots is None:
            return torch.from_numpy(self.simulator.marginals(*problems, sites=self.sites))
        p = self.simulator.probabilities(*problems)
        if shots is not None:
            keys = torch.randint(2**62, (len(p),), device="cpu").numpy().view(np.uint64)
            p = sample_frequencies(p, shots, keys)
        return torch.from_numpy(p if self.sites is None else Distributions(p).marginals(self.sites))

    def term_gradient(self, J: Tensor, h: Tensor | None, cotangent: Tensor) -> Tensor:
        """(rows, edges + qubits), or without fields (rows, edges)."""
        found = self.simulator.gradient(
            *self._problems(J, h), cotangent=_array(cotangent), sites=self.sites
        )
        return torch.from_numpy(np.hstack([x for x in found if x is not None]))

    def time_gradient(self, J: Tensor, h: Tensor | None, cotangent: Tensor) -> Tensor:
        """(rows,)."""
        weights = _array(cotangent)
        if self.sites is not None:
            weights = Cotangent([(self.sites, weights)]).by_outcome(self.graph.n_qubits)
        found = self.simulator.schedule_gradient(*self._problems(J, h), cotangent=weights)
        return torch.from_numpy(found.time)

    def _problems(self, J: Tensor, h: Tensor | None) -> tuple[Graph, Floats, Floats | None]:
        return self.graph, _array(J), None if h is None else _array(h)


def _array(tensor: Tensor) -> Floats:
    """Shares the tensor's memory if that is float64 on the processor."""
    return tensor.detach().to("cpu", torch.float64).numpy()
