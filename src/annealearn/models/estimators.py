"""Annealed features with a readout on top."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from annealearn import checks
from annealearn.aliases import Array
from annealearn.annealers.base import Annealer
from annealearn.features.encoder import Encoder
from annealearn.features.store import memory_budget
from annealearn.io.copies import checked_groups
from annealearn.models.composed import Composed
from annealearn.models.linear import LinearReadout, checked_weights, encode_classes
from annealearn.models.ridge import RidgeClassifierReadout, RidgeRegressorReadout
from annealearn.models.transformer import AnnealFeatures
from annealearn.models.twins import twin_groups


class AnnealModel(Composed):
    def __init__(
        self,
        encoder: Encoder | None = None,
        annealer: Annealer | None = None,
        *,
        observables: str | Sequence[str] = "sqrt",
        readout: Any = None,
        shots: int | None = None,
        scaling: str | None = "shared",
        memory_gb: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.encoder = encoder
        self.annealer = annealer
        self.observables = observables
        self.readout = readout
        self.shots = shots
        self.scaling = scaling
        self.memory_gb = memory_gb
        self.random_state = random_state

    def make_features(self) -> AnnealFeatures:
        """The unfitted feature stage of this model."""
        return AnnealFeatures(
            self.encoder,
            self.annealer,
            observables=self.observables,
            shots=self.shots,
            scaling=self.scaling,
            random_state=self.random_state,
        )

    def check_settings(self) -> None:
        """Refuse a bad setting now, not after annealing."""
        self.make_features().check_settings()
        self.part("annealer").check_settings()
        memory_budget(self.memory_gb)
        if isinstance(self.readout, LinearReadout):
            self.readout.check_settings()
        if self.readout is not None and is_classifier(self.readout) != is_classifier(self):
            raise ValueError(f"{self.readout!r} cannot be the readout of an {type(self).__name__}")

    def seeded_readout(self, seed: int) -> Any:
        """An unfitted readout. It takes this seed unless it has its own."""
        readout = self.part("readout")
        if readout.get_params().get("random_state", 0) is None:
            readout.set_params(random_state=seed)
        return readout

    def predict(self, X: ArrayLike) -> Array:
        return self._apply("predict", X)

    def scores(self, rows: Array) -> Array:
        """A built-in readout's raw outputs for checked rows. No feature matrix is held."""
        chunks = self._features().chunks(rows, self.readout_.scorer())
        return np.concatenate([block for _, block in chunks])

    def _features(self) -> AnnealFeatures:
        """The fitted features, under the present annealer's budget."""
        self.features_.annealer = self.annealer
        return self.features_

    def _fit(
        self,
        X: Array,
        y: Array,
        weights: Array | None,
        groups: ArrayLike | None,
        metric: Callable[..., float],
    ) -> Self:
        features, readout = self.make_features(), self.part("readout")
        options = {} if weights is None else {"sample_weight": weights}
        if options and not has_fit_parameter(readout, "sample_weight"):
            raise ValueError(f"weights need a readout that takes sample_weight, not {readout!r}")
        if groups is not None:
            groups = checked_groups(groups, len(X))
        self.check_settings()
        is_built_in = isinstance(readout, LinearReadout)
        # Another library's readout needs the whole matrix.
        budget = memory_budget(self.memory_gb) if is_built_in else math.inf
        rows = features.fit_encoder(X)
        if is_built_in:
            readout.check_size(len(rows), features.n_features_out_)
            if has_fit_parameter(readout, "groups"):
                classes = encode_classes(y)[1] if is_classifier(self) else None
                options["groups"] = twin_groups(rows, groups, classes)
        with features.fit_store(rows, budget) as store:
            readout = self.seeded_readout(features.seed_)
            readout.fit(store if is_built_in else store.read(slice(None)), y, **options)
            fitted = np.concatenate([readout.predict(store.read(some)) for some in store.slices()])
        self.features_, self.readout_ = features, readout
        self.training_score_ = float(metric(y, fitted)) if len(y) > 1 else np.nan
        return self

    def _apply(self, method: str, X: ArrayLike) -> Array:
        check_is_fitted(self, "readout_")
        rows, readout = validate_data(self, X, reset=False), self.readout_
        if isinstance(readout, LinearReadout):
            return readout.from_scores(method, self.scores(rows))
        apply = getattr(readout, method)
        return np.concatenate([apply(block) for _, block in self._features().chunks(rows)])


def _readout_has(method: str) -> Callable[["AnnealClassifier"], bool]:
    def check(model: "AnnealClassifier") -> bool:
        readout = getattr(model, "readout_", model.readout)
        return readout is None or hasattr(readout, method)

    return check


class AnnealClassifier(ClassifierMixin, AnnealModel):
    """A classifier on the outcome distributions of short anneals.

    Parameters
    ----------
    encoder, annealer, observables, shots, scaling
        As for `AnnealFeatures`.
    readout : classifier, optional
        ``RidgeClassifierReadout()`` by default. Any scikit-learn classifier will do.
    class_weight : dict or "balanced", optional
    memory_gb : float, optional
        Training features beyond this go to a temporary file. By default 2, or half of what is free.
    random_state : int, optional
        Decides simulated shots, and the readout's seed unless it has its own.

    Attributes
    ----------
    features_ : AnnealFeatures
    readout_ : classifier
    classes_ : array
    training_score_ : float
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        annealer: Annealer | None = None,
        *,
        observables: str | Sequence[str] = "sqrt",
        readout: Any = None,
        shots: int | None = None,
        scaling: str | None = "shared",
        class_weight: dict[Any, float] | str | None = None,
        memory_gb: float | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            encoder,
            annealer,
            observables=observables,
            readout=readout,
            shots=shots,
            scaling=scaling,
            memory_gb=memory_gb,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def default_parts(self) -> dict[str, Any]:
        return super().default_parts() | {"readout": RidgeClassifierReadout()}

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Anneal the rows, and fit the readout to their features.

        Parameters
        ----------
        X : (rows, columns)
        y : (rows,)
        sample_weight : (rows,), optional
            How much each row counts in the readout. The encoder and the scaler count all alike.
        groups : (rows,), optional
            Labels of rows that belong together, such as one subject's. The ridge readout chooses
            its penalty by leaving out whole groups. Copies and near copies are found without it.
        """
        rows, labels = validate_data(self, X, y)
        self.classes_, _ = encode_classes(labels)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(rows))
        if self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, labels)
            weights = by_class if weights is None else weights * by_class
        return self._fit(rows, labels, weights, groups, accuracy_score)

    @available_if(_readout_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Array:
        return self._apply("predict_proba", X)

    @available_if(_readout_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> Array:
        return self._apply("decision_function", X)


class AnnealRegressor(MultiOutputMixin, RegressorMixin, AnnealModel):
    """A regressor on the outcome distributions of short anneals, for one output or several.

    It takes the parameters of `AnnealClassifier`, less `class_weight`. The default readout is
    ``RidgeRegressorReadout()``.
    """

    def default_parts(self) -> dict[str, Any]:
        return super().default_parts() | {"readout": RidgeRegressorReadout()}

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `AnnealClassifier.fit`, with `y` of shape (rows,) or (rows, outputs)."""
        rows, targets = validate_data(self, X, y, multi_output=True, y_numeric=True)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(rows))
        return self._fit(rows, checks.finite_array("y", targets), weights, groups, r2_score)
