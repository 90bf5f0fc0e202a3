"""Finite shots from exact distributions."""

import numpy as np
from numpy.typing import NDArray

from annealearn.compute.jit import inline, kernel
from annealearn.compute.streams import Keys, bits

Floats = NDArray[np.float64]
Indices = NDArray[np.uint64]

MOST_SHOTS = 10**12
# NumPy draws one binomial for each outcome, which wins once shots far outnumber outcomes.
_SHOTS_PER_BINOMIAL = 48


def sample_frequencies(
    probabilities: NDArray[np.float64], shots: int, keys: Keys
) -> NDArray[np.float64]:
    """Counts over `shots` for each row, drawn from the row's key. Rows need not add up to 1."""
    probabilities = np.ascontiguousarray(probabilities, np.float64)
    outcomes = probabilities.shape[1]
    frequencies = np.empty_like(probabilities)
    if shots > min(_SHOTS_PER_BINOMIAL * (outcomes + 256), 2**28):
        for row, (p, key) in enumerate(zip(probabilities, keys, strict=True)):
            frequencies[row] = np.random.default_rng(key).multinomial(shots, p / p.sum()) / shots
    elif shots < outcomes:  # too few to repay an alias table
        _sample_by_bisection(probabilities, shots, keys, frequencies)
    else:
        _sample_by_alias(probabilities, shots, keys, frequencies)
    return frequencies


@kernel
def _sample_by_bisection(
    probabilities: Floats,
    shots: int,
    keys: Keys,
    frequencies: Floats,
) -> None:
    """Each shot bisects the running sum, which is kept in integers to be exact and quick.

    The outcomes are a power of two, so the bisection has no branches. Four shots run at once to
    hide its latency.
    """
    starts = np.empty(probabilities.shape[1], np.int64)
    for row in range(len(probabilities)):
        p, count, key, total = probabilities[row], frequencies[row], keys[row], np.int64(0)
        for outcome in range(starts.size):
            starts[outcome], count[outcome] = total, 0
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
        for outcome in range(starts.size):
            count[outcome] /= shots


@inline
def _build_aliases(
    p: Floats, share: Floats, alias: Indices, small: Indices, large: Indices
) -> None:
    """Walker's table: column k is outcome k with probability share[k], and else alias[k].

    It has no branches that depend on the data, which would be mispredicted half the time.
    """
    total = 0.0
    for k in range(p.size):
        total += p[k]
    scale, n_small, n_large = p.size / total, np.uint64(0), np.uint64(0)
    for k in range(p.size):
        share[k] = p[k] * scale
        alias[k] = small[n_small] = large[n_large] = k
        n_small += np.uint64(share[k] < 1)
        n_large += np.uint64(share[k] >= 1)
    one = np.uint64(1)
    while n_small and n_large:
        poor, rich = small[n_small - one], large[n_large - one]
        alias[poor] = small[n_small - one] = rich
        share[rich] -= 1 - share[poor]
        n_small -= np.uint64(share[rich] >= 1)
        n_large -= np.uint64(share[rich] < 1)


@kernel
def _sample_by_alias(probabilities: Floats, shots: int, keys: Keys, frequencies: Floats) -> None:
    """A shot's low bits pick a column, since outcomes are a power of two. Its high bits pick a side."""
    n = probabilities.shape[1]
    share, limit, hits = np.empty(n), np.empty(n, np.int64), np.empty(2 * n, np.int32)
    alias, small, large = np.empty(n, np.uint64), np.empty(n, np.uint64), np.empty(n, np.uint64)
    for row in range(len(probabilities)):
        _build_aliases(probabilities[row], share, alias, small, large)
        for k in range(n):
            limit[k] = np.int64(min(share[k], 1.0) * 2.0**36)
            hits[2 * k] = hits[2 * k + 1] = 0
        key, counts = keys[row], frequencies[row]
        for shot in range(shots):
            draw = bits(key, shot)
            column = draw & np.uint64(n - 1)
            is_alias = np.int64(draw >> np.uint64(28)) >= limit[column]
            hits[column + column + np.uint64(is_alias)] += 1
        for k in range(n):
            counts[k] = hits[2 * k]
        for k in range(n):
            counts[alias[k]] += hits[2 * k + 1]
        for k in range(n):
            counts[k] /= shots
