import subprocess
import sys

import numpy as np
import pytest

from annealearn import Graph, Simulator, anneal

torch = pytest.importorskip("torch")
from annealearn import torch as layers  # noqa: E402

RING = Graph.ring(3)


def terms(*shape, dtype=torch.float64):
    return torch.rand(
        *shape, dtype=dtype, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()


def test_gradcheck_with_broadcasting_and_the_time():
    inputs = terms(2, 1, 3), terms(2, 3), torch.tensor(1.5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda J, h, time: layers.anneal(RING, J, h, time=time), inputs)


@pytest.mark.parametrize("batch", [(), (0,), (4,), (2, 3)])
def test_any_leading_shape_gives_the_simulators_answer(batch):
    J = terms(*batch, 3, dtype=torch.float32)
    with torch.no_grad():
        p = layers.anneal(RING, J, time=2)
    assert (p.shape, p.dtype, p.requires_grad) == ((*batch, 8), torch.float32, False)
    assert np.allclose(p.reshape(-1, 8), anneal(RING, J.detach().reshape(-1, 3).numpy(), time=2))


def test_marginals_and_their_gradients():
    J, time, sites = terms(2, 3), 1 + terms(()), [(2, 0), (0, 1)]
    found = layers.anneal(RING, J, time=2, sites=sites).detach()
    assert np.allclose(found, Simulator(2, tol=1e-9).marginals(RING, J.detach(), sites=sites))
    assert torch.autograd.gradcheck(
        lambda J, T: layers.anneal(RING, J, time=T, sites=sites), (J, time)
    )
    counts = 10 * layers.anneal(RING, J, time=2, sites=sites, shots=10)
    assert counts.shape == (2, 2, 4)
    assert torch.allclose(counts, counts.round())


def test_shots_follow_torchs_seed_and_keep_the_exact_gradient():
    found = []
    for shots in (10, 10, None):
        torch.manual_seed(0)
        p = layers.anneal(RING, J := terms(5, 3), time=2, shots=shots)
        p[:, 0].sum().backward()
        found.append((p, J.grad))
    assert torch.equal(found[0][0], found[1][0])
    assert torch.allclose(10 * found[0][0], (10 * found[0][0]).round())
    assert torch.equal(found[0][1], found[2][1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_compiled_network_has_the_same_gradients():
    network = torch.nn.Sequential(
        torch.nn.Linear(4, 6), torch.nn.Tanh(), layers.AnnealLayer(RING, learn_time=True)
    )
    X = terms(5, 4, dtype=torch.float32)
    plain, compiled = (
        torch.autograd.grad(each(X)[:, 0].sum(), list(network.parameters()))
        for each in (network, torch.compile(network, backend="aot_eager"))
    )
    assert all(map(torch.allclose, plain, compiled))


def test_second_derivatives_and_wrong_shapes_are_refused():
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(layers.anneal(RING, J := terms(3), time=2)[0], J, create_graph=True)
    with pytest.raises(ValueError, match=r"shape \(..., 6\)"):
        layers.AnnealLayer(RING)(terms(3))


@pytest.mark.slow
def test_the_core_does_not_import_torch():
    code = "import sys; from annealearn import *; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
