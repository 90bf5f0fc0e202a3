"""The raw rows of a text file or a worksheet, as lists of strings."""

import csv
import gzip
import logging
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
DAMAGED_GZIP = (EOFError, gzip.BadGzipFile, zlib.error)

# A table has too few words to tell old code pages apart, so any other must be named.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]

logger = logging.getLogger("annealearn")

NumberedRows = Iterator[tuple[int, list[str]]]


def open_maybe_gzipped(path: Path, mode: str = "rb", **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    stream: IO[Any] = opener(path, mode, **options)
    return stream


class TextFile:
    """Delimited text. chardet names the encoding and CleverCSV the delimiter."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        import chardet
        import clevercsv

        self.path = path
        try:
            with open_maybe_gzipped(path) as stream:
                first = stream.read(2**20)
                # Plain ASCII says nothing of the encoding, so show the first block that is not.
                blocks = iter(partial(stream.read, 2**20), b"")
                sample = first if not first.isascii() else next(_not_ascii(blocks), first)
            found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=2**20)
            self.encoding = encoding or found["encoding"]
            if self.encoding is None:
                raise ValueError(f"{path} is not a text table; save it as CSV, Excel or Parquet")
            with self._open() as stream:
                start = "".join(islice(filter(str.strip, stream), 60))[:50_000]
        except DAMAGED_GZIP as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from None
        except (UnicodeError, LookupError) as error:
            raise ValueError(f"{path}: {error}; name its encoding with --encoding") from None
        if not (encoding or sample.isascii() or "utf" in self.encoding.lower()):
            logger.warning(
                f"{path} is not Unicode, so it is read as Windows-1252 (--encoding changes it)."
            )
        if not start:
            raise ValueError(f"{path} is empty")
        if "\0" in start:
            raise ValueError(f"{path} holds NUL characters, so it is damaged or not text")
        dialect = clevercsv.Sniffer().sniff(start, delimiters=[",", ";", "\t", "|"])
        self.delimiter: str = (dialect and dialect.delimiter) or ","
        # One column of numbers with decimal commas looks delimited, but its header does not.
        if self.delimiter == "," and re.fullmatch(r"[^,\n]+(\n-?\d+(,\d+)?\r?)+\s*", start):
            self.delimiter = ";"

    def _open(self) -> IO[str]:
        return open_maybe_gzipped(self.path, "rt", encoding=self.encoding, newline="")

    def rows(self) -> NumberedRows:
        with self._open() as stream:
            reader = csv.reader(
                stream, delimiter=self.delimiter, skipinitialspace=True, strict=True
            )
            try:
                for row in reader:
                    yield reader.line_num, row
            except (*DAMAGED_GZIP, UnicodeError, csv.Error) as error:
                raise ValueError(f"{self.path}, line {reader.line_num}: {error}") from None


def _not_ascii(blocks: Iterator[bytes]) -> Iterator[bytes]:
    return (block for block in blocks if not block.isascii())


class Workbook:
    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            self._book = CalamineWorkbook.from_path(path)
        except CalamineError as error:
            raise ValueError(f"{path} is not a readable workbook: {error}") from None
        self.path = path
        self.sheets: list[str] = self._book.sheet_names

    def rows(self, sheet: str) -> NumberedRows:
        from python_calamine import CalamineError

        try:
            found = self._book.get_sheet_by_name(sheet, load_merged_cells=False)
        except CalamineError as error:
            raise ValueError(f"{self.path}, sheet {sheet!r} is not readable: {error}") from None
        rows: Any = found.iter_rows(preserve_errors=True) if found.height else []
        for number, row in enumerate(rows, start=1):
            yield number, [_sheet_cell(cell) for cell in row]


class TypedNumber(str):
    """A cell that the file itself calls a number, so its point is surely a decimal mark."""


def _sheet_cell(cell: object) -> str:
    if type(cell) in (int, float):
        return TypedNumber(cell_text(cell))
    return cell_text(getattr(cell, "value", cell))  # an error, such as #DIV/0!, has a value


def cell_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it: the number 3.0 is "3"."""
    if cell is None or cell != cell:  # NaN
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e15:
        return str(int(cell))
    return str(cell)
