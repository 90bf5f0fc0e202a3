"""Saving and loading fitted models. `docs/formats.md` describes the format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from annealearn import __version__
from annealearn.aliases import Array
from annealearn.annealers.dwave.annealer import DWaveAnnealer
from annealearn.annealers.measured import MeasuredAnnealer
from annealearn.annealers.simulator import Simulator
from annealearn.features.adaptable import Adapted
from annealearn.features.columns import ColumnEncoder
from annealearn.features.frozen import Frozen
from annealearn.features.patches import Patches
from annealearn.features.scaler import Scaler
from annealearn.features.tiles import Tiles
from annealearn.ising.bath import Bath
from annealearn.ising.graph import Graph
from annealearn.ising.schedule import Schedule
from annealearn.models import RidgeClassifierReadout, RidgeRegressorReadout, SoftmaxReadout
from annealearn.models.consistency import check_consistent
from annealearn.models.estimators import AnnealClassifier, AnnealRegressor
from annealearn.models.migrations import migrated
from annealearn.models.table_model import TableModel, core_of
from annealearn.models.transformer import AnnealFeatures
from annealearn.storage.archive import Archive, write_archive
from annealearn.storage.replacing import MODEL, check_replaceable
from annealearn.training.descent import Training

FORMAT, VERSION = "annealearn model", 2

# These names are the file format. A change needs a new VERSION, and a step in `migrations`.
_INPUT = "n_features_in_ feature_names_in_"
_LINEAR = f"{_INPUT} coef_ intercept_"
_MODEL = f"{_INPUT} features_ readout_ training_score_ linear_share_"
_FITTED: dict[type, str] = {
    Simulator: "",
    DWaveAnnealer: "solver_",
    MeasuredAnnealer: "training_ids_",
    Tiles: "graph_ gamma_ bounds_ tail_widths_ mean_ weights_ biases_ offsets_ losses_ "
    "strengths_ gain_ reach_ adapted_",
    Patches: "variance_ tiles_ losses_",
    Frozen: "",
    Training: "",
    ColumnEncoder: "names_ medians_ marked_ categories_",
    SoftmaxReadout: f"{_LINEAR} classes_",
    RidgeClassifierReadout: f"{_LINEAR} classes_ alpha_",
    RidgeRegressorReadout: f"{_LINEAR} alpha_ flat_output_",
    AnnealFeatures: f"{_INPUT} seed_ encoder_ annealer_ n_features_out_ scaler_ training_keys_",
    AnnealClassifier: f"{_MODEL} classes_",
    AnnealRegressor: _MODEL,
    TableModel: f"{_INPUT} columns_ model_",
}
_VALUES: dict[type, str] = {
    Graph: "edges n_qubits",
    Schedule: "s a b time_unit name",
    Bath: "temperature coupling field_noise effective_share",
    Scaler: "mean gain limit",
    Adapted: "emphasis direct importances",
}
# A file must not be able to spend its reader's QPU time, or choose their account or machines.
_NEVER_STORED = {"budget", "profile", "config_file", "scheduler", "device", "measurements"}
_TYPES = {kind.__name__: kind for kind in (*_FITTED, *_VALUES)}
_MODELS = (AnnealClassifier, AnnealRegressor, AnnealFeatures, TableModel)


def save(model: BaseEstimator, path: str | PathLike[str], force: bool = False) -> None:
    """Write a fitted model to one file of arrays and JSON, atomically.

    Parameters
    ----------
    model : fitted AnnealClassifier, AnnealRegressor, AnnealFeatures or TableModel
        Its parts must be built-in ones.
    path
    force : bool
        An earlier model is replaced, but any other file only with this, and a QPU record never.

    Examples
    --------
    >>> save(AnnealClassifier().fit([[0], [1], [4], [5]], [0, 0, 1, 1]), "small.model")
    """
    check_storable(model)
    check_is_fitted(model)
    check_replaceable(path, MODEL, force)
    arrays: dict[str, Array] = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    if qpus := _annealers_with("record", model):
        with suppress(ValueError):  # on another drive
            header["record"] = Path(
                os.path.relpath(qpus[0].record, Path(path).absolute().parent)
            ).as_posix()
    write_archive(Path(path), header | {"model": _encode(model, arrays)}, arrays)


def check_storable(model: BaseEstimator) -> None:
    """Works on an unfitted model too, so that it can be refused before training."""
    if type(model) not in _MODELS:
        raise _unstorable(model)
    _encode(model.get_params(deep=False), {})


def load(
    path: str | PathLike[str],
    budget: float | None = None,
    *,
    record: str | PathLike[str] | None = None,
    config_file: str | PathLike[str] | None = None,
    measured: str | PathLike[str] | Mapping[str, Any] | None = None,
) -> Any:
    """Read a model that `save` or `annealearn train --out` wrote. No code in the file is run.

    Parameters
    ----------
    path
    budget, config_file : optional
        A QPU model is stored without these, and needs a budget to measure new rows.
    record : optional
        Where a QPU model's record is, if that has moved without it.
    measured : optional
        For a model with a `MeasuredAnnealer`: measurements of the rows to predict.

    Returns
    -------
    The fitted model

    Examples
    --------
    >>> save(AnnealClassifier().fit([[0], [1], [4], [5]], [0, 0, 1, 1]), "small.model")
    >>> load("small.model").predict([[0.5], [4.5]])
    array([0, 1])
    """
    model = _read(path)
    given = {
        "budget": budget,
        "record": record,
        "config_file": config_file,
        "measurements": measured,
    }
    for name, value in ((name, value) for name, value in given.items() if value is not None):
        if not (annealers := _annealers_with(name, model)):
            raise ValueError(f"the annealer of {path} takes no {name}")
        for annealer in annealers:
            setattr(annealer, name, value)
    if budget is not None:
        model._pipeline()  # from here on, a change of budget is a change from this one
    return model


def _annealers_with(setting: str, model: Any) -> list[Any]:
    """The fitted one, and then the settings that it came from."""
    features = getattr(core_of(model), "features_", model)
    owners = features, core_of(model), getattr(model, "model", model)
    found = [features.annealer_, *(owner.annealer for owner in owners)]
    return [annealer for annealer in found if hasattr(annealer, setting)]


def _find_record(model: Any, folder: Path, relative: str | None) -> None:
    """Where it lay as seen from the model, else where it was, else beside the model."""
    for annealer in _annealers_with("record", model):
        stored = Path(annealer.record)
        places = [folder / (relative or stored), stored, folder / stored.name]
        annealer.record = os.path.abspath(next((x for x in places if x.is_file()), stored))


def _read(path: str | PathLike[str]) -> Any:
    file = Path(path)
    file.open("rb").close()  # a missing or forbidden file is not a damaged one
    try:
        archive = Archive(file)
        if archive.document["format"] != FORMAT:
            raise ValueError("it is of another format")
        if (version := archive.document["version"]) <= VERSION:
            archive.verify()
            model = _decode(migrated(archive.document["model"], version), archive)
            if not isinstance(model, _MODELS):
                raise ValueError("it holds no model")
            check_consistent(model)
            _find_record(model, file.parent, archive.document.get("record"))
            return model
    except Exception as error:  # whatever a damaged file makes zipfile, json or a part raise
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise ValueError(f"{path} is not an annealearn model, or is damaged: {reason}") from None
    raise ValueError(
        f"{path} is in model format version {version}, newer than this annealearn reads "
        f"({VERSION}); upgrade annealearn"
    )


def _unstorable(value: object) -> ValueError:
    return ValueError(
        f"a model file cannot store a {type(value).__name__}. Use annealearn's own estimators "
        "with built-in parts and readouts, or keep this one with pickle or joblib.dump"
    )


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    def each(owner: object, names: str) -> dict[str, Any]:
        present = (name for name in names.split() if hasattr(owner, name))
        return {name: _encode(getattr(owner, name), arrays) for name in present}

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.random.RandomState):  # the seed drawn from it is stored
        return None
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PathLike):
        return str(value)
    if isinstance(value, list | range):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"pairs": [_encode([key, item], arrays) for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        arrays[name := f"{len(arrays)}.npy"] = value
        return {"array": name}
    kind = type(value)
    if kind in _VALUES:
        return {"type": kind.__name__, "settings": each(value, _VALUES[kind])}
    if kind not in _FITTED:
        raise _unstorable(value)
    settings = each(
        value, " ".join(n for n in value.get_params(deep=False) if n not in _NEVER_STORED)
    )
    return {"type": kind.__name__, "settings": settings, "fitted": each(value, _FITTED[kind])}


def _decode(value: Any, archive: Archive) -> Any:
    def each(encoded: dict[str, Any]) -> dict[str, Any]:
        return {name: _decode(item, archive) for name, item in encoded.items()}

    match value:
        case list():
            return [_decode(item, archive) for item in value]
        case {"tuple": list(items)}:
            return tuple(_decode(items, archive))
        case {"pairs": list(items)}:
            return dict(_decode(items, archive))
        case {"objects": list(items)}:
            return np.array(_decode(items, archive), object)
        case {"array": str(name)}:
            return archive.array(name)
        case {"type": str(name), "settings": dict(settings)}:
            if _NEVER_STORED & settings.keys():
                raise ValueError(f"{name} has a setting that is never stored")
            part = _TYPES[name](**each(settings))
            for attribute, item in each(value.get("fitted", {})).items():
                if attribute not in _FITTED[type(part)].split():
                    raise ValueError(f"{name} has no {attribute}")
                setattr(part, attribute, item)
            return part
        case dict():
            raise ValueError("it has an entry of no known kind")
    return value
