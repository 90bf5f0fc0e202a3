"""The table in a text file. Arrow splits every row, and leaves each cell as text."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from annealearn.aliases import Array, Integers
from annealearn.compute.threads import map_threads
from annealearn.tables.header import Layout, find_layout
from annealearn.tables.lines import TextFile
from annealearn.tables.table import Piece, Table, check_width, reading_threads

LONGEST_CELL = 2**17
_CHARACTERS_PER_CHUNK = 2**21


def text_table(
    path: Path, wanted: Sequence[str], encoding: str | None = None, **options: Any
) -> Table:
    text = TextFile(path, encoding)
    layout = find_layout(str(path), _rows(text, wanted), wanted, **options)
    table = Table(str(path), layout.names, _pieces(text, layout), layout.has_header)
    table.may_group_with_points = text.separator == ";"
    return table


def _rows(text: TextFile, wanted: Sequence[str]) -> Iterator[list[str]]:
    """Each as wide as it was written, to look for the header among them."""
    for content in text.chunks(max(len(text.start), 2**12)):
        if not any(name.startswith("# ") for name in wanted):
            # NumPy's savetxt starts each line of its header with "# ".
            content = re.sub(rb'(?m)^(?:"#" |("?)# )', rb"\1", content)
        width = max((row.actual_columns for row in _parse(content, text, 1)[1]), default=2)
        cells, widths = _split(content, text, width)
        rows = pa.concat_arrays([x for column in cells.columns for x in column.chunks])
        rows = rows.to_numpy(zero_copy_only=False).reshape(width, -1).T
        yield from (row[:n].tolist() for row, n in zip(rows, widths, strict=True))


def _pieces(text: TextFile, layout: Layout) -> Iterator[Piece]:
    """The rows of data, numbered as a spreadsheet would."""
    width, first = len(layout.names), 1
    chunks = text.chunks(_CHARACTERS_PER_CHUNK * min(1 + width // 128, 16))
    split = partial(_split, text=text, width=width)
    for cells, widths in map_threads(split, chunks, reading_threads()):
        rows, first = first + np.arange(len(cells)), first + len(cells)
        is_data = (rows > layout.above) & ~_is_filler(cells, layout)
        for k in np.flatnonzero(is_data & ((widths < layout.needed) | (widths > width))):
            raise ValueError(
                f"{text.path}, row {rows[k]}: it has {widths[k]} cell(s) but the header "
                f"has {layout.needed}; look for a stray or missing separator, or a note"
            )
        for column in (x for x in cells.columns if x.nbytes > LONGEST_CELL):
            for k in np.flatnonzero(pc.binary_length(column).to_numpy() > LONGEST_CELL):
                if len(column[k].as_py()) > LONGEST_CELL:
                    raise ValueError(
                        f"{text.path}, row {rows[k]}: a cell is over the limit of "
                        f"{LONGEST_CELL:,} characters"
                    )
        yield (cells if is_data.all() else cells.filter(is_data)).columns, rows[is_data]


def _is_filler(cells: pa.Table, layout: Layout) -> Array:
    """Which rows are blank or repeat the header."""
    first = pc.utf8_trim_whitespace(cells[0])
    if len(layout.names) == 1:  # then "" is an empty cell, and only an empty line is blank
        return pc.is_in(first, pa.array([None, layout.repeat or None], pa.string())).to_numpy()
    found = np.array(pc.is_in(first, pa.array(["", layout.names[0].strip()])))
    if found.any():
        joined = pc.binary_join_element_wise(*cells.filter(found).columns, "")
        found[found] = pc.is_in(pc.utf8_trim_whitespace(joined), pa.array(["", layout.repeat]))
    return found


def _split(content: bytes, text: TextFile, width: int) -> tuple[pa.Table, Integers]:
    """Every row brought to this width, and how many cells it had, less any empty ones beyond."""
    cells, ragged = _parse(content, text, width)
    widths, mark = np.full(len(cells) + len(ragged), width), text.separator
    if not ragged:
        return cells, widths
    is_ragged, mended = np.zeros(len(widths), bool), []
    for row in ragged:
        extra, line = row.actual_columns - width, row.text
        if extra > 0:
            line, *tail = line.rsplit(mark, extra)
            if any(cell.strip() not in ("", '""') for cell in tail):
                line = "?" + mark * (width - 1)  # holds the place of a row that will be refused
            else:
                extra = 0
        is_ragged[row.number - 1], widths[row.number - 1] = True, width + extra
        mended.append(f"{line}{mark * -extra}\n")
    both = pa.concat_tables([cells, _parse("".join(mended).encode(), text, width)[0]])
    return both.take(is_ragged.argsort(kind="stable").argsort()), widths


def _parse(content: bytes, text: TextFile, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows of this width, which empty lines take too, and the others."""
    check_width(text.path, width)
    types, ragged = dict.fromkeys(map(str, range(width)), pa.string()), []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    nulls = {"strings_can_be_null": width == 1, "quoted_strings_can_be_null": False}
    return csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=[*types]),
        csv.ParseOptions(
            delimiter=text.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[""], **nulls),
    ), ragged
