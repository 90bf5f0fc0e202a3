"""What an encoder is."""

from __future__ import annotations

from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from annealearn.aliases import Array, Floats
from annealearn.features.adaptable import Adaptable, Adapted
from annealearn.features.trainable import Trainable
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems
from annealearn.ising.requests import Refusal


class Encoder(BaseEstimator):
    """A map from rows to Ising problems, fitted on training rows only.

    For one of your own, write `fit` and `problems`, or use `CustomEncoder`.

    Attributes
    ----------
    graph_ : Graph
        Set by `fit`.

    Examples
    --------
    >>> class Bonds(Encoder):
    ...     def fit(self, X, y=None):
    ...         self.graph_ = Graph.chain(X.shape[1] + 1)
    ...         return self
    ...     def problems(self, X):
    ...         return Problems.checked(self.graph_, couplings=X)
    >>> from annealearn import AnnealFeatures
    >>> AnnealFeatures(Bonds()).fit_transform([[0, 1], [1, 0]]).shape
    (2, 8)
    """

    graph_: Graph
    losses_: Floats  # after training: (epochs + 1, 2), on training and on validation rows
    adapted_: Adapted | None = None

    def fit(self, X: Array, y: ArrayLike | None = None) -> Self:
        raise NotImplementedError

    def problems(self, X: Array) -> Problems:
        """`problems_per_row` consecutive problems for each row, whatever its neighbours."""
        raise NotImplementedError

    @property
    def problems_per_row(self) -> int:
        return 1

    @property
    def has_fields(self) -> bool:
        """False promises that every field is zero, which halves the features."""
        return True

    @property
    def pooled_per_row(self) -> int:
        return self.problems_per_row

    def pool(self, values: Floats) -> Floats:
        """A linear map from (rows · problems_per_row, n) to (rows · pooled_per_row, n)."""
        return values

    def unpool(self, cotangents: Floats) -> Floats:
        """The transpose of `pool`."""
        return cotangents

    def fitted(self, X: Array, y: ArrayLike | None) -> Encoder:
        """The encoder that a model with these training rows uses."""
        self.fit(X, y)
        return self

    def trainable(self, X: Array) -> Trainable:
        """After `fit`, with the same rows."""
        raise Refusal(
            f"a {type(self).__name__} has no weights to train; use Tiles or Patches, or training=None"
        )

    @property
    def adapts(self) -> bool:
        """Whether a model should adapt it to the labels, through `adaptable`."""
        return False

    def adaptable(self, X: Array) -> Adaptable:
        """After `fit`, with the same rows."""
        raise NotImplementedError

    def standardised(self, X: Array) -> Floats:
        """The columns as a readout sees them, if adapting found that it should."""
        raise NotImplementedError

    def inputs(self, X: Array) -> Floats:
        """(problems, inputs): the terms that carry data, without fields that are always zero."""
        problems = self.problems(X)
        return problems.terms if self.has_fields else problems.couplings

    def for_shots(self, shots: int | None) -> Self:
        """In place, before `fit`: fill in any default that depends on the shots."""
        return self
