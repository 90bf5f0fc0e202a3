"""`load_dataset` beside `pandas.read_csv`, on 200,000 rows of 20 numbers and a label.

python -m benchmarks.reading
"""

import csv
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from annealearn import load_dataset
from benchmarks.timing import duration, print_header, print_row

ROUNDS = 9

# Each file's decimal places, and the options that pandas writes and reads it with.
FILES = {
    "4 decimals": (4, {}),
    "17 digits": (17, {}),
    "quoted text": (4, {"quoting": csv.QUOTE_NONNUMERIC}),
    "decimal commas": (4, {"sep": ";", "decimal": ","}),
}


def wall_and_cpu(function):
    wall, cpu = perf_counter(), process_time()
    function()
    return perf_counter() - wall, process_time() - cpu


def main():
    X, y = make_classification(200_000, 20, random_state=0)
    print_header("File", "Clock", "load_dataset", "pandas.read_csv", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (places, options) in FILES.items():
            table = pd.DataFrame(X.round(places)).add_prefix("x")
            table.assign(kind=np.array(["a", "b"])[y]).to_csv(path, index=False, **options)
            needed = {option: x for option, x in options.items() if option != "quoting"}
            readers = (
                partial(load_dataset, path, target="kind"),
                partial(pd.read_csv, path, **needed),
            )
            # In turns, so that a slow spell of the machine hits both alike.
            times = np.median([[*map(wall_and_cpu, readers)] for _ in range(ROUNDS)], axis=0)
            for clock, (ours, theirs) in zip(("wall", "CPU"), times.T, strict=True):
                print_row(name, clock, duration(ours), duration(theirs), f"{ours / theirs:.2f}")


if __name__ == "__main__":
    main()
