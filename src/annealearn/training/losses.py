"""What training minimises. Each gives every row's loss, and its gradient by the row's scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from annealearn.aliases import Array, Floats, Integers


class Loss(NamedTuple):
    outputs: int
    strata: Integers  # kept in proportion among the validation rows
    of: Callable[[Floats, Integers], tuple[Floats, Floats]]  # of the scores of these rows


def cross_entropy(y: Array) -> Loss:
    classes, codes = np.unique(y, return_inverse=True)

    def of(scores: Floats, rows: Integers) -> tuple[Floats, Floats]:
        logs, truth = log_softmax(scores, axis=1), (np.arange(len(rows)), codes[rows])
        gradient = np.exp(logs)
        gradient[truth] -= 1
        return -logs[truth], gradient

    return Loss(classes.size, codes, of)


def squared_error(y: Array) -> Loss:
    """In units of each output's variance."""
    centred = (y - y.mean(axis=0)).reshape(len(y), -1)
    targets = centred / np.where(centred.any(axis=0), centred.std(axis=0), 1)

    def of(scores: Floats, rows: Integers) -> tuple[Floats, Floats]:
        errors = scores - targets[rows]
        return (errors**2).mean(axis=1), 2 * errors / errors.shape[1]

    return Loss(targets.shape[1], np.zeros(len(y), np.int64), of)
