"""`anneal` as a function: its input checks, and its safety among threads and processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from annealearn import Graph, Schedule, Simulator, anneal
from annealearn.engines.state_vector import execute
from annealearn.engines.state_vector.planner import plan_anneal
from tests.reference import distance, exact, spins

CHAIN = Graph.chain(3)


def batch(graph, rows):
    rng = np.random.default_rng(1)
    strengths = rng.uniform(0, 2, (rows, 1))
    h = strengths * rng.uniform(-1, 1, (rows, graph.n_qubits)) * (np.arange(rows) % 3 > 0)[:, None]
    return graph, strengths * rng.uniform(-1, 1, (rows, graph.n_edges)), h


@pytest.mark.parametrize(("qubits", "rows"), [(5, 3000), (7, 50), (11, 70), (15, 2), (18, 2)])
def test_rows_ignore_their_company_and_the_threads(qubits, rows, monkeypatch):
    monkeypatch.setattr(execute, "_WORK_WORTH_A_THREAD", 2**13)
    graph, J, h = batch(Graph.chain(qubits), rows)
    together = anneal(graph, J, h, time=2, n_jobs=1)
    assert np.array_equal(together, anneal(graph, J, h, time=2, n_jobs=3))
    for row in (0, 1, rows - 1):
        alone = anneal(graph, J[[row]], h[[row]], time=2, n_jobs=4)
        assert np.array_equal(alone[0], together[row])


@pytest.mark.parametrize(
    "graph",
    [Graph.pegasus_cell(), Graph.ring(9), Graph.chain(8), *map(Graph.complete, (6, 7, 9, 10))],
)
@pytest.mark.parametrize("tol", [1e-4, 1e-6])
def test_a_lone_row_in_the_lanes_rounds_as_in_a_batch(graph, tol):
    _, J, h = batch(graph, 2)
    together = anneal(graph, J.repeat(9, axis=0), h.repeat(9, axis=0), time=2, tol=tol)
    assert np.array_equal(anneal(graph, J, h, time=2, tol=tol), together[::9])


def test_a_long_anneal_run_in_pieces():
    graph, J, h = batch(Graph.chain(17), 2)
    simulator = Simulator(70, engine="state vector", n_jobs=1)
    p = simulator.probabilities(Graph([*graph.edges[:7]], 17), J[:, :7], h)
    part = anneal(Graph.chain(8), J[:, :7], h[:, :8], time=70)
    assert distance(p.reshape(2, 256, -1).sum(axis=2), part).max() < 2e-4


def test_no_rows():
    assert anneal(CHAIN, np.empty((0, 2)), time=1).shape == (0, 8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"couplings": [[1, np.nan]]}, r"NaN at index \(0, 1\)"),
        ({"fields": [[0, np.inf, 0]]}, "fields must be finite"),
        ({"couplings": [[1j, 0]]}, "real numbers"),
        ({"couplings": [1, 2]}, r"for one row, pass \[couplings\]"),
        ({"couplings": [[1, 2, 3]]}, r"shape \(rows, 2\)"),
        ({"fields": np.zeros((2, 3))}, "1 rows but fields has 2"),
        ({"time": -1}, "time must be a finite number of at least 0"),
        ({"time": 1e9}, "the limit is 1e"),
        ({"couplings": [[1e300, 1]]}, "the limit is 1e"),
        ({"tol": 1e-17}, "cannot be met"),
        ({"tol": 1e-12, "time": 2e4}, "rounding limits"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"graph": Graph.chain(40), "couplings": np.ones((1, 39))}, "limit is 34 qubits"),
        ({"graph": Graph.chain(30), "couplings": np.ones((999, 29))}, "GB of memory"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        anneal(**{"graph": CHAIN, "couplings": [[1, 1]], "time": 1} | changes)


def _work(time):
    return anneal(*batch(Graph.chain(10), 200), time=time, n_jobs=2)


def test_from_threads():
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(_work, [1.1, 1.2] * 4))
    assert all(np.array_equal(p, _work(T)) for p, T in zip(found, [1.1, 1.2] * 4, strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_from_forked_workers():
    before = _work(1)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(np.array_equal(p, before) for p in pool.map_async(_work, [1, 1]).get(120))


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_job_of_many_minutes():
    program = """
import numpy as np, signal
from annealearn import Graph, anneal
signal.signal(signal.SIGINT, signal.default_int_handler)
anneal(Graph.chain(2), [[1]], time=1), anneal(Graph.chain(2), [[1]], time=1, tol=1e-8)
print(flush=True)
anneal(Graph.chain(20), np.ones((40, 19)), np.ones((40, 20)), time=3000, n_jobs=2)
"""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **options) as child:
        child.stdout.readline()
        time.sleep(3)
        child.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


@pytest.mark.slow
def test_the_other_vector_width_without_a_cache_folder():
    """256 bits on a processor with 512, and the reverse, which LLVM splits to suit it."""
    program = """
import numpy as np, numba.core.caching, annealearn.compute.simd as simd
numba.core.caching.CacheImpl._locator_classes = []
simd.VECTOR_BYTES = 32 if simd.VECTOR_BYTES == 64 else 64
from annealearn import Graph, anneal
from annealearn.models import SoftmaxReadout
from tests.reference import distance, exact
from tests.test_readouts import plain_adagrad
rng = np.random.default_rng(0)
for graph in Graph.chain(5), Graph.chain(11), Graph.complete(11):
    J, h = rng.uniform(-1, 1, (2, graph.n_edges)), rng.uniform(-1, 1, (2, graph.n_qubits))
    h[0] = 0
    assert distance(anneal(graph, J, h, time=1), exact(graph, J, h, time=1)).max() < 1e-4
J = rng.uniform(-1, 1, (9, 36))
together = anneal(Graph.complete(9), J, time=1)
assert np.array_equal(anneal(Graph.complete(9), J[:1], time=1), together[:1])
X = rng.normal(size=(90, 37))
y = rng.integers(3, size=90)
found = SoftmaxReadout(0.05, 20, 2, 0).fit(X, y).coef_
assert np.allclose(found, plain_adagrad(X, y, np.ones(90), 20, 2)[:-1].T, atol=1e-4)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Compiling") == 1


def test_disorder_is_the_mean_over_uniform_draws(rng):
    J = np.array([[0.5, -0.3]])
    noisy = Simulator(3, disorder=0.6, realisations=20_000).probabilities(CHAIN, J)
    draws = rng.uniform(-0.6, 0.6, (20_000, 5))
    expected = anneal(CHAIN, J + draws[:, :2], draws[:, 2:], time=3).mean(axis=0)
    assert distance(noisy[0], expected) < 0.01 < distance(noisy, anneal(CHAIN, J, time=3))[0] / 3


def test_readout_error_shrinks_each_spin():
    graph, J, h = batch(CHAIN, 3)
    clean = anneal(graph, J, h, time=2)
    misread = Simulator(2, readout_error=0.1).probabilities(graph, J, h)
    z = spins(3)
    assert misread @ z == pytest.approx(0.8 * clean @ z)
    assert misread @ z.prod(axis=1) == pytest.approx(0.8**3 * clean @ z.prod(axis=1))


@pytest.mark.parametrize("graph", [Graph.chain(5), Graph([(0, 1), (2, 3)], 14)])
def test_the_answer_can_go_into_the_callers_array(graph, rng):
    J, out = rng.uniform(-1, 1, (3, graph.n_edges)), np.empty((3, 2**graph.n_qubits))
    assert anneal(graph, J, time=2, out=out) is out
    assert np.array_equal(out, anneal(graph, J, time=2))
    for wrong in (out[:2], out.astype(np.float32), np.asfortranarray(out)):
        with pytest.raises(ValueError, match="out must be"):
            anneal(graph, J, time=2, out=wrong)


@pytest.mark.parametrize(("chip", "time"), [("Advantage_system4", 5), ("Advantage2_system2", 7)])
def test_counterkicks_meet_tol_in_under_half_the_layers(chip, time, rng):
    graph, schedule = Graph.complete(5), Schedule.device(chip)
    J = rng.uniform(-1, 1, (4, graph.n_edges)) * [[0.1], [0.3], [0.6], [1]]
    truth = exact(graph, J, np.zeros((4, 5)), time=time, schedule=schedule)
    assert distance(anneal(graph, J, time=time, schedule=schedule), truth).max() < 1e-4
    plain, kicked = (plan_anneal(graph, x, schedule, time, 2.0, 1e-4) for x in (False, True))
    assert len(kicked.layers) < len(plain.layers) / 2
