"""What a data set or a fitted model is, as plain values."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from annealearn.datasets.dataset import Dataset
from annealearn.models.table_model import TableModel, core_of, named_importances, pipeline_of


def describe_data(data: Dataset) -> dict[str, Any]:
    found: dict[str, Any] = {
        "data": data.name,
        "rows": len(data.y) + (0 if data.y_test is None else len(data.y_test)),
        "target": data.target,
        "task": data.task,
        "n_columns": data.X.shape[1],
        "rows_without_label": data.unlabelled_rows,
        "left_out": data.left_out,
    }
    if hasattr(data.X, "columns"):
        found["columns"] = list(data.X.columns)
        found["categories"] = [name for name, kind in data.X.dtypes.items() if kind.kind == "O"]
        found["empty_cells"] = int(data.X.isna().sum().sum())
    if data.task == "classification":
        found["classes"] = np.unique(data.y).tolist()
    return found


def describe_model(model: Any) -> dict[str, Any]:
    core, pipeline = core_of(model), pipeline_of(model)
    encoder, annealer = pipeline.encoder, pipeline.annealer
    found: dict[str, Any] = {"model": type(core).__name__}
    if isinstance(model, TableModel):
        found |= {"target": model.target, "columns": model.columns_.names_}
        found["categories"] = model.columns_.categories_
    else:
        names = getattr(model, "feature_names_in_", None)
        found["columns"] = model.n_features_in_ if names is None else names.tolist()
    if is_classifier(core):
        found["classes"] = core.classes_.tolist()
    found |= {
        "encoder": _one_line(encoder),
        "graph": repr(encoder.graph_),
        "anneals_per_row": encoder.problems_per_row * len(annealer.times()),
        "annealer": _one_line(annealer),
        "shots": pipeline.shots,
        "observables": pipeline.wanted,
        "features": pipeline.size,
    }
    if hasattr(encoder, "losses_"):
        found["encoder_trained_for_epochs"] = int(encoder.losses_[:, 1].argmin())
    if encoder.adapted_ is not None and hasattr(core, "readout_"):
        found |= {"linear_share": core.linear_share_, "importances": named_importances(model)}
    found |= annealer.describe()
    if hasattr(core, "readout_"):
        found |= {"readout": _one_line(core.readout_), "training_score": core.training_score_}
    return found


def _one_line(part: object) -> str:
    return " ".join(repr(part).split())
