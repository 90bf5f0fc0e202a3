"""Each row's key, on which all its noise hangs: shots, disorder and a QPU's reads.

Noise that followed a row's values alone would be a fingerprint, which a readout can learn by heart
wherever rows recur. So each copy of a training row has a key of its own, and a later row that
equals a training row has yet another. Any other row's key is the hash of its values, which is what
QPU records of every format hold.
"""

import numpy as np

from annealearn.aliases import Array
from annealearn.compute import streams
from annealearn.compute.streams import Keys

_COPY, _LATER = 2**63 + 1, 2**63 + 2  # labels that no seed gives


def training_keys(rows: Array) -> Keys:
    """All distinct. As a set they do not depend on the order of the rows."""
    keys = streams.row_keys(rows)
    order = keys.argsort(kind="stable")
    earlier_copies = np.arange(keys.size) - np.searchsorted(keys[order], keys[order])
    repeats, counts = order[earlier_copies > 0], earlier_copies[earlier_copies > 0]
    keys[repeats] = streams.split(keys[repeats] + counts.astype(np.uint64), 1, _COPY)
    return keys


def later_keys(rows: Array, taken: Keys | None) -> Keys:
    """None of the sorted keys that training has `taken`. Each depends on its own row alone."""
    keys = streams.row_keys(rows)
    if taken is not None:
        is_taken = taken[np.searchsorted(taken, keys).clip(max=taken.size - 1)] == keys
        keys[is_taken] = streams.split(keys[is_taken], 1, _LATER)
    return keys
