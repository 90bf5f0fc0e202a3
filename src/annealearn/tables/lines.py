"""A text file in chunks of whole rows. chardet names its encoding."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import IO

import numpy as np

from annealearn.tables.gzipped import DAMAGED_GZIP, open_maybe_gzipped
from annealearn.tables.header import HEADER_WITHIN
from annealearn.tables.separator import QUOTED, find_separator

# A table has too few words to tell old code pages apart, so any other must be named.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
LONGEST_LINE = 2**24

logger = logging.getLogger("annealearn")


class TextFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding = path, encoding
        with self._opened() as stream:
            lines = iter(partial(self._read, stream, 0), "")
            self.start = "".join(islice(filter(str.strip, lines), HEADER_WITHIN))
        if "\0" in self.start:
            raise ValueError(f"{path} holds NUL characters, so it is damaged or not text")
        self.separator = find_separator(path, self.start)

    def chunks(self, size: int) -> Iterator[bytes]:
        """In UTF-8, each of about so many characters."""
        # Arrow lets a stray quote swallow the rows below it, so each must close where a cell ends.
        inside = rf"[^{self.separator}\n]"
        closed = re.compile(rf'(?:[^"]*+(?:(?<={inside})"|{QUOTED}(?!{inside})))*+[^"]*+')
        line = 1
        with self._opened() as stream:
            while text := self._read(stream, size):
                text = self._tidy(text)
                end = 0 if '"' in text else len(text)
                while (end := closed.match(text, end).end()) < len(text):  # type: ignore[union-attr]
                    more = self._read(stream, len(text) - end)
                    if not more or len(text) - end > LONGEST_LINE:
                        line += text.count("\n", 0, end)
                        raise ValueError(
                            f"{self.path}, line {line}: a quote opens here, and is followed by an "
                            "unexpected end of data or closes in the middle of a cell"
                        )
                    text = text[:end] + self._tidy(text[end:] + more)
                yield (content := (text if text.endswith("\n") else text + "\n").encode())
                line += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        try:
            self.encoding = self.encoding or _encoding(self.path)
            with open_maybe_gzipped(self.path, "rt", encoding=self.encoding) as stream:
                yield stream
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

    def _tidy(self, text: str) -> str:
        """Without the spaces that align cells, or that would hide an opening quote from Arrow."""
        text = text.replace("\ufeff", "")  # left where files were joined
        if self.separator == " ":
            return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", text))
        if '"' in text and " " in text and ' "' in text:  # one character is far quicker to find
            return re.sub(rf'(?<![^{self.separator}\n]) *({QUOTED}|"[^\0]*)', r"\1", text)
        return text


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
