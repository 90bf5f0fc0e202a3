"""What finite shots cost: accuracy against shots, and how many features survive the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.compute.memory import require_memory
from annealearn.features.observables import as_frequencies
from annealearn.models.estimators import AnnealModel
from annealearn.studies.data import Data
from annealearn.studies.sweeps import sweep


@dataclass(frozen=True, eq=False)
class ShotCurve:
    """Test scores against shots, and the fit ``exact - score = slope / √shots``.

    Attributes
    ----------
    scores : Series
        The mean test score at each shot count.
    exact : float
        The score with exact probabilities.
    slope : float
    r2 : float
        The share of the squared losses that the fit explains. A low value says not to trust it.
    """

    scores: "pd.Series[float]"
    exact: float
    slope: float
    r2: float

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "ShotCurve":
        """From a sweep's rows for one anneal, among them exact probabilities."""
        scores = table.groupby("shots")["test_score"].mean()
        if math.inf not in scores.index or len(scores) < 2:
            raise ValueError("a shot curve needs exact probabilities and at least one shot count")
        exact, scores = float(scores[math.inf]), scores.drop(math.inf)
        x, loss = scores.index.to_numpy() ** -0.5, exact - scores.to_numpy()
        slope = float(x @ loss / (x @ x))
        unexplained = ((loss - slope * x) ** 2).sum() / (loss @ loss) if loss.any() else 0
        return cls(scores, exact, slope, float(1 - unexplained))

    def shots_needed(self, target: float) -> float:
        """By the fit. Infinite if exact probabilities do not pass the target."""
        if checks.number("target", target, least=-math.inf, most=1) >= self.exact:
            return math.inf
        return float(max(math.ceil((max(self.slope, 0) / (self.exact - target)) ** 2), 1))


def accuracy_against_shots(
    model: AnnealModel,
    data: Data,
    shots: Sequence[int] = (100, 300, 1000, 3000, 10_000),
    repeats: int = 3,
    **options: Any,
) -> ShotCurve:
    """Train and test at each shot count, from one simulation. `options` go to `sweep`."""
    grid = {"shots": [*shots, None]}
    return ShotCurve.from_table(sweep(model, data, grid, repeats=repeats, **options))


def resolvable_capacity(probabilities: ArrayLike, shots: int) -> float:
    """How many independent features of these distributions stand above the noise of `shots`.

    This is the resolvable expressive capacity of Hu et al. (arXiv:2307.16083),
    Tr[(G + V / shots)⁻¹ G], where G is the mean of p pᵀ over the rows and V = diag(mean p) - G is
    the covariance of one shot. It runs from 1, the constant, up to the number of outcomes.

    Parameters
    ----------
    probabilities : (rows, outcomes)
        Exact distributions, or counts, whose own shot noise is then taken out of G. Use many more
        rows than the capacity that you expect: it cannot exceed them.
    shots : int
    """
    shots = checks.whole("shots", shots)
    p, measured = as_frequencies(probabilities)
    if p.ndim != 2 or not len(p):
        raise ValueError(f"probabilities must be (rows, outcomes), got shape {p.shape}")
    require_memory(24 * p.size, "the capacity", "use fewer rows")
    mean = p.mean(axis=0)
    scaled = p[:, mean > 0] / np.sqrt(mean[mean > 0] * len(p))
    # The share of each eigentask's second moment in one shot that is signal.
    signal = np.linalg.eigvalsh(
        scaled.T @ scaled if len(p) > scaled.shape[1] else scaled @ scaled.T
    )
    if measured is not None:
        noise = np.mean(1 / measured)
        signal = (signal - noise) / (1 - noise)
    signal = signal.clip(0, 1)
    return float((signal / (signal + (1 - signal) / shots)).sum())
