"""Minibatch descent on an encoder and a linear readout, with early stopping."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from annealearn import checks, progress
from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.matrices import one_blas_thread
from annealearn.compute.threads import map_threads, row_slices, thread_count
from annealearn.datasets import copies, splits
from annealearn.features.pipeline import Pipeline
from annealearn.training.adam import Adam
from annealearn.training.losses import Loss
from annealearn.training.network import Network, check_differentiable

Found = TypeVar("Found")

_LEAST_ROWS, _LEAST_STEPS_IN_AN_EPOCH = 10, 16
_OUTCOMES_IN_A_SHARD = 2**17


class Training(BaseEstimator):
    """How a model trains its encoder's weights, before it fits its readout as usual.

    The model's shots, disorder and readout error all act during training. The weights of the epoch
    with the lowest validation loss are kept.

    Parameters
    ----------
    epochs : int
        The learning rate falls to zero over this many, along a cosine.
    batch_size : int
        In rows. It is lowered for small data, to give an epoch 16 steps.
    learning_rate, weight_decay : float
        Those of Adam.
    validation : float
        The share of the rows that is held out. Groups and copies of a row stay together.
    patience : int
        Stop after this many epochs without a lower validation loss.
    tol : float
        The simulator's, during training.
    random_state : int
        Decides the validation rows, the batches and their noise. It is fixed by default, so that a
        refit poses the same problems.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from annealearn import AnnealClassifier, Tiles
    >>> model = AnnealClassifier(Tiles(n_tiles=1), shots=20, training=Training(epochs=5))
    >>> model.fit(*make_moons(200, random_state=0)).losses_.shape
    (6, 2)
    """

    def __init__(
        self,
        epochs: int = 20,
        *,
        batch_size: int = 256,
        learning_rate: float = 0.03,
        weight_decay: float = 0.05,
        validation: float = 0.1,
        patience: int = 10,
        tol: float = 1e-2,
        random_state: int = 0,
    ) -> None:
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation = validation
        self.patience = patience
        self.tol = tol
        self.random_state = random_state

    def check_settings(self) -> None:
        for name in ("epochs", "batch_size", "patience"):
            checks.whole(name, getattr(self, name))
        checks.whole("random_state", self.random_state, least=0, most=2**32 - 1)
        checks.positive("learning_rate", self.learning_rate)
        checks.number("weight_decay", self.weight_decay)
        checks.number("validation", checks.positive("validation", self.validation), most=0.5)


def train_encoder(
    settings: Training,
    pipeline: Pipeline,
    X: Array,
    loss: Loss,
    weights: Array | None,
    groups: Array | None,
) -> None:
    """In place. Rows with no weight take no part."""
    settings.check_settings()
    weights = np.ones(len(X)) if weights is None else weights
    train, held = (rows[weights[rows] > 0] for rows in _sides(settings, X, loss, groups))
    if not held.size or train.size + held.size < _LEAST_ROWS:
        raise ValueError(
            f"training needs {_LEAST_ROWS} rows or more, some to hold out; got {len(X)} sample(s)"
        )
    size = min(settings.batch_size, max(train.size // _LEAST_STEPS_IN_AN_EPOCH, 8))
    batches, random = row_slices(train.size, size), np.random.default_rng(settings.random_state)
    steps = settings.epochs * len(batches)
    with one_blas_thread(), progress.task("Training", steps) as done:
        learner = _Learner(settings, pipeline, X, loss, weights / weights[train].mean())
        losses = [(learner.mean_loss(train[: held.size]), learner.mean_loss(held))]
        shares, best = iter((1 + np.cos(np.pi * np.arange(steps) / steps)) / 2), 0
        for epoch in range(1, settings.epochs + 1):
            order, total = random.permutation(train), 0.0
            for some in batches:
                total += learner.step(order[some], next(shares), int(random.integers(2**62)))
                done(1)
            if not total / train.size < 100 * (1 + losses[0][0]):
                raise ValueError(
                    f"training diverged in epoch {epoch}, to a loss of {total / train.size:.3g}; "
                    f"lower learning_rate from {settings.learning_rate:g}"
                )
            losses.append((total / train.size, learner.mean_loss(held)))
            if losses[epoch][1] < losses[best][1]:
                best = epoch
                learner.encoder.keep()
            elif epoch - best >= settings.patience:
                break
    pipeline.encoder.losses_ = np.array(losses)


def _sides(settings: Training, X: Array, loss: Loss, groups: Array | None) -> splits.Sides:
    same = copies.copies(X)
    together = same if groups is None else copies.merged(copies.numbered(groups), same)
    if together is None:
        return splits.by_row(loss.strata, settings.validation, settings.random_state)
    return splits.by_group(loss.strata, together, settings.validation, settings.random_state)


class _Learner:
    """The network with a linear readout on top, which serves training only."""

    def __init__(
        self, settings: Training, pipeline: Pipeline, X: Array, loss: Loss, weights: Array
    ) -> None:
        annealer = pipeline.annealer.for_training(settings.tol)
        self._threads, annealer.n_jobs = thread_count(annealer.n_jobs), 1
        check_differentiable(pipeline, annealer)
        self.encoder = pipeline.encoder.trainable(X)
        self.network = Network(pipeline, annealer, self.encoder.inputs)
        self._X, self._loss, self._weights = X, loss, weights
        qubits = pipeline.encoder.graph_.n_qubits  # a long chain takes a window for each few
        outcomes = pipeline.encoder.problems_per_row * min(1 << qubits, 32 * qubits + 2**12)
        self._shard = int(np.clip(_OUTCOMES_IN_A_SHARD // outcomes, 1, 128))
        sample = np.arange(len(X))[:: -(-len(X) // 256)]
        found = np.vstack(
            self._over_shards(
                lambda rows, random: self.network.features(X[rows], random)[0], sample, 0
            )
        )
        self._mean, self._gain = found.mean(axis=0), 1 / max(found.var(axis=0).mean() ** 0.5, 1e-6)
        self._coefficients, self._intercepts = (
            np.zeros((found.shape[1], loss.outputs)),
            np.zeros(loss.outputs),
        )
        # A step moves a score by the rate times the root of the number of features.
        rate, encoder = settings.learning_rate, self.encoder.parameters
        rates = [rate / max(found.shape[1] ** 0.5, 1), rate, *[rate] * len(encoder)]
        self._adam = Adam(
            [self._coefficients, self._intercepts, *encoder], rates, settings.weight_decay
        )

    def step(self, batch: Integers, share: float, seed: int) -> float:
        """Returns the batch's total loss."""

        def gradients(rows: Integers, random: np.random.Generator) -> tuple[float, list[Floats]]:
            features, pull_back = self.network.features(self._X[rows], random)
            total, by_scores = self._total_loss(features, rows)
            by_features = by_scores @ self._coefficients.T * self._gain
            return total, [features.T @ by_scores, by_scores.sum(axis=0), *pull_back(by_features)]

        totals, found = zip(*self._over_shards(gradients, batch, seed), strict=True)
        self._adam.step(
            [np.sum(parts, axis=0) / batch.size for parts in zip(*found, strict=True)], share
        )
        return float(sum(totals))

    def mean_loss(self, held: Integers) -> float:
        """With the same random numbers each time, so that epochs differ by their weights only."""

        def total(rows: Integers, random: np.random.Generator) -> float:
            return self._total_loss(self.network.features(self._X[rows], random)[0], rows)[0]

        return sum(self._over_shards(total, held, 1)) / float(self._weights[held].sum())

    def _total_loss(self, features: Floats, rows: Integers) -> tuple[float, Floats]:
        """Standardises the features in place."""
        features -= self._mean
        features *= self._gain
        losses, by_scores = self._loss.of(features @ self._coefficients + self._intercepts, rows)
        return float(losses @ self._weights[rows]), by_scores * self._weights[rows, None]

    def _over_shards(
        self, function: Callable[[Integers, np.random.Generator], Found], rows: Integers, seed: int
    ) -> list[Found]:
        """Shards and their random numbers do not depend on the threads, so neither does the model."""
        shards = row_slices(rows.size, self._shard)
        return list(
            map_threads(
                lambda some: function(rows[some], np.random.default_rng([seed, some.start])),
                shards,
                min(self._threads, len(shards)),
            )
        )
