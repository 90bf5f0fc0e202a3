"""A model together with the handling of its table's columns."""

from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from annealearn.aliases import Array
from annealearn.features.columns import Columns
from annealearn.models.estimators import AnnealModel
from annealearn.models.transformer import AnnealFeatures

if TYPE_CHECKING:
    import pandas as pd


class TableModel(MetaEstimatorMixin, BaseEstimator):
    """Lets a model take a DataFrame with text columns and empty cells, matched by name.

    Parameters
    ----------
    model : AnnealClassifier or AnnealRegressor
    target : str, optional
        The name of what is predicted, kept for `annealearn info`.
    """

    def __init__(self, model: AnnealModel, target: str | None = None) -> None:
        self.model = model
        self.target = target

    def fit(
        self,
        X: "pd.DataFrame",
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """As `AnnealClassifier.fit`."""
        self.columns_ = Columns().fit(X)
        rows = self.columns_.transform(X)
        self.model_: AnnealModel = clone(self.model).fit(rows, y, sample_weight, groups)
        return self

    def _fitted(self) -> AnnealModel:
        """The fitted model, under the present annealer's budget."""
        check_is_fitted(self, "model_")
        self.model_.annealer = self.model.annealer
        return self.model_

    @property
    def classes_(self) -> Array:
        return self.model_.classes_

    def predict(self, X: "pd.DataFrame") -> Array:
        return self._fitted().predict(self.columns_.transform(X))

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: "pd.DataFrame") -> Any:
        return self._fitted().predict_proba(self.columns_.transform(X))

    def score(
        self, X: "pd.DataFrame", y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        return float(self._fitted().score(self.columns_.transform(X), y, sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.model)
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def core_of(model: Any) -> Any:
    """A fitted model, without any `TableModel` around it."""
    return model.model_ if isinstance(model, TableModel) else model


def features_of(model: Any) -> AnnealFeatures:
    features: AnnealFeatures = getattr(core_of(model), "features_", model)
    return features
