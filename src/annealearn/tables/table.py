"""Named columns that are read in blocks, and the numbers that their cells spell."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from annealearn.aliases import Array, Floats, Integers
from annealearn.compute.threads import thread_count
from annealearn.tables import cells, numbers
from annealearn.tables.cells import Cells
from annealearn.tables.names import find_columns, name_key, tidy_names

MOST_COLUMNS = 100_000

# Some rows, as columns of any type, and their numbers in the file.
Piece = tuple[Sequence[Any], Integers]


def check_width(source: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"{source} has {columns:,} columns; the limit is {MOST_COLUMNS:,}")


def block_rows(columns: int) -> int:
    return max(2**20 // max(columns, 1), 256)


def reading_threads() -> int:
    return min(thread_count(-1), 4)


@dataclass
class Table:
    """Its rows can be read once, in `blocks` or `whole`."""

    source: str
    names: list[str]
    pieces: Iterable[Piece]
    has_header: bool = True
    matrix: Array | None = None  # if the columns are those of one array
    decimal: str | None = None
    may_group_with_points: bool = False
    decimal_marks: dict[int, str] = field(default_factory=dict)
    ignored: set[int] = field(default_factory=set)  # columns that have no say in the decimal mark

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))
        self.names = tidy_names(self.names)

    def blocks(self) -> Iterator["Block"]:
        return (Block(self, columns, rows) for columns, rows in self.pieces if len(rows))

    def whole(self) -> "Block":
        if not (blocks := list(self.blocks())):
            raise ValueError(f"{self.source} has no rows below its header")
        if len(blocks) == 1:
            return blocks[0]
        parts = zip(*(block.columns for block in blocks), strict=True)
        columns = [pa.chunked_array([x for part in each for x in part.chunks]) for each in parts]
        return Block(self, columns, np.concatenate([block.row_numbers for block in blocks]))

    def find(self, wanted: Sequence[str], key: Callable[[str], str] = name_key) -> list[int]:
        return find_columns(self.source, self.names, wanted, key)


class Block:
    """Some consecutive rows of a table."""

    def __init__(self, table: Table, columns: Sequence[Any], row_numbers: Integers) -> None:
        self.table, self.row_numbers, self._given = table, row_numbers, columns
        self.columns = [x if isinstance(x, pa.ChunkedArray) else cells.as_cells(x) for x in columns]

    def numbers(self, place: int, advice: str = "") -> Floats:
        """NaN where a cell is empty. Any other cell that is no finite number is an error."""
        column = self.columns[place]
        values = self._parse(place, advice) if cells.is_text(column) else cells.as_floats(column)
        for row in np.flatnonzero(np.isinf(values)):
            raise self.error(row, place, "is infinite; correct it or leave it empty")
        return values

    def error(self, row: Any, place: int, problem: str) -> ValueError:
        cell = cells.cell_text(self.columns[place][int(row)].as_py()).strip()[:60]
        where = f"row {self.row_numbers[row]}, column {self.table.names[place]!r}"
        return ValueError(f"{self.table.source}, {where}: {cell!r} {problem}")

    def _written(self, place: int) -> tuple[Cells, Floats | None]:
        """A sheet or a frame may mix text with true numbers, to which no decimal mark applies."""
        given = self._given[place]
        if isinstance(given, pa.ChunkedArray | pa.Array):
            return self.columns[place], None
        numeric = {kind for kind in set(map(type, given)) if issubclass(kind, Number)} - {
            bool,
            complex,
        }
        stored = np.array([x if type(x) in numeric else None for x in given], float)
        return pc.if_else(np.isnan(stored), self.columns[place], ""), stored

    def _parse(self, place: int, advice: str) -> Floats:
        written, stored = self._written(place)
        top = [*map(cells.cell_text, written[:8].to_pylist())]
        for row in (row for row, text in enumerate(top) if not numbers.is_number(text)):
            raise self.error(row, place, f"is not a number{advice}")  # before any slow search
        decimal = self._decimal_mark(place, written, top)
        if (values := cells.bare_numbers(written, decimal)) is None:
            texts, codes = cells.distinct(written)
            read = [numbers.read_number(text, decimal) for text in texts]
            if None in read:
                is_other = numbers.is_number(texts[code := read.index(None)])
                problem = "has another decimal mark" if is_other else "is not a number"
                raise self.error((codes == code).argmax(), place, f"{problem}{advice}")
            values = np.array(read, np.float64)[codes]
        return values if stored is None else np.where(np.isnan(stored), values, stored)

    def _decimal_mark(self, place: int, written: Cells, top: list[str]) -> str:
        """From the column's own cells, else from its neighbours'. Never a guess."""
        table = self.table
        if known := table.decimal or table.decimal_marks.get(place):
            return known
        if shown := numbers.decimal_marks_shown(top):
            return table.decimal_marks.setdefault(place, "." if "." in shown else ",")
        if not cells.may_have_marks(written):
            return "."
        texts, codes = cells.distinct(written)
        shown = numbers.decimal_marks_shown(texts) or self._marks_of_all_columns
        # With nothing against it, a point is a decimal mark, except in a semicolon file.
        marks = "[.,]" if shown or table.may_group_with_points else ","
        for code, text in enumerate(texts if len(shown) != 1 else []):
            if re.search(rf"\d{marks}\d{{3}}", text) and numbers.is_ambiguous(text):
                problem = "has a decimal mark or a thousands mark; pass --decimal . or --decimal ,"
                raise self.error((codes == code).argmax(), place, problem)
        return table.decimal_marks.setdefault(place, "," if shown == {","} else ".")

    @cached_property
    def _marks_of_all_columns(self) -> set[str]:
        places = (k for k, x in enumerate(self.columns) if cells.is_text(x))
        tops = (self._written(k)[0][:200] for k in places if k not in self.table.ignored)
        return numbers.decimal_marks_shown(text for top in tops for text in cells.distinct(top)[0])
