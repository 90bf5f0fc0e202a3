"""Forward and backward together on one core, against other ways to differentiate an anneal.

    python -m benchmarks.gradients [--more-peers FILE]

FILE may define jax_gradient and numpy_gradient(n, edges, J, h, T, cotangent, *, batch).
"""

import argparse
import importlib.util
import os
import sys
from functools import partial, reduce
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

import numpy as np
import torch

import annealearn.torch
from annealearn import Graph, Simulator
from benchmarks import peers, simulator
from benchmarks.timing import duration, print_header, print_row, seconds, side_by_side
from tests.reference import spins

CASES = [(6, 256), (8, 256), (12, 32), (16, 4)]  # a chain's qubits, and the rows
TIME = 2


def torch_autograd(case, layers, cotangent, batch):
    """Real rotations of four qubits at a time, as matrix products."""
    n = case.graph.n_qubits
    z = spins(n)
    signs = torch.tensor(np.c_[z[:, case.graph.ends].prod(axis=2), z].T, dtype=torch.float32)
    sizes = [len(group) for group in np.array_split(range(n), -(-n // 4))]
    turns = [
        [torch.from_numpy(peers._turn(beta, k, np.float32, False)) for k in sizes]
        for _, beta in layers
    ]
    start = torch.tensor(reduce(np.kron, [np.array([1, 1j]) / 2**0.5] * n), dtype=torch.complex64)
    weights = torch.tensor(cotangent, dtype=torch.float32).split(batch)

    def run():
        found = []
        for terms, weight in zip(case.batches(batch), weights, strict=True):
            terms = torch.tensor(terms, dtype=torch.float32, requires_grad=True)
            energies, real, imaginary = (
                (terms @ signs).T.contiguous(),
                start.real[:, None],
                start.imag[:, None],
            )
            for (gamma, _), matrices in zip(layers, turns, strict=True):
                cos, sin = torch.cos(angles := gamma * energies), torch.sin(angles)
                state, lead = (
                    torch.stack([cos * real + sin * imaginary, cos * imaginary - sin * real]),
                    2,
                )
                for matrix in matrices:
                    state, lead = matrix @ state.reshape(lead, len(matrix), -1), lead * len(matrix)
                real, imaginary = state.reshape(2, *energies.shape)
            ((real**2 + imaginary**2) * weight.T).sum().backward()
            found.append(terms.grad.numpy())
        return np.vstack(found)

    return run


def lightning_adjoint(case, layers, cotangent):
    """Its compiled adjoint method, called with no tape."""
    from pennylane_lightning.lightning_qubit_ops import StateVectorC64, algorithms, observables

    n, gammas = case.graph.n_qubits, np.array(layers)[:, 0]
    qubits, places = [[q] for q in range(n)], np.arange(2**n + 1, dtype=np.int32)
    names = (["IsingZZ"] * case.graph.n_edges + ["RZ"] * n + ["RX"] * n) * len(layers)
    wires, none = (
        ([*map(list, case.graph.edges), *qubits, *qubits]) * len(layers),
        [[]] * len(names),
    )
    trained = [k for k, name in enumerate(names) if name != "RX"]
    matrices, start = (
        [np.empty(0, np.complex64)] * len(names),
        np.full(2**n, 2 ** (-n / 2), np.complex64),
    )

    def run():
        found, state = [], StateVectorC64(n)
        for terms, weight in zip(
            np.c_[case.couplings, case.fields], cotangent.astype(np.complex64), strict=True
        ):
            angles = (
                np.c_[2 * np.outer(gammas, terms), -2 * np.array(layers)[:, [1] * n]]
                .reshape(-1, 1)
                .tolist()
            )
            state.updateData(start)
            for name, on, angle in zip(names, wires, angles, strict=True):
                getattr(state, name)(on, False, angle)
            gates = algorithms.create_ops_listC64(
                names, angles, wires, [False] * len(names), matrices, none, none
            )
            diagonal = observables.SparseHamiltonianC64(
                weight, places[:-1].tolist(), places.tolist(), list(range(n))
            )
            by_gate = algorithms.AdjointJacobianC64()(state, [diagonal], gates, trained)
            found.append(2 * gammas @ np.reshape(by_gate, (len(layers), -1)))
        return np.array(found)

    return run


def at_its_best(make, rows):
    runs = [
        make(batch) for batch in sorted({min(batch, rows) for batch in (1, 4, 16, 64, 256)})[-3:]
    ]
    return min(runs, key=lambda run: seconds(run, 0.1))


def race(qubits, rows, more):
    case = simulator.make_case(Graph.chain(qubits), rows, TIME)
    problem, ours = (case.graph, case.couplings, case.fields), Simulator(TIME, n_jobs=1)
    cotangent = np.random.default_rng(1).normal(size=(rows, 2**qubits))
    layers = peers.tune_splitting(case, simulator.ours(case, 1e-9))
    runs = {
        "PyTorch": at_its_best(partial(torch_autograd, case, layers, cotangent), rows),
        "Lightning": lightning_adjoint(case, layers, cotangent),
    }
    for name, function in more.items():
        call = partial(function, qubits, case.graph.edges, *problem[1:], TIME, cotangent)
        runs[name] = at_its_best(lambda batch, call=call: partial(call, batch=batch), rows)
    runs["ours"] = lambda: np.hstack(ours.gradient(*problem, cotangent=cotangent))
    truth = np.hstack(Simulator(TIME, tol=1e-9).gradient(*problem, cotangent=cotangent))
    for name, run in runs.items():
        if (error := abs(run() - truth).max()) > 1e-2:
            raise RuntimeError(f"{name} is wrong by {error}")
    found = side_by_side(runs | {"plain": partial(ours.probabilities, *problem)})
    own, plain = found.pop("ours"), found.pop("plain")
    times = (duration(time / rows) for time in (own, *found.values()))
    print_row(qubits, rows, *times, f"{min(found.values()) / own:.1f}", f"{own / plain:.1f}")


def layer_overhead():
    case, ours = simulator.make_case(Graph.chain(8), 256, TIME), Simulator(TIME, n_jobs=1)
    problem, cotangent = (
        (case.graph, case.couplings, case.fields),
        np.random.default_rng(1).normal(size=(256, 256)),
    )
    layer, weight = annealearn.torch.AnnealLayer(case.graph, TIME), torch.tensor(cotangent).float()
    terms = torch.tensor(np.hstack(problem[1:])).float().requires_grad_()
    found = side_by_side(
        {
            "layer": lambda: layer(terms).backward(weight),
            "bare": lambda: (
                ours.probabilities(*problem),
                ours.gradient(*problem, cotangent=cotangent),
            ),
        }
    )
    print(f"\nThe layer takes {found['layer'] / found['bare']:.2f} times the bare calls.")


def main(path):
    more = {}
    if path:
        sys.path.append(str(Path(path).parent))
        spec = importlib.util.spec_from_file_location("more_peers", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        module.peers.SPLIT.setdefault((6, TIME), module.peers.SPLIT[8, TIME])
        more = {"JAX": module.jax_gradient, "NumPy": module.numpy_gradient}
    torch.set_num_threads(1)
    print_header(
        "Qubits", "Rows", "annealearn", "PyTorch", "Lightning", *more, "× fastest", "Plain anneals"
    )
    for qubits, rows in CASES:
        race(qubits, rows, more)
    layer_overhead()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--more-peers", metavar="FILE")
    simulator.on_one_core(main, parser.parse_args().more_peers)
