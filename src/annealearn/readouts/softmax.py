"""The paper's readout."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from annealearn import checks, progress
from annealearn.compute.threads import checkpoint, thread_count
from annealearn.features.store import Store
from annealearn.readouts.adagrad import AdaGrad
from annealearn.readouts.linear import LinearClassifier, encode_classes


class SoftmaxReadout(LinearClassifier):
    """A softmax layer trained on the cross-entropy by mini-batch AdaGrad, with no penalty.

    Parameters
    ----------
    learning_rate, batch_size, epochs
        The defaults reproduce the paper.
    random_state : int, optional
        Decides the order of the rows in each epoch.
    n_jobs : int
        Threads, of which it uses two at most. Results do not depend on it.

    Examples
    --------
    >>> SoftmaxReadout().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).predict([[-3], [3]])
    array([0, 1])
    """

    def __init__(
        self,
        learning_rate: float = 0.05,
        batch_size: int = 100,
        epochs: int = 100,
        random_state: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        checks.positive("learning_rate", self.learning_rate)
        checks.whole("batch_size", self.batch_size)
        checks.whole("epochs", self.epochs)
        thread_count(self.n_jobs)

    def fit(
        self, X: ArrayLike | Store, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        self.check_settings()
        store, targets, weights = self._training_set(X, y, sample_weight)
        self.classes_, labels = encode_classes(targets)
        rows, columns = store.shape
        batch_size, threads = min(int(self.batch_size), rows), thread_count(self.n_jobs)
        optimiser = AdaGrad(columns, len(self.classes_), float(self.learning_rate), batch_size)
        random, importance = check_random_state(self.random_state), weights.astype(np.float32)
        with ThreadPoolExecutor(1) as pool, progress.task("Training", self.epochs * rows) as done:
            for _ in range(self.epochs):
                order = random.permutation(rows).astype(np.int64)
                for matrix, some in store.shuffled(order, batch_size):
                    checkpoint()
                    chosen = order[some]
                    optimiser.train(
                        matrix, chosen, labels[chosen], importance[chosen], pool, threads
                    )
                    done(chosen.size)
        self.coef_, self.intercept_ = optimiser.solution()
        return self
