"""Annealed tiles on a CSV, as an expert would script them.

python -m benchmarks.expert_table_script FILE, whose last column is the label
"""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import train_test_split

from annealearn import Graph
from benchmarks.expert_script import on_every_core


def accuracy(table, tiles=64, qubits=6):
    """The size and anneal of plain `Tiles()`, with dense projections."""
    X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
    train, test = train_test_split(np.arange(len(y)), random_state=0)
    X, rng = (X - X[train].mean(axis=0)) / X[train].std(axis=0), np.random.default_rng(0)
    projected = X @ rng.normal(size=(X.shape[1], tiles * (2 * qubits - 1)))
    terms = 0.8 * (projected / (2.5 * projected[train].std())).clip(-1, 1)
    terms += rng.uniform(-0.4, 0.4, terms.shape[1])
    p = on_every_core(Graph.chain(qubits), terms.reshape(len(X) * tiles, -1), 4096, time=3, steps=4)
    features = np.sqrt(p).reshape(len(X), -1)
    readout = RidgeClassifierCV(np.logspace(-3, 3, 7)).fit(features[train], y[train])
    return readout.score(features[test], y[test])


if __name__ == "__main__":
    print(accuracy(pd.read_csv(sys.argv[1])))
