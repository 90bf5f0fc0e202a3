"""A table somewhere in the rows of a text or a sheet: below any title, among any blank rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import dropwhile, islice, tee
from pathlib import Path
from typing import Any

import numpy as np

from annealearn.tables.cells import Cells, cell_text
from annealearn.tables.delimited import Rows, TextFile
from annealearn.tables.header import filled, find_header
from annealearn.tables.names import name_key, positions
from annealearn.tables.table import Grid, Table, block_rows

_HEADER_WITHIN = 100  # rows


class EmptyTableError(ValueError):
    pass


def text_table(
    path: Path, wanted: Sequence[str], encoding: str | None = None, **options: Any
) -> Table:
    text = TextFile(path, encoding)
    table = table_in_rows(str(path), text.rows(), wanted, pieces=text.pieces, **options)
    table.may_group_with_points = text.delimiter == ";"
    return table


def table_in_rows(
    source: str,
    rows: Rows,
    wanted: Sequence[str],
    key: Callable[[str], str] = name_key,
    header: bool | None = True,
    pieces: Callable[[int, Sequence[str]], Iterable[Grid | Rows]] | None = None,
) -> Table:
    """With `header` None, the cells tell whether there is one. `pieces` is a faster way to the rest."""
    rows, again = tee(rows)
    texts = ((line, [*map(cell_text, row)]) for line, row in rows)
    if not (start := list(islice((x for x in texts if filled(x[1])), _HEADER_WITHIN))):
        raise EmptyTableError(f"{source} is empty")
    place, has_header = find_header(source, start, wanted, key, header)
    (line, top), below = start[place], [cells for _, cells in start[place + 1 :]]
    if has_header:
        top = [""] * _has_row_names(top, below) + top
        table, needed = Table(source, top), _reach(top)
    else:
        needed = min(max(map(_reach, [top, *below])), len(top))
        line, top = start[place - 1][0] if place else 0, [""] * len(top)
        table = Table(source, positions(len(top)), has_header=False)
    rest = pieces(line, top) if pieces else [dropwhile(lambda row: row[0] <= line, again)]
    table.grids = _grids(table, rest, [name.strip() for name in top], needed)
    return table


def _grids(
    table: Table, pieces: Iterable[Grid | Rows], header: list[str], needed: int
) -> Iterator[Grid]:
    """Without blank rows and repeats of the header. Any other row must have the `needed` cells."""
    width, blanks = len(header), 0

    def data(rows: Rows) -> Rows:
        nonlocal blanks
        for line, row in rows:
            if width > 1 and not any(cell_text(cell).strip() for cell in row):
                blanks += 1
            elif len(row) < needed or any(cell_text(cell).strip() for cell in row[width:]):
                raise ValueError(
                    f"{table.source}, row {line}: it has {len(row)} cell(s) but the header "
                    f"has {needed}; look for a stray or missing separator, or a note"
                )
            else:
                row = [*row[:width], *[""] * (width - len(row))]
                is_same = (
                    cell_text(x).strip() == name for x, name in zip(row, header, strict=True)
                )
                if not (table.has_header and all(is_same)):
                    table.blank_rows, blanks = table.blank_rows + blanks, 0
                    yield line, row

    for piece in pieces:
        if isinstance(piece, tuple):
            table.blank_rows, blanks = table.blank_rows + blanks, 0
            yield piece
            continue
        rows = data(piece)
        while some := list(islice(rows, block_rows(width))):
            lines, cells = zip(*some, strict=True)
            yield [*map(Cells.of, zip(*cells, strict=True))], np.array(lines)


def _reach(row: list[str]) -> int:
    """The width without trailing separators."""
    return max(place for place, cell in enumerate(row) if cell.strip()) + 1


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table gives them no heading, so each row is one cell longer than the header."""
    is_longer = all(len(row) == len(header) + 1 for row in rows)
    is_longer = is_longer and any(_reach(row) > _reach(header) for row in rows)
    return is_longer and len({row[0] for row in rows}) == len(rows) > 1
