"""Rows to annealed features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from annealearn import checks, progress
from annealearn.aliases import Array, Floats
from annealearn.annealers import draws
from annealearn.annealers.base import Annealer, Chunks, Job
from annealearn.compute.matrices import one_blas_thread
from annealearn.compute.memory import require_memory
from annealearn.compute.sampling import MOST_SHOTS
from annealearn.compute.streams import Keys
from annealearn.features.encoder import Encoder, PooledEncoding
from annealearn.features.observables import Observables
from annealearn.features.scaler import Moments, Scaler
from annealearn.features.store import Store, open_store
from annealearn.models.composed import Composed, draw_seed

SCALINGS = ("each", "shared", None)


@dataclass(frozen=True, eq=False)
class _Reducer:
    """Distributions to float32 features, and on through `then`, wherever the annealer made them."""

    encoding: PooledEncoding
    observables: Observables
    reference: Floats | float
    scaler: Scaler | None
    then: Callable[[Array], Array] | None

    def __call__(self, distributions: list[Floats]) -> Array:
        rows = len(distributions[0]) // self.encoding.per_row
        shape = rows, len(distributions), self.encoding.groups, self.observables.size
        features: Array = np.empty(shape, np.float32)
        for time, p in enumerate(distributions):
            values = self.observables(self.encoding.pool(p)).reshape(rows, *shape[2:])
            # Subtracting before the cast keeps a short anneal's faint signal.
            np.subtract(values, self.reference, out=features[:, time], casting="same_kind")
        features = features.reshape(rows, -1)
        if self.scaler is not None:
            self.scaler.apply(features)
        return features if self.then is None else self.then(features)


class AnnealFeatures(TransformerMixin, Composed):
    """Each row becomes Ising problems, and their outcome distributions become its features.

    `transform` gives a row the same features alone, in any batch and on any number of threads.
    `fit_transform` gives each training row shots and disorder of its own, which `transform` never
    repeats, so train on what it returns.

    Parameters
    ----------
    encoder : Tiles or Patches, optional
        ``Tiles()`` by default.
    annealer : Simulator or DWaveAnnealer, optional
        ``Simulator()`` by default.
    observables : str or list of str
        "distribution", its "sqrt", "z" and "zz" expectations, or the paper's unfolded "outcomes".
    shots : int, optional
        Reads of each problem. Exact probabilities by default.
    scaling : {"each", "shared", None}
        Features are centred, then each gets variance 1 or all share one scale. None leaves the
        plain observables.
    random_state : int, optional
        With a row's values, it decides the row's simulated shots.
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        annealer: Annealer | None = None,
        *,
        observables: str | Sequence[str] = "sqrt",
        shots: int | None = None,
        scaling: str | None = "each",
        random_state: Any = None,
    ) -> None:
        self.encoder = encoder
        self.annealer = annealer
        self.observables = observables
        self.shots = shots
        self.scaling = scaling
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = self.fit_encoder(X)
        if self.scaling is not None:
            self._fit_scaler(rows, None)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        rows = self.fit_encoder(X)
        features = self._empty_features(len(rows))
        self._fit_scaler(rows, Store(features))
        return features

    def transform(self, X: ArrayLike) -> Array:
        """(rows, features) float32."""
        rows = self._checked_rows(X)
        features = self._empty_features(len(rows))
        for some, block in self.chunks(rows):
            features[some] = block
        return features

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        check_is_fitted(self)
        names = self._observables(encoding := self.encoder_.encoding()).names()
        if encoding.groups > 1:
            names = [f"tile{group}_{name}" for group in range(encoding.groups) for name in names]
        if len(times := self.annealer_.times()) > 1:
            names = [f"time{time:g}_{name}" for time in times for name in names]
        return np.array(names, object)

    def check_settings(self) -> None:
        if self.shots is not None:
            checks.whole("shots", self.shots, most=MOST_SHOTS)
        if self.scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {SCALINGS}, got {self.scaling!r}")

    def count_features(self) -> int:
        encoding = self.encoder_.encoding()
        return len(self.annealer_.times()) * encoding.groups * self._observables(encoding).size

    def fit_encoder(self, X: ArrayLike) -> Array:
        """The part of fitting that measures nothing. Returns the checked rows."""
        self.check_settings()
        rows: Array = validate_data(self, X)
        self.seed_ = draw_seed(self.random_state)
        self.training_keys_: Keys | None = None
        with one_blas_thread():
            self.encoder_: Encoder = self.part("encoder").fit(rows, self.shots)
        self.annealer_: Annealer = self.part("annealer")
        self.annealer_ = self.annealer_.suited_to(self.job(rows))
        self.n_features_out_ = self.count_features()
        self.scaler_: Scaler | None = None
        return rows

    @contextmanager
    def fit_store(self, rows: Array, budget: float) -> Iterator[Store]:
        """The rest of `fit_transform`, with features beyond `budget` bytes in a temporary file."""
        with open_store(len(rows), self.n_features_out_, budget) as store:
            self._fit_scaler(rows, store)
            yield store

    def job(self, rows: Array, training: bool = False) -> Job:
        """What the annealer is asked for these rows."""
        shots, keys = None if self.shots is None else int(self.shots), None
        if shots is not None or self.annealer_.has_own_noise:
            keys = (
                draws.training_keys(rows)
                if training
                else draws.later_keys(rows, self.training_keys_)
            )
        return Job(rows, keys, self.encoder_.encoding(), shots, self.seed_, np.hstack)

    def training_job(self, rows: Array) -> Job:
        """Like `job`, and no later job shares its draws."""
        job = self.job(rows, training=True)
        self.training_keys_ = None if job.row_keys is None else np.sort(job.row_keys)
        return job

    def chunks(self, rows: Array, then: Callable[[Array], Array] | None = None) -> Chunks:
        """The features of checked rows, some at a time, passed through `then` where they are made."""
        return self._run(self.job(rows), then)

    def _run(self, job: Job, then: Callable[[Array], Array] | None = None) -> Chunks:
        self.annealer_.follow(self.annealer)
        encoding = cast(PooledEncoding, job.encoding)
        observables = self._observables(encoding)
        reference = 0.0 if self.scaling is None else observables.of_uniform()
        reducer = _Reducer(encoding, observables, reference, self.scaler_, then)
        with progress.task("Annealing", len(job.rows)) as done:
            for some, block in self.annealer_.run(replace(job, reduce=reducer)):
                yield some, block
                done(len(block))

    def _checked_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False))

    def _observables(self, encoding: PooledEncoding) -> Observables:
        return Observables.checked(
            self.observables, encoding.graph.n_qubits, not encoding.has_fields
        )

    def _empty_features(self, rows: int) -> Array:
        job = f"a matrix of {rows:,} rows and {self.n_features_out_:,} features"
        require_memory(4 * rows * self.n_features_out_, job, "transform fewer rows at a time")
        return np.empty((rows, self.n_features_out_), np.float32)

    def _fit_scaler(self, rows: Array, store: Store | None) -> None:
        require_memory(64 * self.n_features_out_, "scaling the features", "use observables='zz'")
        moments = Moments(self.n_features_out_)
        for some, block in self._run(self.training_job(rows)):
            moments.add(block)
            if store is not None:
                store.write(some, block)
        if self.scaling is None:
            return
        units = self._observables(self.encoder_.encoding()).units()
        units = np.tile(units, self.n_features_out_ // units.size)
        noise = units * self.annealer_.resolution()
        self.scaler_ = moments.scaler(noise, units if self.scaling == "shared" else None)
        if store is not None:
            for some in store.slices(2**21):
                store.write(some, self.scaler_.apply(store.read(some)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaler_") and (self.scaler_ is not None or self.scaling is None)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
