"""The participation ratio of given distributions or counts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.aliases import Floats
from annealearn.ising.results import unbiased_squares


def as_frequencies(values: ArrayLike) -> tuple[Floats, Any]:
    """Rows that add up to 1, and each row's shots if they came as counts."""
    p = checks.finite_array("probabilities", values)
    if p.ndim == 0 or p.min(initial=0) < 0:
        raise ValueError("probabilities must be rows of numbers that are not negative")
    total = p.sum(axis=-1)
    are_frequencies = (abs(total - 1) < 1e-3).all()
    if not (are_frequencies or ((p == p.round()).all() and (total >= 2).all())):
        worst = np.ravel(total)[abs(total - 1).argmax()]
        raise ValueError(f"each row must add up to 1, or be counts; one adds up to {worst:g}")
    return p / total[..., None], None if are_frequencies else total


def participation_ratio(probabilities: ArrayLike, shots: int | None = None) -> Floats:
    """1 / Σ p² for each row: about how many outcomes the distribution is spread over.

    Parameters
    ----------
    probabilities : (rows, outcomes)
        Rows that add up to 1, or counts of shots.
    shots : int, optional
        How many shots the frequencies came from. Counts need none. From M shots, Σ p² is
        estimated without bias as Σ n(n - 1) / (M(M - 1)). With no repeated outcome that is 0,
        and the ratio is infinite.

    Returns
    -------
    (rows,)

    Examples
    --------
    >>> participation_ratio([[1, 0, 0, 0], [0.25, 0.25, 0.25, 0.25]])
    array([1., 4.])
    """
    p, drawn = as_frequencies(probabilities)
    if drawn is None and shots is not None:
        drawn = np.float64(checks.whole("shots", shots, least=2))
    squares = np.einsum("...x,...x->...", p, p)
    if drawn is not None:
        squares = unbiased_squares(squares, drawn)
    with np.errstate(divide="ignore"):
        return np.asarray(1 / squares)
