"""A slow and obvious solver, and random anneals to try against it. Shares no simulator code."""

from itertools import combinations, pairwise

import numpy as np
import scipy.sparse
from scipy import stats
from scipy.integrate import solve_ivp

from annealearn import Graph, Schedule


def spins(qubits):
    """(outcomes, qubits): qubit 0 is the most significant bit, and bit 0 is spin +1."""
    return 1 - 2 * (np.arange(2**qubits)[:, None] >> np.arange(qubits)[::-1] & 1)


def energies(graph, couplings, fields=None):
    z = spins(graph.n_qubits)
    pairs = np.array([z[:, i] * z[:, j] for i, j in graph.edges]).reshape(-1, len(z))
    return np.asarray(couplings) @ pairs + (0 if fields is None else np.asarray(fields) @ z.T)


def sum_of_x(qubits):
    index = np.arange(2**qubits)
    flipped = np.concatenate([index ^ (1 << q) for q in range(qubits)])
    return scipy.sparse.csr_array((np.ones(flipped.size), (np.tile(index, qubits), flipped)))


def exact(graph, couplings, fields=None, **settings):
    return abs(exact_states(graph, couplings, fields, **settings)) ** 2


def exact_states(graph, couplings, fields=None, *, time, schedule=None, rtol=1e-11, start=None):
    """SciPy's DOP853 on the Schrödinger equation, restarted at each point of the schedule."""
    schedule = schedule or Schedule.linear()
    E, X = energies(graph, couplings, fields).T, sum_of_x(graph.n_qubits)

    def slope(s, flat):
        a, b = np.interp(s, schedule.s, schedule.a), np.interp(s, schedule.s, schedule.b)
        psi = flat.reshape(E.shape)
        return (-1j * time * (b * E * psi - a * (X @ psi))).ravel()

    psi = np.full(E.size, len(E) ** -0.5, complex) if start is None else start.T.ravel() + 0j
    for span in pairwise(schedule.s):
        psi = solve_ivp(slope, span, psi, "DOP853", span[1:], rtol=rtol, atol=rtol / 1e3).y[:, -1]
    return psi.reshape(E.shape).T


def distance(p, q):
    """The total-variation distance of each row."""
    return abs(p - q).sum(axis=-1) / 2


def chi_squared_p_value(counts, probabilities):
    expected = probabilities * counts.sum(axis=1, keepdims=True)
    rare = expected < 5  # pooled in each row
    counts, expected = (np.c_[x * ~rare, (x * rare).sum(axis=1)] for x in (counts, expected))
    cells = expected > 0
    statistic = ((counts - expected)[cells] ** 2 / expected[cells]).sum()
    return stats.chi2.sf(statistic, cells.sum() - len(counts))


def random_graph(rng, qubits):
    pairs = list(combinations(range(qubits), 2))
    kind = rng.integers(4)
    if kind == 0:
        return Graph.chain(qubits)
    if kind == 1:
        return Graph([(0, q) for q in range(1, qubits)], qubits)
    density = rng.uniform(0.15, 1.1)
    kept = [pairs[k] for k in rng.permutation(len(pairs)) if rng.random() < density]
    return Graph(kept, qubits)


def random_schedule(rng, kind):
    """A schedule of the given kind, and a time that suits it."""
    if kind == "linear":
        return Schedule.linear(), 10 ** rng.uniform(-1.5, 1.7)
    if kind == "device":
        chip = rng.choice(["Advantage_system7.1", "Advantage_system4", "Advantage2_system1"])
        return Schedule.device(chip, rng.uniform(0.7, 1)), 10 ** rng.uniform(-1, 1.1)
    if kind == "pause and quench":
        start, level = rng.uniform(0.1, 0.5), rng.uniform(0.2, 0.7)
        end = 1 - 10 ** rng.uniform(-3, -0.7)
        progress = np.array([0, level, level, 1])
        s, A, B = [0, start, end, 1], 3 * (1 - progress) ** 2, 3 * progress
    else:
        points = rng.integers(2, 14)
        s = np.r_[0, np.sort(rng.random(points - 2)), 1]
        A, B = rng.uniform(-0.7, 3, (2, points)).clip(0)
    return Schedule.from_table(s, A, B), 10 ** rng.uniform(-1.3, 0.9)


SCHEDULE_KINDS = ["linear", "device", "pause and quench", "jagged"]


def random_anneal(seed, kind, most_qubits=7, rows=12):
    """Arguments for `anneal` and `exact`, with rows of many shapes and strengths."""
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, int(rng.integers(1, most_qubits + 1)))
    size = graph.n_edges + graph.n_qubits
    shapes = [
        lambda: rng.uniform(-1, 1, size),
        lambda: rng.normal(0, 0.5, size),
        lambda: rng.choice([-1.0, 1.0], size),
        lambda: np.full(size, rng.choice([-1.0, 1.0])),
        lambda: rng.laplace(0, 1, size) * (rng.random(size) < 0.3),
        lambda: -rng.random(size),
    ]
    terms = np.array([shapes[row % 6]() * 10 ** rng.uniform(-0.4, 0) for row in range(rows)])
    terms *= 10 ** rng.uniform(-1, 0.5)
    couplings, fields = np.split(terms, [graph.n_edges], axis=1)
    schedule, time = random_schedule(rng, kind)
    fields = fields * rng.choice([0, 0.1, 1, 2])
    return {
        "graph": graph,
        "couplings": couplings,
        "fields": fields,
        "time": time,
        "schedule": schedule,
    }
