"""Timing, shared by the benchmarks."""

import subprocess
import sys
from statistics import median
from time import perf_counter

import psutil


def seconds(function, budget=0.5):
    """The best time of as many calls as fit the budget, after one that fills any cache."""
    first, _ = once(function)
    if first > 5:
        return first
    times = []
    while sum(times) < budget:
        times.append(once(function)[0])
    return min(times)


def side_by_side(functions, rounds=3):
    """Best times, taken in turns so that a slow spell of the machine hits all alike."""
    best = {name: seconds(function, 0.15) for name, function in functions.items()}
    for _ in range(rounds - 1):
        for name, function in functions.items():
            if best[name] < 2:
                best[name] = min(best[name], seconds(function, 0.15))
    return best


def usual_times(functions, rounds=5):
    """Medians, taken in turns. A short process has rare quick runs, which a best time would keep."""
    times = [
        {name: once(function)[0] for name, function in functions.items()} for _ in range(rounds)
    ]
    return {name: median(each[name] for each in times) for name in functions}


def once(function):
    start = perf_counter()
    result = function()
    return perf_counter() - start, result


def run_python(*arguments):
    """A whole process: its seconds, its peak resident GB and its output."""
    start, peak = perf_counter(), 0
    child = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    while True:
        try:
            peak = max(peak, child.memory_info().rss)
            output = child.communicate(timeout=0.02)[0]
            break
        except subprocess.TimeoutExpired:
            continue
    if child.returncode:
        raise SystemExit(f"failed: {arguments}")
    return perf_counter() - start, peak / 1e9, output


def duration(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= size or unit == "µs":
            return f"{float(f'{value / size:.3g}'):g} {unit}"


def print_header(*names):
    print("\n|", " | ".join(names), "|\n" + "|---" * len(names) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
