"""The paper's MNIST model as an expert would script it: python -m benchmarks.expert_script FOLDER"""

import sys

import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from annealearn import Graph, Schedule, load_dataset
from benchmarks import peers


def adagrad(X, y, epochs):
    """A plain float32 NumPy loop."""
    targets, rng = np.eye(y.max() + 1, dtype=np.float32)[y], np.random.default_rng(0)
    W, W_squares = np.zeros((2, X.shape[1], targets.shape[1]), np.float32)
    b, b_squares = np.zeros((2, targets.shape[1]), np.float32)
    for _ in range(epochs):
        for rows in np.split(rng.permutation(len(X)), range(100, len(X), 100)):
            batch = X[rows]
            errors = (softmax(batch @ W + b, axis=1) - targets[rows]) / len(rows)
            for value, squares, gradient in (
                (W, W_squares, batch.T @ errors),
                (b, b_squares, errors.sum(0)),
            ):
                squares += gradient**2
                value -= 0.05 * gradient / (np.sqrt(squares) + 1e-8)
    return W, b


def distributions(graph, terms, time=2):
    """The NumPy splitting solver, on every core."""

    def solve(rows):
        case = peers.Case(graph, *np.hsplit(rows, [graph.n_edges]), time, Schedule.linear())
        return peers.numpy_splitting(case, peers.splitting_layers(case, 2 * time))

    with threadpool_limits(1):
        parts = np.array_split(terms, 4 * cpu_count())
        return np.vstack(Parallel(-1, prefer="threads")(map(delayed(solve), parts)))


def accuracy(split, qubits=12, epochs=100):
    X_train, X_test, y_train, y_test = split
    pca, scaler = PCA(2 * qubits - 1), StandardScaler(copy=False)
    train = pca.fit_transform(X_train.astype(np.float32))
    test, largest = pca.transform(X_test.astype(np.float32)), abs(train).max(axis=0)
    train, test = (
        distributions(Graph.chain(qubits), (x / largest).clip(-1, 1)) for x in (train, test)
    )
    W, b = adagrad(scaler.fit_transform(train), y_train, epochs)
    return ((scaler.transform(test) @ W + b).argmax(axis=1) == y_test).mean()


if __name__ == "__main__":
    print(accuracy(load_dataset(sys.argv[1]).split()))
