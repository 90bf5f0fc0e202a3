"""Named columns that are read in blocks, and the numbers that their cells spell."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from annealearn.aliases import Array, Floats, Integers
from annealearn.tables import numbers
from annealearn.tables.cells import Cells, distinct
from annealearn.tables.names import find_columns, name_key, tidy_names

MOST_COLUMNS = 100_000

# Some rows, column by column, and their numbers in the file.
Grid = tuple[list[Cells], Integers]


def check_width(source: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"{source} has {columns:,} columns; the limit is {MOST_COLUMNS:,}")


def block_rows(columns: int) -> int:
    return max(2**20 // max(columns, 1), 256)


@dataclass
class Table:
    """Its blocks can be read once."""

    source: str
    names: list[str]
    grids: Iterable[Grid] = ()
    has_header: bool = True
    matrix: Array | None = None  # if the columns are those of one array
    decimal: str | None = None
    may_group_with_points: bool = False
    decimal_marks: dict[int, str] = field(default_factory=dict)
    ignored: set[int] = field(default_factory=set)  # columns that have no say in the decimal mark
    blank_rows: int = 0  # seen so far between rows of data

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))
        self.names = tidy_names(self.names)

    def blocks(self) -> Iterator["Block"]:
        return (Block(self, *grid) for grid in self.grids)

    def find(self, wanted: Sequence[str], key: Callable[[str], str] = name_key) -> list[int]:
        return find_columns(self.source, self.names, wanted, key)


@dataclass
class Block:
    """Some consecutive rows of a table."""

    table: Table
    columns: list[Cells]
    row_numbers: Integers

    def numbers(self, column: int, advice: str = "") -> Floats:
        """NaN where a cell is empty. Any other cell that is no finite number is an error."""
        cells = self.columns[column]
        values = self._parse(column, advice) if cells.is_text else cells.plain
        assert values is not None
        if cells.stored is not None:
            values = np.where(np.isnan(cells.stored), values, cells.stored)
        for row in np.flatnonzero(np.isinf(values)):
            raise self.error(row, column, "is infinite; correct it or leave it empty")
        return values

    def error(self, row: Any, column: int, problem: str) -> ValueError:
        cell, name = self.columns[column][row].strip()[:60], self.table.names[column]
        where = f"{self.table.source}, row {self.row_numbers[row]}, column {name!r}"
        return ValueError(f"{where}: {cell!r} {problem}")

    def _parse(self, column: int, advice: str) -> Floats:
        cells, decimal = self.columns[column], self._decimal_mark(column)
        if cells.plain is not None and (cells.mark == decimal or not cells.has_marks()):
            return cells.plain
        texts, codes = distinct(cells.written())
        read = [numbers.read_number(text, decimal) for text in texts]
        if None in read:
            code = read.index(None)
            is_other = numbers.is_number(texts[code])
            problem = "has another decimal mark" if is_other else "is not a number"
            raise self.error((codes == code).argmax(), column, f"{problem}{advice}")
        return np.array(read, np.float64)[codes]

    def _decimal_mark(self, column: int) -> str:
        """From the column's own cells, else from its neighbours'. Never a guess."""
        table = self.table
        if known := table.decimal or table.decimal_marks.get(column):
            return known
        written = self.columns[column].written()
        if shown := numbers.decimal_marks_shown(written[:16].to_pylist()):  # which usually tell
            return table.decimal_marks.setdefault(column, "." if "." in shown else ",")
        if not self.columns[column].has_marks():
            return "."
        texts, codes = distinct(written)
        shown = numbers.decimal_marks_shown(texts)
        for place, other in enumerate(() if shown else self.columns):
            if other.is_text and place not in table.ignored:
                shown |= numbers.decimal_marks_shown(distinct(other.written()[:200])[0])
        # With nothing against it, a point is a decimal mark, except in a semicolon file.
        marks = "[.,]" if shown or table.may_group_with_points else ","
        for code, text in enumerate(texts if len(shown) != 1 else []):
            if re.search(rf"\d{marks}\d{{3}}", text) and numbers.is_ambiguous(text):
                problem = "has a decimal mark or a thousands mark; pass --decimal . or --decimal ,"
                raise self.error((codes == code).argmax(), column, problem)
        return table.decimal_marks.setdefault(column, shown.pop() if len(shown) == 1 else ".")
