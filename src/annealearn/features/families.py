"""The kinds of tile that adaptive `Tiles` mixes, from nearly linear to rough."""

from typing import NamedTuple

import numpy as np

from annealearn.aliases import Floats, Integers
from annealearn.features.projections import DEVIATIONS

_NARROWEST = 0.15  # of a steep term, in standard deviations of its columns
_RAMP = 0.25  # the share of the rows over which a steep term goes from -1 to 1


class Family(NamedTuple):
    share: int  # of 64 tiles, before anything is learned
    strength: float  # as a share of gamma
    columns: tuple[int, int] | None = None  # the fewest and most that a tile sees; by default all
    is_steep: bool = False  # each term switches at a random quantile, like a split in a tree
    is_aligned: bool = False  # each term sees one column


FAMILIES = (
    Family(8, 1 / 12),
    Family(10, 1 / 3),
    Family(12, 1),
    Family(8, 1 / 3, (1, 6)),
    Family(10, 2 / 3, (2, 8), is_steep=True),
    Family(16, 2 / 3, (2, 11), is_steep=True, is_aligned=True),
)
SHARES = np.array([family.share for family in FAMILIES]) / 64


def families_of(tiles: int, shares: Floats) -> Integers:
    """Each tile's family, in order, with these shares of the tiles."""
    return np.searchsorted(np.cumsum(shares / shares.sum()), (np.arange(tiles) + 0.5) / tiles)


def draw_tiles(
    rows: Floats, relevance: Floats, families: Integers, terms: int, random: np.random.RandomState
) -> tuple[Floats, Floats]:
    """Weights (columns, tiles · terms) and biases that take standardised rows to about [-1, 1].

    A column's relevance sets its weight in tiles that see all, and its chance in the others.
    """
    weights, is_steep = np.zeros((rows.shape[1], len(families), terms)), []
    chances, most = relevance / (relevance.sum() or 1), np.count_nonzero(relevance)
    for tile, number in enumerate(families):
        family, drawn = FAMILIES[number], random.standard_normal((rows.shape[1], terms))
        is_steep += [family.is_steep] * terms
        if family.columns is None or not most:
            weights[:, tile] = drawn * np.sqrt(chances)[:, None]
            continue
        place = (tile - np.searchsorted(families, number) + 0.5) / np.sum(families == number)
        count = round(family.columns[0] * (family.columns[1] / family.columns[0]) ** place)
        seen = random.choice(len(chances), min(count, most), replace=False, p=chances)
        if family.is_aligned:
            seen = random.permutation(np.resize(seen, terms))
            weights[seen, tile, np.arange(terms)] = np.sign(drawn[seen, np.arange(terms)])
        else:
            weights[seen, tile] = drawn[seen]
    flat = weights.reshape(len(weights), -1)
    projected = flat.T @ rows.T
    spread = np.sqrt((projected**2).reshape(len(families), -1).mean(axis=1))
    high = DEVIATIONS * spread.repeat(terms)
    low = -high
    low[is_steep], high[is_steep] = _ramps(projected[is_steep], random)
    # A stretch within a crowd of nearly equal rows must not magnify their small differences.
    extra = is_steep * (_NARROWEST * np.linalg.norm(flat, axis=0) - (high - low)).clip(min=0) / 2
    low, high = low - extra, high + extra
    width = np.where(high > low, high - low, np.inf)
    return 2 * flat / width, -(high + low) / width


def _ramps(projected: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
    """For each of (terms, rows), two values a random stretch of quantiles apart."""
    ordered, terms, last = np.sort(projected), np.arange(len(projected)), projected.shape[1] - 1
    middle, further = random.uniform(size=(2, terms.size))
    low, high = (
        ordered[terms, (np.clip(middle + side * _RAMP / 2, 0, 1) * last).astype(int)]
        for side in (-1, 1)
    )
    # Where the stretch holds one value only, it runs on to a random other.
    is_flat = high - low < 1e-9
    below, above = (ordered < low[:, None] - 1e-9).sum(1), (ordered > high[:, None] + 1e-9).sum(1)
    higher = ordered[terms, last - (further * above).astype(int)]
    lower = ordered[terms, (further * below).astype(int)]
    goes_up, goes_down = is_flat & (above > 0), is_flat & (above == 0) & (below > 0)
    return np.where(goes_down, lower, low), np.where(goes_up, higher, np.where(is_flat, low, high))
