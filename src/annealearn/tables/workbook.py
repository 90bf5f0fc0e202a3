"""The table in a worksheet."""

import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np

from annealearn.compute.memory import require_memory
from annealearn.tables.cells import cell_text
from annealearn.tables.header import find_layout
from annealearn.tables.table import Piece, Table

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MOST_EMPTY_CELLS = 20_000_000
_BYTES_PER_CELL = 32
_DECLARED_END = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


class Workbook:
    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            self._book = CalamineWorkbook.from_path(path)
        except CalamineError as error:
            raise ValueError(f"{path} is not a readable workbook: {error}") from None
        self.path = path
        self.sheets: list[str] = self._book.sheet_names

    def table(self, sheet: str, wanted: Sequence[str], **options: Any) -> Table:
        from python_calamine import CalamineError

        if self.path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(self.path):
            _check_extent(self.path, sheet)
        try:
            found = self._book.get_sheet_by_name(sheet, load_merged_cells=False)
        except CalamineError as error:
            raise ValueError(f"{self.path}, sheet {sheet!r} is not readable: {error}") from None

        def rows() -> Iterator[list[Any]]:
            for row in found.iter_rows(preserve_errors=True) if found.height else []:
                yield [getattr(cell, "value", cell) for cell in row]  # an error, such as #DIV/0!

        source = f"{self.path}, sheet {sheet!r}"
        layout = find_layout(source, ([*map(cell_text, row)] for row in rows()), wanted, **options)

        def pieces() -> Iterator[Piece]:
            header = next(islice(rows(), layout.above - 1, None)) if layout.repeat else None
            numbered = islice(enumerate(rows(), 1), layout.above, None)
            data = {n: row for n, row in numbered if row != header and not _is_blank(row)}
            yield [*zip(*data.values(), strict=True)], np.array([*data])

        return Table(source, layout.names, pieces(), layout.has_header)


def _is_blank(row: list[Any]) -> bool:
    """In a table of one column, that is an empty cell instead."""
    return len(row) > 1 and not any(cell_text(cell).strip() for cell in row)


def _check_extent(path: Path, name: str) -> None:
    """Calamine holds the whole rectangle around a sheet's cells, and aborts if that does not fit."""
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, name)) as sheet:
        end = _DECLARED_END.search(sheet.read(2**12))
        if end and _column_number(end[1]) * int(end[2]) < MOST_EMPTY_CELLS:
            return
        sheet.seek(0)  # formatting alone may stretch what a sheet declares
        filled, rows, columns = _extent(sheet)
    if rows * columns - filled > MOST_EMPTY_CELLS:
        raise ValueError(
            f"{path}: sheet {name!r} reaches row {rows:,} and column {columns:,} with only "
            f"{filled:,} cells filled, and the limit is {MOST_EMPTY_CELLS:,} empty ones. "
            "Delete the stray cells (Ctrl+End finds the last)"
        )
    require_memory(_BYTES_PER_CELL * rows * columns, str(path), "save it as CSV or Parquet")


def _member(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    own = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
    link = next(value for key, value in own.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.join("xl", target).lstrip("/")


def _extent(sheet: IO[bytes]) -> tuple[int, int, int]:
    """How many cells are filled, and the last row and column that has any."""
    filled, last_row, letters, rest = 0, 0, {b"A"}, b""
    for block in iter(partial(sheet.read, 2**22), b""):
        text, mark, rest = (rest[-200:] + block).rpartition(b">")
        if cells := _FILLED_CELL.findall(text + mark):
            filled, last_row = filled + len(cells), max(last_row, int(cells[-1][1]))
            letters |= {column for column, _ in cells}
    return filled, last_row, max(map(_column_number, letters))


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
