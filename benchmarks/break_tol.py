"""A search for rows that break `tol`.

    python -m benchmarks.break_tol [--cases 200] [--first-seed 0] [--gradients] [--chips]

Each case is an uneven graph of up to 14 qubits, a schedule, a time, and a `tol`. The
search starts from uniform, resonant and random rows, on the whole graph and on parts of it, and
breeds those with the largest errors. Errors are against our own solve at a thousandth of `tol`,
and each case's worst row is measured again with SciPy's DOP853. With --gradients, the error is
that of the worst derivative over its bound, for the cotangent that marks the outcomes that are too likely.
"""

import argparse
from collections import defaultdict
from itertools import combinations, product

import numpy as np
from joblib import Parallel, delayed

from annealearn import Graph, Schedule, Simulator, anneal
from annealearn.engines.state_vector.solve import strength_levels
from annealearn.engines.state_vector.strength import strengths
from annealearn.ising.devices import _curves
from annealearn.ising.problems import Problems
from benchmarks.timing import print_header, print_row
from tests.reference import SCHEDULE_KINDS, distance, exact, random_graph, random_schedule

POPULATION, GENERATIONS = 64, 12


def random_piece(rng, qubits):
    half = max(qubits // 3, 1)
    return [
        list(combinations(range(qubits), 2)),
        [(0, q) for q in range(1, qubits)],
        [(q, q + 1) for q in range(qubits - 1)],
        list(product(range(half), range(half, qubits))),
        list(random_graph(rng, qubits).edges),
    ][rng.integers(5)]


def uneven_graph(rng, qubits):
    """Cliques, stars, paths and bipartite pieces, apart or joined by an edge."""
    edges, start = [], 0
    while start < qubits:
        size = min(int(rng.integers(2, 10)), qubits - start)
        edges += [(start + i, start + j) for i, j in random_piece(rng, size)]
        if start and rng.random() < 0.6:
            edges.append((start - 1, start))
        start += size
    return Graph(edges, qubits)


def random_case(rng, kind):
    most = 14 if kind == "linear" else 11
    qubits = int(rng.integers(3 if rng.random() < 0.3 else 9, most + 1))
    family = rng.choice(["uneven", "uneven", "uneven", "chain or ring", "complete", "cell"])
    graph = {
        "uneven": uneven_graph(rng, qubits),
        "chain or ring": [Graph.chain, Graph.ring][rng.integers(2)](qubits),
        "complete": Graph.complete(qubits),
        "cell": Graph.pegasus_cell(),
    }[family]
    schedule, time = random_schedule(rng, kind)
    if kind == "linear":
        time = 10 ** rng.uniform(-0.3, 1 if graph.n_qubits > 10 else 1.7)
    return str(family), graph, {"schedule": schedule, "time": time}


def first_rows(rng, graph):
    """Each is spread over a patch grown from one qubit, with fields that may match the couplings."""
    rows, ends = [], graph.ends
    for _ in range(6 * POPULATION):
        order = list(graph.growth_order(int(rng.integers(graph.n_qubits))))
        is_used = np.isin(range(graph.n_qubits), order[: rng.integers(2, graph.n_qubits + 3)])
        size = graph.n_edges + graph.n_qubits
        row = [np.ones(size), rng.choice([-1.0, 1.0], size), rng.uniform(-1, 1, size)]
        row = row[rng.choice(3, p=[0.6, 0.2, 0.2])] * rng.choice([-1, 1])
        row[graph.n_edges :] *= rng.choice([0.01, 0.1, 0.5, 1, 2, 3, 4])
        is_kept = np.r_[is_used[ends].all(axis=1), is_used]
        rows.append(np.where(is_kept, row, rng.choice([0, 0.2]) * row))
    return np.array(rows)


def offspring(rng, parents):
    children = parents[rng.integers(len(parents), size=POPULATION)]
    sizes = abs(children).max(axis=1, keepdims=True) * 10 ** rng.uniform(-2, -0.3, (POPULATION, 1))
    is_changed = rng.random(children.shape) < rng.choice([0.15, 1], (POPULATION, 1))
    return children + is_changed * sizes * rng.normal(size=children.shape)


def search(seed, gradients, chips):
    """The case's family and schedule, the rows tried, and the worst error over `tol`."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(SCHEDULE_KINDS, p=[0.55, 0.25, 0.1, 0.1])
    family, graph, settings = random_case(rng, kind)
    tol, has_fields = rng.choice([1e-3, 1e-4, 1e-4, 1e-4, 1e-6]), rng.random() < 0.6
    if chips:
        schedule = Schedule.device(rng.choice([*_curves()]), rng.uniform(0.7, 1.1))
        settings = {"schedule": schedule, "time": 10 ** rng.uniform(0, 1.4)}
        kind, tol, has_fields = "device", rng.choice([1e-2, 1e-3, 1e-4, 1e-4, 3e-5]), False
    tighter = min(tol / 30, 1e-5) if chips else tol / 1000
    # Rows sit at the top of a level, where its plan is stretched furthest.
    levels = strength_levels(settings["schedule"], tol)
    tops = 0.9999 * levels[(levels > 0.3) & (levels < 10)]
    tops = tops if kind == "linear" else np.sort(rng.choice(tops, 3))

    def at_the_top(rows):
        rows[:, graph.n_edges :] *= has_fields
        sizes = np.maximum(strengths(Problems(graph, rows)), 1e-30)
        nearest = tops[abs(np.log(tops / sizes[:, None])).argmin(axis=1)]
        return rows * (nearest / sizes)[:, None]

    def solve(rows, solver=anneal, **options):
        return solver(graph, *np.hsplit(rows, [graph.n_edges]), **settings, **options)

    def errors_of(rows):
        loose, tight = (solve(rows, tol=x, n_jobs=1) for x in (tol, tighter))
        if not gradients:
            return distance(loose, tight)
        J, h = np.hsplit(rows, [graph.n_edges])
        simulators = (Simulator(**settings, tol=x, n_jobs=1) for x in (tol, tighter))
        found = [np.hstack(x.gradient(graph, J, h, cotangent=loose > tight)) for x in simulators]
        reach = settings["time"] * settings["schedule"].areas[1]
        return abs(found[0] - found[1]).max(axis=1) / (4 * (1 + reach))

    rows, tried = first_rows(rng, graph), 0
    sizes = np.maximum(strengths(Problems(graph, rows)), 1e-30)
    rows = at_the_top(rows * (rng.choice(tops, len(rows)) / sizes)[:, None])
    best, errors = rows[:0], np.empty(0)
    for _ in range(GENERATIONS + 1):
        found = errors_of(rows)
        best, errors, tried = np.r_[best, rows], np.r_[errors, found], tried + len(rows)
        kept = errors.argsort()[-6:]
        best, errors = best[kept], errors[kept]
        rows = at_the_top(offspring(rng, best))
    if gradients:
        return family, kind, tried, errors[-1] / tol
    if chips:  # the tighter solve is by another method, and DOP853 would take minutes
        return family, kind, tried, errors[-1] / tol
    checked = distance(solve(best[-1:], tol=tol), solve(best[-1:], exact, rtol=tol / 1e4))[0]
    return family, kind, tried, max(errors[-1], checked) / tol


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--gradients", action="store_true")
    parser.add_argument("--chips", action="store_true", help="only chips, with no fields")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.cases)
    worst, rows = defaultdict(float), defaultdict(int)
    results = Parallel(-1)(delayed(search)(seed, args.gradients, args.chips) for seed in seeds)
    for seed, (family, kind, tried, ratio) in zip(seeds, results, strict=True):
        worst[family, kind] = max(worst[family, kind], ratio)
        rows[family] += tried
        if ratio > 1:
            print(f"Seed {seed} ({family}, {kind}) breaks tol: {ratio:.2f}")
    print_header("Graphs", "Rows", *SCHEDULE_KINDS)
    for family in sorted(rows):
        cells = (f"{worst[family, k]:.2f}" if worst[family, k] else "" for k in SCHEDULE_KINDS)
        print_row(family, f"{rows[family]:,}", *cells)


if __name__ == "__main__":
    main()
