"""Random directions for plain `Tiles`, and their scale."""

import numpy as np

from annealearn.aliases import Array, Floats
from annealearn.compute.matrices import product
from annealearn.features import components

# A random projection is clipped this many standard deviations out.
DEVIATIONS = 2.5


def directions(
    inputs: int, tiles: int, terms: int, is_mixed: bool, random: np.random.RandomState
) -> Floats:
    """(inputs, terms), for the terms of all the tiles."""
    found = random.standard_normal((inputs, tiles, terms // tiles))
    if is_mixed and inputs:
        # Tiles that see few columns learn sums of simple effects far sooner than dense ones.
        seen = np.geomspace(1, min(inputs, 16), tiles // 2).round().astype(int)
        for tile, count in enumerate(seen):
            found[random.permutation(inputs)[count:], 2 * tile + 1] = 0
    return found.reshape(inputs, terms)


def full_scale(
    X: Array, centre: components.Centre, weights: Floats, tiles: int, is_principal: bool
) -> Floats:
    """For each term, the projection that is to become 1."""
    rows = X if is_principal else X[:: -(-len(X) // 4096)]
    largest, squares = np.zeros((2, weights.shape[1]))
    for some in components.blocks(rows, weights.shape[1]):
        projected = product(centre(rows[some]), weights)
        largest = np.maximum(largest, abs(projected).max(axis=0))
        squares += np.einsum("rt,rt->t", projected, projected)
    by_tile = np.sqrt(squares.reshape(tiles, -1).mean(axis=1) / len(rows))
    scale = largest if is_principal else DEVIATIONS * by_tile.repeat(largest.size // tiles)
    return np.where(scale > 0, scale, np.inf)
