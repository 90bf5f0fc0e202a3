"""One file of JSON and arrays: an uncompressed ZIP with a checksum. Nothing in it can run."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from annealearn.aliases import Array
from annealearn.storage.atomic import write_atomically

_DOCUMENT, _CHECKSUM = "model.json", "sha256.txt"
_MOST_MEMBERS = 1000


def write_archive(path: Path, document: object, arrays: Mapping[str, Array]) -> None:
    members = {_DOCUMENT: json.dumps(document, indent=1).encode()}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), np.asarray(array, order="C"), allow_pickle=False)
        members[name] = buffer.getvalue()
    members[_CHECKSUM] = _checksum(members)
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)


class Archive:
    """Reads no more than the file holds, whatever sizes it declares."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            is_packed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
            declared = sum(max(entry.file_size, entry.compress_size) for entry in entries)
            if is_packed or declared > path.stat().st_size or len(entries) > _MOST_MEMBERS:
                raise ValueError("it is compressed, or declares more than it holds")
            self._members = {entry.filename: archive.read(entry) for entry in entries}
        if _DOCUMENT not in self._members:
            raise ValueError(f"it has no {_DOCUMENT}")
        self.document = json.loads(self._members[_DOCUMENT])

    def verify(self) -> None:
        if self._members.pop(_CHECKSUM, None) != _checksum(self._members):
            raise ValueError("its checksum does not match")

    def array(self, name: str) -> Array:
        """Each array can be taken once, so a small file cannot multiply one."""
        stream = io.BytesIO(self._members.pop(name))
        np.lib.format.read_magic(stream)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        content = stream.read()
        size = math.prod(shape) * dtype.itemsize
        is_vast_and_empty = not size and shape != (0,)
        if is_fortran or dtype.kind not in "buifUSMm" or size != len(content) or is_vast_and_empty:
            raise ValueError(f"{name} declares {dtype} {shape}, which is not what it holds")
        return np.frombuffer(content, dtype).astype(dtype.newbyteorder("=")).reshape(shape)


def _checksum(members: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(name.encode() + b"\0" + hashlib.sha256(members[name]).digest())
    return digest.hexdigest().encode()
