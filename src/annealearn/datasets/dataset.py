"""Labelled rows, and their division into a training part and a test part."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from annealearn.aliases import Array, Floats, Integers
from annealearn.datasets import copies, splits

logger = logging.getLogger("annealearn")

Split = tuple[Any, Any, Array, Array]


@dataclass(frozen=True, eq=False)
class Parts:
    """`groups` labels the training rows that a fit should leave out together, if any are known."""

    training: "Dataset"
    X_test: Any
    y_test: Array
    groups: Array | None
    how: str

    @property
    def arrays(self) -> Split:
        return self.training.X, self.X_test, self.training.y, self.y_test


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows `X` (an array, or a DataFrame if they came from a table) and their labels `y`.

    `X_test` and `y_test` are set if the source has a test part of its own. `groups` has a label
    for each row of `X`, and `time_column` is a name and each row's date or time. `split_by` is one
    of the methods of `split`.
    """

    X: Any
    y: Array
    X_test: Any = None
    y_test: Array | None = None
    name: str = "data"
    task: str = "classification"
    target: str = "y"
    image_shape: tuple[int, ...] | None = None
    unlabelled_rows: int = 0
    left_out: dict[str, str] = field(default_factory=dict)
    groups: Array | None = None
    time_column: tuple[str, Array] | None = None
    split_by: str = "auto"

    def split(self, seed: int = 0, test_size: float = 0.25) -> Split:
        """X_train, X_test, y_train, y_test.

        A test part of the source's own is used, less any copies of training rows. Otherwise
        `split_by` decides, and groups and copies of a row stay on one side:

        - "random" holds out rows at random, and classes keep their shares.
        - "time" holds out the latest rows of `time_column`, and "order" the last rows.
        - "auto" is "time" if there is a time column and there are no groups, and else "random".
        - "rows" is "random" with no regard for copies.
        """
        return self.parts(seed, test_size).arrays

    def parts(self, seed: int = 0, test_size: float = 0.25) -> Parts:
        """Like `split`, with what a fit and a report need to know."""
        if self.y_test is not None:
            is_new = self._is_new_test_row
            X_test, y_test = (x if is_new.all() else x[is_new] for x in (self.X_test, self.y_test))
            return Parts(self.only(None), X_test, y_test, self._groups_to_fit(), "the test part")
        if test_size == 0:
            none = np.arange(0)
            X_test = getattr(self.X, "iloc", self.X)[none]
            return Parts(self, X_test, self.y[none], self._groups_to_fit(), "none")
        if self.is_by_time:
            train, test = splits.by_time(self._moments, self._together, test_size)
            how = "the last rows"
            if self.split_by != "order" and self.time_column:
                how = f"the latest rows by {self.time_column[0]!r}"
        else:
            is_classified = self.task == "classification"
            strata = (
                np.unique(self.y, return_inverse=True)[1]
                if is_classified
                else np.zeros(len(self.y), int)
            )
            if self._together is None:
                (train, test), how = splits.by_row(strata, test_size, seed), "random rows"
            else:
                train, test = splits.by_group(strata, self._together, test_size, seed)
                how = (
                    "random rows, each with its copies" if self.groups is None else "random groups"
                )
        training, held = self.only(train), self.only(test)
        return Parts(training, held.X, held.y, training._groups_to_fit(), how)

    def only(self, rows: Array | None) -> "Dataset":
        """These rows of `X`, or all of them, with no test part."""
        if rows is None:
            return replace(self, X_test=None, y_test=None)
        return replace(
            self.only(None),
            X=getattr(self.X, "iloc", self.X)[rows],
            y=self.y[rows],
            groups=None if self.groups is None else np.asarray(self.groups)[rows],
            # Already read: fewer rows might not settle whether the day comes first.
            time_column=(self.time_column[0], self._moments[rows])
            if self.time_column and self.is_by_time
            else None,
        )

    @cached_property
    def is_by_time(self) -> bool:
        if self.split_by not in splits.METHODS:
            raise ValueError(f"split must be one of {splits.METHODS}, got {self.split_by!r}")
        if self.split_by != "auto":
            return self.split_by in ("time", "order")
        if self.time_column is None or self.groups is not None:
            return False
        return bool(np.unique(self._moments[~np.isnan(self._moments)]).size > 1)

    @cached_property
    def _moments(self) -> Floats:
        from annealearn.tables.dates import moments

        if self.time_column is None or self.split_by == "order":
            return np.arange(len(self.y), dtype=np.float64)
        return moments(self.time_column[0], np.asarray(self.time_column[1]))

    @cached_property
    def _together(self) -> Integers | None:
        same = None if self.split_by == "rows" else copies.copies(*copies.as_matrices(self.X))
        if self.groups is None:
            return same
        return copies.merged(copies.checked_groups(self.groups, len(self.y)), same)

    def _groups_to_fit(self) -> Array | None:
        if self.groups is not None:
            return self.groups if copies.numbered(self.groups).any() else None
        with suppress(ValueError):  # dates that cannot be read stop a split, but not a fit
            if len(self.y) > 1 and self.is_by_time:
                return splits.periods(len(self.y))[self._moments.argsort(kind="stable").argsort()]
        return None

    @cached_property
    def _is_new_test_row(self) -> Array:
        matrices = copies.as_matrices(self.X, self.X_test)
        if self.task == "regression":  # a new measurement at old settings is no copy
            matrices = [
                np.column_stack(x)
                for x in zip(matrices, (self.y, np.asarray(self.y_test)), strict=True)
            ]
        same = copies.row_numbers(*matrices)
        is_new = ~np.isin(same[len(self.y) :], same[: len(self.y)])
        if (
            is_new.all()
            or self.split_by == "rows"
            or copies.recur_by_chance(np.vstack(matrices), same)
        ):
            return np.ones_like(is_new)
        logger.warning(
            f"{(~is_new).sum():,} of the {is_new.size:,} test rows are copies of training rows, "
            "and are not scored."
        )
        return is_new
