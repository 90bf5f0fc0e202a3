"""The forms in which a study takes its data."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_X_y

from annealearn.aliases import Array
from annealearn.datasets.dataset import Dataset, Split
from annealearn.datasets.loading import load_dataset
from annealearn.features.columns import ColumnEncoder
from annealearn.models.estimators import AnnealClassifier, AnnealModel, AnnealRegressor
from annealearn.tables.labels import infer_task

Data = Dataset | str | PathLike[str] | tuple[Any, ...]


def as_dataset(data: Data, model: AnnealModel | None) -> Dataset:
    """From a Dataset, a name or path, (X, y), or (X_train, X_test, y_train, y_test)."""
    if isinstance(data, Dataset):
        return data
    task = model and ("classification" if is_classifier(model) else "regression")
    if not isinstance(data, tuple | list):
        return load_dataset(data, task=task)
    if len(data) not in (2, 4):
        raise ValueError("data must be (X, y) or (X_train, X_test, y_train, y_test)")
    parts: list[Any] = []
    for X, y in zip(data[: len(data) // 2], data[len(data) // 2 :], strict=True):
        if len(X) != len(y):
            raise ValueError(f"X has {len(X):,} rows but y has {len(y):,}")
        parts += [X if hasattr(X, "iloc") else np.asarray(X), _flat_if_one_column(np.asarray(y))]
    return replace(Dataset(*parts), task=task or infer_task(parts[1], len(parts[1])))


def _flat_if_one_column(y: Array) -> Array:
    return y[:, 0] if y.shape[1:] == (1,) else y


def default_model(data: Dataset) -> AnnealModel:
    return AnnealClassifier() if data.task == "classification" else AnnealRegressor()


def numeric(split: Split, needs_test: bool = True) -> Split:
    """Checked arrays. A table's columns are encoded as its training rows dictate."""
    X_train, X_test, y_train, y_test = split
    if hasattr(X_train, "iloc"):
        columns = ColumnEncoder().fit(X_train)
        X_train, X_test = columns.transform(X_train), columns.transform(X_test)
    if needs_test and not len(y_test):
        raise ValueError("there are no test rows; raise test_size, or bring more data")
    X_train, y_train = check_X_y(X_train, y_train, multi_output=True)
    X_test, y_test = (
        check_X_y(X_test, y_test, multi_output=True) if len(y_test) else (X_test, y_test)
    )
    return X_train, X_test, y_train, y_test
