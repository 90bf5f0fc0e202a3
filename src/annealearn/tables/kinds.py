"""Whether a column holds numbers, categories or no input, for a file and a DataFrame alike."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from annealearn.tables import dates, numbers
from annealearn.tables.cells import categories, counts
from annealearn.tables.table import Block, Table

NUMBER, CATEGORY = "number", "category"

Column = Any  # floats, or a pandas Categorical. An empty cell is NaN in both.

_CELLS_THAT_VOTE = 10_000
_IDENTIFIER = re.compile(
    r"(?i:(?:^|[\W_])id$|^id[\W_]|^(?:index|row|no\.?|nr\.?|#|__index_level_\d+__|unnamed: \d+)$)"
    r"|[a-z]I[Dd]$"
)


def typed(block: Block, place: int, kind: str | None = None, advice: str = "") -> Column:
    """The column as this kind, or else as numbers if most of its cells are, unless they are codes."""
    if kind == CATEGORY:
        return categories(block.columns[place])
    try:
        return block.numbers(place, advice)
    except ValueError:
        if kind is None and _is_categorical(texts := categories(block.columns[place])):
            return texts
        raise


def _is_categorical(texts: pd.Categorical) -> bool:
    present = texts.dropna()
    some = present[:: len(present) // _CELLS_THAT_VOTE + 1]
    return not numbers.are_mostly_numbers(counts(some)) or numbers.are_codes(counts(present))


def typed_series(
    columns: Mapping[str, "pd.Series[Any]"], kind: str | None = None, advice: str = ""
) -> dict[str, Column]:
    """The same for a DataFrame's columns. Those that are categorical already stay so."""
    rows = np.arange(max(map(len, columns.values()), default=0))
    block = Block(Table("X", list(columns), ()), list(columns.values()), rows)
    kinds = [kind or (CATEGORY if x.dtype == "category" else None) for x in columns.values()]
    return {name: typed(block, k, kinds[k], advice) for k, name in enumerate(columns)}


def kind_of(column: Column) -> str:
    return CATEGORY if column.dtype == "category" else NUMBER


def reason_to_leave_out(name: str, column: Column, is_alone: bool) -> str | None:
    if kind_of(column) == NUMBER and (column[:100] % 1 > 0).any():  # the usual case, told quickly
        return None
    present = column[pd.notna(column)]
    if not present.size:
        return "it is empty"
    if kind_of(column) == CATEGORY:
        if dates.are_dates(found := present.remove_unused_categories().categories):
            return "it holds dates"
        is_unique = len(found) > max(0.8 * present.size, 8) or numbers.are_codes(counts(present))
        return "it looks like an identifier" if is_unique else None
    if is_alone or present.size < 8 or (present != present.round()).any():
        return None
    if dates.is_named_as_date(name) and present.min() > 10_000:  # a serial number, or 20261231
        return "it holds dates"
    counts_rows = present.size == np.ptp(present) + 1 and np.unique(present).size == present.size
    if counts_rows or (_IDENTIFIER.search(name) and np.unique(present).size > 0.8 * present.size):
        return "it looks like an identifier"
    return None
