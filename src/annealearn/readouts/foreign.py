"""Another library's estimator, behind the interface of our own readouts."""

import math
from typing import Any, Self

from sklearn.utils.validation import has_fit_parameter

from annealearn.aliases import Array
from annealearn.features.store import Store
from annealearn.readouts.linear import LinearReadout


class ForeignReadout:
    """It needs the whole feature matrix, and is applied to features on the client."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def check_settings(self) -> None:
        pass

    def check_size(self, rows: int, features: int) -> None:
        pass

    def learns_from_sums(self, rows: int, features: int) -> bool:
        return False

    def memory_for_features(self, memory_gb: float | None) -> float:
        return math.inf

    def fit_store(
        self, store: Store, X: Array, y: Array, weights: Array | None, groups: Array | None
    ) -> Self:
        options = {} if weights is None else {"sample_weight": weights}
        if groups is not None and has_fit_parameter(self.estimator, "groups"):
            options["groups"] = groups
        self.estimator.fit(store.read(slice(None)), y, **options)
        return self

    def scorer(self) -> None:
        return None

    def from_scores(self, method: str, scores: Array) -> Array:
        """With no scorer, the scores are the features."""
        return getattr(self.estimator, method)(scores)


def as_readout(estimator: Any) -> LinearReadout | ForeignReadout:
    return estimator if isinstance(estimator, LinearReadout) else ForeignReadout(estimator)
