"""The raw rows of a text file or a worksheet, as lists of strings."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
DAMAGED_GZIP = (EOFError, gzip.BadGzipFile, zlib.error)

NumberedRows = Iterator[tuple[int, list[str]]]


def open_maybe_gzipped(path: Path, mode: str = "rb", **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    stream: IO[Any] = opener(path, mode, **options)
    return stream


class TextFile:
    """Delimited text. chardet names the encoding and CleverCSV the delimiter."""

    def __init__(self, path: Path) -> None:
        import chardet
        import clevercsv

        self.path = path
        try:
            with open_maybe_gzipped(path) as stream:
                first = stream.read(2**20)
                # Plain ASCII says nothing of the encoding, so show the first block that is not.
                blocks = iter(partial(stream.read, 2**20), b"")
                sample = first if not first.isascii() else next(_not_ascii(blocks), first)
            web = chardet.EncodingEra.MODERN_WEB
            self.encoding = chardet.detect(sample, encoding_era=web, max_bytes=2**20)["encoding"]
            if self.encoding is None:
                raise ValueError(f"{path} is not a text table; save it as CSV, Excel or Parquet")
            with self._open() as stream:
                start = "".join(islice(filter(str.strip, stream), 60))[:50_000]
        except (*DAMAGED_GZIP, UnicodeError) as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from None
        if not start:
            raise ValueError(f"{path} is empty")
        dialect = clevercsv.Sniffer().sniff(start, delimiters=[",", ";", "\t", "|"])
        self.delimiter: str = (dialect and dialect.delimiter) or ","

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
        for number, row in enumerate(found.iter_rows() if found.height else [], start=1):
            yield number, [cell_text(cell) for cell in row]


def cell_text(cell: object) -> str:
    """A typed cell as a spreadsheet shows it: the number 3.0 is "3"."""
    if cell is None or cell != cell:  # NaN
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell)
