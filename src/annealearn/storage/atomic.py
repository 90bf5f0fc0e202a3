"""Writing a file so that readers, and a crash, see either the old one or the whole new one."""

import errno
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFullError(OSError):
    exit_code = 3


class _Terminated(BaseException):
    pass


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    check_writable(path)
    target = Path(path).resolve()
    with naming_a_full_disk(path), cleaning_up_on_sigterm():
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("wb") as stream:
                yield stream
            return
        draft = _draft_of(target)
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


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")


@contextmanager
def naming_a_full_disk(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise DiskFullError(f"cannot write {name}: {os.strerror(error.errno).lower()}") from None


@contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """SIGTERM still ends the process, but only after the `finally` blocks inside have run."""
    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def unwind(*_: object) -> None:
        raise _Terminated

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # a container's first process ignores it
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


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
    if target.is_file() and _is_database(target):
        raise FileExistsError(
            f"cannot write {path}: it is a database, such as a QPU record, and is never replaced"
        )
    if target.is_file() or not target.exists():
        # Not TemporaryFile, which on Windows retries a forbidden folder for hours (cpython 66305).
        try:
            with naming_a_full_disk(path):
                (draft := _draft_of(target)).touch(exist_ok=False)
            draft.unlink()
        except DiskFullError:
            raise
        except OSError as error:
            raise PermissionError(f"cannot write {path}: {error.strerror}") from None


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
