"""Stand-ins for the anneal that keep a model's encoder, pooling, scaling and readout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from sklearn.base import clone

from annealearn.aliases import Array, Floats
from annealearn.annealers.simulator.annealer import Simulator
from annealearn.compute.products import FixedProduct
from annealearn.compute.streams import Keys
from annealearn.features.encoder import Encoder, PooledEncoding
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.models.estimators import AnnealModel
from annealearn.models.settings import configure


def uncoupled(model: AnnealModel) -> AnnealModel:
    """Every input becomes the field of a qubit of its own, in tiles of the same size."""
    model = configure(model)
    return configure(model, encoder=_UncoupledEncoder(model.part("encoder")))


def thermal(model: AnnealModel, beta: float) -> AnnealModel:
    """The Boltzmann distribution of each problem, in place of the annealed one."""
    return configure(model, annealer=_Thermal(beta))


def classical_twin(model: AnnealModel, bias: float = 0.5) -> AnnealModel:
    """Random rectified features of each tile's inputs, one for each outcome, with no shot noise."""
    return configure(model, annealer=_Rectifier(bias), shots=None)


class _UncoupledEncoder(Encoder):
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def fit(self, X: Array, shots: int | None = None) -> Self:
        self.encoder_ = clone(self.encoder).fit(X, shots)
        return self

    def encoding(self) -> "_UncoupledEncoding":
        inner = self.encoder_.encoding()
        qubits = inner.graph.n_qubits
        inputs = inner.graph.n_edges + qubits * inner.has_fields
        return _UncoupledEncoding(inner, Graph([], qubits), -(-inputs // qubits))


@dataclass(frozen=True, eq=False)
class _UncoupledEncoding:
    inner: PooledEncoding
    graph: Graph
    copies: int  # uncoupled tiles for each coupled one
    has_fields = True

    @property
    def per_row(self) -> int:
        return self.inner.per_row * self.copies

    @property
    def groups(self) -> int:
        return self.inner.groups * self.copies

    def inputs(self, rows: Array) -> Floats:
        inputs, qubits = self.inner.inputs(rows), self.graph.n_qubits
        # The last tile is filled up with the first inputs again.
        return inputs.take(range(self.copies * qubits), axis=1, mode="wrap").reshape(-1, qubits)

    def problems(self, rows: Array) -> Problems:
        return Problems(self.graph, self.inputs(rows))

    def pool(self, values: Floats) -> Floats:
        wide = values.reshape(-1, self.copies * values.shape[1])
        return self.inner.pool(wide).reshape(-1, values.shape[1])


class _StandIn(Simulator):
    """Borrows the simulator's chunks, threads and shots."""

    def suited_to(self, job: object) -> Self:
        return self

    def distributions(
        self, problems: Problems, keys: Callable[[], Keys], threads: int
    ) -> list[Floats]:
        return [self._values(problems)]

    def _values(self, problems: Problems) -> Floats:
        raise NotImplementedError


class _Thermal(_StandIn):
    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = beta

    def _values(self, problems: Problems) -> Floats:
        return problems.boltzmann(self.beta)


class _Rectifier(_StandIn):
    def __init__(self, bias: float) -> None:
        super().__init__()
        self.bias = bias

    def _values(self, problems: Problems) -> Floats:
        project, biases = _random_layer(problems.terms.shape[1], 2**problems.graph.n_qubits)
        values = project(problems.terms) + self.bias * biases
        return np.asarray(np.maximum(values, 0, out=values))


@lru_cache(maxsize=4)
def _random_layer(inputs: int, width: int) -> tuple[FixedProduct, Floats]:
    """Scaled to the size of probabilities."""
    random = np.random.RandomState(0)
    weights = random.standard_normal((inputs, width)) / np.sqrt(inputs)
    return FixedProduct(weights / width), random.standard_normal(width) / width
