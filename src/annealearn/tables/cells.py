"""One column of some rows. Python looks at each distinct text once, and never at each cell."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annealearn.aliases import Array, Floats, Integers
from annealearn.tables.numbers import MISSING_NUMBER

_USUALLY_MISSING = pa.array(
    sorted({case(x) for x in MISSING_NUMBER for case in (str.lower, str.upper, str.title)})
)
# Arrow is slow to refuse many cells, so it is shown a few first.
_TRIED_FIRST = 64
_OTHER_MARK = bytes.maketrans(b".,", b",.")


def cell_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it: the number 3.0 is "3"."""
    if cell is None or cell != cell:  # NaN
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e15:
        return str(int(cell))
    return str(cell)


class TypedNumber(str):
    """A cell that the file itself calls a number, so its point is surely a decimal mark."""


class NumberCells:
    """A column that its file stores as numbers."""

    def __init__(self, values: Array) -> None:
        self._values, self.plain = values, values.astype(np.float64, copy=False)

    def distinct(self) -> tuple[list[str], NDArray[np.integer]]:
        values, codes = np.unique(self._values, return_inverse=True)
        return [cell_text(value) for value in values], codes

    def __getitem__(self, row: int) -> str:
        return cell_text(self._values[row])


class TextCells:
    """A column of text, in Arrow's memory.

    Attributes
    ----------
    plain : array or None
        The values, if every cell is missing or a number as programs write them.
    is_typed : array or None
        Which cells are a `TypedNumber`, if any is.
    """

    def __init__(self, array: pa.Array, is_typed: NDArray[np.bool_] | None = None) -> None:
        self.array, self.is_typed, self.plain = array, is_typed, _plain_numbers(array)

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        is_typed = None
        if TypedNumber in set(map(type, texts)):
            is_typed = np.array([type(text) is TypedNumber for text in texts])
        return cls(pa.array(texts, pa.string()), is_typed)

    def distinct(self, rows: int | None = None) -> tuple[list[str], NDArray[np.integer]]:
        """The distinct texts of the first `rows`, and each cell's place among them."""
        encoded = self.array[:rows].dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def has_any_of(self, marks: str) -> bool:
        """Whether any cell has any of these ASCII characters."""
        content = pa.concat_arrays([self.array]).buffers()[2].to_pybytes()  # without any slack
        return any(mark in content for mark in marks.encode())

    def equal(self, text: str) -> NDArray[np.bool_]:
        """Which cells are this text, but for stray spaces."""
        same = pc.equal(pc.utf8_trim_whitespace(self.array), text.strip())
        return np.asarray(same.to_numpy(zero_copy_only=False))

    def with_decimal_commas(self) -> Floats | None:
        """Like `plain`. The two marks change places, so that a point is refused."""
        valid, offsets, content = self.array.buffers()
        buffers = [valid, offsets, pa.py_buffer(content.to_pybytes().translate(_OTHER_MARK))]
        kind, size, start = self.array.type, len(self.array), self.array.offset
        return _plain_numbers(pa.Array.from_buffers(kind, size, buffers, offset=start))

    def only(self, is_kept: NDArray[np.bool_]) -> "TextCells":
        is_typed = None if self.is_typed is None else self.is_typed[is_kept]
        return TextCells(self.array.filter(is_kept), is_typed)

    def untyped(self) -> "TextCells":
        """With each `TypedNumber` emptied."""
        if self.is_typed is None:
            return self
        return TextCells(pc.if_else(self.is_typed, "", self.array))

    def __getitem__(self, row: int) -> str:
        return str(self.array[row].as_py())


Cells = NumberCells | TextCells
NumberedRows = Iterator[tuple[int, list[str]]]


class Grid(NamedTuple):
    """Rows of one width, column by column."""

    columns: list[TextCells]
    row_numbers: Integers


def count_texts(texts: Iterable[str | None], codes: NDArray[np.integer]) -> Counter[str]:
    """How many cells hold each text. None is not counted."""
    counts = Counter[str]()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        if text is not None:
            counts[text] += count
    return counts


def arrow_cells(column: pa.Array) -> Cells:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) and column.null_count:  # as floats, long ones would merge
        column = column.cast(pa.string())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return NumberCells(column.to_numpy(zero_copy_only=False))
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return TextCells(column.fill_null(""))
    return TextCells.of([cell_text(cell) for cell in column.to_pylist()])


def numpy_cells(column: Array) -> Cells:
    if column.dtype.kind in "uif":
        return NumberCells(column)
    return TextCells.of([cell_text(cell) for cell in column.tolist()])


def _plain_numbers(texts: pa.Array) -> Floats | None:
    values = _as_floats(texts)
    if values is None and _as_floats(_with_missing_as_null(texts[:_TRIED_FIRST])) is not None:
        return _as_floats(_with_missing_as_null(texts))
    return values


def _as_floats(texts: pa.Array) -> Floats | None:
    try:
        texts[:_TRIED_FIRST].cast(pa.float64())
        return np.asarray(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _with_missing_as_null(texts: pa.Array) -> pa.Array:
    texts = pc.ascii_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, _USUALLY_MISSING), None, texts)
