"""One column of some rows, in Arrow's memory. Python looks at each distinct text, not each cell."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from annealearn.aliases import Floats, Integers
from annealearn.tables.numbers import MISSING, MISSING_NUMBER

_USUALLY_MISSING = pa.array([case for x in MISSING_NUMBER for case in (x, x.upper(), x.title())])
_OTHER_MARK = bytes.maketrans(b".,", b",.")


def cell_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it: the number 3.0 is "3"."""
    if type(cell) is str:
        return cell
    if cell is None or cell is pd.NA or cell != cell:  # NaN
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e15:
        return str(int(cell))
    return str(cell)


class Cells:
    """Numbers, or text.

    `plain` has the values, if every cell is missing or a bare number with this decimal `mark`.
    Among text, `stored` has those that the file itself calls numbers, whose point is decimal.
    """

    def __init__(self, array: pa.Array, stored: Floats | None = None) -> None:
        self.array, self.stored, self.is_text = array, stored, array.type == pa.string()
        self.plain, self.mark = _plain_numbers(array), "."
        if self.plain is None:
            self.plain, self.mark = _plain_numbers(_with_other_marks(array)), ","

    @classmethod
    def of(cls, column: Any) -> Self:
        """From a column of Arrow, NumPy or pandas, or a sequence of anything."""
        if isinstance(column, pa.DictionaryArray):
            column = column.dictionary_decode()
        if isinstance(column, pa.Array):
            if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
                return cls(column)
            if column.type in (pa.string(), pa.large_string()):
                return cls(column.cast(pa.string()).fill_null(""))
            column = column.to_pylist()
        elif hasattr(column, "dtype"):
            if column.dtype.kind in "uif":
                values = np.asarray(column)
                kind = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64
                return cls(pa.array(values.astype(kind, copy=False)))
            column = column.tolist()
        kinds = set(map(type, column))
        texts = pa.array(column if kinds == {str} else [*map(cell_text, column)], pa.string())
        numeric = {kind for kind in kinds if issubclass(kind, Number)} - {bool, complex}
        stored = (
            np.array([x if type(x) in numeric else None for x in column], float)
            if numeric
            else None
        )
        return cls(texts, stored)

    def written(self) -> pa.Array:
        """The text, without the numbers that are `stored`."""
        return (
            self.array if self.stored is None else pc.if_else(np.isnan(self.stored), self.array, "")
        )

    def has_marks(self) -> bool:
        content = self.written().buffers()[2].to_pybytes()
        return b"." in content or b"," in content

    def is_empty(self) -> bool:
        return self.is_text and not pc.any(pc.match_substring_regex(self.array, r"\S")).as_py()

    def __getitem__(self, row: Any) -> str:
        return cell_text(self.array[int(row)].as_py())


class ParsedCells(Cells):
    """Text that was parsed straight to numbers. `spell` gets the text, which is seldom needed."""

    def __init__(self, numbers: pa.Array, mark: str, spell: Callable[[], pa.Array]) -> None:
        self.plain, self.mark, self._spell = numbers.to_numpy(zero_copy_only=False), mark, spell
        self.stored, self.is_text = None, True

    @cached_property
    def array(self) -> pa.Array:
        return self._spell()


def distinct(array: pa.Array) -> tuple[list[str], Integers]:
    """The texts that occur, and each cell's place among them."""
    if pa.types.is_floating(array.type):  # NumPy spells a single-precision 0.1 as 0.1
        values, codes = np.unique(array.to_numpy(zero_copy_only=False), return_inverse=True)
        return [*map(cell_text, values)], codes
    encoded = array.dictionary_encode(null_encoding="encode")
    return [*map(cell_text, encoded.dictionary.to_pylist())], encoded.indices.to_numpy()


def categories(parts: Sequence[Cells]) -> pd.Categorical:
    """Each cell's text without stray spaces, or NaN if it is empty."""
    arrays = [part.array.cast(pa.large_string()) if part.is_text else part.array for part in parts]
    texts, codes = distinct(pa.concat_arrays(arrays))
    tidy = [None if text.casefold() in MISSING else text for text in map(str.strip, texts)]
    places, names = pd.factorize(np.array(tidy, object))
    return pd.Categorical.from_codes(places[codes], pd.Index(names, object))


def counts(texts: pd.Categorical) -> Counter[str]:
    """How many cells hold each text."""
    found = np.bincount(texts.codes[texts.codes >= 0], minlength=len(texts.categories))
    return Counter(
        dict(zip(texts.categories[found > 0].tolist(), found[found > 0].tolist(), strict=True))
    )


def _with_other_marks(texts: pa.Array) -> pa.Array:
    """Commas and points change places, so that Arrow reads the one and refuses the other."""
    valid, offsets, content = texts.buffers()
    buffers = [valid, offsets, pa.py_buffer(content.to_pybytes().translate(_OTHER_MARK))]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)


def _plain_numbers(array: pa.Array) -> Floats | None:
    # Arrow is slow to refuse many cells, so it is shown a few first.
    with suppress(pa.ArrowInvalid):
        _floats(array[:64])
        return _floats(array)
    with suppress(pa.ArrowInvalid):
        _floats(_with_missing_as_null(array[:64]))
        return _floats(_with_missing_as_null(array))
    return None


def _floats(array: pa.Array) -> Floats:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _with_missing_as_null(texts: pa.Array) -> pa.Array:
    texts = pc.ascii_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, _USUALLY_MISSING), None, texts)
