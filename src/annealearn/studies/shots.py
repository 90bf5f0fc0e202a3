"""What finite shots cost in accuracy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from annealearn import checks
from annealearn.models.defaults import part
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

    Examples
    --------
    >>> table = pd.DataFrame({"shots": [100, 400, math.inf], "test_score": [0.7, 0.8, 0.9]})
    >>> round(ShotCurve.from_table(table).slope, 2)
    2.0
    """

    scores: pd.Series[float]
    exact: float
    slope: float
    r2: float

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> ShotCurve:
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
    """Train and test at each shot count, and with exact probabilities, from one simulation.

    Parameters
    ----------
    model : AnnealClassifier or AnnealRegressor
    data, repeats, **options
        As for `sweep`.
    shots : list of int

    Returns
    -------
    ShotCurve

    Examples
    --------
    >>> from annealearn import presets
    >>> curve = accuracy_against_shots(presets.paper_mnist(4), "digits", [10, 100], repeats=1)
    >>> curve.scores.is_monotonic_increasing
    True
    """
    if not part(model, "annealer").is_exact:
        raise ValueError(
            "a shot curve needs exact probabilities, which this annealer does not give; use "
            'sweep(model, data, {"shots": [...]})'
        )
    grid = {"shots": [*shots, None]}
    return ShotCurve.from_table(sweep(model, data, grid, repeats=repeats, **options))
