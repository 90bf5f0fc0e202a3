"""The GPU path: on a card if there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from annealearn import Graph, Schedule, Simulator, anneal
from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector import solve
from annealearn.engines.state_vector.execute import Plan, execute
from annealearn.ising.problems import Problems
from annealearn.testing import check_engine
from tests.gpu_cases import OnGpu, chain_case, errors
from tests.reference import SCHEDULE_KINDS, chi_squared_p_value, distance, exact, random_anneal

torch = pytest.importorskip("torch", reason="needs PyTorch, from the gpu extra")
pytest.importorskip("triton", reason="needs Triton, from the gpu extra")
from annealearn import torch as layers  # noqa: E402

HAS_CARD = torch.cuda.is_available()
DEVICE = "cuda" if HAS_CARD else "cpu"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    """Triton chooses its interpreter when a kernel is defined, so the import comes second."""
    if not HAS_CARD:
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    return import_module("annealearn.engines.state_vector.gpu")


@pytest.fixture
def small_tiles(gpu, monkeypatch):
    """Two threads, so that few qubits need several tiles and passes."""
    for name in ("LEAST_THREAD_BITS", "MOST_THREAD_BITS", "LEAST_RUN_BITS"):
        monkeypatch.setattr(gpu.tiles, name, 1)


def python(*arguments, **variables):
    """A new process, which does not interpret unless asked to."""
    environment = {name: x for name, x in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("qubits", "has_fields", "tol"),
    [
        (3, True, 1e-4),
        (3, False, 1e-4),
        *(
            pytest.param(qubits, has_fields, tol, marks=slow)
            for qubits, tol in [(1, 1e-4), (2, 1e-8), (7, 1e-8), (14, 1e-4), (15, 1e-4)]
            for has_fields in (True, False)
        ),
    ],
)
def test_agrees_with_the_processor(qubits, has_fields, tol):
    assert errors(*chain_case(qubits, has_fields, 0.4, rows=2), tol).max() <= 1


@slow
@pytest.mark.parametrize("tol", [1e-4, 1e-8])
def test_conformance(tol):
    check_engine(OnGpu(), tol)


@slow
@pytest.mark.parametrize("kind", SCHEDULE_KINDS)
def test_meets_tol_on_any_schedule(kind):
    case = random_anneal(102, kind, most_qubits=5, rows=2)
    case["time"] = min(case["time"], 2)
    assert distance(anneal(**case, device="gpu"), exact(**case)).max() <= 1e-4


def run_both(gpu, qubits, mirrored, dtype, layer_count, rows=3):
    """Distributions from the card and from the processor, for random layers with large angles."""
    problems = Problems.checked(*chain_case(qubits, not mirrored, 0, rows)[:3])
    angles = np.random.default_rng(0).uniform(-0.9, 0.9, (layer_count, 2))
    found, truth = np.empty((2, rows, 2**qubits))
    gpu.execute(Plan.from_angles(angles, qubits, dtype, mirrored), problems, np.arange(rows), found)
    plan = Plan.from_angles(angles, qubits, np.float64, mirrored)
    execute(plan, problems, np.arange(rows), truth, 1)
    return found, truth


@pytest.mark.parametrize(("mirrored", "layer_count"), [(False, 2), (True, 3)])
def test_passes_through_memory(gpu, small_tiles, mirrored, layer_count):
    assert (
        distance(*run_both(gpu, 6 + mirrored, mirrored, np.float64, layer_count, 1)).max() < 1e-13
    )


@slow
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("layer_count", [2, 3])
def test_gradients_through_three_passes(gpu, small_tiles, mirrored, layer_count, rng):
    graph, J, h, _ = chain_case(7 + mirrored, not mirrored, 0, rows=1)
    terms = torch.tensor(Problems.checked(graph, J, h).terms, device=DEVICE)
    plan = Plan.from_angles(rng.uniform(-0.9, 0.9, (layer_count, 2)), 8, np.float64, mirrored)
    g = torch.tensor(rng.normal(size=(1, 2**graph.n_qubits)), device=DEVICE)
    step = 1e-6 * torch.tensor(rng.normal(size=terms.shape), device=DEVICE) * (terms != 0)
    above, below = (
        gpu.anneals.Batch(plan, graph, terms + x).probabilities() for x in (step, -step)
    )
    slope = (gpu.anneals.Batch(plan, graph, terms).gradient(g) * step).sum().item()
    assert slope == pytest.approx(((above - below) * g).sum().item() / 2, rel=1e-7, abs=0)


@slow
def test_thousands_of_large_rotations_stay_accurate_in_float32(gpu):
    assert distance(*run_both(gpu, 2, False, np.float32, 2000)).max() < 3e-5


def test_a_launch_may_stop_after_any_layer(gpu, monkeypatch):
    whole, _ = run_both(gpu, 4, True, np.float32, 3)
    monkeypatch.setattr(gpu.anneals, "WORK_PER_WAIT", 1)
    monkeypatch.setattr(gpu.anneals, "AMPLITUDES_AT_ONCE", 2**5)
    assert np.array_equal(run_both(gpu, 4, True, np.float32, 3)[0], whole)


@pytest.mark.parametrize("may_mirror", [True, False])
def test_rows_get_the_processors_plans(gpu, rng, may_mirror):
    graph, dynamics = Graph.ring(3), Dynamics.checked(None, 1, 1e-4)
    terms = rng.uniform(-1, 1, (40, 6)) * rng.random((40, 1))
    terms[::3, 3:] = terms[0] = 0
    expected = solve.group_by_plan(Problems(graph, terms), dynamics, may_mirror)
    found = gpu.plans.group_by_plan(graph, torch.tensor(terms, device=DEVICE), dynamics, may_mirror)
    assert len(expected) > 1
    assert {x: found[x].tolist() for x in found} == {x: expected[x].tolist() for x in expected}


@pytest.mark.parametrize(
    ("has_fields", "sites"), [(False, [(2, 0), (0, 1)]), pytest.param(True, None, marks=slow)]
)
def test_tensors_never_become_arrays(has_fields, sites, monkeypatch):
    graph, J, h, time = chain_case(3, has_fields, 0.7, rows=1)
    inputs = [
        torch.tensor(x, dtype=torch.float64, device=DEVICE).requires_grad_()
        for x in (time, J, h)
        if x is not None
    ]

    def answers(device):
        p = layers.anneal(graph, *inputs[1:], time=inputs[0], tol=1e-4, sites=sites, device=device)
        return p, *torch.autograd.grad((p**2).sum(), inputs)

    expected = answers("cpu")
    monkeypatch.setattr(torch.Tensor, "numpy", lambda *_: pytest.fail("a tensor left the card"))
    for found, truth in zip(answers(None if HAS_CARD else "gpu"), expected, strict=True):
        torch.testing.assert_close(found, truth, atol=2e-4, rtol=0)


@pytest.mark.parametrize("shots", [1000, 10**6])
def test_shots_follow_the_distribution(gpu, rng, shots):
    p = np.c_[rng.dirichlet(np.ones(6), 20), np.zeros((20, 2))]
    torch.manual_seed(0)
    counts = shots * gpu.marginals.frequencies(torch.tensor(p, device=DEVICE), shots).cpu().numpy()
    assert np.allclose(counts.sum(axis=1), shots)
    assert not counts[:, 6:].any()
    assert chi_squared_p_value(counts, p) > 1e-4


def test_no_rows_and_bad_input():
    graph, J = Graph.chain(3), torch.zeros(0, 2, device=DEVICE, requires_grad=True)
    p = layers.anneal(graph, J, time=1, sites=[(0, 1)], shots=10, device="gpu")
    assert (p.shape, torch.autograd.grad(p.sum(), J)[0].shape) == ((0, 1, 4), (0, 2))
    with pytest.raises(ValueError, match="must be finite"):
        layers.anneal(graph, torch.tensor([1, torch.nan], device=DEVICE), time=1, device="gpu")
    with pytest.raises(ValueError, match="needs device='cpu'"):
        Simulator(1, Schedule.linear(), device="gpu").schedule_gradient(
            graph, [[1, 1]], cotangent=np.ones((1, 8))
        )


def test_without_a_card_the_error_is_one_line(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(OSError, match=r"^device='gpu' needs an NVIDIA card.*finds no card$"):
        anneal(Graph.chain(2), [[1]], time=1, device="gpu")


@slow
@pytest.mark.parametrize("missing", ["torch", "triton"])
def test_without_the_extra_the_error_names_it(missing):
    program = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name == "{missing}":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from annealearn import Graph, anneal
anneal(Graph.chain(2), [[1]], time=1, device="gpu")
"""
    assert python("-c", program).stderr.endswith("pip install '.[gpu]'\n")


def check_compiled():
    from benchmarks.gpu_compiled import disassembled, for_sm_90, kernels, sweeps, tiles

    cases = [(8, 4, False, False), (17, 4, True, False), (12, 4, True, True), (12, 8, False, True)]
    for case in [*cases, (2, 8, True, False)]:
        for _, compiled in sweeps(*case):
            assert ".target sm_90" in compiled.asm["ptx"]
            loop = disassembled(compiled)[2]
            assert loop["FFMA" if case[1] == 4 else "DFMA"] > loop.total() / 4, (case, loop)
    for each in tiles.passes(16, 8):
        assert for_sm_90(kernels.walsh, each, 8).asm["cubin"]


@slow
def test_compiles_for_sm_90_to_loops_of_arithmetic():
    done = python("-c", "import tests.test_gpu as t; t.check_compiled()")
    assert done.returncode == 0, done.stderr


@slow
@pytest.mark.skipif(not find_spec("jax"), reason="needs JAX")
def test_the_race_runs():
    done = python("-m", "benchmarks.gpu", "--tiny", TRITON_INTERPRET=str(int(not HAS_CARD)))
    assert "The command works" in done.stdout, done.stderr
