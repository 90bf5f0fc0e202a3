"""How much each of several kinds of feature should count, by the marginal likelihood.

The targets are taken as Gaussian, with covariance K = Σ weight · kernel. That likelihood is the
product of each row's validation density given the rows before it, so no rows are set aside. At its
maximum, for each kernel G and with a = K⁻¹ y, aᵀ G a = tr(K⁻¹ G). MacKay's iteration multiplies each
weight by the ratio of the two sides.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from annealearn.aliases import Floats, Singles

_STEPS = 5
_LEAST_NOISE = 1e-4  # of all the weights together, which keeps float32 precise enough


class Evidence(NamedTuple):
    weights: Floats  # of each kernel, and last that of the noise
    freedom: Floats  # how many parameters each of them in effect fits
    duals: Singles  # a, (rows, outputs)
    loss: float  # minus the log likelihood, for each row and output


def weigh_kernels(kernels: Singles, noise: Floats, targets: Floats, start: Floats) -> Evidence:
    """For kernels (kinds, rows, rows) with diagonals near 1, and each row's relative noise."""
    weights, (rows, outputs) = start.copy(), targets.shape
    flat = kernels.reshape(len(kernels), -1)
    for step in range(_STEPS + 1):
        # Adding 1 throughout leaves the intercept free.
        covariance = (weights[:-1].astype(np.float32) @ flat).reshape(rows, rows) + np.float32(1)
        covariance[np.diag_indices(rows)] += weights[-1] * noise
        factor, failed = lapack.spotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            return weigh_kernels(kernels, 10 * noise, targets, start)
        duals, determinant = lapack.spotrs(factor, targets, lower=True)[0], np.diag(factor).copy()
        lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
        diagonal = np.diag(lower).astype(np.float64)
        lower[np.diag_indices(rows)] /= 2
        traces = np.r_[2 * (flat @ lower.ravel()), diagonal @ noise].clip(min=1e-9)
        if step < _STEPS:
            fits = np.r_[flat @ (duals @ duals.T).ravel(), noise @ (duals**2).sum(axis=1)]
            weights *= (fits / outputs / traces).clip(1e-3, 1e3)
            weights[-1] = max(weights[-1], _LEAST_NOISE * weights.sum())
    loss = np.log(determinant).mean() + np.mean(targets * duals) / 2
    return Evidence(weights, weights * traces, duals, float(loss))
