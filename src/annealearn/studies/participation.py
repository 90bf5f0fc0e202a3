"""Participation ratios over a data set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from annealearn import checks, progress
from annealearn.aliases import Array, Floats
from annealearn.annealers import draws
from annealearn.features.observables import participation_ratio
from annealearn.models.table_model import TableModel, features_of


@dataclass(frozen=True, eq=False)
class Participation:
    """Over several tiles, patches or times, each figure is the mean over those.

    Attributes
    ----------
    per_row : (rows,)
    mean : float
        The paper's APR: how many outcomes one row uses.
    of_mean : float
        The ratio of the mean distribution: how many outcomes the whole data set uses.
    """

    per_row: Floats
    mean: float
    of_mean: float


@dataclass(frozen=True)
class _Summarise:
    """A reducer. Each row carries its own ratio; the summed distributions ride in row 0."""

    per_row: int
    shots: int | None

    def __call__(self, distributions: list[Floats]) -> Array:
        p = [each.reshape(-1, self.per_row, each.shape[1]) for each in distributions]
        rows = np.empty((len(p[0]), 2), object)
        rows[:, 0] = np.mean([participation_ratio(each, self.shots) for each in p], axis=(0, 2))
        rows[0, 1] = np.array([each.sum(axis=0) for each in p])
        return rows


def participation(source: Any, X: ArrayLike | None = None) -> Participation:
    """Participation ratios of distributions or counts (rows, outcomes), or of a fitted model on X.

    A simulated model's are exact, whatever its shots. A QPU's are estimated from its counts.
    """
    if X is None:
        p = checks.finite_array("probabilities", source)
        if p.ndim != 2 or not len(p):
            raise ValueError(f"expected (rows, outcomes), got shape {p.shape}")
        ratios = participation_ratio(p)
        are_counts = p.sum(axis=1).min() > 1.5
        of_mean = participation_ratio(p.sum(axis=0) if are_counts else p.mean(axis=0))
        return Participation(ratios, float(ratios.mean()), float(of_mean))
    if isinstance(source, TableModel):
        X = source.columns_.transform(X)
    features = features_of(source)
    rows = check_array(X)
    # Nothing is learned here, so a QPU's reads of the training rows serve, and cost nothing.
    job = replace(features.job(rows), row_keys=draws.later_keys(rows, None))
    shots = None if features.annealer_.has_exact_distributions else job.shots
    job = replace(job, shots=shots, reduce=_Summarise(job.encoding.per_row, shots))
    ratios, total = np.empty(len(job.rows)), np.zeros(())
    with progress.task("Participation ratio", len(ratios)) as done:
        for some, found in features.annealer_.run(job):
            ratios[some], total = found[:, 0], sum((x for x in found[:, 1] if x is not None), total)
            done(len(found))
    of_mean = participation_ratio(total / len(ratios)).mean()
    return Participation(ratios, float(ratios.mean()), float(of_mean))
