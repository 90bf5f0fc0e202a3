"""rows → encoder → problems → annealer → results → observables → pooling → scaler → features"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from annealearn import progress
from annealearn.aliases import Array, Singles
from annealearn.annealers import draws
from annealearn.annealers.base import Annealer, Chunks, Job, Purpose
from annealearn.compute.memory import require_memory
from annealearn.compute.streams import Keys, row_keys
from annealearn.features.encoder import Encoder
from annealearn.features.observables import Observable, observables_on
from annealearn.features.scaler import Moments, Scaler
from annealearn.features.store import Store
from annealearn.ising.requests import Request
from annealearn.ising.results import Result


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A fitted encoder and all that follows it. `scaler` and `training_keys` come with `fitted`."""

    encoder: Encoder
    annealer: Annealer
    wanted: Any  # the observables, as the user gave them
    shots: int | None
    scaling: str | None
    seed: int
    scaler: Scaler | None = None
    training_keys: Keys | None = None

    @cached_property
    def observables(self) -> list[Observable]:
        return observables_on(self.wanted, self.encoder.graph_, self.encoder.has_fields, self.shots)

    @cached_property
    def request(self) -> Request:
        return reduce(
            operator.or_, (x.request for x in self.observables), Request(shots=self.shots)
        )

    @property
    def size(self) -> int:
        """How many features a row has."""
        each = sum(observable.size for observable in self.observables)
        return len(self.annealer.times()) * self.encoder.pooled_per_row * each + self.direct

    @property
    def direct(self) -> int:
        """How many of them, at the end, are the row's own columns."""
        return 0 if self.encoder.adapted_ is None else self.encoder.adapted_.direct.size

    def names(self) -> list[str]:
        names = [name for observable in self.observables for name in observable.names()]
        if (tiles := self.encoder.pooled_per_row) > 1:
            names = [f"tile{tile}_{name}" for tile in range(tiles) for name in names]
        if len(times := self.annealer.times()) > 1:
            names = [f"time{time:g}_{name}" for time in times for name in names]
        return names + [f"column{column}" for column in range(self.direct)]

    def job(self, rows: Array, purpose: Purpose = "prediction") -> Job:
        """What the annealer is asked for these rows."""
        if self.shots is None and not self.annealer.has_own_noise:
            keys = None
        elif purpose == "diagnosis":  # nothing is learned, so training's reads serve, at no cost
            keys = row_keys(rows)
        else:
            is_training = purpose == "training"
            keys = (
                draws.training_keys(rows)
                if is_training
                else draws.later_keys(rows, self.training_keys)
            )
        return Job(rows, keys, self.encoder, self.request, self.seed, purpose)

    def with_draws_taken(self, training: Job) -> Self:
        """No later job of the result shares draws with this one."""
        return replace(
            self, training_keys=None if training.row_keys is None else np.sort(training.row_keys)
        )

    def features(
        self, job: Job, afterwards: Callable[[Singles], Array] | None = None
    ) -> Chunks[Array]:
        """Some rows at a time. `afterwards` runs on each chunk where it was made."""
        reducer = _Reducer(
            self.encoder,
            self.observables,
            self.direct,
            self.scaling is not None,
            self.scaler,
            afterwards,
        )
        with progress.task("Annealing", len(job.rows)) as done:
            for some, block in self.annealer.run(job, reducer):
                yield some, block
                done(len(block))

    def fitted(self, rows: Array, store: Store | None) -> Self:
        """Anneal the training rows, fit the scaler to them, and leave their features in `store`."""
        require_memory(64 * self.size, "scaling the features", "use observables='local'")
        job, moments = self.job(rows, "training"), Moments(self.size)
        for some, block in self.features(job):
            moments.add(block)
            if store is not None:
                store.write(some, block)
        scaler = self.scaler_for(moments)
        if scaler is not None and store is not None:
            for some in store.slices(2**21):
                store.write(some, scaler.apply(store.read(some)))
        return replace(self.with_draws_taken(job), scaler=scaler)

    def scaler_for(self, moments: Moments) -> Scaler | None:
        if self.scaling is None:
            return None
        units = np.concatenate([np.full(each.size, each.unit) for each in self.observables])
        units = np.tile(units, (annealed := self.size - self.direct) // units.size)
        noise = np.r_[units * self.annealer.numerical_error, np.zeros(self.direct)]
        if (adapted := self.encoder.adapted_) is not None:
            times = len(self.annealer.times())
            by_tile = adapted.emphasis.repeat(annealed // times // adapted.emphasis.size)
            emphasis = np.r_[np.tile(by_tile, times), adapted.direct]
            units = np.r_[units, np.ones(self.direct)] / emphasis.clip(min=1e-12)
        return moments.scaler(noise, units if self.scaling == "shared" else None)


@dataclass(frozen=True, eq=False)
class _Reducer:
    """Results to float32 features, wherever the annealer made them."""

    encoder: Encoder
    observables: list[Observable]
    direct: int
    is_centred: bool
    scaler: Scaler | None
    afterwards: Callable[[Singles], Array] | None

    def __call__(self, results: list[Result], rows: Array) -> Array:
        pooled = [
            [x.finish(self.encoder.pool(x.linear(result))) for x in self.observables]
            for result in results
        ]
        tiles, stops = (
            self.encoder.pooled_per_row,
            np.cumsum([x.size for x in self.observables]).tolist(),
        )
        annealed = len(results) * tiles * stops[-1]
        flat = np.empty((len(rows), annealed + self.direct), np.float32)
        features = flat[:, :annealed].reshape(len(rows), len(results), tiles, stops[-1], copy=False)
        for time, found in enumerate(pooled):
            for observable, values, stop in zip(self.observables, found, stops, strict=True):
                out = features[:, time, :, stop - observable.size : stop]
                # Subtracting before the cast keeps a short anneal's faint signal.
                centre = observable.centre * self.is_centred
                np.subtract(values.reshape(out.shape), centre, out=out, casting="same_kind")
        if self.direct:
            flat[:, annealed:] = self.encoder.standardised(rows)
        if self.scaler is not None:
            self.scaler.apply(flat)
        return flat if self.afterwards is None else self.afterwards(flat)
