"""Short names for a model's nested settings, shared by sweeps and the command line."""

from pathlib import Path
from typing import Any, TypeVar

from sklearn.base import clone, is_classifier

from annealearn.features.patches import Patches
from annealearn.features.tiles import Tiles
from annealearn.ising.graph import Graph
from annealearn.ising.schedule import Schedule, schedule_or_linear
from annealearn.models import RidgeClassifierReadout, RidgeRegressorReadout, SoftmaxReadout
from annealearn.models.estimators import AnnealModel

Model = TypeVar("Model", bound=AnnealModel)

_OF_ANNEALER = (
    "time",
    "tol",
    "disorder",
    "realisations",
    "readout_error",
    "n_jobs",
    "scheduler",
    "device",
)
_OF_TILES = {
    "gamma": "gamma",
    "tiles": "n_tiles",
    "fields": "fields",
    "offset": "offset",
    "tails": "tails",
}


def configure(model: Model, **settings: Any) -> Model:
    """An unfitted copy of `model` with every part spelled out and these settings changed.

    Takes the names of `set_params`, and these short ones: time, schedule, energy_scale, tol,
    disorder, realisations, readout_error, n_jobs, scheduler, device, gamma, offset, fields, tails,
    tiles, qubits, graph, readout ("ridge" or "softmax") and epochs.
    """
    if {"qubits", "graph"} <= settings.keys():
        raise ValueError("qubits and graph both set the graph; give one of them")
    model = clone(model)
    if isinstance(settings.get("readout"), str):
        if settings["readout"] == "ridge":  # so that a grid can hold both readouts
            settings.pop("epochs", None)
        settings["readout"] = _named_readout(settings["readout"], model)
    for name in model.default_parts():
        if name in settings:
            setattr(model, name, settings.pop(name))
        setattr(model, name, model.part(name))
    # The scale multiplies whichever schedule the other settings leave.
    for name in sorted(settings, key=lambda name: name == "energy_scale"):
        _apply(model, name, settings[name])
    return model


def tiles_of(model: AnnealModel) -> Tiles:
    encoder: Any = model.encoder
    return encoder.tiles if isinstance(encoder, Patches) else encoder


def _apply(model: AnnealModel, name: str, value: Any) -> None:
    annealer: Any = model.annealer
    if name in _OF_ANNEALER:
        _set(annealer, name, value)
        if name == "n_jobs" and isinstance(model.readout, SoftmaxReadout):
            model.readout.n_jobs = value
    elif name in _OF_TILES:
        _set(tiles_of(model), _OF_TILES[name], value)
    elif name == "qubits":
        _set(tiles_of(model), "graph", Graph.chain(value))
    elif name == "graph":
        _set(tiles_of(model), name, named_graph(value) if isinstance(value, str) else value)
    elif name == "schedule":
        _set(annealer, name, named_schedule(value) if isinstance(value, str) else value)
    elif name == "energy_scale":
        schedule = schedule_or_linear(getattr(annealer, "schedule", None))
        _set(annealer, "schedule", schedule.scaled(value))
    elif name == "epochs":
        _set(model.readout, name, value)
    else:
        model.set_params(**{name: value})


def _set(part: Any, name: str, value: Any) -> None:
    if name not in part.get_params(deep=False):
        raise ValueError(f"{name} is not a setting of {type(part).__name__}")
    setattr(part, name, value)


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
