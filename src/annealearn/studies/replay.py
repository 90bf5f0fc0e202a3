"""Scores many models that pose the same anneal, simulating it once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import clone

from annealearn import progress
from annealearn.aliases import Array, Floats, Singles
from annealearn.annealers.base import Annealer, Chunks, Job
from annealearn.annealers.simulator.annealer import sample
from annealearn.compute.threads import map_threads, thread_count
from annealearn.features.encoder import Encoder, PooledEncoding
from annealearn.features.store import Store, memory_budget, open_store
from annealearn.io.dataset import Split
from annealearn.models.estimators import AnnealModel
from annealearn.studies.baselines import linear_on_components
from annealearn.studies.fingerprint import fingerprint
from annealearn.studies.participation import participation

Metrics = dict[str, float | None]


def score_all(
    models: Sequence[AnnealModel],
    split: Split,
    groups: Array | None,
    linear: dict[str, dict[str, float]],
) -> Iterator[Metrics]:
    """The models must share their encoder's and annealer's settings.

    `linear` keeps the linear model's scores on this split, for use with other anneals.
    """
    X_train, X_test, y_train, y_test = split
    features = models[0].make_features()
    can_replay = features.part("annealer").has_exact_distributions
    features.set_params(shots=None if can_replay else features.shots).fit_encoder(X_train)
    encoder = features.encoder_
    with ExitStack() as stack:
        if can_replay:
            replay = _Replay(features.annealer_)
            for job in (features.training_job(X_train), features.job(X_test)):
                share = len(job.rows) / (len(X_train) + len(X_test))
                replay.remember(job, stack, 0.75 * share * memory_budget(models[0].memory_gb))
            features.annealer_ = replay
        ratios = None
        for model in models:
            fitted = clone(model).set_params(encoder=_Fitted(encoder), annealer=features.annealer_)
            fitted.fit(X_train, y_train, groups=groups)
            ratios = ratios or participation(features, X_train)
            readout = model.seeded_readout(fitted.features_.seed_)
            if (key := fingerprint(encoder, readout)) not in linear:
                linear[key] = linear_on_components(encoder, readout, split) or {}
            yield {
                "train_score": fitted.training_score_,
                "test_score": float(fitted.score(X_test, y_test)),
                "linear_test_score": linear[key].get("test"),
                "mean_participation_ratio": ratios.mean,
                "participation_ratio_of_mean": ratios.of_mean,
            }


class _Fitted(Encoder):
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, X: Array, shots: int | None = None) -> Self:
        return self

    def encoding(self) -> PooledEncoding:
        return self.encoder.encoding()


def _departures(distributions: list[Floats], per_row: int) -> Singles:
    """Less the uniform distribution, so that float32 keeps a short anneal's signal."""
    rows = [
        (p - 1 / p.shape[1]).astype(np.float32).reshape(-1, per_row * p.shape[1])
        for p in distributions
    ]
    return np.hstack(rows)


class _Replay(Annealer):
    """Answers from the stored exact distributions of the very arrays that it was shown."""

    has_exact_distributions = True

    def __init__(self, annealer: Annealer) -> None:
        self.annealer, self.time = annealer, annealer.time
        self._stores: list[tuple[Array, Store]] = []

    def __sklearn_clone__(self) -> Self:
        return self

    def resolution(self) -> float:
        return self.annealer.resolution()

    def remember(self, job: Job, stack: ExitStack, budget: float) -> None:
        width = len(self.times()) * job.encoding.per_row << job.encoding.graph.n_qubits
        store = stack.enter_context(open_store(len(job.rows), width, budget))
        job = replace(job, reduce=partial(_departures, per_row=job.encoding.per_row))
        with progress.task("Simulating", len(job.rows)) as done:
            for rows, block in self.annealer.run(job):
                store.write(rows, block)
                done(len(block))
        self._stores.append((job.rows, store))

    def run(self, job: Job) -> Chunks:
        store = next(store for rows, store in self._stores if rows is job.rows)
        outcomes = 2**job.encoding.graph.n_qubits

        def measure(chunk: tuple[slice, Singles]) -> tuple[slice, Array]:
            part = job.part(chunk[0])
            each_time = np.hsplit(chunk[1], len(self.times()))
            exact = [
                np.add(p, 1 / outcomes, dtype=np.float64).reshape(-1, outcomes) for p in each_time
            ]
            return chunk[0], job.reduce(sample(part, [np.maximum(p, 0, out=p) for p in exact]))

        chunks = ((rows, store.read(rows)) for rows in store.slices(2**20))
        return map_threads(measure, chunks, thread_count(getattr(self.annealer, "n_jobs", 1)))
