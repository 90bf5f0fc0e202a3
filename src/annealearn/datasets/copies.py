"""Rows that are copies of each other, as opposed to rows that recur by chance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annealearn.aliases import Array, Integers
from annealearn.compute.streams import row_keys

# Equal rows are chance while they are at most this many times as common as chance predicts.
_CHANCE_MARGIN = 4


def numbered(values: Any) -> Integers:
    """Equal values get equal numbers, counted from 0. All empty cells are equal."""
    if (array := np.asarray(values)).dtype != object:
        return np.unique(array, return_inverse=True)[1].astype(np.int64)
    from pandas import factorize

    return np.asarray(factorize(array, use_na_sentinel=False)[0], np.int64)


def row_numbers(*parts: Any) -> Integers:
    """For the rows of one matrix after another, equal numbers for equal rows."""
    return numbered(np.concatenate([row_keys(X) for X in parts]))


def as_matrices(*parts: Any) -> list[Array]:
    """Arrays as they are, and tables with the same columns as numbers that stand for their cells."""
    if not hasattr(parts[0], "iloc"):
        return [np.asarray(X) for X in parts]
    from pandas import concat
    from pandas.api.types import is_numeric_dtype

    columns = [
        x.to_numpy(np.float64, na_value=np.nan) if is_numeric_dtype(x) else numbered(x)
        for _, x in concat(parts).items()
    ]
    return np.split(
        np.array(columns, np.float64).T, np.cumsum([len(X) for X in parts[:-1]], dtype=int)
    )


def copies(X: Array) -> Integers | None:
    """A number for each row, shared by its copies. None if no row recurs, or only by chance."""
    same = row_numbers(X)
    return None if same.max() + 1 == len(X) or recur_by_chance(X, same) else same


def recur_by_chance(X: Array, same: Integers) -> bool:
    """Whether the columns are so few and so discrete that equal rows are to be expected.

    Columns count as independent, except that neighbours with few combinations between them, such
    as the 0/1 columns of one category, are taken together.
    """
    if _is_repeated_whole(X, same):
        return False
    rows, expected = len(X), 1.0
    needed, together = _share_of_equal_pairs(same) / _CHANCE_MARGIN, np.zeros(rows, np.int64)
    for column in map(numbered, X.T):
        if column.max() >= rows / 4:
            return False
        if (joined := numbered(together * (column.max() + 1) + column)).max() ** 2 < rows:
            together = joined
            continue
        expected, together = expected * _share_of_equal_pairs(together), column
        if expected < needed:
            return False
    return expected * _share_of_equal_pairs(together) >= needed


def _is_repeated_whole(X: Array, same: Integers) -> bool:
    """Whether nearly all rows occur two, three or four times. Chance gives no such peak."""
    times = np.bincount(np.bincount(same), minlength=6) + 1
    if not (times[2:5] > np.maximum(4 * np.sqrt(times[1:4] * times[3:6]), 20)).any():
        return False
    # A design that covers most combinations has no new rows to predict.
    return bool(sum(np.log(numbered(x).max() + 1) for x in X.T) > np.log(1.5 * same.max()))


def _share_of_equal_pairs(numbers: Integers) -> float:
    counts = np.bincount(numbers)
    return float(counts @ (counts - 1) / max(numbers.size * (numbers.size - 1), 1))


def checked_groups(groups: ArrayLike, rows: int) -> Integers:
    if np.shape(groups) != (rows,):
        raise ValueError(
            f"groups needs one label for each of {rows:,} rows, got {np.shape(groups)}"
        )
    if not (numbers := numbered(groups)).any():
        raise ValueError("every row is in one group; at least two are needed to leave one out")
    return numbers


def merged(groups: Integers, others: Integers | None) -> Integers:
    """Groups joined wherever they share one of the others, unless that would swallow most rows."""
    if others is None:
        return groups
    first_of = np.unique(others, return_index=True)[1]
    joined = connected(groups.max() + 1, groups, groups[first_of[others]])[groups]
    return groups if np.bincount(joined).max() > groups.size / 2 else joined


def connected(count: int, left: Array, right: Array) -> Integers:
    """A number for each of `count` items, shared by those that the pairs link."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(left)), (left, right)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
