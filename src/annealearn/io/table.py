"""Knowing a table: which row names its columns, and what the cells of each column mean."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annealearn.io import numbers
from annealearn.io.cells import NumberedRows, TextFile, TypedNumber, Workbook, cell_text
from annealearn.io.text import listed

MOST_COLUMNS = 100_000
_HEADER_WITHIN = 100  # rows
_CELLS_PER_BLOCK = 2**16  # so that a block's strings stay in the cache

Cells = Sequence[str] | NDArray[Any]


def category_key(text: str) -> str:
    """Like `name_key`, but short codes such as "Aa" and "AA" keep their case."""
    key = name_key(text)
    return key if len(key) > 2 or key == "no" else unicodedata.normalize("NFKC", text.strip())


class EmptyTableError(ValueError):
    pass


def name_key(name: str) -> str:
    """Names and categories match whatever their letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass
class Block:
    """Some consecutive rows. A column is strings, or an array of numbers from a typed file."""

    table: "Table"
    columns: Sequence[Cells]
    row_numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def texts(self, column: int) -> Sequence[str]:
        cells = self.columns[column]
        return [cell_text(x) for x in cells] if isinstance(cells, np.ndarray) else cells

    def categories(self, column: int) -> NDArray[np.object_]:
        """Text without stray spaces, or None where a cell is empty."""
        texts = self.texts(column)
        tidy = {text: text.strip() for text in set(texts)}
        kept = {text: None if x.casefold() in numbers.MISSING else x for text, x in tidy.items()}
        return np.array([kept[text] for text in texts], object)

    def numbers(self, column: int, advice: str = "") -> NDArray[np.float64]:
        """NaN where a cell is empty. Any other cell that is no finite number is an error."""
        cells = self.columns[column]
        if isinstance(cells, np.ndarray):
            values = cells.astype(np.float64)
        elif self.table.has_typed_cells:
            values = self._parse(column, _untyped(cells), advice)
            typed = [k for k, cell in enumerate(cells) if type(cell) is TypedNumber]
            values[typed] = [float(cells[k]) for k in typed]
        else:
            values = self._parse(column, cells, advice)
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            raise self.error(infinite[0], column, "is infinite; correct it or leave it empty")
        return values

    def _parse(self, column: int, cells: Sequence[str], advice: str) -> NDArray[np.float64]:
        decimal = self._decimal_mark(column, cells)
        plain = cells
        if decimal == ",":  # exchange the marks, so that a point fails the quick way
            plain = "\n".join(cells).replace(".", "!").replace(",", ".").split("\n")
        if len(plain) == len(cells) and (values := numbers.plain_numbers(plain)) is not None:
            return values
        read = {cell: numbers.read_number(cell, decimal) for cell in dict.fromkeys(cells)}
        for cell, value in read.items():
            if value is None:
                problem = (
                    "has another decimal mark" if numbers.is_number(cell) else "is not a number"
                )
                raise self.error(cells.index(cell), column, f"{problem}{advice}")
        return np.array([read[cell] for cell in cells], np.float64)

    def _decimal_mark(self, column: int, cells: Sequence[str]) -> str:
        """From the column's own cells, else from its neighbours'. Never a guess."""
        table = self.table
        if known := table.decimal or table.decimal_marks.get(column):
            return known
        text = "".join(cells)
        if "," not in text and "." not in text:
            return "."
        shown = numbers.decimal_marks_shown(cells[:200]) or numbers.decimal_marks_shown(cells)
        for place, other in enumerate(self.columns if not shown else []):
            if not (isinstance(other, np.ndarray) or place in table.ignored):
                shown |= numbers.decimal_marks_shown(_untyped(other[:200]))
        # With nothing against it, a point is a decimal mark, except in a semicolon file.
        marks = "[.,]" if shown or table.may_group_with_points else ","
        for row, cell in enumerate(cells if len(shown) != 1 else []):
            if re.search(rf"\d{marks}\d{{3}}", cell) and numbers.is_ambiguous(cell):
                advice = "pass --decimal . or --decimal ,"
                raise self.error(row, column, f"has a decimal mark or a thousands mark; {advice}")
        return table.decimal_marks.setdefault(column, shown.pop() if len(shown) == 1 else ".")

    def error(self, row: Any, column: int, problem: str) -> ValueError:
        cell, name = self.texts(column)[row][:60], self.table.names[column]
        where = f"{self.table.source}, row {self.row_numbers[row]}, column {name!r}"
        return ValueError(f"{where}: {cell!r} {problem}")


class Table:
    """Named columns, read in blocks. Subclasses say where the cells come from."""

    may_group_with_points = False
    has_typed_cells = False

    def __init__(self, source: str, names: Sequence[str], decimal: str | None = None) -> None:
        if len(names) > MOST_COLUMNS:
            raise ValueError(f"{source} has {len(names):,} columns; the limit is {MOST_COLUMNS:,}")
        self.source, self.decimal = source, decimal
        self.names = [" ".join(name.split()) for name in names]
        self.decimal_marks: dict[int, str] = {}
        self.ignored: set[int] = set()  # columns that have no say in the decimal mark
        self.blank_rows = 0  # seen so far between rows of data
        self.block_rows = max(_CELLS_PER_BLOCK // max(len(names), 1), 256)

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def find(self, wanted: Sequence[str], key: Callable[[str], str] = name_key) -> list[int]:
        """The place of each wanted column. An exact name beats one in another letter case."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(key(name), []).append(place)
        if missing := [name for name in wanted if key(name) not in places]:
            raise ValueError(
                f"{self.source} has no column {listed(missing)}; its columns are {listed(self.names)}"
            )
        found = []
        for name in wanted:
            alike = places[key(name)]
            exact = [place for place in alike if self.names[place] == name] or alike
            if len(exact) > 1:
                raise ValueError(
                    f"{self.source} has {len(exact)} columns named {name!r}; rename one"
                )
            found.append(exact[0])
        return found


class CellTable(Table):
    """A table somewhere in rows of text: below any title, among any blank rows."""

    def __init__(
        self,
        source: str,
        rows: Callable[[], NumberedRows],
        wanted: Sequence[str],
        key: Callable[[str], str] = name_key,
        decimal: str | None = None,
    ) -> None:
        self._rows = rows
        start = list(islice((row for row in rows() if _filled(row[1])), _HEADER_WITHIN))
        if not start:
            raise EmptyTableError(f"{source} is empty")
        keys = {key(name) for name in wanted}

        def fit(row: tuple[int, list[str]]) -> tuple[int, int]:
            # A title may repeat a wanted name, but it is narrower than the header.
            return len(keys & {key(cell) for cell in row[1]}), min(_filled(row[1]), 2)

        self._header_row, self._header = max(start, key=fit)
        self.header_fit = fit((0, self._header))
        super().__init__(source, self._header, decimal)

    @classmethod
    def from_text(
        cls, path: Path, wanted: Sequence[str], encoding: str | None = None, **options: Any
    ) -> "CellTable":
        text = TextFile(path, encoding)
        table = cls(str(path), text.rows, wanted, **options)
        table.may_group_with_points = text.delimiter == ";"
        return table

    @classmethod
    def from_sheet(
        cls, book: Workbook, sheet: str, wanted: Sequence[str], **options: Any
    ) -> "CellTable":
        table = cls(f"{book.path}, sheet {sheet!r}", lambda: book.rows(sheet), wanted, **options)
        table.has_typed_cells = True
        return table

    def blocks(self) -> Iterator[Block]:
        rows = self._data_rows()
        while some := list(islice(rows, self.block_rows)):
            row_numbers, cells = zip(*some, strict=True)
            yield Block(self, list(zip(*cells, strict=True)), row_numbers)

    def _data_rows(self) -> NumberedRows:
        header, width, blanks = self._header, len(self._header), 0
        named = max(place for place, name in enumerate(self.names) if name) + 1
        for number, row in self._rows():
            is_blank = not (row and row[0].strip()) and not _filled(row)
            if number <= self._header_row or row == header:
                continue
            if is_blank and (width > 1 or not row):  # in one column, "" is an empty cell
                blanks += bool(row)
                continue
            self.blank_rows, blanks = self.blank_rows + blanks, 0
            if len(row) != width:
                if len(row) < named or _filled(row[width:]):
                    raise ValueError(
                        f"{self.source}, row {number}: it has {len(row)} cell(s) but the header "
                        f"has {named}; look for a stray or missing separator, or a note"
                    )
                row = (row + [""] * width)[:width]
            yield number, row


def _untyped(cells: Sequence[str]) -> list[str]:
    return ["" if type(cell) is TypedNumber else cell for cell in cells]


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
