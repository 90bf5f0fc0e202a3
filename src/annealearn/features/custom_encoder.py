"""An encoder from a graph and a function or a scikit-learn transformer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from annealearn import checks
from annealearn.aliases import Array, Floats
from annealearn.features.encoder import Encoder
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems


class CustomEncoder(Encoder):
    """Your own map from rows to the terms of a graph.

    Parameters
    ----------
    graph : Graph
    terms : function or scikit-learn transformer
        Takes (rows, columns). It returns (rows, edges) of couplings, or (rows, edges + qubits) with
        the fields after them. For several problems in a row, it returns (rows, problems, terms). A
        transformer is fitted on the training rows and their labels.
    gamma : float
        Multiplies every term.

    Examples
    --------
    >>> import numpy as np
    >>> encoder = CustomEncoder(Graph.chain(3), np.tanh).fit(np.zeros((1, 2)))
    >>> encoder.problems(np.array([[0, 9.0]])).couplings.round(2)
    array([[0., 1.]])
    """

    def __init__(self, graph: Graph, terms: Any, gamma: float = 1.0) -> None:
        self.graph = graph
        self.terms = terms
        self.gamma = gamma

    def fit(self, X: Array, y: ArrayLike | None = None) -> Self:
        if not isinstance(self.graph, Graph):
            raise TypeError(f"graph must be a Graph, got {self.graph!r}; try Graph(edges)")
        checks.number("gamma", self.gamma)
        is_transformer = hasattr(self.terms, "transform")
        self.function_ = clone(self.terms).fit(X, y).transform if is_transformer else self.terms
        if not callable(self.function_):
            raise TypeError(f"terms must be a function or a transformer, got {self.terms!r}")
        self.graph_ = self.graph
        self.shape_ = self._terms(X[:2]).shape[1:]
        return self

    @property
    def problems_per_row(self) -> int:
        return int(self.shape_[0])

    @property
    def has_fields(self) -> bool:
        return bool(self.shape_[1] > self.graph_.n_edges)

    def problems(self, X: Array) -> Problems:
        if (terms := self._terms(X)).shape[1:] != self.shape_:
            raise ValueError(
                f"the encoder gave each row shape {self.shape_}, and now {terms.shape[1:]}"
            )
        return Problems.padded(self.graph_, self.gamma * terms.reshape(-1, self.shape_[1]))

    def _terms(self, X: Array) -> Floats:
        """(rows, problems, terms)."""
        terms = checks.finite_array(
            "what the encoder returns", self.function_(np.array(X, np.float64))
        )
        edges, qubits = self.graph_.n_edges, self.graph_.n_qubits
        if (
            terms.ndim not in (2, 3)
            or len(terms) != len(X)
            or not terms.size
            or terms.shape[-1] not in (edges, edges + qubits)
        ):
            raise ValueError(
                f"for {len(X)} rows the encoder must return shape {len(X), edges} of couplings, or "
                f"{len(X), edges + qubits} of couplings and then fields; got {terms.shape}"
            )
        return terms.reshape(len(X), -1, terms.shape[-1])
