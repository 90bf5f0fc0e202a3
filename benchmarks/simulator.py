"""`anneal` beside tuned peers, on one core, at equal accuracy.

python -m benchmarks.simulator [--more-peers FILE]

FILE is a module with CASES, PEERS, workload(case) and reference(case). Its cases are then run with
its peers, in place of ours.
"""

import argparse
import importlib.util
import os
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from annealearn import Graph, Schedule, anneal
from annealearn.compute import simd
from annealearn.compute.jit import kernel
from annealearn.engines.base import Dynamics
from annealearn.engines.state_vector.layout import make_layout
from annealearn.engines.state_vector.solve import group_by_plan
from annealearn.ising.problems import Problems
from benchmarks import peers
from benchmarks.timing import duration, once, print_header, print_row, seconds, side_by_side
from tests.reference import distance

CHIP, CELL = Schedule.device("Advantage_system7.1"), Graph.pegasus_cell()
# name, graph, rows, time, and what differs from the linear schedule with fields at tol 1e-4
CASES = [
    ("chain 4", Graph.chain(4), 1, 2, {}),
    ("chain 4", Graph.chain(4), 100_000, 2, {}),
    ("chain 8", Graph.chain(8), 1, 2, {}),
    ("chain 8", Graph.chain(8), 256, 2, {}),
    ("chain 8", Graph.chain(8), 100_000, 2, {}),
    ("chain 12", Graph.chain(12), 1, 2, {}),
    ("chain 12", Graph.chain(12), 32, 2, {}),
    ("chain 12", Graph.chain(12), 32, 8, {}),
    ("chain 12, float64", Graph.chain(12), 32, 2, {"tol": 1e-8}),
    ("complete 12", Graph.complete(12), 32, 2, {}),
    ("cell, no fields", CELL, 256, 4, {"fields": 0}),
    ("cell, no fields, chip", CELL, 1, 5, {"fields": 0, "schedule": CHIP}),
    ("cell, no fields, chip", CELL, 256, 5, {"fields": 0, "schedule": CHIP}),
    ("chain 16", Graph.chain(16), 4, 2, {}),
    ("chain 20", Graph.chain(20), 1, 2, {}),
    ("chain 24", Graph.chain(24), 1, 2, {}),
]


def make_case(graph, rows, time, fields=1, schedule=None, tol=1e-4):
    rng = np.random.default_rng(0)
    J, h = (rng.uniform(-1, 1, (rows, size)) for size in (graph.n_edges, graph.n_qubits))
    return peers.Case(graph, J, fields * h, time, schedule or Schedule.linear(), tol)


def ours(case, tol=None, n_jobs=1):
    J, h, tol = case.couplings, case.fields, tol or case.tol
    return anneal(case.graph, J, h, time=case.time, schedule=case.schedule, tol=tol, n_jobs=n_jobs)


@kernel
def _multiply_add(numbers, count):
    at = simd.pointer(numbers)
    t, a, b, c = simd.load(at, 0), simd.load(at, 1), simd.load(at, 2), simd.load(at, 3)
    d, e, f, g = simd.load(at, 4), simd.load(at, 5), simd.load(at, 6), simd.load(at, 7)
    h, i, j = simd.load(at, 8), simd.load(at, 9), simd.load(at, 10)
    for _ in range(count):
        a, b, c, d, e = a + a * t, b + b * t, c + c * t, d + d * t, e + e * t
        f, g, h, i, j = f + f * t, g + g * t, h + h * t, i + i * t, j + j * t
    simd.store(at, 0, a + b + c + d + e + f + g + h + i + j)


def seconds_at_peak(case):
    """The time for the layers' multiply-adds alone, at the measured peak of one core."""
    vector_seconds = seconds(partial(_multiply_add, np.zeros(64, np.float32), 10**6), 0.1) / 10**7
    problems, total = Problems.checked(case.graph, case.couplings, case.fields), 0
    for plan, rows in group_by_plan(
        problems, Dynamics.checked(case.schedule, case.time, case.tol)
    ).items():
        layout = make_layout(case.graph, plan.mirrored, plan.dtype)
        # Two for each qubit's rotation, and two complex products or one with a cosine and sine.
        each = 2 * case.graph.n_qubits + (8 if layout.high_vectors else 19)
        total += (
            len(rows) * len(plan.layers) * each * 2**layout.qubits / simd.lane_count(plan.dtype)
        )
    return total * vector_seconds


def race(case):
    """Seconds for each row. The slower peers are timed on the first few rows."""
    sample, qubits = case.first(4096), case.graph.n_qubits
    truth = ours(sample, case.tol / 100)
    layers = peers.tune_splitting(
        sample, truth, steps=40 if case.schedule.time_unit else 4 if qubits > 16 else 1
    )
    few = case.first(256 if qubits <= 8 else 32)
    runs = {"ours": (case, ours), "NumPy": (case, partial(peers.numpy_splitting, layers=layers))}
    runs["Lightning"] = few, partial(peers.lightning, layers=layers)
    assert distance(peers.lightning(few.first(1), layers), truth[:1]).max() < 1.1 * case.tol
    if qubits <= 12:
        fewer = case.first(2**14 >> qubits)  # fills its largest batch
        for k, setting in enumerate(peers.tune_qutip(fewer, truth[: len(fewer.fields)])):
            runs[f"QuTiP {k}"] = fewer, partial(peers.qutip_solver, setting=setting)
    found = side_by_side({name: partial(run, rows) for name, (rows, run) in runs.items()}, rounds=2)
    found = {name: found[name] / len(rows.fields) for name, (rows, _) in runs.items()}
    found["QuTiP"] = min((found[name] for name in found if name.startswith("QuTiP")), default=None)
    return found, distance(ours(sample), truth).max()


def against_our_peers():
    """Prints the table, and returns each case's ratio to its fastest peer."""
    print_header(
        "Case",
        "T",
        "Rows",
        "annealearn",
        "NumPy",
        "Lightning",
        "QuTiP",
        "× fastest",
        "× QuTiP",
        "Error / tol",
        "FMA peak",
        "First call",
    )
    ratios = {}
    for tol in (1e-4, 1e-8):  # loads the kernels
        ours(make_case(Graph.chain(2), 1, 1), tol)
    for name, graph, rows, time, options in CASES:
        case = make_case(graph, rows, time, **options)
        first = once(partial(ours, case))[0]
        found, error = race(case)
        ratio = min(found["NumPy"], found["Lightning"], found["QuTiP"] or np.inf) / found["ours"]
        times = [
            duration(found[peer]) if found[peer] else ""
            for peer in ("ours", "NumPy", "Lightning", "QuTiP")
        ]
        against_qutip = f"{found['QuTiP'] / found['ours']:.0f}" if found["QuTiP"] else ""
        share = f"{seconds_at_peak(case) / rows / found['ours']:.0%}"
        print_row(
            name,
            time,
            f"{rows:,}",
            *times,
            f"{ratio:.1f}",
            against_qutip,
            f"{error / case.tol:.2f}",
            share,
            duration(first),
        )
        ratios[f"{name}, T = {time}, {rows:,} row{'s' * (rows > 1)}"] = ratio
    return ratios


def against_more_peers(path):
    spec = importlib.util.spec_from_file_location("more_peers", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    print_header(
        "Case", "annealearn", "Largest error", "Fastest peer", "× fastest", "× QuTiP", "Peers run"
    )
    for name in module.CASES:
        n, edges, J, h, time = workload = module.workload(name)
        runs = {"ours": partial(anneal, Graph(edges, n), J, h, time=time, n_jobs=1)}
        for peer, function in module.PEERS.items():
            try:
                function(*workload)
                runs[peer] = partial(function, *workload)
            except ImportError:
                continue
        found = {peer: best / len(J) for peer, best in side_by_side(runs).items()}
        own, error = found.pop("ours"), distance(runs["ours"](), module.reference(name)).max()
        fastest = min(found, key=found.get)
        ratios = f"{found[fastest] / own:.1f}", f"{found.get('qutip', np.nan) / own:.0f}"
        print_row(
            name,
            duration(own),
            f"{error:.1e}",
            f"{fastest}, {duration(found[fastest])}",
            *ratios,
            len(found),
        )


def on_one_core(function, *arguments):
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    with threadpool_limits(1):
        try:
            if cores:
                os.sched_setaffinity(0, {min(cores)})
            return function(*arguments)
        finally:
            if cores:
                os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--more-peers", metavar="FILE")
    if path := parser.parse_args().more_peers:
        on_one_core(against_more_peers, path)
    else:
        on_one_core(against_our_peers)
