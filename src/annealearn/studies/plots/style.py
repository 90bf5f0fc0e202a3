"""What all plots share: colours, panels, axes and saving."""

from __future__ import annotations

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from annealearn.storage.atomic import write_atomically
from annealearn.storage.replacing import PLOT_MARK
from annealearn.tables.text import printable

# Okabe and Ito's colours, which survive colour blindness.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
MARKERS = "osD^vP"
FORMATS = (".png", ".pdf", ".svg")


def check_plot_name(path: str | PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise ValueError(f"cannot write {path}: a plot's name must end in {', '.join(FORMATS)}")
    return suffix[1:]


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a figure atomically.

    Parameters
    ----------
    figure : Matplotlib figure
    path : ends in .png, .pdf or .svg

    Examples
    --------
    >>> save_figure(Figure(), "empty.png")
    """
    kind = check_plot_name(path)
    with write_atomically(path) as file:
        figure.savefig(file, format=kind, dpi=200, metadata={"Creator": PLOT_MARK})


class _Shown(Figure):
    """A notebook shows it, even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := BytesIO(), format="png")
        return picture.getvalue()


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.6, 3.6)
) -> tuple[Figure, list[Axes]]:
    figure = _Shown(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object) -> str:
    """Users' text, kept from being read as mathematics."""
    return printable(text)[:60].replace("$", r"\$")


def log_axis(axes: Axes, which: str = "x") -> None:
    """A logarithmic axis with plain numbers."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def band(axes: Axes, table: pd.DataFrame, x: str, y: str, scale: float = 1, **style: Any) -> None:
    """The mean of `y` at each `x`, shaded to one standard deviation over repeats."""
    found = table.groupby(x)[y].agg(["mean", "std"]).fillna(0) * scale
    style.setdefault("markersize", 4)
    (line,) = axes.plot(found.index, found["mean"], **style)
    low, high = found["mean"] - found["std"], found["mean"] + found["std"]
    axes.fill_between(found.index, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
