"""Short names for a model's nested settings, shared by sweeps and the command line."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from sklearn.base import clone, is_classifier

from annealearn.ising.bath import Bath
from annealearn.ising.graph import Graph
from annealearn.ising.schedule import Schedule, schedule_or_linear
from annealearn.models import RidgeClassifierReadout, RidgeRegressorReadout, SoftmaxReadout
from annealearn.models.defaults import default_parts, part
from annealearn.models.estimators import AnnealModel
from annealearn.training.descent import Training

Model = TypeVar("Model", bound=AnnealModel)

_OF_ANNEALER = (
    "time",
    "tol",
    "disorder",
    "realisations",
    "engine",
    "readout_error",
    "dephasing",
    "relaxation",
    "trajectories",
    "scheduler",
    "device",
)
_OF_BATH = {"temperature": "temperature", "bath_coupling": "coupling", "field_noise": "field_noise"}
_OF_ENCODER = ("gamma", "fields", "offset", "tails", "projection")


def configure(model: Model, **settings: Any) -> Model:
    """An unfitted copy of `model` with every part spelled out and these settings changed.

    Parameters
    ----------
    model : AnnealClassifier or AnnealRegressor
    **settings
        The names of `set_params`, and these short ones: time, schedule, energy_scale, tol,
        disorder, realisations, readout_error, dephasing, relaxation, trajectories, bath (also a
        chip's name), its temperature, bath_coupling and field_noise, engine, n_jobs, scheduler,
        device, gamma, offset, fields, tails, projection, tiles, qubits, graph, readout ("ridge" or
        "softmax"), its epochs, and training_epochs, where 0 leaves the encoder untrained.

    Returns
    -------
    A model of the same kind

    Examples
    --------
    >>> from annealearn import AnnealClassifier
    >>> model = configure(AnnealClassifier(), time=5, qubits=4)
    >>> model.annealer, model.encoder.graph
    (Simulator(time=5), Graph.chain(4))
    """
    if {"qubits", "graph"} <= settings.keys():
        raise ValueError("qubits and graph both set the graph; give one of them")
    model = clone(model)
    if isinstance(settings.get("readout"), str):
        if settings["readout"] == "ridge":  # so that a grid can hold both readouts
            settings.pop("epochs", None)
        settings["readout"] = _named_readout(settings["readout"], model)
    for name in {
        "training",
        "training_epochs",
    } & settings.keys():  # the default encoder depends on it
        _apply(model, name, settings.pop(name))
    for name in default_parts(model):
        if name in settings:
            setattr(model, name, settings.pop(name))
        setattr(model, name, part(model, name))
    # These change whichever schedule or bath the other settings leave.
    for name in sorted(settings, key=lambda name: name in ("energy_scale", *_OF_BATH)):
        _apply(model, name, settings[name])
    return model


def find_setting(part: Any, name: str) -> str | None:
    """The `set_params` name of a part's setting, or of the nearest such in a part within it."""
    found = [key for key in part.get_params() if key.rpartition("__")[2] == name]
    return min(found, key=lambda key: key.count("__"), default=None)


def setting(part: Any, name: str) -> Any:
    """Its value, or None if the part has no such setting."""
    return part.get_params().get(find_setting(part, name))


def _apply(model: AnnealModel, name: str, value: Any) -> None:
    if name == "n_jobs":  # for every part that has threads
        for each in (getattr(model, kind) for kind in ("annealer", "readout")):
            if name in each.get_params(deep=False):
                each.set_params(n_jobs=value)
    elif name in _OF_ANNEALER:
        _set(model.annealer, name, value)
    elif name in _OF_ENCODER:
        _set(model.encoder, name, value)
    elif name == "tiles":
        _set(model.encoder, "n_tiles", value)
    elif name == "qubits":
        _set(model.encoder, "graph", Graph.chain(value))
    elif name == "graph":
        _set(model.encoder, name, named_graph(value) if isinstance(value, str) else value)
    elif name == "schedule":
        _set(model.annealer, name, named_schedule(value) if isinstance(value, str) else value)
    elif name == "bath":
        _set(model.annealer, name, Bath.device(value) if isinstance(value, str) else value)
    elif name in _OF_BATH:
        if (bath := setting(model.annealer, "bath")) is None:
            raise ValueError(
                f"{name} is a setting of a bath; name one too, such as Advantage2_system1"
            )
        _set(model.annealer, "bath", replace(bath, **{_OF_BATH[name]: value}))
    elif name == "energy_scale":
        _set(
            model.annealer,
            "schedule",
            schedule_or_linear(setting(model.annealer, "schedule")).scaled(value),
        )
    elif name == "training_epochs":
        model.training = (
            clone(model.training or Training()).set_params(epochs=value) if value else None
        )
    elif name == "epochs":
        _set(model.readout, name, value)
    else:
        model.set_params(**{name: value})


def _set(part: Any, name: str, value: Any) -> None:
    if (key := find_setting(part, name)) is None:
        raise ValueError(f"{name} is not a setting of {type(part).__name__}")
    part.set_params(**{key: value})


def _named_readout(name: str, model: AnnealModel) -> Any:
    known: dict[str, type] = {"ridge": RidgeRegressorReadout}
    if is_classifier(model):
        known = {"ridge": RidgeClassifierReadout, "softmax": SoftmaxReadout}
    if name not in known:
        raise ValueError(
            f"readout must be {' or '.join(known)} for this task, got {name!r}. Other readouts "
            "work from Python, but a model file cannot store them"
        )
    return model.readout if type(model.readout) is known[name] else known[name]()


def named_graph(name: str) -> Graph:
    """ "pegasus-cell", or "chain-8", "ring-8" or "complete-8" with any number."""
    kind, _, size = name.partition("-")
    if name == "pegasus-cell":
        return Graph.pegasus_cell()
    if kind not in ("chain", "ring", "complete") or not size.isdecimal():
        raise ValueError(f"graph must be pegasus-cell, chain-N, ring-N or complete-N, got {name!r}")
    return getattr(Graph, kind)(int(size))


def named_schedule(name: str) -> Schedule:
    """ "linear", a chip's name, or the path of one of D-Wave's files."""
    if name == "linear":
        return Schedule.linear()
    is_path = Path(name).exists() or Path(name).suffix[1:].isalpha()
    return Schedule.from_file(name) if is_path else Schedule.device(name)
