"""Checks that the parts of a loaded model fit together, without annealing anything."""

from typing import Any

import numpy as np

from annealearn import checks
from annealearn.features.patches import Patches, image_dimensions
from annealearn.features.tiles import Tiles
from annealearn.models.estimators import AnnealModel
from annealearn.models.stages import check_feature_settings
from annealearn.models.table_model import TableModel, pipeline_of
from annealearn.models.transformer import AnnealFeatures
from annealearn.readouts.linear import LinearClassifier


def check_consistent(model: Any) -> None:
    if isinstance(model, TableModel):
        _require(
            isinstance(model.model_, AnnealModel) and type(model.model) is type(model.model_),
            "model",
        )
        check_consistent(model.model_)
        columns = model.columns_
        _require(
            sorted(columns.names_) == sorted([*columns.medians_, *columns.categories_]), "columns"
        )
        checks.finite_array("medians", list(columns.medians_.values()))
        width = len(columns.medians_) + len(columns.marked_)
        width += sum(
            len([name.strip() for name in known]) for known in columns.categories_.values()
        )
        _require(width == model.model_.n_features_in_, "columns")
    elif isinstance(model, AnnealFeatures):
        _check_features(model)
    else:
        _check_features(model.features_)
        _require(model.n_features_in_ == model.features_.n_features_in_, "columns")
        readout, outputs = model.readout_, len(model.readout_.intercept_)
        _floats("coefficients", readout.coef_, outputs, model.features_.n_features_out_)
        _floats("intercepts", readout.intercept_, outputs)
        float(model.training_score_)
        if isinstance(readout, LinearClassifier):
            _require(readout.classes_.shape == model.classes_.shape == (outputs,), "classes")
        readout.from_scores("predict", np.zeros((1, outputs)))


def _check_features(features: AnnealFeatures) -> None:
    check_feature_settings(features)
    checks.whole("seed", features.seed_, least=0, most=2**31)
    encoder: Any = features.encoder_
    columns = checks.whole("columns", features.n_features_in_)
    if isinstance(encoder, Patches):
        _require(np.prod(image_dimensions(encoder.shape), dtype=float) == columns, "image shape")
        checks.positive("variance", encoder.variance_)
        encoder, columns = encoder.tiles_, encoder.window.pixels.shape[1]
    _require(isinstance(encoder, Tiles), "encoder")
    graph = encoder.graph_
    n_terms = checks.whole("n_tiles", encoder.problems_per_row) * (
        graph.n_edges + graph.n_qubits * bool(encoder.fields)
    )
    checks.number("gamma", encoder.gamma_)
    _floats("means", encoder.mean_, columns)
    _floats("projections", encoder.weights_, columns, n_terms)
    _floats("offsets", encoder.offsets_, n_terms)
    if encoder.biases_ is not None:
        _floats("biases", encoder.biases_, n_terms)
    if encoder.strengths_ is not None:
        _floats("strengths", encoder.strengths_, encoder.problems_per_row)
    if encoder.adapted_ is not None:
        _require(encoder.adapted_.direct.size in (0, columns), "columns")
        _floats("importances", encoder.adapted_.importances, columns)
        _floats("gains", encoder.gain_, columns)
        if encoder.reach_ is not None:
            _floats("bounds", encoder.reach_, 2, columns)
    if encoder.bounds_ is not None:
        _floats("bounds", encoder.bounds_, 2, columns)
    if encoder.tail_widths_ is not None:
        _floats("tails", encoder.tail_widths_, columns)
    if (keys := features.training_keys_) is not None:
        _require(keys.dtype == np.uint64 and keys.ndim == 1, "training keys")
    features.annealer_.check_settings()
    _require(pipeline_of(features).size == features.n_features_out_, "feature count")
    if features.scaling is not None:
        scaler: Any = features.scaler_
        checks.number("limit", scaler.limit)
        _floats("scaler", scaler.mean, features.n_features_out_)
        _floats("scaler", scaler.gain, features.n_features_out_)


def _floats(what: str, array: Any, *shape: int) -> None:
    is_right = array.dtype in (np.float32, np.float64) and array.shape == shape
    _require(is_right and np.isfinite(array).all(), what)


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its parts disagree ({what})")
