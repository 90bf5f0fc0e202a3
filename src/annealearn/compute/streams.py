"""Random numbers that hang on a 64-bit key, so they do not depend on order, batch or thread.

The generator is SplitMix64 (Steele, Lea and Flood, 2014): number n of a stream is a scramble of
the key plus n times a constant.
"""

import numpy as np
from numpy.typing import NDArray

from annealearn.aliases import Floats
from annealearn.compute.jit import inline, kernel

Keys = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def bits(key: np.uint64, n: int) -> np.uint64:
    """Number `n` of the key's stream."""
    z = key + (np.uint64(n) + np.uint64(1)) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def row_keys(rows: NDArray[np.generic]) -> Keys:
    """A key for each row, from its values alone: 1, 1.0 and float32(1) agree, as do ±0."""
    keys, step = np.zeros(len(rows), np.uint64), max(2**20 // max(rows.shape[1], 1), 1)
    for start in range(0, len(rows), step):
        words = np.add(rows[start : start + step], 0.0, dtype=np.float64, order="C")
        _hash_rows(words.view(np.uint64), keys[start : start + step])
    return keys


def split(keys: Keys, count: int, label: int = 0) -> Keys:
    """`count` independent keys for each key, in one flat array. Each `label` gives other ones."""
    out = np.empty((keys.size, count), np.uint64)
    _split(keys, np.uint64(label), out)
    return out.ravel()


def uniform(keys: Keys, count: int) -> Floats:
    """(keys, count) numbers in [0, 1)."""
    return (split(keys, count).reshape(-1, count) >> np.uint64(11)) * 2.0**-53


@kernel
def _hash_rows(words: Keys, keys: Keys) -> None:
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(words.shape[1]):
            total += bits(bits(words[row, column], 0), column)
        keys[row] = total


@kernel
def _split(keys: Keys, label: np.uint64, out: Keys) -> None:
    for row in range(keys.size):
        key = bits(keys[row] ^ bits(label, 0), 0)
        for n in range(out.shape[1]):
            out[row, n] = bits(key, n)
