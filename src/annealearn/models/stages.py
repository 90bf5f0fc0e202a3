"""The stages of fitting and predicting, which the estimators and the studies both run."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state

from annealearn import checks
from annealearn.aliases import Array
from annealearn.annealers.cluster import connect
from annealearn.compute.matrices import one_blas_thread
from annealearn.compute.sampling import MOST_SHOTS
from annealearn.features.encoder import Encoder
from annealearn.features.pipeline import Pipeline
from annealearn.features.store import memory_budget, open_store
from annealearn.ising.problems import Problems
from annealearn.models.adapting import adapt
from annealearn.models.defaults import part
from annealearn.models.distributed import fit_on_workers
from annealearn.models.scoring import Fit, linear_share, misses, score_of
from annealearn.readouts.foreign import as_readout
from annealearn.training.descent import Training, train_encoder
from annealearn.training.losses import cross_entropy, squared_error

SCALINGS = ("each", "shared", None)


def check_feature_settings(model: Any) -> None:
    if model.shots is not None:
        checks.whole("shots", model.shots, most=MOST_SHOTS)
    if model.scaling not in SCALINGS:
        raise ValueError(f"scaling must be one of {SCALINGS}, got {model.scaling!r}")


def check_model_settings(model: Any) -> None:
    """Refuse a bad setting now, not after annealing."""
    check_feature_settings(model)
    part(model, "annealer").check_settings()
    memory_budget(model.memory_gb)
    as_readout(readout := part(model, "readout")).check_settings()
    if is_classifier(readout) != is_classifier(model):
        raise ValueError(f"{readout!r} cannot be the readout of an {type(model).__name__}")


def check_refit(fitted: Any, settings: Any) -> None:
    """A model that was fitted before may know a reason not to measure its rows again."""
    if hasattr(fitted, "features_"):
        fitted.features_.annealer_.check_refit(settings.annealer)


def fit_encoder(model: Any, X: Array, y: Any) -> Encoder:
    check_feature_settings(model)
    encoder: Encoder = part(model, "encoder").for_shots(model.shots)
    with one_blas_thread():
        encoder = encoder.fitted(X, y)
    problems, count = encoder.problems(X[:2]), len(X[:2]) * encoder.problems_per_row
    if not isinstance(problems, Problems) or (len(problems), problems.graph) != (
        count,
        encoder.graph_,
    ):
        raise ValueError(
            f"for {len(X[:2])} row(s), {type(encoder).__name__}.problems must return {count} "
            "problem(s) on its graph_, from Problems.checked; or say how many in problems_per_row"
        )
    return encoder


def join_pipeline(model: Any, encoder: Encoder) -> Pipeline:
    """The model's annealer and observables behind a fitted encoder, if they can work together."""
    seed = int(check_random_state(model.random_state).randint(2**31 - 1, dtype=np.int64))
    shots = None if model.shots is None else int(model.shots)
    pipeline = Pipeline(
        encoder, part(model, "annealer"), model.observables, shots, model.scaling, seed
    )
    pipeline.annealer.check(encoder.graph_, pipeline.request)
    pipeline.annealer.follow(model.annealer)
    return pipeline


def trained_encoder(
    model: Any, X: Array, y: Any, weights: Array | None = None, groups: Array | None = None
) -> Encoder:
    """Fitted, and then trained or adapted if the model asks for that."""
    encoder = fit_encoder(model, X, y)
    if not learns_encoder(model):
        return encoder
    if not isinstance(model.training, Training | None):
        raise TypeError(f"training must be a Training or None, got {model.training!r}")
    if y is None and model.training is None:  # enough to count the problems
        return encoder
    if y is None:
        raise ValueError("this model trains its encoder, so it needs the labels y")
    pipeline, y = join_pipeline(model, encoder), np.asarray(y)
    if model.training is None:
        adapt(pipeline, X, y, is_classifier(model), weights, groups)
    else:
        loss = (cross_entropy if is_classifier(model) else squared_error)(y)
        train_encoder(model.training, pipeline, X, loss, weights, groups)
    return encoder


def learns_encoder(model: Any) -> bool:
    """Whether its problems depend on the labels, and on how they are annealed and read."""
    return hasattr(model, "training") and (
        model.training is not None or part(model, "encoder").adapts
    )


def plan_pipeline(
    model: Any, X: Array, y: Any = None, weights: Array | None = None, groups: Array | None = None
) -> Pipeline:
    """All of fitting that measures nothing."""
    pipeline = join_pipeline(model, trained_encoder(model, X, y, weights, groups))
    return replace(pipeline, annealer=pipeline.annealer.tightened_for(pipeline.job(X, "diagnosis")))


def seeded_readout(model: Any, seed: int) -> Any:
    """An unfitted readout. It takes this seed unless it has its own."""
    readout = part(model, "readout")
    if readout.get_params().get("random_state", 0) is None:
        readout.set_params(random_state=seed)
    return readout


def fit_readout(
    model: Any, pipeline: Pipeline, X: Array, y: Array, weights: Array | None, groups: Array | None
) -> Fit:
    """Anneal the training rows and learn from them."""
    readout = as_readout(estimator := seeded_readout(model, pipeline.seed))
    readout.check_size(len(X), pipeline.size)
    if pipeline.annealer.scheduler is not None and readout.learns_from_sums(len(X), pipeline.size):
        with connect(pipeline.annealer.scheduler) as cluster:
            return fit_on_workers(
                cluster, pipeline, estimator, X, y, estimator.lesson(X, y, weights, groups)
            )
    with open_store(len(X), pipeline.size, readout.memory_for_features(model.memory_gb)) as store:
        pipeline = pipeline.fitted(X, store)
        readout.fit_store(store, X, y, weights, groups)
        missed = np.sum([misses(estimator, store.read(x), y[x]) for x in store.slices()], axis=0)
        sampled = range(0, len(X), -(-len(X) // 500)) if pipeline.direct else [0]
        sample = np.vstack([store.read(slice(k, k + 1)) for k in sampled])
    share = linear_share(readout.scorer(), sample, pipeline.direct)
    return Fit(pipeline, estimator, score_of(estimator, y, missed), share)


def apply_readout(pipeline: Pipeline, estimator: Any, X: Array, *methods: str) -> list[Array]:
    """What each of the readout's named methods gives for these rows. No feature matrix is held."""
    readout = as_readout(estimator)
    chunks = pipeline.features(pipeline.job(X), readout.scorer())
    found = [[readout.from_scores(method, scores) for method in methods] for _, scores in chunks]
    return [np.concatenate(blocks) for blocks in zip(*found, strict=True)]


def score(model: Any, truth: Array, predicted: Array, weights: Any = None) -> float:
    """Accuracy or R²."""
    if is_classifier(model):
        return float(accuracy_score(truth, predicted, sample_weight=weights))
    return float(r2_score(truth, predicted, sample_weight=weights)) if len(truth) > 1 else np.nan
