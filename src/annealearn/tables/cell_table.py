"""A table somewhere in rows of text: below any title, among any blank rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from annealearn.tables.cells import Grid, NumberedRows, TextCells
from annealearn.tables.delimited import TextFile
from annealearn.tables.names import name_key
from annealearn.tables.table import Block, Table
from annealearn.tables.workbook import Workbook

_HEADER_WITHIN = 100  # rows

# What follows the header, given its row number and its width.
Pieces = Callable[[int, int], Iterator[Grid | NumberedRows]]


class EmptyTableError(ValueError):
    pass


class CellTable(Table):
    def __init__(
        self,
        source: str,
        rows: NumberedRows,
        pieces: Pieces,
        wanted: Sequence[str],
        key: Callable[[str], str] = name_key,
        decimal: str | None = None,
    ) -> None:
        start = list(islice((row for row in rows if _filled(row[1])), _HEADER_WITHIN))
        if not start:
            raise EmptyTableError(f"{source} is empty")
        keys = {key(name) for name in wanted}

        def fit(row: tuple[int, list[str]]) -> tuple[int, int]:
            # A title may repeat a wanted name, but it is narrower than the header.
            return len(keys & {key(cell) for cell in row[1]}), min(_filled(row[1]), 2)

        perfect = (row for row in start if fit(row) == (len(keys), 2))
        header_row, self._header = next(perfect, None) or max(start, key=fit)
        self.header_fit = fit((0, self._header))
        self._pieces = partial(pieces, header_row, len(self._header))
        super().__init__(source, self._header, decimal)

    @classmethod
    def from_text(
        cls, path: Path, wanted: Sequence[str], encoding: str | None = None, **options: Any
    ) -> Self:
        text = TextFile(path, encoding)
        table = cls(str(path), text.rows(), text.pieces, wanted, **options)
        table.may_group_with_points = text.delimiter == ";"
        return table

    @classmethod
    def from_sheet(cls, book: Workbook, sheet: str, wanted: Sequence[str], **options: Any) -> Self:
        def pieces(header_row: int, width: int) -> Iterator[NumberedRows]:
            yield islice(book.rows(sheet), header_row, None)

        return cls(f"{book.path}, sheet {sheet!r}", book.rows(sheet), pieces, wanted, **options)

    def blocks(self) -> Iterator[Block]:
        trailing_blanks, width = 0, len(self._header)
        for grid in self._grids():
            # In one column, "" is an empty cell.
            is_blank = _rows_like(grid, [""] * width) & (width > 1)
            is_data = ~(is_blank | _rows_like(grid, self._header))
            if not is_data.any():
                trailing_blanks += int(is_blank.sum())
                continue
            last = is_data.size - is_data[::-1].argmax()
            self.blank_rows += trailing_blanks + int(is_blank[:last].sum())
            trailing_blanks = int(is_blank[last:].sum())
            columns = grid.columns if is_data.all() else [x.only(is_data) for x in grid.columns]
            yield Block(self, dict(enumerate(columns)), grid.row_numbers[is_data])

    def _grids(self) -> Iterator[Grid]:
        for piece in self._pieces():
            if isinstance(piece, Grid):
                yield piece
                continue
            rows = self._at_full_width(piece)
            while some := list(islice(rows, self.block_rows)):
                row_numbers, cells = zip(*some, strict=True)
                columns = [TextCells.of(column) for column in zip(*cells, strict=True)]
                yield Grid(columns, np.array(row_numbers))

    def _at_full_width(self, rows: NumberedRows) -> NumberedRows:
        width = len(self.names)
        named = max(place for place, name in enumerate(self.names) if name) + 1
        for number, row in rows:
            if len(row) == width:
                yield number, row
            elif (len(row) < named and _filled(row)) or _filled(row[width:]):
                raise ValueError(
                    f"{self.source}, row {number}: it has {len(row)} cell(s) but the header "
                    f"has {named}; look for a stray or missing separator, or a note"
                )
            elif row:
                yield number, (row + [""] * width)[:width]


def _rows_like(grid: Grid, texts: Sequence[str]) -> NDArray[np.bool_]:
    found = np.ones(grid.row_numbers.size, np.bool_)
    for column, text in zip(grid.columns, texts, strict=True):
        if not found.any():
            break
        found &= column.equal(text)
    return found


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
