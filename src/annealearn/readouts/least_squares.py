"""Weighted ridge regression with exact left-out predictions, from a store of any height."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.matrices import (
    add_gram,
    invert_cholesky,
    mirror_lower,
    product,
    times_lower_transposed,
)
from annealearn.compute.memory import require_memory
from annealearn.compute.threads import checkpoint, row_slices
from annealearn.features.store import Store
from annealearn.readouts.sums import Lesson, Sums

# Beyond this many multiply-adds the products run in float32, summed in float64 block by block.
_SINGLE_PRECISION_FROM = 5e10
_CONDITION_FOR_FLOAT32, _ALWAYS_FLOAT64 = 1e5, 600  # rows / alpha bounds the condition number
_ENOUGH_LEFT_OUT, _ENOUGH_GROUPS = 4000, 5


class RidgeProblem:
    """Minimises Σ w (y - x·β - b)² + α · scale · |β|², where scale is the mean of |x - x̄|².

    Attributes
    ----------
    left_out : the rows that `leave_groups_out` predicts, which make up whole groups
    smallest_alpha : below it, rounding would decide
    """

    def __init__(self, source: Any, lesson: Lesson, columns: int) -> None:
        rows = len(lesson.targets)
        self.source, self.shape = source, (rows, columns)
        self.weights, self.roots = lesson.weights, np.sqrt(lesson.weights)
        self.dtype: Any = precision_for(rows, columns)
        self.smallest_alpha = rows * (1e-8 if self.dtype is np.float32 else 1e-11)
        self._inverted: tuple[float, Array] | None = None
        self.mean = self._mean()
        self.left_out = self._rows_to_leave_out(lesson.groups)
        self._groups_by_size = _by_size(lesson.groups[self.left_out])
        self.gram = self._gram()
        self.scale = float(np.trace(self.gram)) / rows or 1.0
        self._finish_gram()
        self.set_targets(lesson.targets)

    @staticmethod
    def of(source: Store | Sums, lesson: Lesson) -> "RidgeProblem":
        """Works over rows or over features, whichever are fewer."""
        if isinstance(source, Sums):
            return _FromSums(source, lesson, source.shift.size)
        rows, columns = source.shape
        return (_OverRows if rows <= columns else _OverFeatures)(source, lesson, columns)

    def set_targets(self, targets: Floats) -> None:
        """New targets cost far less than a new problem."""
        self.target_mean = np.average(targets, axis=0, weights=self.weights)
        self.targets = targets - self.target_mean
        # For each alpha tried, so that the best one is not solved again.
        self._solutions: dict[float, Floats] = {}
        self._errors: dict[float, Floats] = {}

    def fitted(self, alpha: float) -> Floats:
        """The full fit's prediction for each row."""
        coefficients, intercepts = self.solve(alpha)
        columns = coefficients.T.astype(np.float32)
        scores = [product(self.source.read(some), columns) for some in self.source.slices()]
        return np.vstack(scores) + intercepts

    def leave_groups_out(self, alpha: float) -> Floats:
        """For each row of `left_out`, the prediction of a fit to all other groups.

        With H the hat matrix, a group's weighted residuals e become (1 - H)⁻¹ e within the group.
        """
        if alpha not in self._errors:
            self._errors[alpha] = self._left_out_errors(alpha)
        rows, errors = self.left_out, self._errors[alpha]
        return np.asarray(self.targets[rows] - errors / self.roots[rows, None] + self.target_mean)

    def solve(self, alpha: float) -> tuple[Floats, Floats]:
        """Coefficients (outputs, features) and intercepts."""
        coefficients = self._coefficients(self._refined_solution(alpha))
        return coefficients.T.copy(), self.target_mean - np.einsum(
            "f,fk->k", self.mean, coefficients
        )

    def _solution(self, alpha: float) -> Floats:
        """As precise as the inverse, which is enough to choose alpha."""
        if alpha not in self._solutions:
            self._solutions[alpha] = self._divided(self._right_side(), alpha)
        return self._solutions[alpha]

    def _refined_solution(self, alpha: float) -> Floats:
        solution = self._solution(alpha)
        for _ in range(2 if self._allows_float32(alpha) else 0):
            left = self._right_side() - product(self.gram, solution) - alpha * self.scale * solution
            solution = solution + self._divided(left, alpha)
        return solution

    def _divided(self, columns: Floats, alpha: float) -> Floats:
        inverse, units = (
            self._inverse(alpha),
            abs(columns).max(axis=0) + 1e-300,
        )  # float32 has a narrow range
        half = product(inverse, (columns / units).astype(inverse.dtype))
        return np.asarray(units * product(half.T, inverse).T)

    def _allows_float32(self, alpha: float) -> bool:
        is_tame = len(self.weights) / alpha <= _CONDITION_FOR_FLOAT32 and 1e-20 < self.scale < 1e20
        return is_tame and len(self.gram) > _ALWAYS_FLOAT64

    def _inverse(self, alpha: float) -> Array:
        """W, where Wᵀ W inverts the penalised Gram matrix. The last one is kept."""
        if self._inverted is None or self._inverted[0] != alpha:
            self._inverted = None
            shifted: Array = self.gram.astype(
                np.float32 if self._allows_float32(alpha) else np.float64
            )
            shifted[np.diag_indices_from(shifted)] += alpha * self.scale
            self._inverted = alpha, invert_cholesky(shifted)
        return self._inverted[1]

    def _mean(self) -> Floats:
        sums = (
            np.einsum("r,rf->f", self.weights[x], self.source.read(x)) for x in self.source.slices()
        )
        return sum(sums, np.zeros(self.shape[1])) / self.shape[0]

    def _finish_gram(self) -> None:
        """Any change that needs the scale."""

    def _correlations(self, columns: Floats) -> Floats:
        """Xᵀ columns, for the centred and weighted X."""
        weighted = self.roots[:, None] * columns
        total = -np.outer(self.mean, weighted.sum(axis=0))
        for some in self.source.slices(2**24):
            block = self.source.read(some).astype(self.dtype, copy=False)
            total += product(weighted[some].T.astype(self.dtype), block).T
        return total

    def _centred(self, rows: slice) -> NDArray[np.floating]:
        block = np.subtract(self.source.read(rows), self.mean.astype(self.dtype), dtype=self.dtype)
        block *= self.roots[rows, None].astype(self.dtype)
        return np.asarray(block)

    def _overlaps(self, vectors: Array, members: Integers, intercept: float) -> Floats:
        """(groups, size, size): inner products within each group, plus the intercept's part."""
        roots = self.roots[self.left_out[members]]
        overlaps = intercept * roots[:, :, None] * roots[:, None, :]
        if members.shape[1] == 1:  # the usual case needs no copies
            overlaps[:, 0] += np.einsum("rf,rf->r", vectors, vectors)[members]
            return overlaps
        for some in row_slices(len(members), 2**20 // (members.shape[1] * vectors.shape[1])):
            checkpoint()
            chosen = vectors[members[some]].astype(np.float64)
            overlaps[some] += chosen @ chosen.swapaxes(1, 2)
        return overlaps

    def _rows_to_leave_out(self, groups: Integers) -> NDArray[np.intp]:
        return np.flatnonzero(self.weights)

    def _gram(self) -> Floats:
        raise NotImplementedError

    def _right_side(self) -> Floats:
        raise NotImplementedError

    def _coefficients(self, solution: Floats) -> Floats:
        raise NotImplementedError

    def _left_out_errors(self, alpha: float) -> Floats:
        raise NotImplementedError


def precision_for(rows: int, columns: int) -> type:
    return (
        np.float32 if rows * columns * min(rows, columns) > _SINGLE_PRECISION_FROM else np.float64
    )


def left_out_rows(groups: Integers, weights: Floats, columns: int) -> NDArray[np.intp]:
    """Random groups until there are enough rows, and enough groups where those are cheap."""
    sizes = np.bincount(groups, weights > 0)
    order = np.random.RandomState(0).permutation(np.flatnonzero(sizes))
    rows_before = np.cumsum(sizes[order]) - sizes[order]
    is_taken = rows_before < max(_ENOUGH_LEFT_OUT, 2**22 // columns)
    is_taken[:_ENOUGH_GROUPS] |= rows_before[:_ENOUGH_GROUPS] < 2**26 // columns
    rows = np.flatnonzero(np.isin(groups, order[is_taken]) & (weights > 0))
    require_memory(24 * rows.size * columns, "leaving a group out", "use smaller groups")
    return rows


def _by_size(groups: Integers) -> list[Integers]:
    """For each size that occurs, (groups, size): the places of each group's members."""
    order, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    return [order[sizes[groups[order]] == n].reshape(-1, n) for n in np.unique(sizes[sizes > 0])]


def _solved(slack: Floats, residuals: Floats) -> Floats:
    if slack.shape[1] == 1:
        return np.asarray(residuals / np.maximum(slack, 1e-12))
    return np.asarray(np.linalg.solve(slack, residuals), np.float64)


class _OverFeatures(RidgeProblem):
    def set_targets(self, targets: Floats) -> None:
        super().set_targets(targets)
        self.moment = self._correlations(self.roots[:, None] * self.targets)

    def _rows_to_leave_out(self, groups: Integers) -> NDArray[np.intp]:
        return left_out_rows(groups, self.weights, self.shape[1])

    def _gram(self) -> Floats:
        rows, columns = self.shape
        self.sample = np.empty((self.left_out.size, columns), self.dtype)
        gram = np.zeros((columns, columns))
        for some in row_slices(rows, max(4096, 2**22 // columns)):
            add_gram(gram, (block := self._centred(some)).T)
            first, last = np.searchsorted(self.left_out, [some.start, some.stop])
            self.sample[first:last] = block[self.left_out[first:last] - some.start]
        return mirror_lower(gram)

    def _right_side(self) -> Floats:
        return self.moment

    def _coefficients(self, solution: Floats) -> Floats:
        return solution

    def _left_out_errors(self, alpha: float) -> Floats:
        roots, intercept = self.roots[self.left_out, None], 1 / len(self.weights)
        fitted = product(self.sample, self._solution(alpha).astype(self.dtype))
        errors = roots * self.targets[self.left_out] - fitted
        inverse = self._inverse(alpha)
        dtype = min(inverse.dtype, np.dtype(self.dtype))
        whitened = times_lower_transposed(
            self.sample.astype(dtype, copy=False), inverse.astype(dtype, copy=False)
        )
        for members in self._groups_by_size:
            if (size := members.shape[1]) <= whitened.shape[1]:
                slack = np.eye(size) - self._overlaps(whitened, members, intercept)
                errors[members] = _solved(slack, errors[members])
                continue
            for group in members:  # Woodbury's identity, for more rows than features
                basis = np.c_[whitened[group], roots[group] * intercept**0.5]
                slack = np.eye(basis.shape[1]) - product(basis.T, basis)
                errors[group] += basis @ np.linalg.solve(slack, basis.T @ errors[group])
        return errors


class _FromSums(_OverFeatures):
    """Its targets cannot change."""

    def _mean(self) -> Floats:
        return np.asarray(self.source.shift + self.source.total / self.shape[0])

    def _gram(self) -> Floats:
        sums, sample = self.source, np.array([self.source.left_out[row] for row in self.left_out])
        self.sample = ((sample - self.mean) * self.roots[self.left_out, None]).astype(self.dtype)
        gram = mirror_lower(sums.gram.copy())
        for some in row_slices(len(gram), 256):
            gram[some] -= np.outer(sums.total[some], sums.total / self.shape[0])
        return gram

    def _correlations(self, columns: Floats) -> Floats:
        return np.asarray(self.source.moment)


class _OverRows(RidgeProblem):
    def _gram(self) -> Floats:
        gram, slices = np.zeros((len(self.weights),) * 2), self.source.slices(2**27)
        for k, upper in enumerate(slices):
            add_gram(gram[upper, upper], block := self._centred(upper))
            mirror_lower(gram[upper, upper])
            for lower in slices[k + 1 :]:
                gram[lower, upper] = product(self._centred(lower), block.T)
                gram[upper, lower] = gram[lower, upper].T
        return gram

    def _finish_gram(self) -> None:
        # Centring leaves the direction of the weights with eigenvalue 0. Lifting it changes no
        # solution, and keeps the inverse's diagonal from being swamped.
        for some in row_slices(len(self.gram), 256):
            self.gram[some] += np.outer(self.scale * self.roots[some], self.roots)

    def fitted(self, alpha: float) -> Floats:
        """The residuals are the penalty times the solution. Rows with no weight keep their targets."""
        roots = np.where(self.roots > 0, self.roots, np.inf)[:, None]
        return self.targets - alpha * self.scale * self._solution(alpha) / roots + self.target_mean

    def _right_side(self) -> Floats:
        return self.roots[:, None] * self.targets

    def _coefficients(self, solution: Floats) -> Floats:
        return self._correlations(solution)

    def _left_out_errors(self, alpha: float) -> Floats:
        rows, penalty, inverse = len(self.weights), alpha * self.scale, self._inverse(alpha)
        errors = penalty * self._solution(alpha)[self.left_out]
        vectors = inverse.T if self.left_out.size == rows else inverse.T[self.left_out]
        lift = -1 / (rows * (self.scale * rows + penalty))
        for members in self._groups_by_size:
            slack = penalty * self._overlaps(vectors, members, lift)
            errors[members] = _solved(slack, errors[members])
        return errors
