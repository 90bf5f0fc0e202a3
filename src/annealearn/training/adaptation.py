"""Adapting an encoder's tiles to the labels, on a sample of the training rows.

Each round draws trial tiles, weighs their families against each other and against the plain
columns, and reads the relevance of each column off the gradients of that fit. The next round draws
its tiles by that relevance. The round with the best evidence decides the final tiles.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from annealearn import progress
from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.matrices import one_blas_thread
from annealearn.compute.threads import map_threads, row_slices, thread_count
from annealearn.features.adaptable import Adaptable, Adapted
from annealearn.features.families import FAMILIES, SHARES, families_of
from annealearn.features.pipeline import Pipeline
from annealearn.features.trainable import PullBack
from annealearn.training.evidence import Evidence, weigh_kernels
from annealearn.training.network import Network

LEAST_ROWS = 10
_MOST_ROWS, _ROWS_FOR_GRADIENTS, _ROWS_IN_A_SHARD = 768, 256, 32
_MOST_NUMBERS = 2**26  # in the sample's features
_TRIAL_TILES, _ROUNDS = 64, 3
_CAUTION = 0.75  # relevance is importance to this power
# The columns get more weight than the evidence asks, so that a trend is theirs and goes on
# beyond the training rows. They are left out where they fit less than this many parameters.
_DIRECT_FAVOUR, _LEAST_FREEDOM = 10, 0.5
_CHANCE = 0.5  # in log likelihood, for each column
_DIRECT = len(FAMILIES)  # their place among the kernels


class Sample(NamedTuple):
    rows: Array
    targets: Floats  # (rows, outputs), centred, with a mean variance of 1
    weights: Floats
    groups: Integers  # rows with one number share part of their noise


class _Round(NamedTuple):
    relevance: Floats
    evidence: Evidence
    gains: Floats  # the squared weight of a feature of each family, and last of a column
    importances: Floats


def rows_to_sample(strata: Integers, weights: Floats, features: int) -> Integers:
    """In a random order. Rare classes get more than their share."""
    chances = np.bincount(strata)[strata] ** -0.5
    order = (np.random.default_rng(0).exponential(size=strata.size) / chances).argsort()
    return order[weights[order] > 0][: np.clip(_MOST_NUMBERS // features, 50, _MOST_ROWS)]


def adapt_encoder(pipeline: Pipeline, encoder: Adaptable, sample: Sample) -> None:
    """In place. The pipeline's annealer must have gradients."""
    threads, pipeline.annealer.n_jobs = thread_count(pipeline.annealer.n_jobs), 1
    network, rounds = Network(pipeline, pipeline.annealer, encoder.inputs), list[_Round]()
    families = families_of(min(_TRIAL_TILES, encoder.tiles), SHARES)
    relevance = encoder.varies
    with one_blas_thread(), progress.task("Adapting", _ROUNDS) as done:
        for number in range(_ROUNDS):
            encoder.redraw(relevance, families, number + 1)
            columns = encoder.standardised(sample.rows)
            rounds.append(_weigh(network, families, columns, relevance, sample, threads))
            relevance = _rounded(rounds[-1].importances ** _CAUTION) * encoder.varies
            done(1)
    # Relevance was learned on these same rows, so it must gain more than it could by chance.
    by_chance = _CHANCE * min(encoder.varies.sum(), 30) / len(sample.rows)
    best = min(rounds, key=lambda each: each.evidence.loss + by_chance * (each is not rounds[0]))
    tried = np.bincount(families, minlength=_DIRECT)
    final = families_of(
        encoder.tiles, _rounded(best.evidence.weights[:_DIRECT] ** 0.5) * (tried > 0)
    )
    encoder.redraw(best.relevance, final, 0)
    emphasis = np.sqrt(best.gains[final] * tried[final] / np.bincount(final)[final])
    direct = np.sqrt(_DIRECT_FAVOUR * best.gains[_DIRECT] * best.relevance)
    is_favoured = best.evidence.freedom[_DIRECT] >= _LEAST_FREEDOM
    encoder.keep(Adapted(emphasis, direct if is_favoured else direct[:0], best.importances))


def _rounded(values: Floats) -> Floats:
    """To a coarse grid, so that another machine's rounding hardly ever poses other problems."""
    return np.asarray(2 ** (np.round(2 * np.log2(values / (values.max() or 1) + 1e-6)) / 2))


def _weigh(
    network: Network,
    families: Integers,
    columns: Floats,
    relevance: Floats,
    sample: Sample,
    threads: int,
) -> _Round:
    shards, outputs = row_slices(len(columns), _ROWS_IN_A_SHARD), sample.targets.shape[1]

    def anneal(some: slice) -> tuple[Array, PullBack | None]:
        found, pull_back = network.features(sample.rows[some], np.random.default_rng(some.start))
        return found.astype(np.float32), pull_back if some.start < _ROWS_FOR_GRADIENTS else None

    blocks, pull_backs = zip(*map_threads(anneal, shards, threads), strict=True)
    features, family = np.vstack(blocks), network.by_feature(families)
    features -= features.mean(axis=0)
    seen = (columns - columns.mean(axis=0)) * np.sqrt(relevance)

    def kernel(kind: int) -> Array:
        own = seen.astype(np.float32) if kind == _DIRECT else features.compress(family == kind, 1)
        return own @ own.T

    kernels = list(map_threads(kernel, range(_DIRECT + 1), threads))
    if np.unique(sample.groups).size < len(columns):
        kernels.append(np.equal.outer(sample.groups, sample.groups).astype(np.float32))
    sizes = np.array([np.trace(each) / len(each) for each in kernels])
    sizes[sizes < 1e-12] = np.inf
    start = np.r_[np.full(len(kernels), 0.7 / len(kernels)), 0.3]
    scaled = np.stack(kernels) / sizes.astype(np.float32)[:, None, None]
    evidence = weigh_kernels(scaled, 1 / sample.weights, sample.targets, start)
    gains = evidence.weights[:-1] / sizes
    coefficients = (features.T @ evidence.duals) * gains[family, None]
    slopes = seen.T @ evidence.duals * (gains[_DIRECT] * np.sqrt(relevance))[:, None]

    def sizes_of_gradients(shard: int) -> Floats:
        # Random signs on the outputs take them all in one pass.
        signs = np.random.default_rng(shard).choice([-1.0, 1.0], (len(blocks[shard]), outputs))
        gradients = pull_backs[shard](signs @ coefficients.T)[0] + signs @ slopes.T
        return np.asarray(abs(gradients).sum(axis=0))

    # Sizes, not squares, so that a step counts by its height and not by its steepness.
    kept = [shard for shard, pull_back in enumerate(pull_backs) if pull_back]
    total = np.sum(list(map_threads(sizes_of_gradients, kept, threads)), axis=0) ** 2
    return _Round(relevance, evidence, gains, total / (total.sum() or 1))
