"""A pipeline as a differentiable function of its encoder's weights."""

from typing import Any

import numpy as np
from scipy import sparse

from annealearn.aliases import Array, Floats
from annealearn.annealers.base import Annealer
from annealearn.compute.sampling import sample_frequencies
from annealearn.compute.threads import row_slices
from annealearn.features.observables import Observable
from annealearn.features.pipeline import Pipeline
from annealearn.features.trainable import PullBack
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal
from annealearn.ising.results import Distributions

MOST_QUBITS = 14


class Network:
    """Shots are drawn on the way forward, and the gradient is that of the exact probabilities."""

    def __init__(self, pipeline: Pipeline, annealer: Annealer, X: Array) -> None:
        qubits = pipeline.encoder.graph_.n_qubits
        if qubits > MOST_QUBITS:
            raise Refusal(f"training takes tiles of up to {MOST_QUBITS} qubits, not {qubits:,}")
        if any(each.slope is None for each in pipeline.observables):
            raise Refusal(
                "an observable of your own has no gradient. Train with a built-in one, and then "
                "give yours to annealearn.frozen(model)"
            )
        self._pipeline, self._annealer = pipeline, annealer
        self._matrices = [_matrix(each, 2**qubits) for each in pipeline.observables]
        self.encoder = pipeline.encoder.trainable(X)

    def features(self, rows: Array, random: np.random.Generator) -> tuple[Floats, PullBack]:
        """(rows, features) in their units, and the map from their cotangent to the weights' gradients."""
        encoder, shots = self._pipeline.encoder, self._pipeline.shots
        inputs, to_weights = self.encoder.inputs(rows)
        keys = random.integers(
            2**64, size=(1 + len(self._annealer.times()), len(inputs)), dtype=np.uint64
        )
        anneals = self._annealer.linearised(
            Problems.padded(encoder.graph_, inputs), keys[0], encoder.has_fields
        )
        blocks, slopes = [], []
        for (p, _), seeds in zip(anneals, keys[1:], strict=True):
            exact = Distributions(p)
            seen = Distributions(sample_frequencies(p, shots, seeds)) if shots else exact
            for each in self._pipeline.observables:
                assert each.slope is not None
                expected = encoder.pool(each.linear(exact))
                found = encoder.pool(each.linear(seen)) if shots else expected
                blocks.append((each.finish(found) / each.unit).reshape(len(rows), -1))
                # At p = 0, the mean root of a frequency rises as √shots · p.
                slopes.append(each.slope(expected, 0.25 / (shots or 1e5)) / each.unit)

        def pull_back(cotangent: Floats) -> list[Floats]:
            stops = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int)
            parts = zip(np.split(cotangent, stops, axis=1), slopes, strict=True)
            by_inputs = np.zeros_like(inputs)
            for anneal in anneals:
                by_p: Any = 0
                for matrix, (part, slope) in zip(self._matrices, parts, strict=False):
                    by_p += part.reshape(-1, matrix.shape[0]) * slope @ matrix
                by_inputs += anneal.pull_back(encoder.unpool(by_p))
            return to_weights(by_inputs)

        return np.hstack(blocks), pull_back


def _matrix(observable: Observable, outcomes: int) -> Any:
    """(features, outcomes): its linear part, read off each outcome in turn."""
    parts = [
        sparse.csr_array(
            observable.linear(Distributions(np.eye(some.stop - some.start, outcomes, some.start)))
        )
        for some in row_slices(outcomes, 2**20 // outcomes)
    ]
    matrix = sparse.vstack(parts).T.tocsr()
    return matrix.toarray() if 100 * matrix.nnz > outcomes * observable.size else matrix
