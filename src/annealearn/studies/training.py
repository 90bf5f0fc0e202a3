"""Training one model on one data set, beside linear models."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone

from annealearn.aliases import Array
from annealearn.datasets.dataset import Dataset
from annealearn.features.frozen import Frozen
from annealearn.ising.requests import MOST_QUBITS_LISTED, Refusal
from annealearn.measures.participation import participation
from annealearn.models.estimators import AnnealModel
from annealearn.models.predicting import warn_of_unseen
from annealearn.models.stages import learns_encoder, seeded_readout, trained_encoder
from annealearn.models.table_model import TableModel, named_importances, pipeline_of
from annealearn.studies.baselines import linear_on_components, tuned_linear
from annealearn.studies.data import numeric
from annealearn.studies.scores import Scores, guess_scores, predict_and_score
from annealearn.tables.text import listed

logger = logging.getLogger("annealearn")

_NUMBERS_FOR_PARTICIPATION = 2**25


@dataclass(frozen=True, eq=False)
class TrainingReport:
    """A fitted model, its test predictions, and the figures that `annealearn train` prints."""

    model: AnnealModel | TableModel
    y_test: Array
    predictions: Array
    summary: dict[str, Any]


def train(
    model: AnnealModel,
    data: Dataset,
    seed: int = 0,
    test_size: float = 0.25,
    baselines: bool = True,
) -> TrainingReport:
    start = perf_counter()
    parts = data.parts(seed, test_size)
    X_train, X_test, y_train, y_test = split = parts.arrays
    is_table = hasattr(X_train, "iloc")
    fitted = (TableModel(model, data.target, [*X_train.columns]) if is_table else clone(model)).fit(
        X_train, y_train, groups=parts.groups
    )
    core: AnnealModel = fitted.model_ if is_table else fitted
    name = "accuracy" if data.task == "classification" else "r2"
    predictions, own = y_test, Scores()
    if len(y_test):
        rows = fitted._rows(X_test)
        predictions, own = predict_and_score(pipeline_of(fitted), core.readout_, rows, y_test)
    if is_table:
        warn_of_unseen(fitted.columns_.unseen(X_test))
    if name == "accuracy" and (unknown := np.setdiff1d(y_test, y_train)).size:
        logger.warning(
            f"The test rows have classes that training lacks: {listed(unknown.tolist())}."
        )
    is_scored = len(y_test) > (name == "r2")
    summary = {
        "task": data.task,
        "train_rows": len(y_train),
        "test_rows": len(y_test),
        "held_out": parts.how,
        "features": core.features_.n_features_out_,
        f"train_{name}": core.training_score_,
        f"test_{name}": None,
        "model_seconds": perf_counter() - start,
    }
    if is_scored:
        summary |= {f"test_{key}": score for key, score in own.items()}
        summary |= {
            f"guess_test_{k}": x for k, x in guess_scores(data.task, y_train, y_test).items()
        }
    encoder = core.features_.encoder_
    summary |= _participation(fitted, X_train)
    if encoder.adapted_ is not None:
        summary |= {"linear_share": core.linear_share_, "importances": named_importances(fitted)}
    if baselines and is_scored:
        split, readout = numeric(split), seeded_readout(core, core.features_.seed_)
        found = {
            "linear": linear_on_components(encoder, readout, split),
            "tuned_linear": tuned_linear(data.task, split, parts.groups),
        }
        for baseline, scores in found.items():
            summary |= {f"{baseline}_{part}_{name}": x for part, x in (scores or {}).items()}
    return TrainingReport(fitted, y_test, predictions, summary)


def _participation(model: Any, X: Any) -> dict[str, Any]:
    """From a sample of the rows. A large graph has too many outcomes for any figure but the logarithm."""
    pipeline, ratios = pipeline_of(model), None
    qubits, annealer = pipeline.encoder.graph_.n_qubits, pipeline.annealer
    wanted = max(_NUMBERS_FOR_PARTICIPATION // (pipeline.encoder.problems_per_row << qubits), 1)
    if annealer.is_slow:
        wanted = min(wanted, len(X) // 20 + 1)
    with suppress(MemoryError, Refusal):  # on a large graph, unless it is a chain without noise
        ratios = participation(model, X[:: -(-len(X) // wanted)])
    if qubits > MOST_QUBITS_LISTED:
        is_known = ratios is not None and np.isfinite(ratios.log_per_qubit)
        return {"log_participation_per_qubit": ratios and ratios.log_per_qubit} if is_known else {}
    mean = ratios.mean if ratios and np.isfinite(ratios.mean) else None
    return {"mean_participation_ratio": mean, "outcomes": 2**qubits}


def with_encoder_trained(
    model: AnnealModel, data: Dataset, seed: int, test_size: float
) -> AnnealModel:
    """In place: the encoder learns now and is frozen, so that any annealer can take over."""
    if not learns_encoder(model):
        return model
    parts = data.parts(seed, test_size)
    X, _, y, _ = numeric(parts.arrays, needs_test=False)
    encoder = trained_encoder(model, X, y, groups=parts.groups)
    return model.set_params(encoder=Frozen(encoder), training=None)
