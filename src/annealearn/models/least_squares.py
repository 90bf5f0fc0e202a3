"""Weighted ridge regression with exact leave-one-out predictions, from a store of any height."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_solve, cholesky, lapack

from annealearn.aliases import Array, Floats
from annealearn.compute.threads import checkpoint, row_slices
from annealearn.features.store import Store

# Beyond this many multiply-adds the products run in float32, summed in float64 block by block.
_SINGLE_PRECISION_FROM = 5e10
_MOST_LEFT_OUT = 4000


def _product(a: Array, b: Array) -> Array:
    """`a @ b` on SciPy's BLAS. NumPy has another, and the idle threads of one slow the other."""
    gemm = blas.get_blas_funcs("gemm", (a, b))
    (left, turn_left), (right, turn_right) = (
        (x, False) if x.flags.f_contiguous else (x.T, True) for x in (a, b)
    )
    return np.asarray(gemm(1.0, left, right, trans_a=turn_left, trans_b=turn_right))


class RidgeProblem:
    """Minimises Σ w (y - x·β - b)² + α · scale · |β|², where scale is the mean of |x - x̄|².

    Attributes
    ----------
    left_out : the rows that `leave_one_out` predicts
    smallest_alpha : below it, rounding would decide
    """

    left_out: NDArray[np.intp]
    # Upper triangle in Fortran order, so that LAPACK copies nothing.
    gram: Floats

    def __init__(self, store: Store, targets: Floats, weights: Floats) -> None:
        rows, columns = store.shape
        is_large = rows * columns * min(rows, columns) > _SINGLE_PRECISION_FROM
        self.store, self.weights, self.roots = store, weights, np.sqrt(weights)
        self.dtype: Any = np.float32 if is_large else np.float64
        self.smallest_alpha = rows * (1e-8 if is_large else 1e-11)
        self._factored: tuple[float, Floats] | None = None
        sums = (np.einsum("r,rf->f", weights[some], store.read(some)) for some in store.slices())
        self.mean: Floats = sum(sums, np.zeros(columns)) / rows
        self.gram = self._gram()
        self.scale = float(np.trace(self.gram)) / rows or 1.0
        self.set_targets(targets)

    @staticmethod
    def of(store: Store, targets: Floats, weights: Floats) -> "RidgeProblem":
        """Works over rows or over features, whichever are fewer. The weights must average 1."""
        kind = _OverRows if store.shape[0] <= store.shape[1] else _OverFeatures
        return kind(store, targets, weights)

    def set_targets(self, targets: Floats) -> None:
        """New targets cost far less than a new problem."""
        self.target_mean = np.average(targets, axis=0, weights=self.weights)
        self.targets = targets - self.target_mean

    def fitted(self, alpha: float) -> Floats:
        """The full fit's prediction for each row."""
        coefficients, intercepts = self.solve(alpha)
        columns = coefficients.astype(np.float32)
        scores = [_product(columns, self.store.read(some).T).T for some in self.store.slices()]
        return np.vstack(scores) + intercepts

    def leave_one_out(self, alpha: float) -> Floats:
        """For each row of `left_out`, the prediction of a fit to all other rows."""
        residuals, slack = self._residuals_and_slack(self._factor(alpha), alpha * self.scale)
        errors = residuals / np.maximum(slack, 1e-12)[:, None]
        return np.asarray(self.targets[self.left_out] - errors + self.target_mean)

    def solve(self, alpha: float) -> tuple[Floats, Floats]:
        """Coefficients (outputs, features) and intercepts."""
        coefficients = self._coefficients(self._factor(alpha))
        return coefficients.T.copy(), self.target_mean - np.einsum(
            "f,fk->k", self.mean, coefficients
        )

    def _factor(self, alpha: float) -> Floats:
        """The last one is kept."""
        if self._factored is None or self._factored[0] != alpha:
            checkpoint()
            self._factored = None
            shifted = self._gram_to_factor()
            shifted[np.diag_indices_from(shifted)] += alpha * self.scale
            self._factored = alpha, cholesky(shifted, overwrite_a=True, check_finite=False)
        return self._factored[1]

    def _gram_to_factor(self) -> Floats:
        return self.gram.copy(order="F")

    def _correlations(self, columns: Floats) -> Floats:
        """Xᵀ columns, for the centred and weighted X."""
        weighted = self.roots[:, None] * columns
        total = -np.outer(self.mean, weighted.sum(axis=0))
        for some in self.store.slices(2**24):
            checkpoint()
            block = self.store.read(some).astype(self.dtype, copy=False)
            total += _product(block.T, weighted[some].astype(self.dtype))
        return total

    def _centred(self, rows: slice) -> NDArray[np.floating]:
        block = np.subtract(self.store.read(rows), self.mean.astype(self.dtype), dtype=self.dtype)
        block *= self.roots[rows, None].astype(self.dtype)
        return np.asarray(block)

    def _gram(self) -> Floats:
        raise NotImplementedError

    def _coefficients(self, factor: Floats) -> Floats:
        raise NotImplementedError

    def _residuals_and_slack(self, factor: Floats, penalty: float) -> tuple[Floats, Floats]:
        """Each left-out row's residual in the full fit, and 1 minus its leverage."""
        raise NotImplementedError


class _OverFeatures(RidgeProblem):
    def set_targets(self, targets: Floats) -> None:
        super().set_targets(targets)
        self.moment = self._correlations(self.roots[:, None] * self.targets)

    def _gram(self) -> Floats:
        rows, columns = self.store.shape
        order = np.random.RandomState(0).permutation(np.flatnonzero(self.weights))
        self.left_out = np.sort(order[: max(_MOST_LEFT_OUT, 2**22 // columns)])
        self.sample = np.empty((self.left_out.size, columns), self.dtype)
        gram = np.zeros((columns, columns), order="F")
        part = np.zeros((columns,) * 2, self.dtype, "F")
        syrk = blas.get_blas_funcs("syrk", dtype=self.dtype)
        for some in row_slices(rows, max(4096, 2**22 // columns)):
            checkpoint()
            block = self._centred(some)
            gram += syrk(1.0, block.T, c=part, overwrite_c=True)
            first, last = np.searchsorted(self.left_out, [some.start, some.stop])
            self.sample[first:last] = block[self.left_out[first:last] - some.start]
        return gram

    def _coefficients(self, factor: Floats) -> Floats:
        return np.asarray(cho_solve((factor, False), self.moment, check_finite=False))

    def _residuals_and_slack(self, factor: Floats, penalty: float) -> tuple[Floats, Floats]:
        fitted = _product(self.sample, self._coefficients(factor).astype(self.dtype))
        # Multiplying by the inverse is about twice as fast as solving.
        inverse = lapack.dtrtri(factor)[0].astype(self.dtype, copy=False)
        whitened = blas.get_blas_funcs("trmm", [inverse])(1.0, inverse, self.sample.T, trans_a=True)
        leverage = np.einsum("fr,fr->r", whitened, whitened)
        return (
            self.targets[self.left_out] - fitted / self.roots[self.left_out, None],
            1 - leverage - self.weights[self.left_out] / len(self.weights),
        )


class _OverRows(RidgeProblem):
    def _gram(self) -> Floats:
        self.left_out = np.flatnonzero(self.weights)
        gram, slices = np.zeros((len(self.weights),) * 2, order="F"), self.store.slices(2**27)
        for k, upper in enumerate(slices):
            block = self._centred(upper)
            gram[upper, upper] = blas.get_blas_funcs("syrk", [block])(1.0, block.T, trans=True)
            for lower in slices[k + 1 :]:
                checkpoint()
                gram[upper, lower] = _product(block, self._centred(lower).T)
        return gram

    def _gram_to_factor(self) -> Floats:
        # Centring leaves the direction of the weights with eigenvalue 0. Lifting it changes no
        # solution, and keeps the inverse's diagonal from being swamped.
        return blas.dsyr(self.scale, self.roots, a=self.gram)

    def _duals(self, factor: Floats) -> Floats:
        weighted = self.roots[:, None] * self.targets
        return np.asarray(cho_solve((factor, False), weighted, check_finite=False))

    def _coefficients(self, factor: Floats) -> Floats:
        return self._correlations(self._duals(factor))

    def _residuals_and_slack(self, factor: Floats, penalty: float) -> tuple[Floats, Floats]:
        rows, kept = len(self.weights), self.left_out
        residuals = penalty * self._duals(factor)[kept] / self.roots[kept, None]
        inverse = lapack.dtrtri(factor)[0]
        lifted = self.weights / (rows * (self.scale * rows + penalty))
        return residuals, penalty * (np.einsum("rk,rk->r", inverse, inverse) - lifted)[kept]
