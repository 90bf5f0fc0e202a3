"""Opening whatever a user names as a table."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from annealearn.datasets import downloads
from annealearn.datasets.idx import find_idx_pair, is_idx, read_idx
from annealearn.datasets.pictures import find_pictures, read_pictures
from annealearn.tables.formats import PARQUET_SUFFIXES, matrix_table
from annealearn.tables.opening import open_table_file
from annealearn.tables.table import Table
from annealearn.tables.text import listed

NAMED = ("digits", *downloads.SOURCES)


def locate(source: str | Path) -> Path | None:
    """The file or folder meant, downloading if need be. None is scikit-learn's Digits."""
    name, path = str(source), Path(source).expanduser()
    # A folder of results that happens to be called "digits" is not the data.
    is_data = path.is_file() or (path.is_dir() and any(map(is_idx, path.iterdir())))
    if name in NAMED and not is_data:
        return None if name == "digits" else downloads.download(name)
    if not path.exists():
        raise FileNotFoundError(f"{name}: no such file or folder, and not one of {listed(NAMED)}")
    if not (path.is_file() or path.is_dir()):
        raise ValueError(f"{name} is a pipe or a device, but data is read twice; save it to a file")
    return path


def holds_parquet(folder: Path) -> bool:
    files = chain(
        folder.glob("*"), folder.glob("*=*/**/*")
    )  # Hive's folders are named column=value
    return any(file.suffix.lower() in PARQUET_SUFFIXES for file in files)


def open_table(
    source: str | Path,
    wanted: Sequence[str],
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> Table:
    """The table whose header best matches the `wanted` names. Of a data set, its test images."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    if (path := locate(source)) is None:
        from sklearn.datasets import load_digits

        return matrix_table("digits", load_digits().data)
    if path.is_dir() and not holds_parquet(path):
        if (pair := find_idx_pair(path, "test") or find_idx_pair(path, "train")) is not None:
            path = pair[0]
        elif pictures := find_pictures(path):
            return matrix_table(path, read_pictures(pictures))
        else:
            raise FileNotFoundError(f"{path} has no IDX files, Parquet files or pictures")
    if path.is_file() and is_idx(path):
        return matrix_table(path, read_idx(path))
    table = open_table_file(path, wanted, sheet, encoding, header)
    table.decimal = decimal
    return table
