"""Small annealers side by side, each fed its own projection of the row."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from annealearn import checks
from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.memory import require_memory
from annealearn.compute.products import FixedProduct
from annealearn.features import components
from annealearn.features.adaptable import Adaptable
from annealearn.features.encoder import Encoder
from annealearn.features.families import FAMILIES, SHARES, draw_tiles, families_of
from annealearn.features.projections import directions, full_scale
from annealearn.features.trainable import MOST_COMPONENTS, PullBack, Trainable, half_whitening
from annealearn.ising.graph import Graph
from annealearn.ising.problems import Problems

PROJECTIONS = ("mixed", "dense", "principal", "adaptive")
MOST_TILES = 100_000
_ADAPTIVE_GAMMA, _LEAST_TO_ADAPT, _FEW_ROWS = 3.0, 16, 3000
_REACH = 4  # a column that had no tail in training stays linear this much further out


class Tiles(Encoder):
    """Each term of each tile is ``offset + gamma * clip(u, -1, 1)``, for a projection u of the row.

    Parameters
    ----------
    graph : Graph, optional
        One tile's graph. A chain of six qubits by default.
    n_tiles : int or None
        None is 64, or 128 adaptive ones for up to 3,000 rows, where the readout stays quick.
    projection : {"mixed", "dense", "principal", "adaptive"}
        "dense" gives each term a random direction. "mixed" does so for half the tiles, and shows
        each other tile a random few of the columns. "principal" is the paper's: one principal
        component for each term in turn, divided by its largest training magnitude.
        "adaptive" mixes tiles from nearly linear to rough. A classifier or regressor then learns
        which of them and which columns count, and whether the readout should see the columns too.
        Fewer than 16 tiles are too few for that, and are "mixed".
    gamma : float, optional
        The strength of the data. By default it rises as shots get fewer, to stay above the noise.
        With "adaptive" it is that of the strongest tiles, and 3 by default.
    offset : float
        Each term gets a constant from U[-offset, offset).
    fields : bool
        Whether qubits get fields, after the couplings. A fast anneal allows none.
    standardize : bool
        Whether columns are first brought to one scale, which outliers do not set.
    tails : {"compress", "clip"}
        What standardising does beyond about five deviations: grow by the logarithm, or stop.
    n_components : int, optional
        Project from only this many principal components.
    whiten : float
        From 0, which keeps those components' variances, to 1, which equalises them.
    random_state : int
        Decides the projections and offsets. It is fixed by default, so that a refit poses the
        same problems.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> Tiles(Graph.chain(3), n_tiles=2).fit(X).problems(X).terms.shape
    (100, 5)
    """

    strengths_: Floats | None = None  # each tile's share of gamma, if they differ

    def __init__(
        self,
        graph: Graph | None = None,
        n_tiles: int | None = 64,
        *,
        projection: str = "mixed",
        gamma: float | None = None,
        offset: float = 0.4,
        fields: bool = True,
        standardize: bool = True,
        tails: str = "compress",
        n_components: int | None = None,
        whiten: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.n_tiles = n_tiles
        self.projection = projection
        self.gamma = gamma
        self.offset = offset
        self.fields = fields
        self.standardize = standardize
        self.tails = tails
        self.n_components = n_components
        self.whiten = whiten
        self.random_state = random_state

    @classmethod
    def paper(cls, graph: Graph, gamma: float = 1.0, fields: bool = True) -> Self:
        """The paper's encoder: one tile on the leading principal components."""
        return cls(
            graph,
            1,
            projection="principal",
            gamma=gamma,
            offset=0,
            fields=fields,
            standardize=False,
        )

    def for_shots(self, shots: int | None) -> Self:
        self.gamma = self._gamma(shots)
        return self

    def fit(self, X: Array, y: ArrayLike | None = None) -> Self:
        X = np.asarray(X)
        self.graph_ = Graph.chain(6) if self.graph is None else self.graph
        n_terms = self._checked_terms(*X.shape)
        self.gamma_ = float(self._gamma(None))
        self.bounds_: Floats | None
        self.tail_widths_: Floats | None = None
        if self.standardize:
            self.bounds_, self.mean_, gain = components.robust_standardisation(X)
            if self.tails == "compress":  # one deviation; a 0/1 column has no tail to tell apart
                has_tail = components.takes_over_two_values(X) & (gain > 0)
                self.tail_widths_ = np.divide(1, gain, np.zeros_like(gain), where=has_tail)
        else:
            self.bounds_, self.mean_, gain = None, components.column_means(X), np.ones(X.shape[1])

        def centre(rows: Array) -> Floats:
            # Tails have no say in the axes or the scale, unless the largest value is to become 1.
            widths = self.tail_widths_ if self.projection == "principal" else None
            return components.centred(rows, self.mean_, self.bounds_, widths) * gain

        random = check_random_state(self.random_state)
        self.biases_: Floats | None = None
        self.strengths_ = self.adapted_ = None
        if self.adapts:
            self.gain_, self.seed_ = gain, int(random.randint(2**31 - 1, dtype=np.int64))
            self.reach_ = self._reach(X)
            self._redraw(X, 1.0 * (gain != 0), families_of(self._tiles(len(X)), SHARES), 0)
            return self
        if self.projection == "principal":
            axes, _ = components.principal_axes(X, centre, n_terms)
            weights = np.pad(axes, [(0, 0), (0, n_terms - axes.shape[1])])
        else:
            weights = self._random_weights(X, centre, gain != 0, n_terms, random)
        scale = full_scale(X, centre, weights, self._tiles(), self.projection == "principal")
        self.weights_ = gain[:, None] * weights / scale
        self.offsets_ = self.offset * random.uniform(-1, 1, n_terms)
        return self

    @property
    def problems_per_row(self) -> int:
        return self._tiles() if self.strengths_ is None else self.strengths_.size

    @property
    def adapts(self) -> bool:
        return self.projection == "adaptive" and self._tiles() >= _LEAST_TO_ADAPT

    @property
    def has_fields(self) -> bool:
        return bool(self.fields)

    def problems(self, X: Array) -> Problems:
        return Problems.padded(self.graph_, self._terms(self._projected(X)))

    def trainable(self, X: Array) -> Trainable:
        gain = components.robust_standardisation(X)[2] if self.standardize else np.ones(X.shape[1])
        basis = half_whitening(X, self._centred, gain, self.n_components or MOST_COMPONENTS)
        sample = self._centred(X[:: -(-len(X) // 4096)])
        weights = np.asarray(
            np.linalg.lstsq(sample @ basis, sample @ self.weights_, rcond=None)[0], np.float64
        )
        biases = np.zeros(weights.shape[1]) if self.biases_ is None else self.biases_.copy()

        def inputs(rows: Array) -> tuple[Floats, PullBack]:
            reduced = self._centred(rows) @ basis
            projected = reduced @ weights + biases

            def pull_back(by_terms: Floats) -> list[Floats]:
                found = self._by_projections(by_terms, projected)
                return [reduced.T @ found, found.sum(axis=0)]

            return self._terms(projected), pull_back

        def keep() -> None:
            self.weights_, self.biases_ = basis @ weights, biases.copy()

        return Trainable([weights, biases], inputs, keep)

    def adaptable(self, X: Array) -> Adaptable:
        units = np.divide(1, self.gain_, np.zeros_like(self.gain_), where=self.gain_ != 0)

        def inputs(rows: Array) -> tuple[Floats, PullBack]:
            projected, weights = self._projected(rows), self.weights_
            return self._terms(projected), lambda by_terms: [
                self._by_projections(by_terms, projected) @ weights.T * units
            ]

        redraw, keep = partial(self._redraw, X), partial(setattr, self, "adapted_")
        return Adaptable(
            1.0 * (units != 0), self.standardised, redraw, inputs, keep, self._tiles(len(X))
        )

    def standardised(self, X: Array) -> Floats:
        return (
            components.centred(np.asarray(X), self.mean_, self.reach_, self.tail_widths_)
            * self.gain_
        )

    def _tiles(self, rows: int = 0) -> int:
        if self.n_tiles is None:
            return 128 if self.projection == "adaptive" and rows <= _FEW_ROWS else 64
        return checks.whole("n_tiles", self.n_tiles, most=MOST_TILES)

    def _gamma(self, shots: int | None) -> float:
        if self.gamma is not None:
            return self.gamma
        if self.adapts:
            return _ADAPTIVE_GAMMA
        return 0.8 if shots is None else min(0.8 + 4 * shots**-0.25, 2.5)

    def _reach(self, X: Array) -> Floats | None:
        if self.bounds_ is None:
            return None
        has_tail = (X.min(axis=0) < self.bounds_[0]) | (X.max(axis=0) > self.bounds_[1])
        return self.mean_ + (self.bounds_ - self.mean_) * np.where(has_tail, 1, _REACH)

    def _redraw(self, X: Array, relevance: Floats, families: Integers, seed: int) -> None:
        random = np.random.RandomState([self.seed_, seed])
        rows = self._centred(X[:: -(-len(X) // 1000)]) * self.gain_
        basis = axes = None
        if self.n_components is not None:  # the columns as those components rebuild them
            axes, variances = components.principal_axes(rows, np.asarray, self.n_components)
            basis = axes * variances ** (-self.whiten / 2)
            rows = rows @ basis @ axes.T
        terms = self.graph_.n_edges + self.graph_.n_qubits * bool(self.fields)
        weights, self.biases_ = draw_tiles(rows, relevance, families, terms, random)
        if basis is not None and axes is not None:
            weights = basis @ (axes.T @ weights)
        self.weights_ = self.gain_[:, None] * weights
        self.offsets_ = self.offset * random.uniform(-1, 1, weights.shape[1])
        self.strengths_ = np.array([FAMILIES[family].strength for family in families])

    def _strength(self) -> Floats | float:
        """Of each term."""
        if self.strengths_ is None:
            return self.gamma_
        return self.gamma_ * self.strengths_.repeat(self.offsets_.size // self.strengths_.size)

    def _by_projections(self, by_terms: Floats, projected: Floats) -> Floats:
        return by_terms.reshape(projected.shape) * (self._strength() * (abs(projected) < 1))

    def _centred(self, rows: Array) -> Floats:
        return components.centred(np.asarray(rows), self.mean_, self.bounds_, self.tail_widths_)

    def _terms(self, projected: Floats) -> Floats:
        terms = np.clip(projected, -1, 1)
        terms *= self._strength()
        terms += self.offsets_
        return terms.reshape(-1, self.offsets_.size // self.problems_per_row)

    def _projected(self, rows: Array) -> Floats:
        """The weights are laid out for this processor on first use."""
        project: FixedProduct | None = getattr(self, "_project", None)
        if project is None or project.weights is not self.weights_:
            project = self._project = FixedProduct(self.weights_)
        projected = project(self._centred(rows))
        if self.biases_ is not None:
            projected += self.biases_
        return projected

    def _checked_terms(self, rows: int, columns: int) -> int:
        if not isinstance(self.graph_, Graph):
            raise TypeError(f"graph must be a Graph or None, got {self.graph!r}")
        if self.projection not in PROJECTIONS:
            raise ValueError(f"projection must be one of {PROJECTIONS}, got {self.projection!r}")
        if self.tails not in ("compress", "clip"):
            raise ValueError(f"tails must be 'compress' or 'clip', got {self.tails!r}")
        checks.number("gamma", 0 if self.gamma is None else self.gamma)
        checks.number("offset", self.offset)
        checks.number("whiten", self.whiten, most=1)
        checks.whole("n_components", 1 if self.n_components is None else self.n_components)
        per_tile = self.graph_.n_edges + self.graph_.n_qubits * bool(self.fields)
        if not per_tile:
            raise ValueError("a graph with no edges needs fields=True to take any data")
        n_terms = per_tile * self._tiles(rows)
        require_memory(32 * columns * n_terms, f"projecting {columns:,} columns", "use fewer tiles")
        return n_terms

    def _random_weights(
        self,
        X: Array,
        centre: components.Centre,
        varies: NDArray[np.bool_],
        n_terms: int,
        random: np.random.RandomState,
    ) -> Floats:
        def draw(inputs: int) -> Floats:
            return directions(inputs, self._tiles(), n_terms, self.projection != "dense", random)

        if self.n_components is not None:
            axes, variances = components.principal_axes(X, centre, self.n_components)
            basis = axes * variances ** (-self.whiten / 2)
            return basis @ draw(basis.shape[1])
        # Constant columns take no part, so adding one changes nothing.
        weights = np.zeros((X.shape[1], n_terms))
        weights[varies] = draw(int(varies.sum()))
        return weights
