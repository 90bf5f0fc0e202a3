"""What the built-in readouts share: scores that are linear in the features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from annealearn import checks
from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.products import FixedProduct
from annealearn.features.store import Store, memory_budget

MOST_CLASSES = 2000


@dataclass(frozen=True, eq=False)
class Scorer:
    """Small enough to send to wherever features are made, so that only scores come back."""

    product: FixedProduct
    intercept: Floats

    def __call__(self, features: Array) -> Floats:
        return np.asarray(self.product(features) + self.intercept)


class LinearReadout(BaseEstimator):
    """Fits on an array or on a `Store`. `coef_` is (outputs, features)."""

    coef_: Array
    intercept_: Array

    def check_settings(self) -> None:
        """Lets a model refuse a bad setting before it anneals anything."""

    def check_size(self, rows: int, features: int) -> None:
        """Likewise for a job that would not fit in memory."""

    def learns_from_sums(self, rows: int, features: int) -> bool:
        """Whether it has `lesson` and `learn`, so that a cluster can keep the features."""
        return False

    def memory_for_features(self, memory_gb: float | None) -> float:
        """In bytes. Training features beyond it go to a temporary file."""
        return memory_budget(memory_gb)

    def fit_store(
        self, store: Store, X: Array, y: Array, weights: Array | None, groups: Array | None
    ) -> Self:
        """As a model's readout. `X` holds the rows that the features were made from."""
        self.fit(store, y, weights)
        return self

    def scorer(self) -> Scorer:
        return Scorer(FixedProduct(self.coef_.T), self.intercept_.astype(np.float64))

    def from_scores(self, method: str, scores: Floats) -> Array:
        """What the named method would return for rows with these scores."""
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> Array:
        """A class or value for each of (rows, features)."""
        return self._apply("predict", X)

    def _apply(self, method: str, X: ArrayLike) -> Array:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float32)
        return self.from_scores(method, self.scorer()(features))

    def _training_set(
        self, X: ArrayLike | Store, y: ArrayLike, sample_weight: ArrayLike | None, **options: bool
    ) -> tuple[Store, Array, Floats]:
        if isinstance(X, Store):
            store, targets, self.n_features_in_ = X, np.asarray(y), X.shape[1]
        else:
            features, targets = validate_data(self, X, y, dtype=np.float32, order="C", **options)
            store = Store(features)
        return store, targets, relative_weights(sample_weight, len(targets))


class LinearClassifier(ClassifierMixin, LinearReadout):
    """Scores are logits, one for each class."""

    classes_: Array

    def decision_function(self, X: ArrayLike) -> Array:
        return self._apply("decision_function", X)

    def predict_proba(self, X: ArrayLike) -> Array:
        return self._apply("predict_proba", X)

    def from_scores(self, method: str, scores: Floats) -> Array:
        if method == "predict":
            return np.asarray(self.classes_[scores.argmax(axis=1)])
        if method == "predict_proba":
            return np.asarray(softmax(scores, axis=1))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


def relative_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    """They average 1."""
    weights = np.ones(rows) if sample_weight is None else checked_weights(sample_weight, rows)
    return weights / weights.mean()


def checked_weights(sample_weight: ArrayLike, rows: int) -> Floats:
    weights = checks.finite_array("sample_weight", sample_weight)
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight needs a number for each row: not negative, not all zero")
    return weights


def encode_classes(y: Array) -> tuple[Array, Integers]:
    """The sorted classes, and each row's place among them."""
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y has one class, {classes.tolist()[0]!r}; a classifier needs two or more"
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes and the limit is {MOST_CLASSES:,}; is it a regression?"
        )
    return classes, labels.astype(np.int64)
