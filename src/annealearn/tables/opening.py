"""Opening a file as a table, by the ending of its name."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from annealearn.tables import formats
from annealearn.tables.delimited import text_table
from annealearn.tables.header import EmptyTableError, fit
from annealearn.tables.names import name_key
from annealearn.tables.table import Table
from annealearn.tables.text import listed
from annealearn.tables.workbook import WORKBOOK_SUFFIXES, Workbook


def open_table_file(
    path: Path,
    wanted: Sequence[str],
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = True,
) -> Table:
    """The table whose header best matches the `wanted` names."""
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if suffix in formats.ARRAYS:
        return formats.arrays_table(path, formats.ARRAYS[suffix](path))
    if suffix in formats.TABLES:
        return formats.TABLES[suffix](path)
    if suffix not in WORKBOOK_SUFFIXES:
        return text_table(path, wanted, encoding, header=header)
    book, tables = Workbook(path), {}
    sheets = [name for name in book.sheets if sheet is None or name_key(name) == name_key(sheet)]
    if not sheets:
        raise ValueError(f"{path} has no sheet {sheet!r}; it has {listed(book.sheets)}")
    for name in sheets:
        with suppress(EmptyTableError):
            tables[name] = book.table(name, wanted, header=header)
    if not tables:
        raise ValueError(f"{path} is empty")
    fits = {name: fit(x.names, wanted) if x.has_header else (0, 2) for name, x in tables.items()}
    likely = [name for name in tables if fits[name] == max(fits.values())]
    if len(likely) > 1 and (fits[likely[0]][0] or not wanted):
        raise ValueError(f"{path} has tables in sheets {listed(likely)}; choose with --sheet")
    return tables[likely[0]]
