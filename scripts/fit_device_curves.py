"""Fit the built-in fast-anneal curves to D-Wave's tables.

    python scripts/fit_device_curves.py FOLDER_OF_CSV_FILES_AND_WORKBOOKS

The tables are D-Wave's (github.com/dwave-examples/kibble-zurek, and Ocean's documentation) and are
not part of this project. The fits are written to src/annealearn/ising/device_curves.json.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from annealearn import Schedule
from annealearn.ising import devices

# Closest where the two curves cross, which is where the distribution is decided.
KNOTS = np.r_[0:0.2:0.05, 0.2:0.595:0.02, 0.6:0.79:0.05, 0.8, 0.9, 1].round(3)
CREDIT = "Least-squares fits to the fast-anneal tables published by D-Wave Quantum Inc."


def fit(s, values):
    """The spline's logarithms at the knots, weighted to keep the absolute error small."""
    basis = CubicSpline(KNOTS, np.eye(KNOTS.size))(s)
    weights = np.minimum(values, 1) + 1e-4
    logs = np.log(np.maximum(values, 1e-9))
    return np.linalg.lstsq(basis * weights[:, None], logs * weights)[0].round(6).tolist()


def main(folder):
    chips = {}
    for path in [*sorted(Path(folder).glob("*.csv")), *sorted(Path(folder).glob("*.xlsx"))]:
        if (name := devices.chip_named_in(path.name)) in chips:
            continue
        table = Schedule.from_file(path)
        A, B = table.a / np.pi, table.b / np.pi
        chips[name] = {"s": KNOTS.tolist(), "log_A": fit(table.s, A), "log_B": fit(table.s, B)}
        s, *curves = devices.sample_curve(chips[name])
        errors = [abs(x - y / np.pi).max() for x, y in zip(curves, table.at(s), strict=True)]
        print(f"{name}: largest error {errors[0]:.1e} GHz in A, {errors[1]:.1e} GHz in B")
    lines = ",\n".join(f'  "{name}": {json.dumps(curve)}' for name, curve in chips.items())
    target = Path(devices.__file__).with_name("device_curves.json")
    target.write_text(f'{{"credit": "{CREDIT}",\n "chips": {{\n{lines}\n}}}}\n')


if __name__ == "__main__":
    main(sys.argv[1])
