"""A model together with the handling of its table's columns."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from annealearn.aliases import Array
from annealearn.annealers.base import Job, Purpose
from annealearn.features.columns import ColumnEncoder, usable_columns
from annealearn.features.pipeline import Pipeline
from annealearn.models import stages
from annealearn.models.estimators import AnnealModel
from annealearn.tables.names import tidy_names

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("annealearn")


class TableModel(MetaEstimatorMixin, BaseEstimator):
    """Lets a model take a DataFrame with text columns and empty cells, matched by name.

    Parameters
    ----------
    model : AnnealClassifier or AnnealRegressor
    target : str, optional
        The name of what is predicted, kept for `annealearn info`.
    keep : list of str
        Columns to use even if they are empty, or look like identifiers or dates. Any other such
        column is left out, as on the command line.

    Attributes
    ----------
    columns_ : what training taught it about each column
    model_ : the fitted model
    feature_names_in_, n_features_in_ : all columns of the training table
    feature_importances_ : one for each of those, if the model has them

    Examples
    --------
    >>> import pandas as pd
    >>> from annealearn import AnnealClassifier
    >>> table = pd.DataFrame({"soil": ["clay", "sand"] * 10, "depth": [1, 2, None, 4] * 5})
    >>> model = TableModel(AnnealClassifier()).fit(table, ["fern", "moss"] * 10)
    >>> model.predict(pd.DataFrame({"depth": [2], "soil": ["Sand"]})).tolist()
    ['moss']
    """

    def __init__(
        self, model: AnnealModel, target: str | None = None, keep: Sequence[str] = ()
    ) -> None:
        self.model = model
        self.target = target
        self.keep = keep

    def fit(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `AnnealClassifier.fit`."""
        stages.check_refit(core_of(self), self.model)
        if not hasattr(X, "columns"):
            raise TypeError(f"X must be a DataFrame, got {type(X).__name__}")
        names, (usable, left_out) = tidy_names(X.columns), usable_columns(X, self.keep)
        for name, reason in left_out.items():
            logger.warning(f"Left out column {name!r}, as {reason}; `keep` keeps it.")
        if len(left_out) == len(names):
            raise ValueError("X has no column to learn from; name those to use in `keep`")
        self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        self.columns_ = ColumnEncoder().fit(usable)
        rows = self.columns_.transform(usable)
        self.model_: AnnealModel = clone(self.model).fit(rows, y, sample_weight, groups)
        return self.set_params()

    @property
    def classes_(self) -> Array:
        return self.model_.classes_

    @property
    def feature_importances_(self) -> Array:
        """A text column's is the sum over its categories, and one that was left out has 0."""
        columns = self.columns_
        widths = [
            len(columns.categories_[name])
            if name in columns.categories_
            else 1 + (name in columns.marked_)
            for name in columns.names_
        ]
        owners = np.repeat([[*self.feature_names_in_].index(x) for x in columns.names_], widths)
        return np.bincount(owners, self.model_.feature_importances_, self.n_features_in_)

    def predict(self, X: pd.DataFrame) -> Array:
        """A class or value for each row. Columns are matched by name."""
        return self._apply("predict", X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: pd.DataFrame) -> Array:
        """(rows, classes): the chance of each of `classes_`."""
        return self._apply("predict_proba", X)

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: pd.DataFrame) -> Array:
        """The readout's scores for each row."""
        return self._apply("decision_function", X)

    def score(self, X: pd.DataFrame, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        return stages.score(self, np.asarray(y), self.predict(X), sample_weight)

    def _apply(self, method: str, X: pd.DataFrame) -> Array:
        return stages.apply_readout(self._pipeline(), self.model_.readout_, self._rows(X), method)[
            0
        ]

    def _pipeline(self) -> Pipeline:
        check_is_fitted(self, "model_")
        if self.model_.annealer is not None:
            self.model_.annealer.follow(self.model.annealer)
        return self.model_._pipeline()

    def set_params(self, **settings: Any) -> Self:
        super().set_params(**settings)
        if hasattr(self, "model_"):
            self._pipeline()  # a new budget holds for `model_` too
        return self

    def _rows(self, X: pd.DataFrame) -> Array:
        return self.model_._rows(self.columns_.transform(X))

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.model)
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def core_of(model: Any) -> Any:
    """A fitted model, without any `TableModel` around it."""
    return getattr(model, "model_", model)


def named_importances(model: Any) -> dict[str, float]:
    """The largest first. Columns without names are numbered from 1."""
    found = model.feature_importances_
    names = getattr(model, "feature_names_in_", range(1, found.size + 1))
    return {str(names[k]): float(found[k]) for k in np.argsort(-found, kind="stable")}


def pipeline_of(model: Any) -> Pipeline:
    """The stages of a fitted `AnnealClassifier`, `AnnealRegressor`, `AnnealFeatures` or `TableModel`."""
    if not hasattr(model, "_pipeline"):
        raise TypeError(f"expected a fitted annealearn model, got {type(model).__name__}")
    pipeline: Pipeline = model._pipeline()
    return pipeline


def job_of(model: Any, X: Any, purpose: Purpose) -> Job:
    """What a fitted model would ask of its annealer for rows as the user gives them."""
    return pipeline_of(model).job(model._rows(X), purpose)
