"""Annealed features with a readout on top."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from annealearn import checks
from annealearn.aliases import Array, Floats
from annealearn.annealers.base import Annealer
from annealearn.datasets.copies import checked_groups
from annealearn.features.encoder import Encoder
from annealearn.features.pipeline import Pipeline
from annealearn.models import stages
from annealearn.models.defaults import HasDefaultParts, checked_rows, part
from annealearn.models.transformer import AnnealFeatures
from annealearn.readouts.linear import checked_weights, encode_classes
from annealearn.training.descent import Training


class AnnealModel(HasDefaultParts):
    def __init__(
        self,
        encoder: Encoder | None = None,
        annealer: Annealer | None = None,
        *,
        observables: Any = "sqrt",
        readout: Any = None,
        shots: int | None = None,
        scaling: str | None = "shared",
        training: Training | None = None,
        memory_gb: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.encoder = encoder
        self.annealer = annealer
        self.observables = observables
        self.readout = readout
        self.shots = shots
        self.scaling = scaling
        self.training = training
        self.memory_gb = memory_gb
        self.random_state = random_state

    @property
    def losses_(self) -> Floats:
        return self.features_.encoder_.losses_

    @property
    def feature_importances_(self) -> Floats:
        if (adapted := self.features_.encoder_.adapted_) is None:
            raise AttributeError("only a model whose tiles were adapted has feature_importances_")
        return adapted.importances

    def predict(self, X: ArrayLike) -> Array:
        """A class or value for each of (rows, columns)."""
        return self._apply("predict", X)

    def _fit(self, X: Array, y: Array, weights: Array | None, groups: ArrayLike | None) -> Self:
        stages.check_model_settings(self)
        if weights is not None and not has_fit_parameter(part(self, "readout"), "sample_weight"):
            raise ValueError(
                f"weights need a readout that takes sample_weight, not {self.readout!r}"
            )
        numbered = None if groups is None else checked_groups(groups, len(X))

        stages.check_refit(self, self)
        pipeline = stages.plan_pipeline(self, X, y, weights, numbered)
        fit = stages.fit_readout(self, pipeline, X, y, weights, numbered)

        features = features_for(self)
        features.n_features_in_ = X.shape[1]
        if hasattr(self, "feature_names_in_"):
            features.feature_names_in_ = self.feature_names_in_
        self.features_, self.readout_ = features._keep(fit.pipeline), fit.readout
        self.training_score_, self.linear_share_ = fit.training_score, fit.linear_share
        return self

    def _apply(self, method: str, X: ArrayLike) -> Array:
        return stages.apply_readout(self._pipeline(), self.readout_, self._rows(X), method)[0]

    def _pipeline(self) -> Pipeline:
        check_is_fitted(self, "readout_")
        return self.features_._pipeline(self)

    def _rows(self, X: ArrayLike) -> Array:
        return np.asarray(checked_rows(self, X, reset=False))


def row_weights(
    model: AnnealModel, y: Array, sample_weight: ArrayLike | None = None
) -> Array | None:
    """The given weights times those of a classifier's classes. None if all rows count alike."""
    weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
    if (class_weight := getattr(model, "class_weight", None)) is None:
        return weights
    return compute_sample_weight(class_weight, y) * (1 if weights is None else weights)


def features_for(model: AnnealModel) -> AnnealFeatures:
    """An unfitted transformer with the model's settings."""
    return AnnealFeatures(**{name: getattr(model, name) for name in AnnealFeatures().get_params()})


def _readout_has(method: str) -> Callable[[AnnealClassifier], bool]:
    def check(model: AnnealClassifier) -> bool:
        readout = getattr(model, "readout_", model.readout)
        return readout is None or hasattr(readout, method)

    return check


class AnnealClassifier(ClassifierMixin, AnnealModel):
    """A classifier on the outcome distributions of short anneals.

    Parameters
    ----------
    encoder : Tiles, Patches or CustomEncoder, optional
        ``Tiles(n_tiles=None, projection="adaptive")`` by default, or ``Tiles()`` with `training`.
    annealer, observables, shots, scaling
        As for `AnnealFeatures`.
    readout : classifier, optional
        ``RidgeClassifierReadout()`` by default, with ``margin_rounds=None`` for adaptive tiles.
        Any scikit-learn classifier will do.
    training : Training, optional
        Trains the encoder's weights first. By default they stay as they were drawn.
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
    feature_importances_ : (columns,)
        With adaptive tiles: how much the fit moves with each standardised column. They add up to 1.
    linear_share_ : float
        The share of the scores' variance that comes straight from the columns, past the anneal.
    losses_ : (epochs + 1, 2)
        With `training`: the loss on training and on validation rows, from before the first epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = AnnealClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        annealer: Annealer | None = None,
        *,
        observables: Any = "sqrt",
        readout: Any = None,
        shots: int | None = None,
        scaling: str | None = "shared",
        training: Training | None = None,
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
            training=training,
            memory_gb=memory_gb,
            random_state=random_state,
        )
        self.class_weight = class_weight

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
            How much each row counts in the readout and in training. Scaling counts all alike.
        groups : (rows,), optional
            Labels of rows that belong together, such as one subject's. The ridge readout chooses
            its penalty by leaving out whole groups. Copies and near copies are found without it.
        """
        rows, labels = checked_rows(self, X, y)
        self.classes_, _ = encode_classes(labels)
        weights = row_weights(self, labels, sample_weight)
        return self._fit(rows, labels, weights, groups)

    @available_if(_readout_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Array:
        """(rows, classes), in the order of `classes_`."""
        return self._apply("predict_proba", X)

    @available_if(_readout_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> Array:
        """(rows, classes) of logits, or (rows,) for two classes."""
        return self._apply("decision_function", X)


class AnnealRegressor(MultiOutputMixin, RegressorMixin, AnnealModel):
    """A regressor on the outcome distributions of short anneals, for one output or several.

    It takes the parameters of `AnnealClassifier`, less `class_weight`. The default readout is
    ``RidgeRegressorReadout()``.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 50)[:, None]
    >>> AnnealRegressor().fit(X, np.sin(X[:, 0])).predict([[1.0]]).round(2)
    array([0.84])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `AnnealClassifier.fit`, with `y` of shape (rows,) or (rows, outputs)."""
        rows, targets = checked_rows(self, X, y, multi_output=True, y_numeric=True)
        weights = row_weights(self, targets, sample_weight)
        return self._fit(rows, checks.finite_array("y", targets), weights, groups)
