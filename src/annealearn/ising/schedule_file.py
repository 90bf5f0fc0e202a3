"""D-Wave's schedule files, as downloaded or as saved again from a spreadsheet."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from annealearn.ising.devices import Curves
from annealearn.tables.delimited import text_table
from annealearn.tables.names import name_key
from annealearn.tables.table import Table
from annealearn.tables.text import listed
from annealearn.tables.workbook import WORKBOOK_SUFFIXES, Workbook

logger = logging.getLogger("annealearn")

_COLUMNS = ["s", "A", "B"]
_MODES = ("fast", "standard")


def read_schedule_table(path: Path, mode: str) -> Curves:
    """s, and A and B in GHz."""
    if mode not in _MODES:
        raise ValueError(f"mode must be 'fast' or 'standard', got {mode!r}")
    table = _open(path, mode)
    places = table.find(_COLUMNS, _symbol)
    for name in (table.names[place] for place in places[1:]):
        if re.search(r"\b(?:[kmt]?hz|j|ev|m?k)\b", name_key(name)):
            raise ValueError(f"{table.source}: column {name!r} must be in GHz")
    places += [place for place, name in enumerate(table.names) if _symbol(name) == "c"][:1]
    block = table.whole()
    s, A, B, *bias = (block.numbers(place) for place in places)
    for column, row in np.argwhere(np.isnan([s, A, B])):
        raise block.error(row, places[column], "is empty, but a schedule needs every value")
    # D-Wave rounds s to three decimals. In a fast table the control bias c is s, unrounded.
    if bias and (abs(bias[0] - s) < 6e-4).all():
        s = bias[0]
    if A[0] < 0:
        raise ValueError(
            f"{table.source}: A starts at {A[0]:g} GHz, so the anneal would start in the highest "
            "state. H = -(A/2) ΣX already has the minus sign: give A as positive, or use "
            "Schedule.from_table if this is meant"
        )
    return s, A, B


def _symbol(name: str) -> str:
    """ "A(s) (GHz)" is "a"."""
    return re.split(r"[\s(\[/_]", name_key(name), maxsplit=1)[0]


def _open(path: Path, mode: str) -> Table:
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return text_table(path, _COLUMNS, key=_symbol)
    book = Workbook(path)
    sheets = [sheet for sheet in book.sheets if mode in sheet.casefold()]
    if not any(known in sheet.casefold() for sheet in book.sheets for known in _MODES):
        return _only_table(book, mode)
    if len(sheets) != 1:
        raise ValueError(
            f"{path} needs one sheet with {mode!r} in its name; its sheets are {listed(book.sheets)}"
        )
    return book.table(sheets[0], _COLUMNS, key=_symbol)


def _only_table(book: Workbook, mode: str) -> Table:
    """D-Wave's workbooks from before fast anneals have notes, and one table."""
    tables = []
    for sheet in book.sheets:
        with suppress(ValueError):
            table = book.table(sheet, _COLUMNS, key=_symbol)
            table.find(_COLUMNS, _symbol)
            tables.append(table)
    if len(tables) != 1:
        raise ValueError(
            f"{book.path} needs one sheet with the columns s, A and B, or with {mode!r} in its "
            f"name; its sheets are {listed(book.sheets)}"
        )
    if mode == "fast":
        logger.warning(
            f"{book.path} has one schedule, which was read. In D-Wave's older workbooks that is a "
            "standard anneal, whose curves differ from a fast one's."
        )
    return tables[0]
