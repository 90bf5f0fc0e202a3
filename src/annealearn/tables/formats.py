"""Files whose cells already have types, each read by the library that knows the format."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from annealearn.aliases import Array
from annealearn.compute.memory import TooLargeError, require_memory
from annealearn.compute.threads import row_slices
from annealearn.tables.names import name_key, positions
from annealearn.tables.table import Piece, Table, block_rows, check_width
from annealearn.tables.text import listed


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except TooLargeError:
        raise
    except Exception as error:  # whatever a damaged file makes another's parser raise
        reason = str(error) or "it ends too soon"
        raise ValueError(f"{path} is not a readable {kind} file: {reason}") from None


def flat(images: Array) -> Array:
    return images.reshape(len(images), math.prod(images.shape[1:]))


def default_names(columns: int) -> list[str]:
    return [f"x{column}" for column in range(columns)]


def _column_table(source: object, names: Sequence[str], columns: Any, **options: Any) -> Table:
    def pieces() -> Iterator[Piece]:
        for rows in row_slices(len(columns[0]), block_rows(len(names))):
            yield [x[rows] for x in columns], np.arange(rows.start, rows.stop) + 1

    return Table(str(source), list(names), pieces(), **options)


def matrix_table(source: object, images: Array, has_header: bool = True) -> Table:
    if images.ndim < 2 or images.dtype.kind not in "buif":
        raise ValueError(f"{source} needs rows of numbers, not {images.dtype} {images.shape}")
    matrix = flat(images)
    names = (default_names if has_header else positions)(matrix.shape[1])
    return _column_table(source, names, matrix.T, matrix=matrix, has_header=has_header)


def named_array(arrays: dict[str, Array], *names: str) -> Array | None:
    by_key = {name_key(name): array for name, array in arrays.items()}
    return next((by_key[name_key(name)] for name in names if name_key(name) in by_key), None)


def arrays_table(path: Path, arrays: dict[str, Array]) -> Table:
    """The array X, or else the only array of rows, or else one column for each array."""
    matrices = [array for array in arrays.values() if array.ndim > 1]
    matrix = (
        named_array(arrays, "x", "x_test", "test_images", "data") if len(matrices) > 1 else None
    )
    if matrix is not None or len(matrices) == 1:
        return matrix_table(path, matrices[0] if matrix is None else matrix)
    if matrices or len({array.shape for array in arrays.values()} - {()}) != 1:
        raise ValueError(
            f"{path} needs arrays X and y, or 1-D arrays of one length; it has {listed(list(arrays))}"
        )
    columns = {name: array for name, array in arrays.items() if array.ndim}
    return _column_table(path, list(columns), list(columns.values()))


def parquet_table(path: Path) -> Table:
    """A folder's files are read in the order of their names."""
    from pyarrow.dataset import ParquetFragmentScanOptions, dataset

    def pieces() -> Iterator[Piece]:
        streamed = ParquetFragmentScanOptions(
            use_buffered_stream=True, buffer_size=2**20, pre_buffer=False
        )
        options = {"batch_readahead": 0, "fragment_readahead": 0, "fragment_scan_options": streamed}
        first, size = 1, block_rows(len(files.schema))
        with _reading(path, "Parquet"):
            for batch in filter(len, files.to_batches(batch_size=size, **options)):
                yield batch.columns, first + np.arange(len(batch))
                first += len(batch)

    with _reading(path, "Parquet"):
        files = dataset(path, partitioning="hive" if path.is_dir() else None)
    return Table(str(path), files.schema.names, pieces())


def arff_table(path: Path) -> Table:
    from scipy.io.arff import loadarff

    with _reading(path, "ARFF"), path.open(encoding="utf-8-sig") as stream:
        rows, described = loadarff(stream)
    return _column_table(path, described.names(), [rows[name] for name in described.names()])


def npy_table(path: Path) -> Table:
    with _reading(path, "NPY"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    return matrix_table(path, array, has_header=False)


def read_npz(path: Path) -> dict[str, Array]:
    """Never unpickles."""
    path.stat()  # a missing file is not a damaged one
    with _reading(path, "NPZ"), zipfile.ZipFile(path) as archive:
        require_memory(sum(i.file_size for i in archive.infolist()), str(path), "split it")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays.files}


def read_mat(path: Path) -> dict[str, Array]:
    """MATLAB keeps a vector as a matrix of one row or one column."""
    from scipy.io import loadmat
    from scipy.sparse import issparse

    with _reading(path, "MAT"):
        found = loadmat(path, squeeze_me=True)
    arrays = {k: x.toarray() if issparse(x) else np.asarray(x) for k, x in found.items()}
    return {name: array for name, array in arrays.items() if not name.startswith("__")}


def read_libsvm(path: Path) -> dict[str, Array]:
    """It is as wide as its last column that is not zero."""
    from sklearn.datasets import load_svmlight_file

    with _reading(path, "LIBSVM"):
        X, y = load_svmlight_file(path, zero_based=False)
    check_width(path, X.shape[1])
    require_memory(8 * X.shape[0] * X.shape[1], str(path), "use fewer rows or columns")
    return {"X": X.toarray(), "y": y.astype(np.int64) if (y == y.round()).all() else y}


PARQUET_SUFFIXES, SPARSE_SUFFIXES = (".parquet", ".pq"), (".libsvm", ".svm", ".svmlight")
TABLES = {".arff": arff_table, ".npy": npy_table} | dict.fromkeys(PARQUET_SUFFIXES, parquet_table)
ARRAYS = {".npz": read_npz, ".mat": read_mat} | dict.fromkeys(SPARSE_SUFFIXES, read_libsvm)


def widened(path: str | PathLike[str], X: Array, columns: int) -> Array:
    """With the columns of zeros that a sparse file leaves out at its end."""
    is_sparse = Path(path).suffix.lower() in SPARSE_SUFFIXES
    return np.pad(X, [(0, 0), (0, max(columns - X.shape[1], 0))]) if is_sparse else X
