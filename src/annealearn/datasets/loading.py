"""Labelled data from a name, a file or a folder."""

from __future__ import annotations

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from annealearn.aliases import Array
from annealearn.datasets.dataset import Dataset
from annealearn.datasets.idx import find_idx_pair, is_idx, read_idx_pair
from annealearn.datasets.pictures import find_pictures, read_pictures
from annealearn.datasets.sources import holds_parquet, locate, open_table
from annealearn.datasets.splits import METHODS
from annealearn.tables import formats
from annealearn.tables.formats import arrays_table, flat, named_array
from annealearn.tables.labels import checked_task, infer_task
from annealearn.tables.names import name_key
from annealearn.tables.text import listed


def load_dataset(
    source: str | PathLike[str], test: str | PathLike[str] | None = None, **reading: Any
) -> Dataset:
    """Read labelled data.

    Parameters
    ----------
    source
        "digits", "mnist", "fashion-mnist", a folder of IDX files, Parquet files or pictures, or a
        text, Excel, Parquet, ARFF, LIBSVM, NPY, NPZ, MAT or IDX file.
    test : optional
        A separate test set with the same columns.
    **reading
        `target`, `ignore`, `categories`, `numbers`, `task`, `sheet`, `decimal`, `encoding`,
        `header`, `split` and `group`, as on the command line.

    Returns
    -------
    Dataset
        With `X`, `y` and `split()`.

    Examples
    --------
    >>> X_train, X_test, y_train, y_test = load_dataset("digits").split()
    >>> X_train.shape, y_test.shape
    ((1347, 64), (450,))
    """
    from annealearn.tables import frames

    options = frames.Reading(**reading)
    if test is not None and Path(test).is_file() and Path(test).resolve() == Path(source).resolve():
        raise ValueError(
            f"the test file is the training file, {source}; its score would mean nothing"
        )
    if (data := _load_arrays(source, options.target)) is not None:
        if options.ignore or options.categories or options.group or options.split not in METHODS:
            raise ValueError(
                f"{source} has no named columns for --ignore, --categories, --group or --split"
            )
        if test is not None:
            if (other := _load_arrays(test, options.target)) is None:
                raise ValueError(f"{source} holds arrays, so {test} must too")
            has_own = other.y_test is not None
            X_test, y_test = (other.X_test, other.y_test) if has_own else (other.X, other.y)
            assert X_test is not None
            X = formats.widened(source, data.X, X_test.shape[1])
            X_test = formats.widened(test, X_test, X.shape[1])
            data = replace(data, X=X, X_test=X_test, y_test=y_test)
        is_idx = Path(source).suffix.lower() not in formats.ARRAYS and data.y.dtype.kind in "ui"
        inferred = "classification" if is_idx else infer_task(data.y, len(data.y))
        data = replace(data, name=str(source), task=checked_task(options.task or inferred))
        if data.task == "classification" and data.y.dtype.kind == "f" and (data.y % 1).any():
            y_test = None if data.y_test is None else data.y_test.astype(str)
            data = replace(data, y=data.y.astype(str), y_test=y_test)
        return replace(data, target=options.target or data.target, split_by=options.split)
    form = options.sheet, options.decimal, options.encoding, options.header
    clock = None if options.split in METHODS else options.split
    wanted = [options.target] if options.target else []
    wanted += [*options.ignore, *options.categories, *options.numbers]
    read = frames.read_labelled(open_table(Path(source), wanted, *form), options, clock)
    data = Dataset(read.X, read.y, name=str(source), task=read.task, target=read.target)
    data = replace(data, unlabelled_rows=int(read.unlabelled_rows), left_out=read.left_out)
    method = "time" if clock else options.split
    data = replace(data, groups=read.groups, time_column=read.time_column, split_by=method)
    if test is None:
        return data
    table = open_table(Path(test), [read.target, *read.X], *form)
    held = frames.read_like(table, read)
    if read.task == "classification" and set(held.y).isdisjoint(read.y):
        raise ValueError(
            f"no class of {test} occurs in training: it has {listed(sorted(set(held.y)))}, and "
            f"training has {listed(sorted(set(read.y)))}"
        )
    unlabelled = data.unlabelled_rows + int(held.unlabelled_rows)
    return replace(data, X_test=held.X, y_test=held.y, unlabelled_rows=unlabelled)


def _load_arrays(source: str | PathLike[str], target: str | None) -> Dataset | None:
    """None if the source is a table."""
    if (path := locate(Path(source))) is None:
        from sklearn.datasets import load_digits

        digits = load_digits()
        return _from_arrays("digits", (digits.images, digits.target), None)
    if path.is_dir():
        if holds_parquet(path):
            return None
        if (train := find_idx_pair(path, "train")) is None:
            if not (files := find_pictures(path)) or files[0].parent == path:
                raise FileNotFoundError(
                    f"{path} has no IDX file such as train-images-idx3-ubyte.gz, no Parquet file, "
                    "and no folder of pictures for each class"
                )
            classes = np.array([file.parent.name for file in files])
            return _from_arrays(path, (read_pictures(files), classes), None)
        test = find_idx_pair(path, "test")
        return _from_arrays(path, read_idx_pair(*train), test and read_idx_pair(*test))
    if is_idx(path):
        labels = path.with_name(re.sub(r"images(.idx)\d", r"labels\g<1>1", path.name))
        if labels == path or not labels.exists():
            raise FileNotFoundError(
                f"{path} needs a file of labels beside it, named as MNIST's are"
            )
        return _from_arrays(path, read_idx_pair(path, labels), None)
    return _from_npz(path, target) if path.suffix.lower() in formats.ARRAYS else None


def _from_npz(path: Path, target: str | None) -> Dataset | None:
    arrays = formats.ARRAYS[path.suffix.lower()](path)
    X = named_array(arrays, "x_train", "train_images")
    if X is None and (X := arrays_table(path, arrays).matrix) is None:
        return None
    X = next((array for array in arrays.values() if np.may_share_memory(array, X)), X)
    y = named_array(
        arrays,
        *([target] if target else ["y_train", "train_labels", "y", "labels", "label", "target"]),
    )
    if y is None:
        raise ValueError(f"{path}: name the array of labels with --target; it has {list(arrays)}")
    test_name = name_key(target or "y").removesuffix("_train") + "_test"
    X_test, y_test = (
        named_array(arrays, "x_test", "test_images"),
        named_array(arrays, test_name, "test_labels"),
    )
    if X_test is None or y_test is None or X_test is X:
        return _from_arrays(path, (X, y), None)
    return _from_arrays(path, (X, y), (X_test, y_test))


def _from_arrays(
    source: object, train: tuple[Array, Array], test: tuple[Array, Array] | None
) -> Dataset:
    parts: list[Any] = []
    for X, y in filter(None, (train, test)):
        if (
            X.ndim < 2
            or not X.size
            or X.dtype.kind not in "buif"
            or X.shape[1:] != train[0].shape[1:]
        ):
            raise ValueError(
                f"{source} needs rows of numbers of one shape, not {X.dtype} {X.shape}"
            )
        if y.shape not in ((len(X),), (len(X), 1)):
            raise ValueError(f"{source} has {len(X):,} rows, but labels of shape {y.shape}")
        parts += [flat(X), y.ravel().astype(str) if y.dtype.kind == "S" else y.ravel()]
    shape = train[0].shape[1:]
    return replace(Dataset(*parts), image_shape=shape if len(shape) > 1 else None)
