"""The hardware points of Fig. 1, from a QPU record. Nothing is submitted."""

from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from annealearn import presets
from annealearn.annealers.dwave.annealer import DWaveAnnealer
from annealearn.annealers.dwave.errors import BudgetError
from annealearn.annealers.dwave.record import open_record
from annealearn.datasets.loading import load_dataset
from annealearn.ising.graph import Graph
from annealearn.qpu.records import fit_experiment, summarise_record
from annealearn.studies.paper.runs import FULL, GAMMAS


def hardware_points(path: Path) -> pd.DataFrame:
    """A row for each time, γ and shot count that the record covers on the paper's split."""
    X_train, X_test, y_train, y_test = load_dataset("digits").split()
    rows, is_simulated = [], summarise_record(path)["simulated"]
    with open_record(path) as record:
        for experiment in record.experiments():
            if (experiment.graph, experiment.mode) != (Graph.pegasus_cell(), "fast"):
                continue
            point = {"time": experiment.time, "simulated": is_simulated, "effective_time": np.nan}
            with suppress(ValueError):  # the chip has no built-in schedule, or L(T) no minimum
                point["effective_time"] = fit_experiment(record, experiment).time
            annealer = DWaveAnnealer(
                experiment.time, record=path, spin_reversals=int(experiment.spin_reversed)
            )
            for gamma, shots in product(GAMMAS, FULL.digits_shots):
                model = presets.paper_digits(gamma=gamma, shots=shots, random_state=0)
                with suppress(BudgetError):  # not measured
                    score = (
                        model.set_params(annealer=annealer)
                        .fit(X_train, y_train)
                        .score(X_test, y_test)
                    )
                    rows.append({"gamma": gamma, "shots": shots, "test_score": score} | point)
    if not rows:
        raise ValueError(
            f"{path} holds no whole run of the paper's model; make one with "
            "`annealearn qpu run digits --preset paper-digits` at γ = 1, 0.5 or 0.25"
        )
    return pd.DataFrame(rows)
