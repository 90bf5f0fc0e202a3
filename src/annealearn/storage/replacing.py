"""An output replaces only a file of its own kind, unless it is forced."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from annealearn.storage.atomic import check_writable


class Kind(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]


def check_replaceable(path: str | PathLike[str], kind: Kind, force: bool = False) -> None:
    check_writable(path)
    if force or not (file := Path(path)).is_file() or not file.stat().st_size:
        return
    with suppress(Exception):  # a file that cannot be read as this kind is not of it
        if kind.recognises(file):
            return
    raise FileExistsError(
        f"{path} exists and is not {kind.name}; choose another name, or replace it with --force "
        "(force=True in Python)"
    )


def marked(name: str, mark: bytes) -> Kind:
    """Files with this mark near their start or their end."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(2**13)
            file.seek(max(path.stat().st_size - 2**17, 0))
            return mark in start or mark in file.read()

    return Kind(name, recognises)


def _is_model(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive, archive.open("model.json") as document:
        return b'"annealearn model"' in document.read(200)


MODEL = Kind("an annealearn model", _is_model)
PLOT_MARK = "annealearn plot"
PLOT = marked("an annealearn plot", PLOT_MARK.encode())
