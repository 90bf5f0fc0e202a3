"""Fit the splitting methods for whole linear anneals. Each family takes 10 to 30 minutes.

    python scripts/fit_linear_methods.py 1e-4

Each method starts as a general one with the same number of layers. All its angles are then
fitted, by least squares, to the exact distributions of small problems of many graphs, strengths
and times. The times are raised for as long as the worst error stays under a third of
the tolerance; the longest methods may miss that at the first try, and are kept. The planner checks
a method before each use, so a poor fit could cost speed but not accuracy.
"""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np

from annealearn import Graph, Schedule
from annealearn.engines.state_vector import kernel, methods
from annealearn.engines.state_vector.layout import make_layout
from annealearn.engines.state_vector.probes import unit_probes
from annealearn.engines.state_vector.steps import Timeline

LAYERS = {
    1e-4: [*range(4, 30, 2), 32, 36, 40, 44, 48, 54, 60, 66, 72, 80],
    1e-6: [*range(10, 100, 10), 100, 120],
    1e-8: [*range(10, 100, 10), 100, 120, 140, 160],
}
DENSE = Graph([*product(range(3), range(3, 6)), (0, 1), (3, 4)])
GRAPHS = [
    (Graph.chain(6), False),
    (DENSE, True),
    (Graph.complete(5), False),
    (Graph.ring(6), True),
]
# Omelyan, Mryglod and Folk, Comput. Phys. Commun. 146, 188 (2002): four stages.
SHORT_STEP = methods.palindromic(4, [0.1786178958448091, 0.7123418310626054, -0.0662645826698185])
UNIT = Timeline(Schedule.linear(), 1.0, 1.0, 0.0)


def uniform(method, steps):
    return method.angles(UNIT.moments(np.linspace(0, 1, steps + 1)))


def fourth_order(layers):
    """Six-stage steps, then as many four-stage ones as it takes to reach this many layers."""
    short = next(k for k in range(3) if (layers - 4 * k) % 6 == 0)
    steps = [methods.FOURTH_ORDER] * ((layers - 4 * short) // 6) + [SHORT_STEP] * short
    edges = np.cumsum([0] + [len(step.rotation) ** 1.5 for step in steps])
    moments = UNIT.moments(edges / edges[-1])
    pieces, carried = [], 0
    for k, step in enumerate(steps):
        pieces.append(step.angles(moments[:, k : k + 1]))
        pieces[-1][0, 0] += carried
        carried = step.phase[-1] @ moments[0, k]
    return np.concatenate(pieces)


class Case:
    """Eight problems of one strength. Calls the kernel directly: a fit makes millions of calls."""

    def __init__(self, graph, mirrored, strength, seed):
        self.terms = strength * unit_probes(graph, mirrored, 1, seed).terms[:8]
        self.layout = make_layout(graph, mirrored, np.float64)
        self.work = kernel.make_workspace(self.layout)
        self.rows, self.outcomes = np.arange(8), 2**graph.n_qubits

    def solve(self, angles):
        layers = np.ones((len(angles), 3))
        layers[:, 0], layers[:, 1] = angles[:, 0] / (-2 * np.pi), np.tan(angles[:, 1])
        out = np.empty((8, self.outcomes))
        kernel.evolve(self.layout, self.terms, self.rows, out, self.work, layers, kernel.ALL, 0, 1)
        return out

    def set_time(self, time):
        self.time = time
        self.exact = self.solve(time * uniform(methods.SIXTH_ORDER, int(20 * time) + 12))
        self.weights = (self.exact * self.outcomes + 0.1) ** -0.5 * self.outcomes**0.5

    def error(self, method):
        return abs(self.solve(self.time * method) - self.exact).sum(axis=1).max() / 2

    def residuals(self, flat):
        found = self.solve(self.time * flat.reshape(-1, 2))
        return ((found - self.exact) * self.weights).ravel()

    def reach(self, method, target):
        """The longest time at which a method meets the target."""
        self.set_time(0.005)
        while self.error(method) < target:
            self.set_time(self.time * 1.1)
        return self.time * (target / self.error(method)) ** 0.2


def least_squares(residuals, x, iterations=25):
    """Levenberg's method with geodesic acceleration, which follows these narrow curved valleys."""
    r, damping = residuals(x), 1e-6
    for _ in range(iterations):
        jacobian = np.array([(residuals(x + 1e-7 * e) - r) / 1e-7 for e in np.eye(x.size)])
        normal = jacobian @ jacobian.T
        for _ in range(12):
            damped = normal + damping * normal.diagonal().mean() * np.eye(x.size)
            step = -np.linalg.solve(damped, jacobian @ r)
            curvature = 20 * ((residuals(x + 0.1 * step) - r) / 0.1 - step @ jacobian)
            step -= np.linalg.solve(damped, jacobian @ curvature) / 2
            if (tried := residuals(x + step)) @ tried < r @ r:
                x, r, damping = x + step, tried, damping / 5
                break
            damping *= 4
    return x


def fit(layers, tol):
    target, general = 0.3 * tol, methods.FOURTH_ORDER if tol > 1e-5 else methods.SIXTH_ORDER
    rng = np.random.default_rng(layers)
    cases = [
        Case(*family, strength * rng.uniform(0.85, 1.15), seed=int(rng.integers(1, 2**31)))
        for strength, family in product([0.6, 1.2, 2, 2.8, 4, 7], GRAPHS * 2)
    ]
    shares = np.where(np.arange(len(cases)) % 8 < 4, 1, rng.uniform(0.3, 1, len(cases)))
    whole = uniform(general, -(-layers // len(general.rotation)))
    times = shares * [case.reach(whole, target) for case in cases] * (layers / len(whole)) ** 1.3
    best, gain = whole if len(whole) == layers else fourth_order(layers), 1.5
    while True:
        for case, time in zip(cases, gain * times, strict=True):
            case.set_time(time)
        flat = least_squares(
            lambda x: np.concatenate([c.residuals(x) for c in cases]), best.ravel()
        )
        error = max(case.error(flat.reshape(-1, 2)) for case in cases)
        if error > target and gain > 1.5:
            return best
        print(f"{layers} layers: {gain:.2f} times the reach, error {error:.1e}", flush=True)
        best, gain = flat.reshape(-1, 2), gain * np.clip((target / error) ** 0.12, 1.06, 1.4)


if __name__ == "__main__":
    tol = float(sys.argv[1])
    lines = ",\n".join(json.dumps(fit(layers, tol).round(13).tolist()) for layers in LAYERS[tol])
    folder = Path(methods.__file__).with_name("linear_methods")
    (folder / f"{tol:.0e}.json").write_text(f"[\n{lines}\n]\n")
