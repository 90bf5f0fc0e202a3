"""Fit the coefficients of `counterkicks.py`. It takes some minutes.

    python scripts/fit_counterkicks.py

They are fitted by least squares to the exact distributions of small problems, on several chips,
graphs, strengths, times and lengths of step at once. The planner checks the layers before each use,
so a poor fit could cost speed but not accuracy.
"""

import json
from copy import copy
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
from fit_linear_methods import least_squares

from annealearn import Graph, Schedule
from annealearn.engines.state_vector import counterkicks
from annealearn.engines.state_vector.planner import StateTrial, checked_timeline

TOL, ROWS = 1e-4, 8
CHIPS = [
    "Advantage_system4",
    "Advantage2_system1",
    "Advantage_system7.1",
    "Advantage_system6",
    "Advantage2_system2",
]
GRAPHS = [Graph.pegasus_cell()] * 3 + [Graph.chain(8)]
# Steps for each radian, and how much an error counts there.
DENSITIES = [(1.1, 1), (1.3, 2), (1.05, 1), (1.45, 2), (1.15, 1), (1.7, 2), (1.1, 1), (0.85, 0.15)]
START = {
    "floor": np.zeros(3),
    "shape": np.zeros(6),
    "ramp": np.array([0.6, 3.0]),
    "phase": np.zeros(9),
    "kick": np.zeros(9),
    "turn": np.zeros(6),
    "delay": np.zeros(14),
    "tilt": np.zeros(2),
    "opening": np.zeros((6, 2, 4)),
}


def unflattened(flat):
    parts = np.split(flat, np.cumsum([each.size for each in START.values()])[:-1])
    return {name: x.reshape(START[name].shape) for name, x in zip(START, parts, strict=True)}


class Case:
    """The planner's own probes for one anneal. Only those that have been hardest are fitted."""

    def __init__(self, strength, time, graph, chip, density):
        timeline = checked_timeline(graph, Schedule.device(chip), time, strength, TOL)
        self.trial = StateTrial(graph, True, strength, replace(timeline, smooth=True), np.float64)
        self.trial.timeline = replace(self.trial.timeline, tol=TOL / 100)
        self.trial.converge()
        self.rows = [np.empty(0, int)] * len(self.trial.probes)
        self.timeline, self.weight, self.clock = timeline, density[1], (None, None)
        self.steps, self.fitted = int(density[0] * timeline.radians), copy(self.trial)

    def angles(self, fit):
        # Most coefficients leave the steps where they are.
        if self.clock[0] != (key := fit["floor"].tobytes() + fit["shape"].tobytes()):
            self.clock = key, counterkicks.Counterkicks(self.timeline, fit)
        self.clock[1].fit = fit
        return self.clock[1].angles(self.steps)

    def choose_rows(self, fit):
        """Returns the error that the planner would expect, over `tol`."""
        trial, found = self.trial, self.trial.solve(self.angles(fit))
        errors = [abs(p - q).sum(axis=1) / 2 for p, q in zip(found, trial.converged, strict=True)]
        pairs = zip(self.rows, errors, strict=False)
        hardest = self.rows = [np.union1d(rows, each.argsort()[-ROWS:]) for rows, each in pairs]
        self.fitted.probes = [x.part(rows) for x, rows in zip(trial.probes, hardest, strict=True)]
        self.exact = [p[rows] for p, rows in zip(trial.converged, hardest, strict=True)]
        return trial.worst(errors) / TOL

    def residuals(self, fit):
        found = zip(
            self.fitted.solve(self.angles(fit)), self.exact, self.trial.margins, strict=True
        )
        parts = [
            ((p - q) * margin * (q + 0.1 / q.shape[1]) ** -0.5).ravel() for p, q, margin in found
        ]
        return self.weight * np.concatenate(parts)


def main():
    anneals = list(product([0.3, 0.7, 1.2, 2, 3, 4, 5], [5, 5, 16]))
    settings = zip(anneals, cycle(GRAPHS), cycle(CHIPS), cycle(DENSITIES))
    cases = [Case(*anneal, *rest) for anneal, *rest in settings]
    flat = start = np.concatenate([each.ravel() for each in START.values()])

    def residuals(flat):
        found = [case.residuals(unflattened(flat)) for case in cases]
        return np.concatenate([*found, 2e-5 * (flat - start)])  # which keeps the terms tame

    for iterations in (9, 9, 0):
        fit = unflattened(flat)
        print(*(f"{case.choose_rows(fit):.2f}" for case in cases), flush=True)
        flat = least_squares(residuals, flat, iterations)
    lines = ",\n".join(f'"{name}": {json.dumps(x.round(9).tolist())}' for name, x in fit.items())
    Path(counterkicks.__file__).with_suffix(".json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
