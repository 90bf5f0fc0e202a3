"""Scores many models that pose the same anneal, simulating it once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from annealearn import progress
from annealearn.aliases import Array, Singles
from annealearn.annealers.base import Annealer, Chunks, Job, Reduced, Reducer
from annealearn.compute.threads import map_threads, thread_count
from annealearn.datasets.dataset import Split
from annealearn.features.pipeline import Pipeline
from annealearn.features.store import Store, memory_budget, open_store
from annealearn.ising.requests import DISTRIBUTION, MOST_QUBITS_LISTED, Refusal
from annealearn.ising.results import Distributions, Result
from annealearn.measures.participation import participation_in
from annealearn.models import stages
from annealearn.models.estimators import AnnealModel, row_weights
from annealearn.storage.fingerprint import fingerprint
from annealearn.studies.baselines import linear_on_components
from annealearn.studies.scores import predict_and_score

Metrics = dict[str, float | None]

_MOST_QUBITS_ALWAYS_STORED = 12
_QUBITS_FOR_RATIOS = 2000


def anneal_key(model: AnnealModel) -> str:
    """Equal for models that pose the same problems to the same annealer."""
    trained_on = (
        model.training,
        model.shots,
        model.observables,
        getattr(model, "class_weight", None),
    )
    return fingerprint(model.encoder, model.annealer, stages.learns_encoder(model) and trained_on)


def score_all(
    models: Sequence[AnnealModel],
    split: Split,
    groups: Array | None,
    linear: dict[str, dict[str, float]],
    metric: str,
) -> Iterator[Metrics]:
    """The models must have the same `anneal_key`.

    `linear` keeps the linear model's scores on this split, for use with other anneals.
    """
    X_train, X_test, y_train, y_test = split
    weights, is_usual = row_weights(models[0], y_train), metric in ("accuracy", "r2")
    encoder = stages.trained_encoder(models[0], X_train, y_train, weights, groups)
    pipelines = [stages.join_pipeline(model, encoder) for model in models]
    if pipelines[0].annealer.is_replay and len({pipeline.shots for pipeline in pipelines}) > 1:
        raise ValueError("all measured reads are always used, so shots cannot be swept")
    strictest = min(pipelines, key=lambda pipeline: pipeline.shots is not None)
    annealer = strictest.annealer.tightened_for(strictest.job(X_train, "diagnosis"))
    with ExitStack() as stack:
        stored: list[Annealer] = []
        ratios = None
        for model, planned in zip(models, pipelines, strict=True):
            # Each point decides for itself, so that its shots do not depend on the rest of the grid.
            trainer = tester = annealer
            if _can_be_stored(planned):
                budget = 0.75 * memory_budget(model.memory_gb)
                exact = replace(strictest, annealer=annealer)
                trainer, tester = stored = stored or _stored(exact, X_train, X_test, stack, budget)
            pipeline, readout, train_score, _ = stages.fit_readout(
                model,
                replace(planned, annealer=trainer),
                X_train,
                y_train,
                row_weights(model, y_train),
                groups,
            )
            scores = predict_and_score(replace(pipeline, annealer=tester), readout, X_test, y_test)[
                1
            ]
            ratios = ratios or _participation(trainer, pipeline.job(X_train, "diagnosis"))
            readout = stages.seeded_readout(model, pipeline.seed)
            if (key := fingerprint(encoder, readout)) not in linear:
                linear[key] = linear_on_components(encoder, readout, split) or {}
            yield {
                "train_score": train_score if is_usual else None,
                "test_score": scores.get(metric),
                "linear_test_score": linear[key].get("test") if is_usual else None,
                **ratios,
            }


def _participation(annealer: Annealer, job: Job) -> Metrics:
    found: tuple[float | None, ...] = None, None
    if (qubits := job.graph.n_qubits) > MOST_QUBITS_LISTED:  # each row takes matrix products
        count = max(_QUBITS_FOR_RATIOS // (qubits * job.encoder.problems_per_row), 1)
        job = job.part(slice(None, None, -(-len(job.rows) // count)))
    with suppress(MemoryError, Refusal):  # on a large graph, unless it is a chain without noise
        found = (ratios := participation_in(annealer, job)).mean, ratios.of_mean
    return dict(
        zip(("mean_participation_ratio", "participation_ratio_of_mean"), found, strict=True)
    )


def _can_be_stored(pipeline: Pipeline) -> bool:
    """Whether exact distributions answer it, and are no larger than what it needs anyway."""
    request = pipeline.request
    is_small = pipeline.encoder.graph_.n_qubits <= _MOST_QUBITS_ALWAYS_STORED
    return (
        pipeline.annealer.is_exact
        and not request.needs_state
        and (is_small or request.distribution)
    )


def _stored(
    pipeline: Pipeline, X_train: Array, X_test: Array, stack: ExitStack, budget: float
) -> list[Annealer]:
    training, annealer = pipeline.job(X_train, "training"), pipeline.annealer
    found: list[Annealer] = []
    for job in (training, pipeline.with_draws_taken(training).job(X_test)):
        per_row, share = job.encoder.problems_per_row, len(job.rows) / (len(X_train) + len(X_test))
        width = len(annealer.times()) * per_row << job.graph.n_qubits
        store = stack.enter_context(open_store(len(job.rows), width, share * budget))
        with progress.task("Simulating", len(job.rows)) as done:
            for rows, block in annealer.run(
                replace(job, request=DISTRIBUTION), partial(_departures, per_row=per_row)
            ):
                store.write(rows, block)
                done(len(block))
        found.append(_Stored(annealer, store))
    return found


def _departures(results: list[Result], rows: Array, per_row: int) -> Singles:
    """Less the uniform distribution, so that float32 keeps a short anneal's signal."""
    distributions = (result.distribution() for result in results)
    return np.hstack(
        [
            (p - 1 / p.shape[1]).astype(np.float32).reshape(-1, per_row * p.shape[1])
            for p in distributions
        ]
    )


class _Stored(Annealer):
    """Answers for one set of rows, in their order, from their exact distributions."""

    is_exact = True

    def __init__(self, annealer: Annealer, store: Store) -> None:
        self.annealer, self.store = annealer, store

    def times(self) -> list[float]:
        return self.annealer.times()

    @property
    def numerical_error(self) -> float:
        return self.annealer.numerical_error

    def run(self, job: Job, reduce: Reducer[Reduced]) -> Chunks[Reduced]:
        outcomes = 2**job.graph.n_qubits

        def measure(chunk: tuple[slice, Singles]) -> tuple[slice, Reduced]:
            each_time = np.hsplit(chunk[1], len(self.times()))
            exact = (
                np.add(p, 1 / outcomes, dtype=np.float64).reshape(-1, outcomes) for p in each_time
            )
            results: list[Result] = [Distributions(np.maximum(p, 0, out=p)) for p in exact]
            return chunk[0], reduce(job.part(chunk[0]).with_shots(results), job.rows[chunk[0]])

        chunks = ((rows, self.store.read(rows)) for rows in self.store.slices(2**20))
        return map_threads(measure, chunks, thread_count(self.annealer.n_jobs))
