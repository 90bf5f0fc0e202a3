"""How many features survive shot noise."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from annealearn import checks
from annealearn.compute.memory import require_memory
from annealearn.measures.ratio import as_frequencies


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

    Returns
    -------
    float

    Examples
    --------
    >>> [round(resolvable_capacity([[0.6, 0.4], [0.4, 0.6]], shots), 2) for shots in (1, 1000)]
    [1.04, 1.98]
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
