"""Checks the GPU path, and then races it against batched JAX. `docs/gpu.md` gives the method.

python -m benchmarks.gpu [--tiny]

It needs the `gpu` extra and a build of JAX for the card. With TRITON_INTERPRET=1, `--tiny` tries
the command itself without a card, and its times mean nothing.
"""

import argparse
import os
from contextlib import suppress
from functools import partial
from itertools import count

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the card

import numpy as np
import torch

from annealearn import Schedule
from annealearn.engines.state_vector.execute import Plan
from annealearn.engines.state_vector.gpu import anneals, card
from annealearn.engines.state_vector.methods import linear_methods
from annealearn.testing import check_engine
from annealearn.torch import anneal
from benchmarks import peers
from benchmarks.timing import duration, print_header, print_row, seconds, side_by_side
from tests.gpu_cases import OnGpu, chain_case, errors

TOL, TARGET = 1e-4, 5
# A chain's qubits, whether it has fields, and the time. Checks add a tolerance.
RACES = [(8, True, 2), (12, True, 2), (12, False, 8), (16, True, 2)]
CHECKS = [(*race, TOL) for race in RACES] + [
    (2, False, 2, TOL),
    (8, True, 500, 1e-3),
    (14, True, 2, TOL),
    (17, False, 2, TOL),
    (8, False, 2, 1e-8),
    (15, True, 2, 1e-8),
]
AMPLITUDES = 2**25  # in all the rows of a race
BLOCKS, SHARES = (1, 4, 6), (1, 4, 16, 64)  # JAX's qubits at a time, and its number of batches
TINY_RACES = [(3, True, 1), (4, False, 1)]


def check(cases):
    check_engine(OnGpu())
    print("The conformance suite passes. Errors over their tolerance, which must be at most 1:")
    print_header("Qubits", "Fields", "Time", "tol", "Distributions", "Marginals", "Gradients")
    found = []
    for *case, tol in cases:
        found.append(errors(*chain_case(*case), tol))
        print_row(*case, tol, *(f"{x:.2g}" for x in found[-1]))
    if not np.max(found) <= 1:
        raise SystemExit("The GPU path gives wrong answers, so it was not timed.")


def error(p, truth):
    return ((p - truth).abs().sum(dim=1).max() / 2).item()


def fewest_layers(case, terms, truth):
    """Of Blanes and Moan's method and our fitted ones, the shortest that meets `tol` on these rows."""

    def passes(angles):
        plan = Plan.from_angles(angles, case.graph.n_qubits, np.float32, False)
        return error(anneals.Batch(plan, case.graph, terms).probabilities(), truth) <= TOL

    general = next(filter(passes, (np.array(peers.splitting_layers(case, k)) for k in count(1))))
    fitted = (case.time * x for x in linear_methods(TOL) if len(x) < len(general))
    return next(filter(passes, fitted), general)


def tuned(make, rows):
    """The fastest `make(block, batch)`: the best block, and then the best batch for it."""
    from jax.errors import JaxRuntimeError

    calls, times = {}, {}

    def fastest(settings):
        for each in set(settings) - calls.keys():
            calls[each] = make(*each)
            with suppress(JaxRuntimeError):  # reverse mode may not fit in memory
                times[each] = seconds(calls[each], 0.1)
        return min(times, key=times.get)

    batches = [max(rows // share, 1) for share in SHARES]
    block, _ = fastest((block, batches[2]) for block in BLOCKS)
    best = fastest((block, batch) for batch in batches)
    return best, calls[best]


def race(qubits, has_fields, time, amplitudes, device):
    """Prints a row for the distributions and one for their gradient, and returns both ratios."""
    import jax.numpy as jnp

    from benchmarks.gpu_peer import solver

    rows = amplitudes >> qubits
    graph, J, h, _ = chain_case(qubits, has_fields, time, rows)
    case = peers.Case(
        graph, J, h if has_fields else np.zeros((rows, qubits)), time, Schedule.linear()
    )
    terms = torch.tensor(np.hstack([J, case.fields]), dtype=torch.float32, device=device)
    given = terms[:, : None if has_fields else graph.n_edges].clone().requires_grad_()
    cotangent = torch.rand(rows, 2**qubits, generator=torch.Generator().manual_seed(0)).to(device)

    def ours(is_gradient, terms=given, tol=TOL):
        J, h = terms[:, : graph.n_edges], terms[:, graph.n_edges :] if has_fields else None
        found = anneal(graph, J, h, time=time, tol=tol, device="gpu")
        if is_gradient:
            (found,) = torch.autograd.grad(found, terms, cotangent)
        card.wait(device)
        return found.detach()

    truths = [ours(is_gradient, given.double(), TOL / 1e4) for is_gradient in (False, True)]
    angles = fewest_layers(case, terms.double(), truths[0])
    inputs = [jnp.asarray(x.detach().cpu().numpy()) for x in (given, cotangent)]

    def theirs(is_gradient, block, batch):
        function = solver(graph, has_fields, angles, block, batch)[is_gradient]
        return lambda: function(*inputs[: 1 + is_gradient]).block_until_ready()

    ratios = []
    for is_gradient, truth in enumerate(truths):
        settings, peer = tuned(partial(theirs, is_gradient), rows)
        times = side_by_side({"ours": partial(ours, is_gradient), "JAX": peer})
        answers = ours(is_gradient), torch.tensor(np.array(peer()), device=device)
        found = [
            (x - truth).abs().max().item() / time if is_gradient else error(x, truth)
            for x in answers
        ]
        # Ours must meet tol. JAX's layers only just do, so it has room for its own rounding.
        if not (found[0] <= TOL and found[1] <= 2 * TOL):
            raise SystemExit(
                f"At {qubits} qubits our error is {found[0]:.1e}, and JAX's {found[1]:.1e}."
            )
        ratios.append(times["JAX"] / times["ours"])
        job = "with gradients" if is_gradient else "distributions"
        speeds = *map(duration, times.values()), f"{ratios[-1]:.2g}"
        print_row(
            qubits,
            has_fields,
            time,
            rows,
            job,
            *speeds,
            *(f"{x:.1e}" for x in found),
            len(angles),
            *settings,
        )
    return ratios


def main(is_tiny):
    try:
        device = card.find()
        import jax
    except (OSError, ImportError) as problem:
        raise SystemExit(str(problem)) from None
    has_card = device.type == "cuda"
    if not (has_card or is_tiny):
        raise SystemExit("Triton's interpreter is too slow for this; add --tiny")
    if has_card and jax.default_backend() != "gpu":
        raise SystemExit("JAX finds no card; install its CUDA build")
    name = torch.cuda.get_device_name(device) if has_card else "Triton's interpreter"
    print(f"{name}, PyTorch {torch.__version__}, JAX {jax.__version__}")
    check([(*race, TOL) for race in TINY_RACES] if is_tiny else CHECKS)
    print_header(
        *("Qubits", "Fields", "Time", "Rows", "Job", "annealearn", "JAX", "× JAX", "Our error"),
        *("JAX's error", "Its layers", "Its block", "Its batch"),
    )
    races, amplitudes = (TINY_RACES, 2**5) if is_tiny else (RACES, AMPLITUDES)
    ratios = np.array([race(*each, amplitudes, device) for each in races])
    if is_tiny or not has_card:
        print("\nThe command works. These times say nothing about a card.")
    else:
        met = (ratios >= TARGET).sum()
        print(
            f"\n{met} of {ratios.size} races reach {TARGET}× JAX. The least is {ratios.min():.2g}×."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    main(parser.parse_args().tiny)
