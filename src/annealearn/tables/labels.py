"""The column to predict: whether it holds classes or quantities, and its values."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from annealearn.aliases import Array
from annealearn.tables import numbers
from annealearn.tables.cells import categories, counts
from annealearn.tables.kinds import CATEGORY, NUMBER, typed
from annealearn.tables.names import category_key, first_spellings
from annealearn.tables.table import Block

MOST_CLASSES_INFERRED = 30


def read_labels(
    block: Block, place: int, task: str | None, known: Sequence[str] = ()
) -> tuple[Array, str, Array]:
    """The labels that are present, the task, and which rows have one.

    Classes that are `known` keep that spelling.
    """
    top = counts(categories(block.columns[place][:1000]))
    if task is None and len(top) > 2 * MOST_CLASSES_INFERRED and numbers.are_mostly_numbers(top):
        task = "regression"  # told without spelling each value
    if task is None or checked_task(task) == "classification":
        found = counts(texts := typed(block, place, CATEGORY))
        task = task or _task_of(found, len(texts))
    if task == "classification":
        # "1" and "1.0" are one class, as are "Yes" and "yes", in its commonest spelling.
        same = first_spellings([*known, *dict(found.most_common())], _class_key)
        # The UCI's test files end each line with a full stop.
        same |= {f"{x}.": x for x in known if f"{x}." not in known}
        y, has_label = (
            np.array([*map(same.get, texts.categories), None], object)[texts.codes],
            texts.notna(),
        )
    else:
        y = typed(block, place, NUMBER, "; correct it, or pass --task classification")
        has_label = ~np.isnan(y)
    if not has_label.any():
        raise ValueError(f"{block.table.source}: column {block.table.names[place]!r} is empty")
    return y if has_label.all() else y[has_label], task, has_label


def _task_of(found: Counter[str], rows: int) -> str:
    if not numbers.are_mostly_numbers(found):
        return "classification"
    words = sum(n for text, n in found.items() if not numbers.is_number(text))
    if 0 < words <= max(1, rows // 100) or len(found) > 2 * MOST_CLASSES_INFERRED:
        return "regression"  # which refuses a stray word by its row
    read = (numbers.read_number(cell, "," if "," in cell else ".") for cell in found)
    values = [value for value in read if value is not None and not np.isnan(value)]
    return infer_task(np.array(values), found.total())


def _class_key(text: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", category_key(text))


def checked_task(task: str) -> str:
    if task not in ("classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}")
    return task


def infer_task(values: Array, rows: int) -> str:
    """Classification for two values, or for a few whole numbers that each recur."""
    if values.dtype.kind not in "uif":
        return "classification"
    distinct = np.unique(values)
    is_few = distinct.size <= min(MOST_CLASSES_INFERRED, rows / 3)
    are_classes = distinct.size <= 2 or (is_few and (distinct == distinct.round()).all())
    return "classification" if are_classes else "regression"
