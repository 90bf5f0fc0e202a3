"""A pipeline as a differentiable function of its encoder's weights."""

from collections.abc import Callable

import numpy as np

from annealearn.aliases import Array, Floats, Integers
from annealearn.annealers.base import Annealer
from annealearn.features.pipeline import Pipeline
from annealearn.features.trainable import PullBack
from annealearn.ising.marginals import Cotangent
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal


def check_differentiable(pipeline: Pipeline, annealer: Annealer) -> None:
    if any(each.transpose is None for each in pipeline.observables):
        raise Refusal(
            "an observable of your own has no gradient. Train with a built-in one, and then "
            "give yours to annealearn.frozen(model)"
        )
    annealer.check(pipeline.encoder.graph_, pipeline.request._replace(gradient=True))


class Network:
    """Shots are drawn on the way forward, and the gradient is that of the exact probabilities."""

    def __init__(
        self,
        pipeline: Pipeline,
        annealer: Annealer,
        inputs: Callable[[Array], tuple[Floats, PullBack]],
    ) -> None:
        check_differentiable(pipeline, annealer)
        self._pipeline, self._annealer, self._inputs = pipeline, annealer, inputs
        whole = [range(pipeline.encoder.graph_.n_qubits)]
        self._sites = [np.array(x.request.sites or whole) for x in pipeline.observables]

    def by_feature(self, by_tile: Integers) -> Integers:
        """A value for each tile, repeated for each of the features below."""
        copies = self._pipeline.encoder.pooled_per_row // by_tile.size
        once = [by_tile.repeat(copies * each.size) for each in self._pipeline.observables]
        return np.tile(np.concatenate(once), len(self._annealer.times()))

    def features(self, rows: Array, random: np.random.Generator) -> tuple[Floats, PullBack]:
        """(rows, features) in their units, and the map from their cotangent to the weights' gradients."""
        encoder, request = self._pipeline.encoder, self._pipeline.request
        observables, shots = self._pipeline.observables, request.shots
        inputs, to_weights = self._inputs(rows)
        keys = random.integers(
            2**64, size=(1 + len(self._annealer.times()), len(inputs)), dtype=np.uint64
        )
        problems = Problems.padded(encoder.graph_, inputs)
        anneals = self._annealer.linearised(problems, request, keys[0], encoder.has_fields)
        blocks, slopes = [], []
        for (exact, _), seeds in zip(anneals, keys[1:], strict=True):
            seen = exact.after_shots(problems.graph, request, seeds) if shots else exact
            for each in observables:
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
                terms = []
                for each, sites, (part, slope) in zip(
                    observables, self._sites, parts, strict=False
                ):
                    assert each.transpose is not None
                    spread = encoder.unpool(part.reshape(-1, each.size) * slope)
                    terms.append((sites, each.transpose(spread)))
                by_inputs += anneal.pull_back(Cotangent(terms))
            return to_weights(by_inputs)

        return np.hstack(blocks), pull_back
