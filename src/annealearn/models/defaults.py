"""The parts of an estimator, and what stands in for one that is left as None."""

from typing import Any, Self

from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from annealearn.annealers.base import Annealer
from annealearn.annealers.simulator import Simulator
from annealearn.compute.memory import require_memory
from annealearn.features.encoder import Encoder
from annealearn.features.tiles import Tiles
from annealearn.readouts.ridge import RidgeClassifierReadout, RidgeRegressorReadout

_HINTS = {
    "encoder": (Encoder, "; wrap a function or a transformer in CustomEncoder(graph, ...)"),
    "annealer": (Annealer, "; wrap a dimod sampler in SamplerAnnealer(...)"),
}


def checked_rows(model: Any, X: Any, *y: Any, **options: Any) -> Any:
    """As scikit-learn's `validate_data`. Sparse rows are made dense, as every encoder mixes the columns."""
    if issparse(X):
        job = f"making {X.shape[0]:,} sparse rows of {X.shape[-1]:,} columns dense"
        require_memory(8 * X.shape[0] * X.shape[-1], job, "reduce them first, as with TruncatedSVD")
        X = X.toarray()
    return validate_data(model, X, *y, **options)


class HasDefaultParts(BaseEstimator):
    """`set_params` can reach into a part that was left as None."""

    def set_params(self, **params: Any) -> Self:
        for name, default in default_parts(self).items():
            is_reached = any(key.startswith(f"{name}__") for key in params)
            if is_reached and params.get(name, getattr(self, name)) is None:
                params[name] = default
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def default_parts(model: Any) -> dict[str, Any]:
    parts: dict[str, Any] = {"encoder": Tiles(), "annealer": Simulator()}
    if not (is_classifier(model) or is_regressor(model)):
        return parts
    if model.training is None:
        parts["encoder"] = Tiles(n_tiles=None, projection="adaptive")
    if is_regressor(model):
        return parts | {"readout": RidgeRegressorReadout()}
    encoder = parts["encoder"] if model.encoder is None else model.encoder
    adapts = getattr(encoder, "projection", None) == "adaptive"
    parts["readout"] = RidgeClassifierReadout(margin_rounds=None if adapts else 0)
    return parts


def part(model: BaseEstimator, name: str) -> Any:
    """An unfitted copy of the model's encoder, annealer or readout."""
    if (given := getattr(model, name)) is None:
        return default_parts(model)[name]
    kind, hint = _HINTS.get(name, (object, ""))
    if not (isinstance(given, kind) and hasattr(given, "get_params")):
        raise TypeError(f"{name} must be like {default_parts(model)[name]!r}, got {given!r}{hint}")
    return clone(given)
