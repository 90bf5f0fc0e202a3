"""Standardising features without magnifying noise."""

from dataclasses import dataclass

import numpy as np

from annealearn.aliases import Floats, Singles
from annealearn.compute.jit import kernel


@dataclass(frozen=True, eq=False)
class Scaler:
    """(x - mean) · gain, clipped to ±limit."""

    mean: Singles
    gain: Singles
    limit: float

    def apply(self, features: Singles) -> Singles:
        """In place."""
        features -= self.mean
        features *= self.gain
        return np.clip(features, -self.limit, self.limit, out=features)


class Moments:
    """Running means and variances, the same to the bit however the rows are chunked."""

    def __init__(self, columns: int) -> None:
        self.rows = 0
        # Sums are taken from the first row, so that a small spread is not lost to a large mean.
        self._first, self._sums, self._squares = np.zeros((3, columns))

    def add(self, features: Singles) -> None:
        if not self.rows:
            self._first[:] = features[0]
        _accumulate(features, self._first, self._sums, self._squares)
        self.rows += len(features)

    def __add__(self, other: "Moments") -> "Moments":
        both, gap = Moments(self._first.size), other._first - self._first
        both.rows, both._first = self.rows + other.rows, self._first
        both._sums = self._sums + other._sums + other.rows * gap
        both._squares = self._squares + other._squares + gap * (2 * other._sums + other.rows * gap)
        return both

    @property
    def mean(self) -> Floats:
        return self._first + self._sums / self.rows

    def scaler(self, noise: Floats, units: Floats | None) -> Scaler:
        """Each feature gets variance 1. Given their `units`, they get that on average instead.

        No feature is divided by less than its `noise`. One that never varied in training gives 0.
        """
        shift = self._sums / self.rows
        spread = np.sqrt(np.maximum(self._squares / self.rows - shift**2, 0))
        scale = spread if units is None else units * np.sqrt(np.mean((spread / units) ** 2))
        gain = np.where(spread > 0, 1 / np.maximum(np.maximum(scale, noise), 1e-30), 0)
        # No training row can lie further out than this, so no later row may.
        limit = float(np.float32(np.sqrt(self.rows) * (spread * gain).max()))
        return Scaler(self.mean.astype(np.float32), gain.astype(np.float32), limit)


@kernel
def _accumulate(
    features: Singles,
    first: Floats,
    sums: Floats,
    squares: Floats,
) -> None:
    for row in range(len(features)):
        for column in range(first.size):
            shifted = features[row, column] - first[column]
            sums[column] += shifted
            squares[column] += shifted * shifted
