"""The cells of a text table, with their line numbers. chardet decodes it and Arrow splits it."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import compress, filterfalse, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from annealearn.compute.threads import map_threads, thread_count
from annealearn.tables.cells import Cells, ParsedCells
from annealearn.tables.gzipped import DAMAGED_GZIP, open_maybe_gzipped
from annealearn.tables.numbers import is_number, read_number
from annealearn.tables.table import Grid, check_width

# A table has too few words to tell old code pages apart, so any other must be named.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_QUOTED = r'"(?:[^"]++|"")*+"'
_FRACTION = re.compile(r" *-?\d+([.,])\d+(?:[eE][+-]\d+)?")

LONGEST_LINE, LONGEST_CELL = 2**24, 2**17
_CHARACTERS_PER_CHUNK = 2**21
_MOST_THREADS = 4

Rows = Iterator[tuple[int, Sequence[Any]]]

logger = logging.getLogger("annealearn")


class TextFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding = path, encoding
        with self._explaining_failures():
            self.encoding = encoding or _encoding(path)
            with open_maybe_gzipped(path, "rt", encoding=self.encoding) as stream:
                lines = iter(partial(self._read, stream, 0), "")
                self._start = "".join(islice(filter(str.strip, lines), 100))
        if "\0" in self._start:
            raise ValueError(f"{path} holds NUL characters, so it is damaged or not text")
        self.delimiter = _delimiter(self._start)

    def rows(self) -> Rows:
        for content, lines in self._chunks(0, len(self._start)):
            # NumPy's savetxt starts each line of its header with "# ".
            yield from self._rows(re.sub(rb"(?m)^# ", b"", content), lines)

    def pieces(self, line: int, header: Sequence[str]) -> Iterator[Grid | Rows]:
        """All that follows this line: as grids where every row is plainly data, else as rows."""
        chunks = self._chunks(line, _CHARACTERS_PER_CHUNK * min(1 + len(header) // 128, 16))
        # The columns that hold fractions near the top probably hold them further down too.
        cells = self._tidy(self._start).rstrip().rpartition("\n")[2].split(self.delimiter)
        marks = {k: x[1] for k, x in enumerate(map(_FRACTION.fullmatch, cells)) if x}
        marks = marks if len({*marks.values()}) == 1 else {}  # Arrow takes one mark for all

        def piece(chunk: tuple[bytes, range]) -> Grid | Rows:
            is_later = marks and chunk[1].start > line + 1  # the first one's text is always needed
            grid = self._grid(*chunk, header, marks) if is_later else None
            return grid or self._grid(*chunk, header, {}) or self._rows(*chunk)

        return map_threads(piece, chunks, min(thread_count(-1), _MOST_THREADS))

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except DAMAGED_GZIP as error:
            raise ValueError(f"{self.path} is damaged or cut short: {error}") from None
        except (UnicodeError, LookupError) as error:
            raise ValueError(f"{self.path}: {error}; name its encoding with --encoding") from None

    def _read(self, stream: IO[str], size: int) -> str:
        """So many characters, and the rest of their line."""
        text, rest = stream.read(size), stream.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise ValueError(
                f"{self.path} has a line of over {LONGEST_LINE:,} characters, which is the limit"
            )
        return text + rest

    def _chunks(self, line: int, size: int) -> Iterator[tuple[bytes, range]]:
        """Whole rows after this line, and the numbers of their lines."""
        # Arrow lets a stray quote swallow the rows below it, so each must close where a cell ends.
        inside = rf"[^{self.delimiter}\n]"
        closed = re.compile(rf'(?:[^"]++|(?<={inside})"|{_QUOTED}(?!{inside}))*+')
        with (
            self._explaining_failures(),
            open_maybe_gzipped(self.path, "rt", encoding=self.encoding) as stream,
        ):
            for _ in range(line):
                self._read(stream, 0)
            while text := self._read(stream, size):
                text = self._tidy(text)
                end = 0 if '"' in text else len(text)
                while (end := closed.match(text, end).end()) < len(text):  # type: ignore[union-attr]
                    more = self._read(stream, len(text) - end)
                    if not more or len(text) - end > LONGEST_LINE:
                        line += 1 + text.count("\n", 0, end)
                        raise ValueError(
                            f"{self.path}, line {line}: a quote opens here, and is followed by an "
                            "unexpected end of data or closes in the middle of a cell"
                        )
                    text = text[:end] + self._tidy(text[end:] + more)
                content = (text if text.endswith("\n") else text + "\n").encode()
                count = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
                yield content, range(line + 1, line + 1 + count)
                line += count

    def _tidy(self, text: str) -> str:
        """Without the spaces that align cells, or that would hide an opening quote from Arrow."""
        if self.delimiter == " ":
            return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", text))
        if '"' in text and ' "' in text:
            return re.sub(rf'(?<![^{self.delimiter}\n]) *({_QUOTED}|"[^\0]*)', r"\1", text)
        return text

    def _split(
        self, content: bytes, width: int, marks: Mapping[int, str] = {}, on_ragged: Any = None
    ) -> pa.Table:
        """As text, except for the columns that have a decimal mark in `marks`."""
        check_width(self.path, width)
        types = {str(k): pa.float64() if k in marks else pa.string() for k in range(width)}
        reading = {"use_threads": False, "block_size": len(content) + 1, "column_names": [*types]}
        numbers = {"null_values": ["", "NA"], "decimal_point": max(marks.values(), default=".")}
        return pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(**reading),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, **numbers),
        ).combine_chunks()

    def _grid(
        self, content: bytes, lines: range, header: Sequence[str], marks: Mapping[int, str]
    ) -> Grid | None:
        """None unless each line is a row as wide as the header, and is neither that nor blank."""
        try:
            doubtful = table = self._split(content, len(header), marks)
        except pa.ArrowInvalid:
            return None
        for k, name in enumerate(header):
            if not len(doubtful):
                break
            cells = doubtful[k] if k in marks else pc.utf8_trim_whitespace(doubtful[k])
            like = [None, read_number(name, marks[k])] if k in marks else ["", name.strip()]
            doubtful = doubtful.filter(pc.is_in(cells, pa.array(like, cells.type)))
        is_dense = len(table) == len(lines)
        numbers = np.arange(lines.start, lines.stop) if is_dense else _not_empty(content, lines)
        if len(doubtful) or not 0 < len(table) == len(numbers):
            return None
        as_text = cache(partial(self._split, content, len(header)))

        def cells_of(k: int) -> Cells:
            if k in marks:
                return ParsedCells(table[k].chunk(0), marks[k], lambda: as_text()[k].chunk(0))
            return Cells(table[k].chunk(0))

        columns = [*map(cells_of, range(len(header)))]
        sizes = (pc.max(pc.binary_length(x.array)).as_py() for x in columns if x.plain is None)
        return (columns, np.asarray(numbers)) if max(sizes, default=0) <= LONGEST_CELL else None

    def _rows(self, content: bytes, lines: range) -> Rows:
        """Arrow splits rows of one width at a time, and tells the widths of the others."""
        widths, texts = {}, defaultdict(list)

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            widths[row.number] = row.actual_columns
            texts[row.actual_columns].append(f"{row.text}\n")
            return "skip"

        tables = {1: self._split(content, 1, on_ragged=set_aside)}
        tables |= {k: self._split("".join(rows).encode(), k) for k, rows in texts.items()}
        rows = {
            k: zip(*(x.to_numpy() for x in table.columns), strict=True)
            for k, table in tables.items()
        }
        numbers, place = _not_empty(content, lines), -1
        for number in range(1, len(tables[1]) + len(widths) + 1):
            whole = ",".join(row := next(rows[widths.get(number, 1)]))
            place += 1 + ("\n" in whole and len(re.findall(r"\n+", whole)))
            if len(whole) > LONGEST_CELL and max(map(len, row)) > LONGEST_CELL:
                raise ValueError(
                    f"{self.path}, line {numbers[place]}: field larger than field limit ({LONGEST_CELL:,})"
                )
            yield numbers[place], row


def _not_empty(content: bytes, lines: range) -> list[int]:
    """The lines that Arrow does not skip."""
    return list(compress(lines, content.split(b"\n")))


def _encoding(path: Path) -> str:
    import chardet

    with open_maybe_gzipped(path) as stream:
        first, later = stream.read(2**20), iter(partial(stream.read, 2**20), b"")
        # Plain ASCII says nothing of the encoding, so show the first block that is not.
        sample = next(filterfalse(bytes.isascii, later), first) if first.isascii() else first
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=2**20)["encoding"]
    if found is None:
        raise ValueError(f"{path} is not a text table; save it as CSV, Excel or Parquet")
    if not (sample.isascii() or "utf" in found.lower()):
        logger.warning(
            f"{path} is not Unicode, so it is read as Windows-1252 (--encoding changes it)."
        )
    return found


def _delimiter(start: str) -> str:
    """The mark that gives the last lines one width, and leaves the fewest other marks in cells."""
    lines = [*filter(None, re.sub(rf"(?<![^,;|\s]){_QUOTED}", "0", start).split("\n"))] or [""]
    last = lines[len(lines) // 2 : -1][-8:] or lines[-1:]  # far from titles, and above a footer
    # One column of numbers with decimal commas looks delimited, but its header does not.
    if re.fullmatch(r"[^,\t|\n]+(\n-?\d+(,\d+)?)+\s*", start):
        return ";"

    def alike(mark: str, lines: list[str]) -> int:
        return max(Counter(line.count(mark) for line in lines if mark in line).values(), default=0)

    def merit(mark: str) -> tuple[int, float, int]:
        cells = [cell for line in last for cell in line.split(mark, 99)[:99]]
        clean = sum(not re.search(r"[,;\t|]", cell) or is_number(cell) for cell in cells)
        return alike(mark, last), clean / len(cells), alike(mark, lines)

    mark, rows = max(",;\t|", key=merit), [line.split() for line in last]
    # Spaces part the cells only if nothing else does, and only if that gives rows with numbers.
    is_spaced = all(len(row) == len(rows[0]) > 1 and any(map(is_number, row)) for row in rows)
    # A mark in every line may still be a decimal comma, or text beside cells that spaces part.
    marked = [word for word in "\n".join(lines).split() if mark in word]
    is_decimal = mark == "," and all(word[-1] != "," and is_number(word) for word in marked)
    is_text = re.search(r'[^,;|\s"] "[^"]+" [^,;|\s]', start) and mark != "\t"
    is_parted = all(mark in line for line in last) and not (is_decimal or is_text)
    return " " if is_spaced and not is_parted else mark
