"""How close random anneals come to their `tol`, against SciPy's DOP853.

python -m benchmarks.accuracy [--cases 400] [--first-seed 0] [--most-qubits 10]
"""

import argparse
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed

from annealearn import anneal
from tests.reference import SCHEDULE_KINDS, distance, exact, random_anneal

TOLERANCES = [1e-3, 1e-4, 1e-6, 1e-8]


def errors_over_tol(seed, most_qubits):
    kind = SCHEDULE_KINDS[seed % len(SCHEDULE_KINDS)]
    case = random_anneal(seed, kind, most_qubits)
    truth = exact(**case, rtol=1e-12)
    return kind, [distance(anneal(**case, tol=tol), truth) / tol for tol in TOLERANCES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--most-qubits", type=int, default=10)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.cases)
    found = defaultdict(list)
    for kind, ratios in Parallel(-1)(delayed(errors_over_tol)(s, args.most_qubits) for s in seeds):
        found[kind].append(ratios)
    print("Largest error over tol (median in brackets)\n")
    print("| Schedule | Rows |", " | ".join(f"tol {tol:.0e}" for tol in TOLERANCES), "|")
    print("|---" * (2 + len(TOLERANCES)) + "|")
    for kind, cases in found.items():
        ratios = np.concatenate(cases, axis=1)
        cells = " | ".join(f"{r.max():.2f} ({np.median(r):.2f})" for r in ratios)
        print(f"| {kind} | {ratios.shape[1]:,} | {cells} |")


if __name__ == "__main__":
    main()
