"""Keeping a trained encoder while the rest of a model changes."""

from typing import Any

from sklearn.base import clone

from annealearn.features.frozen import Frozen
from annealearn.models.table_model import pipeline_of


def frozen(model: Any) -> Any:
    """An unfitted copy that keeps the fitted encoder, so that `fit` learns only the readout.

    Parameters
    ----------
    model : fitted AnnealClassifier or AnnealRegressor

    Returns
    -------
    A model of the same kind, which takes any annealer, shots and observables

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from annealearn import AnnealClassifier, Tiles, Training
    >>> X, y = make_moons(200, random_state=0)
    >>> model = AnnealClassifier(Tiles(n_tiles=1), training=Training(5)).fit(X, y)
    >>> frozen(model).set_params(annealer__disorder=0.1).fit(X, y).score(X, y) > 0.9
    True
    """
    encoder = pipeline_of(model).encoder
    if not hasattr(model, "training"):
        raise TypeError(
            f"frozen takes an AnnealClassifier or an AnnealRegressor, got {type(model).__name__}"
        )
    return clone(model).set_params(encoder=Frozen(encoder), training=None)
