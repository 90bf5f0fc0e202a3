"""Plots of a schedule, a graph and a distribution."""

from __future__ import annotations

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from sklearn.manifold import smacof

from annealearn import checks
from annealearn.aliases import Floats
from annealearn.ising.graph import Graph
from annealearn.ising.schedule import Schedule
from annealearn.measures.ratio import as_frequencies
from annealearn.studies.plots.style import COLOURS, literal, panels

_MOST_QUBITS_NUMBERED, _MOST_QUBITS_RELAXED, _MOST_BARS = 40, 300, 32


def plot_schedule(schedule: Schedule) -> Figure:
    """The driver's and the problem's weights over an anneal: A and B in GHz, or a and b.

    Parameters
    ----------
    schedule : Schedule

    Returns
    -------
    Matplotlib figure

    Examples
    --------
    >>> plot_schedule(Schedule.device("Advantage2_system1")).axes[0].get_ylabel()
    'Energy (GHz)'
    """
    figure, (axes,) = panels()
    unit, names = (np.pi, "AB") if schedule.time_unit else (1, "ab")
    axes.plot(schedule.s, schedule.a / unit, color=COLOURS[0], label=f"{names[0]}, the driver")
    axes.plot(
        schedule.s, schedule.b / unit, "--", color=COLOURS[1], label=f"{names[1]}, the problem"
    )
    ylabel = "Energy (GHz)" if schedule.time_unit else "Weight (no unit)"
    axes.set(xlabel="Share of the anneal, t / T", ylabel=ylabel, title=literal(schedule.name))
    axes.legend(frameon=False)
    return figure


def plot_graph(graph: Graph, couplings: ArrayLike | None = None) -> Figure:
    """Qubits and couplers, laid out so that distances follow those in the graph.

    Parameters
    ----------
    graph : Graph
    couplings : (edges,), optional
        One problem's, which colour the edges.

    Returns
    -------
    Matplotlib figure

    Examples
    --------
    >>> len(plot_graph(Graph.ring(4), [1, -1, 0.5, 0]).axes[0].texts)
    4
    """
    figure, (axes,) = panels()
    places, is_numbered = _places(graph), graph.n_qubits <= _MOST_QUBITS_NUMBERED
    edges = LineCollection(list(places[graph.ends]), linewidths=2 if is_numbered else 0.4)
    if couplings is None:
        edges.set_color(COLOURS[0])
    else:
        if (values := checks.finite_array("couplings", couplings)).shape != (graph.n_edges,):
            raise ValueError(f"couplings must have shape ({graph.n_edges},), got {values.shape}")
        edges.set(array=values, cmap="coolwarm", norm=CenteredNorm())
        figure.colorbar(edges, ax=axes, label="Coupling J", shrink=0.8)
    axes.add_collection(edges)
    size = min(400, 4000 / graph.n_qubits)
    axes.scatter(
        places[:, 0],
        places[:, 1],
        size,
        "white",
        edgecolors="black",
        linewidths=size**0.5 / 20,
        zorder=3,
    )
    for qubit, (x, y) in enumerate(places if is_numbered else ()):
        axes.text(x, y, str(qubit), ha="center", va="center_baseline", fontsize=size**0.5 / 1.8)
    axes.margins(0.1)
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()
    return figure


def plot_distribution(probabilities: ArrayLike) -> Figure:
    """A bar for each outcome, or for the 32 likeliest.

    Parameters
    ----------
    probabilities : (2**qubits,)
        One row of probabilities or counts.

    Returns
    -------
    Matplotlib figure

    Examples
    --------
    >>> [label.get_text() for label in plot_distribution([0.4, 0.1, 0.1, 0.4]).axes[0].get_xticklabels()]
    ['00', '01', '10', '11']
    """
    p = as_frequencies(probabilities)[0].squeeze()
    if p.ndim != 1 or p.size.bit_count() != 1:
        raise ValueError(f"probabilities must be one row of 2**qubits numbers, got shape {p.shape}")
    shown = np.arange(p.size) if p.size <= _MOST_BARS else (-p).argsort(kind="stable")[:_MOST_BARS]
    figure, (axes,) = panels(size=(max(4.6, 1 + 0.19 * shown.size), 3.6))
    axes.bar([f"{x:0{p.size.bit_length() - 1}b}" for x in shown], p[shown], color=COLOURS[0])
    axes.tick_params("x", labelrotation=90 * (p.size > 8), labelfontfamily="monospace")
    which = (
        "Outcome"
        if shown.size == p.size
        else f"The {shown.size} likeliest outcomes, {p[shown].sum():.0%} in all"
    )
    axes.set(xlabel=f"{which} (qubit 0 first; 0 is spin +1)", ylabel="Probability")
    return figure


def _places(graph: Graph) -> Floats:
    """Multidimensional scaling of the path lengths, from a sample of the qubits if they are many."""
    n, random = graph.n_qubits, np.random.default_rng(0)
    pivots = np.arange(n) if n <= _MOST_QUBITS_RELAXED else random.permutation(n)[:50]
    distances = shortest_path(
        coo_array((np.ones(graph.n_edges), graph.ends.T), (n, n)), directed=False, indices=pivots
    )
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() + 1
    squares = distances.T**2 - (distances**2).mean(axis=1)
    axes, sizes, _ = np.linalg.svd(
        squares - squares.mean(axis=1, keepdims=True), full_matrices=False
    )
    places = np.pad(axes[:, :2] * sizes[:2] ** 0.5, [(0, 0), (0, int(n == 1))])
    if not 2 < n <= _MOST_QUBITS_RELAXED:
        return np.asarray(places)
    return np.asarray(
        smacof(distances, init=places + 1e-3 * random.normal(size=(n, 2)), n_init=1, eps=1e-9)[0]
    )
