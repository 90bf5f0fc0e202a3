"""Writing a file so that readers, and a crash, see either the old one or the whole new one."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    check_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        with target.open("wb") as stream:
            yield stream
        return
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Fail now, before any long work, if `path` cannot be written or is among the `inputs`."""
    target = Path(path).resolve()
    for source in (Path(source) for source in inputs if source is not None):
        files = list(source.iterdir()) if source.is_dir() else [source]
        if target.exists() and any(file.exists() and file.samefile(target) for file in files):
            raise ValueError(f"cannot write {path}: it is an input; choose another name")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder; name a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {path}: it is read-only")
    if target.is_file() or not target.exists():
        try:
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise PermissionError(f"cannot write {path}: {error.strerror}") from None
