"""The simulator against references that share none of its code."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annealearn import Graph, Schedule, Simulator, anneal
from annealearn.engines.state_vector import methods
from annealearn.engines.state_vector.execute import Plan, execute
from annealearn.engines.state_vector.steps import Timeline
from annealearn.ising.problems import Problems
from tests.reference import SCHEDULE_KINDS, distance, exact, random_anneal, random_graph, spins


def uniform_terms(rng, graph, rows=3):
    return rng.uniform(-1, 1, (rows, graph.n_edges)), rng.uniform(-1, 1, (rows, graph.n_qubits))


@pytest.mark.parametrize("kind", SCHEDULE_KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_every_row_meets_tol(kind, seed):
    case = random_anneal(100 + seed, kind, most_qubits=6, rows=6)
    truth = exact(**case)
    for tol in (1e-3, 1e-4, 1e-6, 1e-8):
        assert distance(anneal(**case, tol=tol), truth).max() <= tol


@pytest.mark.parametrize("qubits", range(1, 13))
@pytest.mark.parametrize("shape", [Graph.chain, Graph.complete])
def test_every_layout(rng, qubits, shape):
    """Rows or qubits in the lanes, factored or not, mirrored or not, in both precisions."""
    graph = shape(qubits)
    J, h = uniform_terms(rng, graph, rows=2)
    h[1] = 0
    truth = exact(graph, J, h, time=0.7)
    for tol in (1e-4, 1e-8):
        assert distance(anneal(graph, J, h, time=0.7, tol=tol), truth).max() <= tol


def test_sparse_graphs_with_edges_across_the_cut(rng):
    for graph in [Graph.ring(11), Graph([(0, q) for q in range(1, 12)]), Graph([(10, 2), (3, 0)])]:
        J, h = uniform_terms(rng, graph, rows=2)
        h[1] = 0
        p = Simulator(2, engine="state vector").probabilities(graph, J, h)
        assert distance(p, exact(graph, J, h, time=2)).max() <= 1e-4


def clique(first, last):
    return list(combinations(range(first, last), 2))


@pytest.mark.parametrize(
    ("edges", "couplings", "time", "tol"),
    [
        ([*product([0], range(1, 7)), *clique(7, 12)], [0] * 6 + [-0.47] * 10, 4, 1e-4),
        ([*product([0, 1], range(2, 8)), (7, 8), *clique(8, 13)], [0] * 13 + [-0.47] * 10, 3, 1e-4),
        (clique(0, 7), [0.444 * (j < 6) for _, j in clique(0, 7)], 6.02, 1e-3),
        (Graph.ring(10).edges, [1.02] * 10, 6.33, 1e-3),
    ],
)
def test_strength_on_any_part_of_a_graph_meets_tol(edges, couplings, time, tol):
    case = {"graph": Graph(edges), "couplings": [couplings], "time": time}
    whole = Simulator(time, tol=tol, engine="state vector").probabilities(
        case["graph"], [couplings]
    )
    assert distance(whole, exact(**case, rtol=1e-8)) <= tol


@pytest.mark.parametrize(
    ("qubits", "time"),
    [
        *((n, 3000) for n in range(1, 6)),
        *(pytest.param(n, 6e4, marks=pytest.mark.slow) for n in (2, 4)),
    ],
)
@pytest.mark.parametrize("field", [0, 0.5])
def test_long_anneals_end_in_the_ground_states(qubits, time, field):
    p = anneal(
        Graph.chain(qubits), [[-1] * (qubits - 1)], [[field] + [0] * (qubits - 1)], time=time
    )
    assert p[0, [0, -1]] == pytest.approx([0, 1] if field else [0.5, 0.5], abs=1e-4)


@pytest.mark.parametrize("time", [200, pytest.param(4000, marks=pytest.mark.slow)])
def test_long_anneals_on_a_chip_follow_the_ground_state(time):
    chip = Schedule.device("Advantage2_system1")
    p = anneal(Graph.chain(2), [[-0.4]], [[0.2, 0]], time=time, schedule=chip)
    assert p[0, 3] == pytest.approx(1, abs=2e-3)


def test_qutip_agrees_on_signs_bit_order_and_units():
    qutip = pytest.importorskip("qutip")
    J, h, T = {(0, 1): 0.9, (2, 1): -0.4}, [0.7, 0.0, -0.2], 0.6

    def on(operator, qubit):
        return qutip.tensor([operator if q == qubit else qutip.qeye(2) for q in range(3)])

    Z = [on(qutip.sigmaz(), q) for q in range(3)]
    driver = sum(on(qutip.sigmax(), q) for q in range(3))
    problem = sum(x * Z[i] * Z[j] for (i, j), x in J.items()) + sum(
        x * z for x, z in zip(h, Z, strict=True)
    )
    # D-Wave's H = -(A/2) ΣX + (B/2) H_problem in GHz, times 2π.
    H = [[-np.pi * driver, lambda t: 2 - 2 * t / T], [np.pi * problem, lambda t: 0.1 + 2.9 * t / T]]
    start = qutip.tensor([(qutip.basis(2, 0) + qutip.basis(2, 1)).unit()] * 3)
    end = qutip.sesolve(H, start, [0, T], options={"rtol": 1e-10, "atol": 1e-12}).states[-1]
    schedule = Schedule.from_table([0, 1], [2, 0], [0.1, 3])
    ours = anneal(Graph(J), [list(J.values())], [h], time=T, schedule=schedule, tol=1e-8)
    assert distance(ours[0], abs(end.full().ravel()) ** 2) < 1e-7


def test_rabi_formula_on_the_top_bit():
    """Constant A and B turn qubit 0 about a fixed axis. Qubit 1 stays in |+>."""
    A, B, h, T = 0.7, 1.3, 0.6, 0.9
    x, z = np.pi * A, np.pi * B * h
    mean_z = -x * z / (x**2 + z**2) * (1 - np.cos(2 * np.hypot(x, z) * T))
    schedule = Schedule.from_table([0, 1], [A, A], [B, B])
    p = anneal(Graph([], 2), np.empty((1, 0)), [[h, 0]], time=T, schedule=schedule, tol=1e-10)
    assert p[0] == pytest.approx(np.array([1, 1, -1, -1]) * mean_z / 4 + 0.25, abs=1e-10)


def test_slow_anneal_finds_the_ground_state():
    p = anneal(Graph.chain(3), [[-1, 1]], [[1, 0, 0]], time=200)
    assert p[0, 0b110] > 0.99


@pytest.mark.parametrize("method", [methods.FOURTH_ORDER, methods.SIXTH_ORDER])
def test_order_of_convergence(rng, method):
    graph = Graph.ring(4)
    J, h = uniform_terms(rng, graph)
    truth, timeline = exact(graph, J, h, time=4, rtol=1e-13), Timeline(Schedule.linear(), 4, 1, 0)

    def error(steps):
        angles = method.angles(timeline.moments(np.linspace(0, 1, steps + 1)))
        plan, out = Plan.from_angles(angles, 4, np.float64, False), np.empty(truth.shape)
        execute(plan, Problems.checked(graph, J, h), np.arange(3), out, threads=1)
        return distance(out, truth).max()

    assert np.log2(error(12) / error(24)) == pytest.approx(method.order, abs=0.3)


def test_dense_tables_with_a_kink_or_noise(rng):
    s = np.linspace(0, 1, 301)
    paused = np.interp(s, [0, 0.4, 0.97, 1], [0, 0.45, 0.45, 1])
    graph = Graph.ring(4)
    J, h = uniform_terms(rng, graph)
    for A, B in [(3 * (1 - paused) ** 2, 2 * paused), (2 * (1 - s) * rng.random(301), 3 * s)]:
        settings = {"time": 2.5, "schedule": Schedule.from_table(s, A, B)}
        truth = exact(graph, J, h, **settings)
        for tol in (1e-4, 1e-7):
            assert distance(anneal(graph, J, h, **settings, tol=tol), truth).max() <= tol


@pytest.mark.parametrize(("half", "has_fields"), [(7, True), (10, True), (10, False)])
def test_uncoupled_halves_give_a_product(rng, half, has_fields):
    part = Graph.chain(half)
    J, h = uniform_terms(rng, part, rows=2)
    h *= has_fields
    whole = Graph([*part.edges, *((i + half, j + half) for i, j in part.edges)])
    simulator = Simulator(2, engine="state vector", n_jobs=2)
    p = simulator.probabilities(whole, J.reshape(1, -1), h.reshape(1, -1))
    assert distance(p[0], np.kron(*exact(part, J, h, time=2))) <= 1e-4


@given(st.integers(0, 2**32), st.floats(0, 12))
def test_flipping_a_qubit_relabels_outcomes(seed, time):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, int(rng.integers(1, 7)))
    J, h = uniform_terms(rng, graph)
    flipped = int(rng.integers(2**graph.n_qubits))
    signs = spins(graph.n_qubits)[flipped]
    p = anneal(graph, J, h, time=time)
    q = anneal(graph, J * [signs[i] * signs[j] for i, j in graph.edges], h * signs, time=time)
    assert p.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert distance(p, q[:, np.arange(p.shape[1]) ^ flipped]).max() <= 2e-4


def test_nothing_happens_without_time_terms_or_driver(rng):
    graph = Graph.chain(4)
    J, h = uniform_terms(rng, graph)
    no_driver = Schedule.from_table([0, 1], [0, 0], [0, 1])
    assert (anneal(graph, J, h, time=0) == 1 / 16).all()
    assert anneal(graph, 0 * J, time=30) == pytest.approx(1 / 16, abs=1e-6)
    assert anneal(graph, J, h, time=3, schedule=no_driver) == pytest.approx(1 / 16, abs=1e-6)
