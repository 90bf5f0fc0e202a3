"""Files that may be gzipped, as their names say."""

import gzip
import zlib
from pathlib import Path
from typing import IO, Any

DAMAGED_GZIP = (EOFError, gzip.BadGzipFile, zlib.error)


def open_maybe_gzipped(path: Path, mode: str = "rb", **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    stream: IO[Any] = opener(path, mode, **options)
    return stream
