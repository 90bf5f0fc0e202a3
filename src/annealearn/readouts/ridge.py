"""Ridge readouts that pick their own penalty."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import MultiOutputMixin, RegressorMixin

from annealearn import checks, progress
from annealearn.aliases import Array, Floats
from annealearn.compute.matrices import one_blas_thread
from annealearn.compute.memory import require_memory
from annealearn.features.store import Store
from annealearn.readouts.least_squares import RidgeProblem
from annealearn.readouts.linear import (
    LinearClassifier,
    LinearReadout,
    encode_classes,
    relative_weights,
)
from annealearn.readouts.sums import Lesson, Sums
from annealearn.readouts.twins import twin_groups

_SETTLED = 3e-4  # a round that moves the scores less than this is the last


class Ridge(LinearReadout):
    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def check_settings(self) -> None:
        if self.alpha is not None:
            checks.positive("alpha", self.alpha)

    def check_size(self, rows: int, features: int) -> None:
        job = f"a ridge readout on {rows:,} rows of {features:,} features"
        require_memory(
            20 * min(rows, features) ** 2, job, "use fewer features or the softmax readout"
        )

    def learns_from_sums(self, rows: int, features: int) -> bool:
        return rows > features

    def fit_store(
        self, store: Store, X: Array, y: Array, weights: Array | None, groups: Array | None
    ) -> Self:
        """Twins are found among the rows, since shot noise would hide them among the features."""
        return self.learn(store, self.lesson(X, np.asarray(y), weights, groups))

    def lesson(self, X: Array, y: Array, weights: Array | None, groups: ArrayLike | None) -> Lesson:
        """The part of fitting that needs no features."""
        raise NotImplementedError

    def learn(self, features: Store | Sums, lesson: Lesson) -> Self:
        raise NotImplementedError

    def _tuned_problem(
        self, features: Store | Sums, lesson: Lesson, importance: Floats | float = 1.0
    ) -> RidgeProblem:
        """Sets `alpha_`."""
        self.check_settings()
        targets, weights, _ = lesson
        with progress.task("Fitting the readout", 8) as done:
            problem = RidgeProblem.of(features, lesson)
            self.n_features_in_ = problem.shape[1]
            done(3)
            rows = problem.left_out

            def error(alpha: float) -> float:
                try:
                    squares = importance * (problem.leave_groups_out(alpha) - targets[rows]) ** 2
                except np.linalg.LinAlgError:
                    return math.inf
                done(1)
                return float(np.sum(weights[rows, None] * squares))

            self.alpha_ = self.alpha or _best_alpha(error, problem.smallest_alpha, problem.shape)
            return problem


def _best_alpha(error: Callable[[float], float], smallest: float, shape: tuple[int, ...]) -> float:
    """Walk downhill over powers of ten, then refine: by finer steps, or by a parabola if tries are dear."""
    error_at = cache(lambda power: error(10.0**power))
    best = max(-1.0, math.ceil(math.log10(smallest)))
    if min(shape) <= 600:  # cheap enough to rule out a second dip
        best = min(np.arange(math.ceil(math.log10(smallest)), 4.0).tolist(), key=error_at)
    for step in (1, 0.5, 0.25) if min(shape) <= 600 else (1,):
        for direction in (step, -step):
            while smallest <= 10 ** (next_power := best + direction) <= 1e3 * shape[0]:
                if math.isfinite(error_at(best)) and error_at(next_power) >= error_at(best):
                    break
                best = next_power
    if min(shape) > 600 and smallest <= 10 ** (best - 1) and 10 ** (best + 1) <= 1e3 * shape[0]:
        below, here, above = (error_at(best + step) for step in (-1, 0, 1))
        if 0 < (bend := below - 2 * here + above) < math.inf:
            best = min(best, best + round((below - above) / (2 * bend), 1), key=error_at)
    return float(10.0**best)


class RidgeRegressorReadout(MultiOutputMixin, RegressorMixin, Ridge):
    """Ridge regression on one output or several.

    Parameters
    ----------
    alpha : float, optional
        The penalty, in units of a centred row's mean squared length. By default it minimises the
        exact left-out error, on at least 4,000 of the training rows or on all of them. A row is
        left out together with its copies and near copies, or with its group if `fit` gets `groups`.

    Attributes
    ----------
    alpha_ : float
    coef_ : (outputs, features)
    intercept_ : (outputs,)

    Examples
    --------
    >>> RidgeRegressorReadout().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).predict([[10]]).round(2)
    array([21.])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `AnnealClassifier.fit`, on features (rows, features)."""
        store, y, weights = self._training_set(
            X, y, sample_weight, multi_output=True, y_numeric=True
        )
        self.check_size(*store.shape)
        return self.learn(store, self.lesson(store.array, y, weights, groups))

    def lesson(self, X: Array, y: Array, weights: Array | None, groups: ArrayLike | None) -> Lesson:
        targets, self.flat_output_ = checks.finite_array("y", y).reshape(len(y), -1), y.ndim == 1
        return Lesson(targets, relative_weights(weights, len(y)), twin_groups(X, groups, None))

    @one_blas_thread()
    def learn(self, features: Store | Sums, lesson: Lesson) -> Self:
        variances = lesson.targets.var(axis=0)
        # Each output has an equal say in the penalty, whatever its unit.
        problem = self._tuned_problem(features, lesson, 1 / np.where(variances > 0, variances, 1))
        self.coef_, self.intercept_ = problem.solve(self.alpha_)
        return self

    def from_scores(self, method: str, scores: Floats) -> Array:
        return scores[:, 0] if self.flat_output_ else scores


class RidgeClassifierReadout(LinearClassifier, Ridge):
    """Ridge regression on each class's indicator, scaled so that its softmax is calibrated.

    The scale and the offsets are fitted to left-out predictions, so they cost no data.

    Parameters
    ----------
    alpha : float, optional
        As for `RidgeRegressorReadout`.
    margin_rounds : int or None
        Each round stops penalising scores that are beyond their target on the right side, and
        solves again. That tends to the squared hinge loss of a linear support vector machine.
        None takes up to 50 where that is cheap, with no more rows than features, and otherwise 0.

    Examples
    --------
    >>> readout = RidgeClassifierReadout().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> readout.predict([[0.5], [6]]).tolist(), readout.predict_proba([[0.5]]).shape
    (['low', 'high'], (1, 2))
    """

    def __init__(self, alpha: float | None = None, margin_rounds: int | None = 0) -> None:
        super().__init__(alpha)
        self.margin_rounds = margin_rounds

    def check_settings(self) -> None:
        super().check_settings()
        checks.whole("margin_rounds", self.margin_rounds or 0, least=0)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `AnnealClassifier.fit`, on features (rows, features)."""
        store, y, weights = self._training_set(X, y, sample_weight)
        self.check_size(*store.shape)
        return self.learn(store, self.lesson(store.array, y, weights, groups))

    def learns_from_sums(self, rows: int, features: int) -> bool:
        return rows > features and not self.margin_rounds

    def lesson(self, X: Array, y: Array, weights: Array | None, groups: ArrayLike | None) -> Lesson:
        self.classes_, labels = encode_classes(y)
        targets = np.equal.outer(labels, np.arange(len(self.classes_))).astype(np.float64)
        return Lesson(targets, relative_weights(weights, len(y)), twin_groups(X, groups, labels))

    @one_blas_thread()
    def learn(self, features: Store | Sums, lesson: Lesson) -> Self:
        problem, (targets, weights, _) = self._tuned_problem(features, lesson), lesson
        before: Floats | float = 0.0
        cheap_rounds = 50 * (problem.shape[0] <= problem.shape[1])
        for turn in range(cheap_rounds if self.margin_rounds is None else self.margin_rounds):
            scores = problem.fitted(self.alpha_)
            if self.margin_rounds is None and np.std(scores - before) < _SETTLED:
                break
            ahead = scores + turn / (turn + 3) * (scores - before)  # Nesterov's step
            before = scores
            problem.set_targets(np.where(targets, np.maximum(ahead, 1), np.minimum(ahead, 0)))
        rows = problem.left_out
        gain, offsets = _calibration(
            problem.leave_groups_out(self.alpha_), targets[rows], weights[rows]
        )
        coefficients, intercepts = problem.solve(self.alpha_)
        self.coef_, self.intercept_ = gain * coefficients, gain * intercepts + offsets
        return self


def _calibration(scores: Floats, targets: Floats, weights: Floats) -> tuple[float, Floats]:
    """The gain and class offsets that minimise the cross-entropy of softmax(gain·scores + offsets).

    Without offsets, a rare class that is shrunk towards its prior would never be predicted.
    """
    rows, classes = scores.shape
    # As in Platt scaling, softened targets keep the gain finite when no row is wrong.
    soft = (targets * rows + 1 / classes) / (rows + 1)
    stiffness = 4.0  # a prior that keeps offsets near zero unless the data insist

    def loss(x: Floats) -> tuple[float, Floats]:
        logs = log_softmax(x[0] * scores + x[1:], axis=1)
        errors = weights[:, None] * (np.exp(logs) - soft)
        value = stiffness * (x[1:] @ x[1:]) / 2 - np.sum(weights[:, None] * soft * logs)
        return value, np.r_[(errors * scores).sum(), errors.sum(axis=0) + stiffness * x[1:]]

    bounds = [(1.0, 1e3), *[(-np.inf, np.inf)] * classes]
    best = minimize(loss, np.r_[5.0, np.zeros(classes)], jac=True, bounds=bounds).x
    return float(best[0]), best[1:]
