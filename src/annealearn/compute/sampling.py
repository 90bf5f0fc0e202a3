"""Finite shots from exact distributions."""

import numpy as np
from numpy.typing import NDArray

from annealearn.aliases import Floats, Integers, Spins
from annealearn.compute.jit import inline, kernel
from annealearn.compute.streams import Keys, bits

Indices = NDArray[np.uint64]

MOST_SHOTS = 10**12
# NumPy draws one binomial for each outcome, which wins once shots far outnumber outcomes.
_SHOTS_PER_BINOMIAL = 48


def sample_frequencies(probabilities: Floats, shots: int, keys: Keys) -> Floats:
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


def sample_spins(probabilities: Floats, shots: int, keys: Keys) -> Spins:
    """(rows, shots, qubits), drawn from each row's key. Qubit 0 is the top bit, and bit 0 is +1."""
    rows, outcomes = probabilities.shape
    spins = np.empty((rows, shots, outcomes.bit_length() - 1), np.int8)
    _spins_by_bisection(np.ascontiguousarray(probabilities, np.float64), keys, spins)
    return spins


@inline
def _bisect(p: Floats, key: np.uint64, starts: Integers, draws: Integers, found: Indices) -> None:
    """Each shot bisects the running sum, which is kept in integers to be exact and quick.

    All shots take each step together, so that no load waits for another and nothing branches.
    """
    total = np.int64(0)
    for outcome in range(starts.size):
        starts[outcome] = total
        total += np.int64(p[outcome] * 2.0**52)
    for shot in range(found.size):
        draws[shot] = np.int64(bits(key, shot) >> np.uint64(12)) * (total * 2.0**-52)
        found[shot] = 0
    step = np.uint64(starts.size // 2)  # outcomes are a power of two
    while step:
        for shot in range(found.size):
            found[shot] += step * np.uint64(draws[shot] >= starts[found[shot] + step])
        step >>= np.uint64(1)


@kernel
def _sample_by_bisection(
    probabilities: Floats, shots: int, keys: Keys, frequencies: Floats
) -> None:
    starts = np.empty(probabilities.shape[1], np.int64)
    draws, found = np.empty(shots, np.int64), np.empty(shots, np.uint64)
    for row in range(len(probabilities)):
        _bisect(probabilities[row], keys[row], starts, draws, found)
        counts = frequencies[row]
        for outcome in range(starts.size):
            counts[outcome] = 0
        for shot in range(shots):
            counts[found[shot]] += 1
        for outcome in range(starts.size):
            counts[outcome] /= shots


@kernel
def _spins_by_bisection(probabilities: Floats, keys: Keys, spins: Spins) -> None:
    starts, (_, shots, qubits) = np.empty(probabilities.shape[1], np.int64), spins.shape
    draws, found = np.empty(shots, np.int64), np.empty(shots, np.uint64)
    for row in range(len(probabilities)):
        _bisect(probabilities[row], keys[row], starts, draws, found)
        for shot in range(shots):
            for qubit in range(qubits):
                spins[row, shot, qubit] = 1 - 2 * (
                    np.int64(found[shot]) >> (qubits - 1 - qubit) & 1
                )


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
