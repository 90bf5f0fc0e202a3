"""Linear models to put beside an annealed one."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, GroupShuffleSplit
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from annealearn.aliases import Array
from annealearn.datasets.copies import numbered
from annealearn.datasets.dataset import Split
from annealearn.features.encoder import Encoder
from annealearn.models import RidgeRegressorReadout, SoftmaxReadout
from annealearn.readouts.linear import encode_classes
from annealearn.readouts.twins import twin_groups

_MOST_NUMBERS_FOR_LBFGS = 10**6


def logistic(C: float) -> LogisticRegression:
    """scikit-learn 1.10 replaces C with alpha, but needs Python 3.12."""
    model = LogisticRegression(max_iter=500)
    return model.set_params(**{"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C})


def linear_on_components(encoder: Encoder, readout: Any, split: Split) -> dict[str, float] | None:
    """The paper's "linear model": the same encoded components and readout, with no anneal.

    None unless the fitted encoder is the paper's kind.
    """
    if getattr(encoder, "projection", None) != "principal":
        return None
    X_train, X_test, y_train, y_test = split
    train, test = (encoder.inputs(X).reshape(len(X), -1) for X in (X_train, X_test))
    scaler = StandardScaler().fit(train)
    return _scores(readout, (scaler.transform(train), scaler.transform(test), y_train, y_test))


def tuned_linear(task: str, split: Split, groups: Array | None = None) -> dict[str, float]:
    """A linear model on the raw columns, with its scaling and penalty chosen on training rows."""
    X_train, X_test, y_train, y_test = split
    train = np.array(X_train, np.float32 if X_train.size > _MOST_NUMBERS_FOR_LBFGS else np.float64)
    scaler = StandardScaler(copy=False).fit(train[:: -(-train.size // 2**23)])
    train, test = scaler.transform(train), scaler.transform(X_test.astype(train.dtype))
    if task == "regression":
        return _scores(RidgeRegressorReadout(), (train, test, y_train, y_test), groups=groups)
    # Pixels share a unit, and do better when that is kept.
    shared = (scaler.scale_ / np.sqrt(scaler.var_.mean() or 1)).astype(train.dtype)
    if train.size <= _MOST_NUMBERS_FOR_LBFGS:
        groups = twin_groups(X_train, groups, encode_classes(y_train)[1])
        folds = GroupKFold(min(3, int(groups.max()) + 1), shuffle=True, random_state=0)
        readouts = [logistic(C) for C in (0.01, 0.1, 1, 10, 100)]
    else:  # stopping early is the penalty
        groups = np.arange(len(train)) if groups is None else numbered(groups)
        folds = GroupShuffleSplit(1, test_size=1 / 6, random_state=0)
        readouts = [SoftmaxReadout(rate, epochs=8, random_state=0) for rate in (0.01, 0.03, 0.1)]
    # On small matrices, BLAS threads cost more than they give.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        found = np.zeros((2, len(readouts)))
        for inner, held_out in folds.split(train, groups=groups):
            parts, labels = [train[inner], train[held_out]], y_train[inner]
            for kind in (0, 1) if len(np.unique(labels)) > 1 else ():
                for k, readout in enumerate(readouts):
                    found[kind, k] += readout.fit(parts[0], labels).score(
                        parts[1], y_train[held_out]
                    )
                for part in parts:
                    part *= shared
        keep_unit, best = divmod(int(found.argmax()), len(readouts))
        for part in (train, test) if keep_unit else ():
            part *= shared
        return _scores(readouts[best], (train, test, y_train, y_test))


def _scores(estimator: Any, split: Split, **options: Any) -> dict[str, float]:
    X_train, X_test, y_train, y_test = split
    estimator.fit(X_train, y_train, **options)
    return {"train": estimator.score(X_train, y_train), "test": estimator.score(X_test, y_test)}
