"""What a fit reports about its own training rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from annealearn.aliases import Array, Floats, Singles
from annealearn.features.pipeline import Pipeline
from annealearn.readouts.linear import Scorer


class Fit(NamedTuple):
    pipeline: Pipeline
    readout: Any
    training_score: float
    linear_share: float


def misses(readout: Any, features: Singles, truth: Array) -> Floats:
    """The count of wrong classes, or each output's sum of squared errors. Blocks of rows add up."""
    found = np.reshape(readout.predict(features), truth.shape)
    return np.sum(found != truth if is_classifier(readout) else (found - truth) ** 2, axis=0)


def score_of(readout: Any, truth: Array, missed: Floats) -> float:
    """Accuracy or R², from the `misses` of all the rows."""
    if is_classifier(readout):
        return float(1 - missed / len(truth))
    spread = len(truth) * truth.var(axis=0)
    scores = np.where(spread > 0, 1 - missed / np.where(spread > 0, spread, 1), missed == 0)
    return float(scores.mean()) if len(truth) > 1 else np.nan


def linear_share(scorer: Scorer | None, features: Singles, direct: int) -> float:
    """Of the scores' variance, from the last `direct` features. It overwrites those."""
    if not direct or scorer is None:
        return np.nan if direct else 0.0
    whole = scorer(features)
    features[:, -direct:] = 0
    annealed = scorer(features)
    own, other = (whole - annealed).var(axis=0).sum(), annealed.var(axis=0).sum()
    return float(own / (own + other or 1))
