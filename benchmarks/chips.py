"""A Pegasus cell on each built-in chip, against another version of annealearn, on one core.

    git worktree add /somewhere 9ecdec3
    python -m benchmarks.chips /somewhere/src [--rows 20000] [--gamma 1]

J is uniform in [-gamma, gamma]. The two versions take turns, each in a process of its own with its
kernels loaded. A time includes planning. At 5 ns it is the better of two.
"""

import argparse
import os
import subprocess
import sys

from annealearn.ising.devices import _curves
from benchmarks.timing import duration, print_header, print_row

WORKER = """
import sys, time, numpy as np
from annealearn import Graph, Schedule, anneal
for tol in (1e-4, 1e-8):
    anneal(Graph.chain(4), [[1, 1, 1]], time=1, tol=tol)
for line in sys.stdin:
    chip, ns, rows, gamma = line.split()
    J = float(gamma) * np.random.default_rng(0).uniform(-1, 1, (int(rows), 20))
    try:
        schedule = Schedule.device(chip)
    except ValueError:
        print("nan", flush=True)
        continue
    start = time.perf_counter()
    anneal(Graph.pegasus_cell(), J, time=float(ns), schedule=schedule, n_jobs=1)
    print(time.perf_counter() - start, flush=True)
"""


def worker(path):
    environment = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", WORKER], env=environment, **pipes)


def timed(process, *case):
    print(*case, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--gamma", type=float, default=1)
    args = parser.parse_args()
    print_header("Chip", "ns", "Now", "The other", "×", "First call of one row, ×")
    with worker(os.environ.get("PYTHONPATH", "")) as own, worker(args.other) as other:
        for chip in _curves():
            for ns in (5, 20):
                # Plans are kept, so each call gets a time of its own.
                now, before, first, first_before = (
                    min(
                        timed(side, chip, ns + 1e-6 * (k + (rows > 1)), rows, args.gamma)
                        for k in (0, 0.5)[: 1 + (ns == 5 or rows == 1)]
                    )
                    for rows in (args.rows, 1)
                    for side in (own, other)
                )
                ratios = f"{before / now:.1f}", f"{first_before / first:.1f}"
                print_row(chip, ns, duration(now), duration(before) if before > 0 else "", *ratios)


if __name__ == "__main__":
    main()
