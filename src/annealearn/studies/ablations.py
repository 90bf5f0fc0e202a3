"""Stand-ins for the anneal that keep a model's encoder, pooling, scaling and readout."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from annealearn.aliases import Array, Floats, Integers
from annealearn.annealers.base import Annealer, Linearised
from annealearn.compute.products import FixedProduct
from annealearn.compute.streams import Keys
from annealearn.compute.walsh import walsh_transform
from annealearn.features.adaptable import Adaptable, Adapted
from annealearn.features.encoder import Encoder
from annealearn.features.trainable import PullBack, Trainable
from annealearn.ising.graph import Graph
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal, Request
from annealearn.ising.results import Distributions, Result
from annealearn.models.estimators import AnnealModel
from annealearn.models.settings import configure

_MOST_THERMAL_QUBITS = 20


def uncoupled(model: AnnealModel) -> AnnealModel:
    """Every input becomes the field of a qubit of its own, in tiles of the same size."""
    model = configure(model)
    return configure(model, encoder=_Uncoupled(model.encoder))


def thermal(model: AnnealModel, beta: float) -> AnnealModel:
    """The Boltzmann distribution of each problem, in place of the annealed one."""
    return configure(model, annealer=_Thermal(beta))


def classical_twin(model: AnnealModel, bias: float = 0.5, training: Any = None) -> AnnealModel:
    """Random rectified features of each tile's inputs, as many as it has, with no shot noise.

    With `Patches` and a `training`, that is a convolutional network.
    """
    return configure(model, annealer=_Rectifier(bias), shots=None, training=training)


class _Uncoupled(Encoder):
    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder

    def for_shots(self, shots: int | None) -> Self:
        self.encoder.for_shots(shots)
        return self

    def fit(self, X: Array, y: Any = None) -> Self:
        self.encoder_: Encoder = clone(self.encoder).fitted(X, y)
        self.graph_ = Graph([], self.encoder_.graph_.n_qubits)
        # Uncoupled tiles for each coupled one.
        self.copies_ = int(-(-self.encoder_.inputs(X[:1]).shape[1] // self.graph_.n_qubits))
        return self

    @property
    def adapts(self) -> bool:
        return self.encoder.adapts

    @property
    def adapted_(self) -> Adapted | None:  # type: ignore[override]
        return self.encoder_.adapted_

    def standardised(self, X: Array) -> Floats:
        return self.encoder_.standardised(X)

    @property
    def problems_per_row(self) -> int:
        return self.encoder_.problems_per_row * self.copies_

    @property
    def pooled_per_row(self) -> int:
        return self.encoder_.pooled_per_row * self.copies_

    def problems(self, X: Array) -> Problems:
        return Problems(self.graph_, self._fields(self.encoder_.inputs(X)))

    def pool(self, values: Floats) -> Floats:
        return self._across_copies(self.encoder_.pool, values)

    def unpool(self, cotangents: Floats) -> Floats:
        return self._across_copies(self.encoder_.unpool, cotangents)

    def trainable(self, X: Array) -> Trainable:
        coupled = self.encoder_.trainable(X)
        return replace(coupled, inputs=lambda rows: self._as_fields(*coupled.inputs(rows)))

    def adaptable(self, X: Array) -> Adaptable:
        coupled = self.encoder_.adaptable(X)
        return replace(coupled, inputs=lambda rows: self._as_fields(*coupled.inputs(rows)))

    def _as_fields(self, inputs: Floats, pull_back: PullBack) -> tuple[Floats, PullBack]:
        uses = self._fields(np.eye(inputs.shape[1])).reshape(inputs.shape[1], -1).T
        return self._fields(inputs), lambda found: pull_back(found.reshape(len(inputs), -1) @ uses)

    def _fields(self, inputs: Floats) -> Floats:
        """The last tile is filled up with the first inputs again."""
        qubits = self.graph_.n_qubits
        return inputs.take(range(self.copies_ * qubits), axis=1, mode="wrap").reshape(-1, qubits)

    def _across_copies(self, apply: Callable[[Floats], Floats], values: Floats) -> Floats:
        return apply(values.reshape(-1, self.copies_ * values.shape[1])).reshape(
            -1, values.shape[1]
        )


class _StandIn(Annealer):
    is_exact, n_jobs = True, -1

    def check(self, graph: Graph, request: Request) -> None:
        super().check(graph, request)
        if request.needs_state:
            raise Refusal("it has no amplitudes")

    def for_training(self, tol: float) -> Annealer:
        return copy(self)


class _Thermal(_StandIn):
    def __init__(self, beta: float) -> None:
        self.beta = beta

    def check(self, graph: Graph, request: Request) -> None:
        super().check(graph, request)
        if graph.n_qubits > _MOST_THERMAL_QUBITS:
            raise Refusal(f"it is computed for up to {_MOST_THERMAL_QUBITS} qubits")

    def answer(self, problems: Problems, request: Request, seeds: Keys) -> Result:
        return Distributions(problems.boltzmann(self.beta))

    def linearised(
        self, problems: Problems, request: Request, seeds: Keys, with_fields: bool
    ) -> list[Linearised]:
        p, graph = problems.boltzmann(self.beta), problems.graph
        bits = 1 << np.arange(graph.n_qubits)[::-1]
        masks = np.r_[bits[graph.ends].sum(axis=1), bits[: graph.n_qubits * with_fields]]

        def pull_back(cotangent: Cotangent) -> Floats:
            cotangents = cotangent.by_outcome(graph.n_qubits)
            by_energy = -self.beta * p * (cotangents - (p * cotangents).sum(axis=1, keepdims=True))
            return walsh_transform(by_energy)[:, masks]

        return [Linearised(Distributions(p), pull_back)]


class _Rectifier(_StandIn):
    def __init__(self, bias: float) -> None:
        self.bias = bias

    def answer(self, problems: Problems, request: Request, seeds: Keys) -> Result:
        return _Rectified(problems, self.bias)

    def linearised(
        self, problems: Problems, request: Request, seeds: Keys, with_fields: bool
    ) -> list[Linearised]:
        if request.sites:
            raise Refusal("the twin trains on whole distributions only")
        graph, values = problems.graph, _Rectified(problems, self.bias).distribution()
        weights = _random_layer(problems.terms.shape[1], 1, values.shape[1], 0)[0].weights
        back = weights[: graph.n_edges + graph.n_qubits * with_fields].T
        pull_back = lambda x: (x.by_outcome(graph.n_qubits) * (values > 0)) @ back  # noqa: E731
        return [Linearised(Distributions(values), pull_back)]


class _Rectified(Result):
    """Whatever is read gets one random feature for each of its numbers."""

    def __init__(self, problems: Problems, bias: float) -> None:
        self._problems, self._bias = problems, bias

    def distribution(self) -> Floats:
        return self._features(1, 2**self._problems.graph.n_qubits, 0)[:, 0]

    def marginals(self, sites: Integers) -> Floats:
        return self._features(len(sites), 2 ** sites.shape[1], sites.shape[1])

    def correlations(self, sites: Integers) -> Floats:
        return self._features(len(sites), 1, sites.shape[1])[:, :, 0]

    def _features(self, count: int, outcomes: int, seed: int) -> Floats:
        project, biases = _random_layer(self._problems.terms.shape[1], count, outcomes, seed)
        values = project(self._problems.terms) + self._bias * biases
        return np.asarray(np.maximum(values, 0, out=values)).reshape(-1, count, outcomes)


@lru_cache(maxsize=4)
def _random_layer(inputs: int, count: int, outcomes: int, seed: int) -> tuple[FixedProduct, Floats]:
    """Scaled to the size of probabilities."""
    random = np.random.RandomState(seed)
    weights = random.standard_normal((inputs, count * outcomes)) / np.sqrt(inputs)
    return FixedProduct(weights / outcomes), random.standard_normal(count * outcomes) / outcomes
