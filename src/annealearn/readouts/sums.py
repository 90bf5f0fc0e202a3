"""All that a ridge needs from many rows, in a size that does not grow with them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annealearn.aliases import Array, Floats, Integers, Singles
from annealearn.compute.matrices import add_gram, product


class Lesson(NamedTuple):
    """What a ridge learns from, besides the features."""

    targets: Floats  # (rows, outputs)
    weights: Floats  # averaging 1
    groups: Integers  # numbered from 0


@dataclass(eq=False)
class Sums:
    """Weighted sums over rows x, taken from a `shift` near their mean so that rounding stays small."""

    shift: Singles
    total: Floats  # of x
    gram: Floats  # of x xᵀ, in the lower triangle
    moment: Floats  # of x times the centred targets
    left_out: dict[int, Singles]  # the left-out rows themselves, by their numbers

    @classmethod
    def empty(cls, shift: Singles, outputs: int) -> Sums:
        columns = shift.size
        return cls(
            shift, np.zeros(columns), np.zeros((columns, columns)), np.zeros((columns, outputs)), {}
        )

    def add(self, features: Singles, targets: Floats, weights: Floats, dtype: type) -> None:
        roots = np.sqrt(weights)[:, None]
        block: Array = np.subtract(features, self.shift, dtype=dtype)
        block *= roots.astype(dtype)
        add_gram(self.gram, block.T)
        self.total += np.einsum("r,rf->f", roots[:, 0], block)
        self.moment += product((roots * targets).T.astype(dtype), block).T

    def __add__(self, other: Sums) -> Sums:
        parts = self.total + other.total, self.gram + other.gram, self.moment + other.moment
        return Sums(self.shift, *parts, self.left_out | other.left_out)

    def __sizeof__(self) -> int:
        """For Dask's accounts."""
        return self.gram.nbytes + self.moment.nbytes + len(self.left_out) * self.shift.nbytes
