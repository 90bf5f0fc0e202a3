"""Writing a table block by block, in the format that its name asks for. Text stays text."""

import csv
import gzip
import io
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from annealearn.aliases import Array
from annealearn.storage.atomic import write_atomically
from annealearn.storage.replacing import Kind
from annealearn.tables.numbers import is_number
from annealearn.tables.text import printable

if TYPE_CHECKING:
    import pandas as pd

# Some rows, column by column. A two-dimensional array is a block of numbers alone.
ColumnBlock = Iterable[Array]

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".json", ".npy")


def spreadsheet_safe(text: str) -> str:
    """With an apostrophe before anything that a spreadsheet would run as a formula."""
    bare = text.lstrip()
    is_formula = bare.startswith(("=", "+", "-", "@")) and len(bare) > 1 and not is_number(bare)
    return f"'{text}" if is_formula else text


def output_format(path: Path) -> str:
    for suffix in SUFFIXES:
        if path.name.lower().endswith(suffix):
            return suffix
    raise ValueError(f"cannot write {path}: its name must end in one of {', '.join(SUFFIXES)}")


def write_table(path: Path, names: Sequence[str], blocks: Iterable[ColumnBlock]) -> None:
    suffix = output_format(path)
    with write_atomically(path) as file, ExitStack() as stack:
        if binary := {".xlsx": _workbook, ".parquet": _parquet, ".npy": _npy}.get(suffix):
            binary(file, names, blocks)
            return
        raw: Any = file
        if suffix.endswith(".gz"):
            raw = stack.enter_context(gzip.GzipFile("", "wb", 4, file))
        text = io.TextIOWrapper(raw, "utf-8", newline="")
        stack.callback(text.detach)
        if suffix == ".json":
            _json(text, names, blocks)
        else:
            _delimited(text, names, blocks, "\t" if ".tsv" in suffix else ",")


def table_kind(name: str, is_header: Callable[[list[str]], bool]) -> Kind:
    """For `check_replaceable`: tables whose column names pass this test."""
    return Kind(name, lambda path: is_header(_written_names(path)))


def _written_names(path: Path) -> list[str]:
    """The column names of a table that `write_table` may have written. NPY has blank ones."""
    from annealearn.tables.opening import open_table_file

    if (suffix := output_format(path)) == ".npy":
        return [""] * np.load(path, mmap_mode="r").shape[1]
    if suffix == ".json":
        with path.open("rb") as file:
            lines = [file.readline(2**24) for _ in range(2)]
        return list(json.loads(lines[1].rstrip(b",\n")))
    return open_table_file(path, []).names


def write_frame(path: Path, frame: "pd.DataFrame") -> None:
    write_table(path, list(frame.columns), [frame_columns(frame)])


def frame_columns(frame: "pd.DataFrame") -> ColumnBlock:
    """With None for what is missing, which is then written as an empty cell."""
    return [x.astype(object).where(x.notna(), None).to_numpy() for _, x in frame.items()]


def print_table(names: Sequence[str], blocks: Iterable[ColumnBlock], as_json: bool = False) -> None:
    # Nothing is printed if the first block fails.
    rest = iter(blocks)
    blocks = chain([first] if (first := next(rest, None)) is not None else [], rest)
    if as_json:
        _json(sys.stdout, names, blocks)
    else:
        _delimited(sys.stdout, names, blocks, ",")


def _rows(block: ColumnBlock) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in block), strict=True)


def _delimited(
    text: IO[str], names: Sequence[str], blocks: Iterable[ColumnBlock], mark: str
) -> None:
    def safe(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        return spreadsheet_safe(printable(cell) if is_terminal else cell)

    def cells(column: Array) -> Sequence[object]:
        values: list[object] = column.tolist()
        if column.dtype.kind not in "OU":
            return values
        written = {value: safe(value) for value in set(values)}
        return [written[value] for value in values]

    is_terminal, writer = text.isatty(), csv.writer(text, delimiter=mark, lineterminator="\n")
    writer.writerow(map(safe, names))
    for block in blocks:
        if isinstance(block, np.ndarray):
            text.write(_lines_of_numbers(block, mark))
        else:
            writer.writerows(zip(*map(cells, block), strict=True))


def _lines_of_numbers(columns: Array, mark: str) -> str:
    import pyarrow.csv

    table = pyarrow.table(list(columns), names=[""] * len(columns))
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=mark)
    pyarrow.csv.write_csv(table, lines := io.BytesIO(), options)
    return lines.getvalue().decode()


def _json(text: IO[str], names: Sequence[str], blocks: Iterable[ColumnBlock]) -> None:
    text.write("[")
    for count, row in enumerate(chain.from_iterable(map(_rows, blocks))):
        cells = (None if isinstance(x, float) and not math.isfinite(x) else x for x in row)
        record = json.dumps(dict(zip(names, cells, strict=True)), default=str)
        text.write(f"{',' if count else ''}\n{record}")
    text.write("\n]\n")


def _workbook(file: IO[bytes], names: Sequence[str], blocks: Iterable[ColumnBlock]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with tempfile.TemporaryDirectory(prefix="annealearn-") as folder:
        # Zipped in memory: after a failed write, XlsxWriter leaves an archive that fails again.
        book = Workbook(
            content := io.BytesIO(), options | {"nan_inf_to_errors": True, "tmpdir": folder}
        )
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for place, row in enumerate(chain([names], chain.from_iterable(map(_rows, blocks)))):
            if sheet.write_row(place, 0, row):
                raise ValueError("the table is too large for a worksheet; write CSV or Parquet")
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(content.getbuffer())


def _parquet(file: IO[bytes], names: Sequence[str], blocks: Iterable[ColumnBlock]) -> None:
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for block in blocks:
            table = pyarrow.table(list(block), names=list(names))
            if writer is None:
                repeats = not isinstance(block, np.ndarray)  # labels do, and features do not
                writer = pyarrow.parquet.ParquetWriter(file, table.schema, use_dictionary=repeats)
                stack.callback(writer.close)
            writer.write_table(table)


def _npy(file: IO[bytes], names: Sequence[str], blocks: Iterable[ColumnBlock]) -> None:
    def write_header(rows: int, dtype: np.dtype[Any]) -> None:
        # NumPy pads a header so that the row count can grow in place.
        header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, len(names))}
        np.lib.format.write_array_header_1_0(file, header)

    rows, dtype = 0, np.dtype(np.float32)
    write_header(rows, dtype)
    for block in blocks:
        matrix = np.ascontiguousarray(
            np.transpose(block if isinstance(block, np.ndarray) else list(block))
        )
        if matrix.dtype.kind not in "buif":
            raise ValueError("a .npy file holds only numbers; write CSV or Parquet")
        file.write(matrix.data)
        rows, dtype = rows + len(matrix), matrix.dtype
    file.seek(0)
    write_header(rows, dtype)
