"""Named columns, with text and empty cells, to a matrix of numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from annealearn.aliases import Array, Floats, Integers
from annealearn.tables.cells import cell_text, counts
from annealearn.tables.kinds import NUMBER, kind_of, reason_to_leave_out, typed_series
from annealearn.tables.names import (
    category_key,
    find_columns,
    first_spellings,
    name_key,
    tidy_names,
)

MOST_CATEGORIES = 100
_ADVICE = '; correct it, or make the column categorical with astype("category")'


class ColumnEncoder(TransformerMixin, BaseEstimator):
    """Learns from training rows only. Columns are matched by name, and extra ones are ignored.

    An empty number becomes the column's median, with a 0/1 column that marks it if training had
    any. A text column becomes a 0/1 column for each of its 100 commonest categories. Any other
    text, and an empty cell, is 0 in all of them.
    """

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.names_ = tidy_names(X.columns)
        self.medians_: dict[str, float] = {}
        self.marked_: list[str] = []
        self.categories_: dict[str, list[str]] = {}
        for name, values in typed_series(_named(X, self.names_), advice=_ADVICE).items():
            if kind_of(values) == NUMBER:
                present = values[~np.isnan(values)]
                self.medians_[name] = float(np.median(present)) if present.size else 0.0
                self.marked_ += [name] * (present.size < values.size)
            else:
                self.categories_[name] = _commonest_categories(values)
        return self

    def transform(self, X: pd.DataFrame) -> Floats:
        parts: list[Array] = []
        columns = _named(X, self.names_)
        numeric = {name: _flags_as_numbers(columns[name]) for name in self.medians_}
        numbers = typed_series(numeric, NUMBER, ", but the column held numbers in training")
        for name, column in columns.items():
            if name in self.categories_:
                parts += list(
                    np.arange(len(self.categories_[name]))[:, None] == self._codes(name, column)
                )
                continue
            values = numbers[name]
            parts.append(np.where(np.isnan(values), self.medians_[name], values))
            parts += [np.isnan(values)] * (name in self.marked_)
        return np.ascontiguousarray(np.array(parts, np.float64).reshape(len(parts), len(X)).T)

    def unseen(self, X: pd.DataFrame) -> dict[str, int]:
        """For each text column that has any, how many cells hold none of its known categories."""
        columns = _named(X, self.names_)
        found = {name: (self._codes(name, columns[name]) == -1).sum() for name in self.categories_}
        return {name: int(count) for name, count in found.items() if count}

    def _codes(self, name: str, column: "pd.Series[Any]") -> Integers:
        """Each cell's category: -1 if it is unknown and -2 if it is empty."""
        exact = {text: code for code, text in enumerate(self.categories_[name])}
        alike = {name_key(text): code for text, code in exact.items()}
        if alike.keys() <= {"true", "false"}:
            alike |= {str(int(text == "true")): code for text, code in alike.items()}
        places, distinct = column.factorize()
        texts = (cell_text(cell).strip() for cell in distinct)
        codes = [exact.get(text, alike.get(name_key(text), -1)) for text in texts]
        return np.array([*codes, -2])[places]


def usable_columns(X: pd.DataFrame, keep: Sequence[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns as the command line would type them, and why it would leave out the others."""
    names, kept = tidy_names(X.columns), set(tidy_names(keep))
    columns = typed_series(_named(X, names), advice=_ADVICE)
    reasons = {
        k: reason_to_leave_out(k, x, len(names) == 1) for k, x in columns.items() if k not in kept
    }
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return pd.DataFrame(
        {k: x for k, x in columns.items() if k not in left_out}, copy=False
    ), left_out


def _named(X: pd.DataFrame, names: Sequence[str]) -> dict[str, "pd.Series[Any]"]:
    places = find_columns("X", tidy_names(X.columns), names)
    return {name: X.iloc[:, place] for name, place in zip(names, places, strict=True)}


def _flags_as_numbers(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.astype("Float64") if pd.api.types.infer_dtype(column) == "boolean" else column


def _commonest_categories(column: pd.Categorical) -> list[str]:
    """In an order that does not depend on letter case or on the order of the rows."""
    spellings, merged = counts(column), Counter[str]()
    for text, usual in first_spellings(_by_count(spellings), category_key).items():
        merged[usual] += spellings[text]
    return sorted(sorted(_by_count(merged)[:MOST_CATEGORIES]), key=name_key)


def _by_count(found: Counter[str]) -> list[str]:
    return sorted(found, key=lambda text: (-found[text], text))
