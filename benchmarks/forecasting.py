"""Time series: the default model beside a tuned echo-state network and a line.

    python -m benchmarks.forecasting

Each series has 2,000 steps to train on, and is scored on the next 500 by the mean squared error
over the variance. The network has 500 units, and takes the best of 40 random settings on the last
400 training steps. The window of the other two is chosen from three on those steps too.
"""

import numpy as np
import pandas as pd
from reservoirpy import datasets
from reservoirpy.nodes import Reservoir, Ridge
from sklearn.linear_model import LinearRegression
from sktime.forecasting.compose import make_reduction

from annealearn import AnnealRegressor
from benchmarks.timing import print_header, print_row

TRAIN, VALIDATION, TEST, WARM_UP = 2000, 400, 500, 100
WINDOWS, HORIZON = (10, 20, 40), 50


def error(truth, found):
    return float(np.nan_to_num(np.mean((truth - found) ** 2) / truth.var(), nan=np.inf))


def network_settings():
    random = np.random.default_rng(0)
    for seed in range(40):
        reservoir = {
            "sr": random.uniform(0.6, 1.3),
            "lr": random.choice([0.3, 0.6, 1.0]),
            "input_scaling": 10 ** random.uniform(-1.5, 0.3),
            "bias": np.random.default_rng(seed).uniform(-1, 1, 500) * 10 ** random.uniform(-1.5, 0),
            "seed": seed,
        }
        yield reservoir, 10 ** random.uniform(-10, -4)


def network(settings, inputs, targets):
    """The reservoir, its states and the fitted readout."""
    reservoir = Reservoir(500, **settings[0])
    states = reservoir.run(inputs[:, None])
    fitted = slice(WARM_UP, len(targets))
    return reservoir, states, Ridge(settings[1]).fit(states[fitted], targets[fitted, None])


def narma_by_network(settings, series, stop, steps):
    _, states, readout = network(settings, series[0], series[1][:stop])
    return error(series[1][stop : stop + steps], readout.run(states[stop : stop + steps])[:, 0])


def narma_by_window(settings, series, stop, steps):
    """From the inputs alone, as the network has them."""
    kind, window = settings
    X = np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(window - 1), series[0]], window)
    model = kind().fit(X[WARM_UP:stop], series[1][WARM_UP:stop])
    return error(series[1][stop : stop + steps], model.predict(X[stop : stop + steps]))


def free_run_by_network(settings, series, stop, steps):
    reservoir, states, readout = network(settings, series[:-1], series[1:stop])
    found = []
    for start in range(stop, stop + steps, HORIZON):
        reservoir.state = {"out": (state := states[start - 1]).copy()}
        for _ in range(HORIZON):
            found.append(value := readout(state))
            state = reservoir(value)
    return error(series[stop : stop + steps], np.ravel(found))


def free_run_by_reduction(settings, series, stop, steps):
    forecaster = make_reduction(settings[0](), window_length=settings[1])
    forecaster.fit((known := pd.Series(series))[:stop])
    found = []
    for start in range(stop, stop + steps, HORIZON):
        found.append(forecaster.predict(np.arange(1, HORIZON + 1)))
        forecaster.update(known[start : start + HORIZON], update_params=False)
    return error(series[stop : stop + steps], np.ravel(found))


def narma10():
    inputs, outputs = np.random.default_rng(0).uniform(0, 0.5, TRAIN + TEST), np.zeros(TRAIN + TEST)
    for t in range(10, len(inputs)):
        growth = 0.3 + 0.05 * outputs[t - 10 : t].sum()
        outputs[t] = outputs[t - 1] * growth + 1.5 * inputs[t] * inputs[t - 9] + 0.1
    return inputs, outputs


def tuned(score, choices, series):
    best = min(choices, key=lambda each: score(each, series, TRAIN - VALIDATION, VALIDATION))
    return f"{score(best, series, TRAIN, TEST):.2g}"


if __name__ == "__main__":
    chaotic = datasets.mackey_glass(TRAIN + TEST + 500, seed=0)[500:, 0]
    print_header("Task", "Default model", "Echo-state network", "Line")
    for name, series, by_window, by_network in (
        ("NARMA10", narma10(), narma_by_window, narma_by_network),
        (
            f"Mackey–Glass, {HORIZON} steps ahead",
            chaotic,
            free_run_by_reduction,
            free_run_by_network,
        ),
    ):
        own, line = (
            tuned(by_window, [(kind, x) for x in WINDOWS], series)
            for kind in (AnnealRegressor, LinearRegression)
        )
        print_row(name, own, tuned(by_network, network_settings(), series), line)
