"""Built-in fast-anneal curves: our spline fits to the tables that D-Wave publishes.

`scripts/fit_device_curves.py` writes `device_curves.json`.
"""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from annealearn.aliases import Floats

Curves = tuple[Floats, Floats, Floats]


@cache
def _curves() -> dict[str, Any]:
    fits = json.loads(files(__package__).joinpath("device_curves.json").read_text("utf-8"))
    return dict(fits["chips"])


def chip_named_in(text: str) -> str | None:
    """The chip in the name of a solver, a schedule or one of D-Wave's files, without its version."""
    found = re.search(r"(?i)advantage(2?)_((?:system|research|prototype)\d+)", text)
    return found and f"Advantage{found[1]}_{found[2].lower()}"


def topology_of(chip: str) -> str:
    return "zephyr" if chip.startswith("Advantage2") else "pegasus"


def device_table(name: str) -> Curves:
    """s, A and B. The number after a name's dot counts recalibrations, and is ignored."""
    chip = re.sub(r"\.\d+$", "", str(name)).casefold()
    for known, curve in _curves().items():
        if known.casefold() == chip:
            return sample_curve(curve)
    raise ValueError(
        f"no built-in schedule for {name!r}; the chips are {', '.join(_curves())}. "
        "For another, pass D-Wave's file to Schedule.from_file"
    )


def sample_curve(curve: dict[str, list[float]]) -> Curves:
    """Tabulate the cubic splines through log A and log B at the curve's knots."""
    from scipy.interpolate import CubicSpline

    s = np.linspace(0, 1, 1001)
    A, B = (np.exp(CubicSpline(curve["s"], curve[column])(s)) for column in ("log_A", "log_B"))
    return s, A, B
