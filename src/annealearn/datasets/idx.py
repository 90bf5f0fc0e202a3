"""IDX files, the format of MNIST: two zero bytes, a type, the sizes, then big-endian values."""

import math
import re
from pathlib import Path

import numpy as np

from annealearn.aliases import Array
from annealearn.compute.memory import require_memory
from annealearn.tables.gzipped import DAMAGED_GZIP, open_maybe_gzipped

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(path: Path) -> bool:
    return bool(re.search(r"[-._]idx\d?(?:-\w+)?(?:\.gz)?$|ubyte(?:\.gz)?$", path.name.lower()))


def read_idx(path: Path) -> Array:
    try:
        with open_maybe_gzipped(path) as stream:
            magic = stream.read(4)
            if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
                raise ValueError(f"{path} is not an IDX file: it starts with {magic!r}")
            sizes = stream.read(4 * magic[3])
            if len(sizes) < 4 * magic[3]:
                raise ValueError(f"{path} is truncated: its header is incomplete")
            shape, dtype = np.frombuffer(sizes, ">u4").tolist(), np.dtype(_TYPES[magic[2]])
            expected = math.prod(shape) * dtype.itemsize
            require_memory(2 * expected, f"{path}, of shape {shape},", "is its header damaged?")
            content = stream.read(expected + 1)
    except DAMAGED_GZIP as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None
    if len(content) != expected:
        state = "truncated" if len(content) < expected else "too long"
        raise ValueError(f"{path} is {state}: shape {shape} needs {expected:,} bytes of values")
    return np.frombuffer(content, dtype).astype(dtype.newbyteorder("=")).reshape(shape)


def find_idx_pair(folder: Path, part: str) -> tuple[Path, Path] | None:
    """The images and labels of the "train" or "test" part, or None if the folder has neither."""
    prefix = "train" if part == "train" else "t10k|test"
    pair = []
    for kind in ("images", "labels"):
        pattern = re.compile(rf"(?:{prefix})[-_.]{kind}", re.IGNORECASE)
        files = sorted(p for p in folder.iterdir() if p.is_file() and is_idx(p))
        found = [path for path in files if pattern.search(path.name)]
        if len({path.name.removesuffix(".gz") for path in found}) > 1:
            names = ", ".join(path.name for path in found)
            raise ValueError(f"{folder} has several files of {part} {kind}: {names}")
        pair += found[:1]
    if len(pair) == 1:
        raise ValueError(f"{folder} has {pair[0].name}, but not both {part} images and labels")
    return (pair[0], pair[1]) if pair else None


def read_idx_pair(images: Path, labels: Path) -> tuple[Array, Array]:
    X, y = read_idx(images), read_idx(labels)
    if X.ndim < 2 or y.shape != X.shape[:1]:
        raise ValueError(
            f"{images} has shape {X.shape} and {labels} has shape {y.shape}; "
            "they need one label for each image"
        )
    return X, y
