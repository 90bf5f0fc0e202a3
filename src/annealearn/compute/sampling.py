"""Finite shots from exact distributions."""

import numpy as np
from numpy.typing import NDArray

from annealearn.compute.jit import kernel
from annealearn.compute.streams import Keys, bits

MOST_SHOTS = 10**12
# NumPy draws one binomial for each outcome, which wins once shots far outnumber outcomes.
_SHOTS_PER_BINOMIAL = 32


def sample_frequencies(
    probabilities: NDArray[np.float64], shots: int, keys: Keys
) -> NDArray[np.float64]:
    """Counts over `shots` for each row, drawn from the row's key. Rows need not add up to 1."""
    probabilities = np.ascontiguousarray(probabilities, np.float64)
    outcomes = probabilities.shape[1]
    counts = np.zeros_like(probabilities)
    if shots > _SHOTS_PER_BINOMIAL * (outcomes + 256):
        for row, (p, key) in enumerate(zip(probabilities, keys, strict=True)):
            counts[row] = np.random.default_rng(key).multinomial(shots, p / p.sum())
    else:
        _count_shots(probabilities, shots, keys, counts, np.empty(outcomes, np.int64))
    counts /= shots
    return counts


@kernel
def _count_shots(
    probabilities: NDArray[np.float64],
    shots: int,
    keys: Keys,
    counts: NDArray[np.float64],
    starts: NDArray[np.int64],
) -> None:
    """Each shot bisects the running sum, which is kept in integers to be exact and quick.

    The outcomes are a power of two, so the bisection has no branches. Four shots run at once to
    hide its latency.
    """
    for row in range(len(probabilities)):
        p, count, key, total = probabilities[row], counts[row], keys[row], np.int64(0)
        for outcome in range(starts.size):
            starts[outcome] = total
            total += np.int64(p[outcome] * 2.0**52)
        scale = total * 2.0**-52
        for shot in range(0, shots, 4):
            u0 = np.int64(np.int64(bits(key, shot) >> np.uint64(12)) * scale)
            u1 = np.int64(np.int64(bits(key, shot + 1) >> np.uint64(12)) * scale)
            u2 = np.int64(np.int64(bits(key, shot + 2) >> np.uint64(12)) * scale)
            u3 = np.int64(np.int64(bits(key, shot + 3) >> np.uint64(12)) * scale)
            x0 = x1 = x2 = x3 = 0
            step = starts.size >> 1
            while step:
                x0 += step & ~((u0 - starts[np.uint64(x0 + step)]) >> 63)
                x1 += step & ~((u1 - starts[np.uint64(x1 + step)]) >> 63)
                x2 += step & ~((u2 - starts[np.uint64(x2 + step)]) >> 63)
                x3 += step & ~((u3 - starts[np.uint64(x3 + step)]) >> 63)
                step >>= 1
            count[x0] += 1
            count[x1] += shot + 1 < shots
            count[x2] += shot + 2 < shots
            count[x3] += shot + 3 < shots
