"""What an encoder is."""

from typing import Protocol, Self

from sklearn.base import BaseEstimator

from annealearn.aliases import Array, Floats
from annealearn.annealers.base import Encoding


class PooledEncoding(Encoding, Protocol):
    """A fitted encoder, ready to run: rows to problems, and their distributions back to rows."""

    @property
    def has_fields(self) -> bool: ...

    @property
    def groups(self) -> int:
        """How many distributions each row has after pooling."""
        ...

    def inputs(self, rows: Array) -> Floats:
        """(problems, inputs): the terms that carry data, without fields that are always zero."""
        ...

    def pool(self, values: Floats) -> Floats:
        """(rows · per_row, n) to (rows · groups, n)."""
        ...


class Encoder(BaseEstimator):
    """Settings of a map from rows to Ising problems, fitted on training rows only."""

    def fit(self, X: Array, shots: int | None = None) -> Self:
        raise NotImplementedError

    def encoding(self) -> PooledEncoding:
        raise NotImplementedError
