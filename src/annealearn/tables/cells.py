"""A column's cells, as an Arrow array of numbers or of text. Python sees each distinct text once."""

from collections import Counter
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from annealearn.aliases import Floats, Integers
from annealearn.tables.numbers import MISSING, MISSING_NUMBER

Cells: TypeAlias = pa.ChunkedArray

_USUALLY_MISSING = pa.array([case for x in MISSING_NUMBER for case in (x, x.upper(), x.title())])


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


def as_cells(column: Any) -> Cells:
    """From a column of Arrow, NumPy or pandas, or a sequence of anything."""
    if isinstance(column, pa.DictionaryArray):
        column = column.dictionary_decode()
    if isinstance(column, pa.Array):
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.string()).cast(pa.float64())  # a direct cast rounds badly
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return pa.chunked_array([column])
        if column.type in (pa.string(), pa.large_string()):
            return pa.chunked_array([column.cast(pa.string()).fill_null("")])
        column = column.to_pylist()
    elif hasattr(column, "dtype"):
        if column.dtype.kind in "uif":
            values = np.asarray(column)
            kind = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64
            return pa.chunked_array([values.astype(kind, copy=False)])
        column = column.tolist()
    return pa.chunked_array([[*map(cell_text, column)]], pa.string())


def is_text(cells: Cells) -> bool:
    return bool(cells.type == pa.string())


def is_empty(cells: Cells) -> bool:
    return is_text(cells) and not pc.any(pc.match_substring_regex(cells, r"\S")).as_py()


def distinct(cells: Cells) -> tuple[list[str], Integers]:
    """The texts that occur, and each cell's place among them."""
    if pa.types.is_floating(cells.type):  # NumPy spells a single-precision 0.1 as 0.1
        values, codes = np.unique(cells.to_numpy(), return_inverse=True)
        return [*map(cell_text, values)], codes
    encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
    return [*map(cell_text, encoded.dictionary.to_pylist())], encoded.indices.to_numpy()


def categories(cells: Cells) -> pd.Categorical:
    """Each cell's text without stray spaces, or NaN if it is empty."""
    texts, codes = distinct(cells)
    tidy = [None if text.casefold() in MISSING else text for text in map(str.strip, texts)]
    places, names = pd.factorize(np.array(tidy, object))
    return pd.Categorical.from_codes(places[codes], pd.Index(names, object))


def counts(texts: pd.Categorical) -> Counter[str]:
    """How many cells hold each text."""
    codes, found = np.unique(texts.codes[texts.codes >= 0], return_counts=True)
    return Counter(dict(zip(texts.categories[codes].tolist(), found.tolist(), strict=True)))


def may_have_marks(texts: Cells) -> bool:
    contents = (chunk.buffers()[2].to_pybytes() for chunk in texts.chunks)
    return any(b"." in content or b"," in content for content in contents)


def bare_numbers(texts: Cells, decimal: str) -> Floats | None:
    """The quick way to the values, if each cell is missing or has no more than a decimal mark."""
    if decimal == ",":
        texts = pa.chunked_array([*map(_with_other_marks, texts.chunks)], pa.string())
    with suppress(pa.ArrowInvalid):
        return as_floats(texts)
    with suppress(pa.ArrowInvalid):
        texts = pc.ascii_trim_whitespace(texts)
        return as_floats(pc.if_else(pc.is_in(texts, _USUALLY_MISSING), None, texts))
    return None


def as_floats(cells: Cells) -> Floats:
    chunks = cells.cast(pa.float64(), safe=False).chunks
    return np.concatenate([[], *(chunk.to_numpy(zero_copy_only=False) for chunk in chunks)])


def _with_other_marks(texts: pa.Array) -> pa.Array:
    """Commas and points change places, so that Arrow reads the one and refuses the other."""
    valid, offsets, content = texts.buffers()
    codes = np.frombuffer(content, np.uint8)
    shift = (codes == ord(",")).view(np.uint8) - (codes == ord(".")).view(np.uint8)
    buffers = [valid, offsets, pa.py_buffer(codes + shift * (ord(".") - ord(",")))]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
