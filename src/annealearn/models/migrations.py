"""Brings a stored model up to the present format, with the behaviour that it was saved with."""

from collections.abc import Callable
from typing import Any

Part = dict[str, Any]


def _from_1(part: Part) -> None:
    """Format 1 clipped tails, shared draws between equal rows, and left the solver to the record."""
    settings, fitted = part["settings"], part.get("fitted", {})
    if part["type"] == "Columns":
        part["type"] = "ColumnEncoder"
    if part["type"] == "TableModel":
        names = settings["keep"] = fitted["columns_"]["fitted"]["names_"]
        fitted["feature_names_in_"], fitted["n_features_in_"] = {"objects": names}, len(names)
    if part["type"] == "Tiles":
        settings["tails"] = "clip"
        if fitted:
            fitted["tail_widths_"] = fitted["biases_"] = None
    if part["type"] in ("AnnealClassifier", "AnnealRegressor"):
        settings["encoder"] = settings["encoder"] or {
            "type": "Tiles",
            "settings": {"tails": "clip"},
        }
        if fitted:
            fitted["linear_share_"] = 0.0
    if part["type"] == "AnnealFeatures":
        fitted["training_keys_"] = None
        if fitted["annealer_"]["type"] == "DWaveAnnealer":
            fitted["annealer_"]["fitted"]["solver_"] = None


_STEPS: dict[int, Callable[[Part], None]] = {1: _from_1}


def migrated(value: Any, version: int) -> Any:
    """In place."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            migrated(item, version)
    if isinstance(value, dict) and {"type", "settings"} <= value.keys():
        for step in (step for start, step in _STEPS.items() if start >= version):
            step(value)
    return value
