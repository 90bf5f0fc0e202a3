"""The paper's MNIST model as an expert would script it: python -m benchmarks.expert_script FOLDER"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from joblib import cpu_count
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from annealearn import Graph, Schedule
from benchmarks import peers


def adagrad(X, y, epochs):
    """A plain float32 NumPy loop."""
    targets, rng = np.eye(y.max() + 1, dtype=np.float32)[y], np.random.default_rng(0)
    W, W_squares = np.zeros((2, X.shape[1], targets.shape[1]), np.float32)
    b, b_squares = np.zeros((2, targets.shape[1]), np.float32)
    for _ in range(epochs):
        for rows in np.split(rng.permutation(len(X)), range(100, len(X), 100)):
            batch = X[rows]
            scores = batch @ W + b
            # The floor keeps denormal numbers, which are slow, out of the next product.
            p = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
            errors = (p / p.sum(axis=1, keepdims=True) - targets[rows]) / len(rows)
            for value, squares, gradient in (
                (W, W_squares, batch.T @ errors),
                (b, b_squares, errors.sum(0)),
            ):
                squares += gradient**2
                value -= 0.05 * gradient / (np.sqrt(squares) + 1e-8)
    return W, b


def distributions(graph, terms, time=2, steps=4):
    case = peers.Case(graph, *np.hsplit(terms, [graph.n_edges]), time, Schedule.linear())
    return peers.numpy_splitting(case, peers.splitting_layers(case, steps))


def on_every_core(graph, terms, rows=256, **anneal):
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        parts = np.split(terms, range(rows, len(terms), rows))
        # In row order, or each batch of the readout would gather from all over memory.
        return np.vstack(
            [
                np.ascontiguousarray(p)
                for p in pool.map(partial(distributions, graph, **anneal), parts)
            ]
        )


def accuracy(split, qubits=12, epochs=100):
    X_train, X_test, y_train, y_test = split
    pca, scaler = PCA(2 * qubits - 1), StandardScaler(copy=False)
    train = pca.fit_transform(X_train.astype(np.float32))
    test, largest = pca.transform(X_test.astype(np.float32)), abs(train).max(axis=0)
    train, test = (
        on_every_core(Graph.chain(qubits), (x / largest).clip(-1, 1)) for x in (train, test)
    )
    W, b = adagrad(scaler.fit_transform(train), y_train, epochs)
    return ((scaler.transform(test) @ W + b).argmax(axis=1) == y_test).mean()


if __name__ == "__main__":
    from annealearn import load_dataset

    print(accuracy(load_dataset(sys.argv[1]).split()))
