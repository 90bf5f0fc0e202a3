"""Which rows are held out. Every command and study splits here."""

import math

import numpy as np

from annealearn import checks
from annealearn.aliases import Array, Floats, Integers

METHODS = ("auto", "random", "time", "order", "rows")
_MOST_ROWS_IN_A_PERIOD = 200

Sides = tuple[Array, Array]  # the places of the training rows and of the test rows


def by_row(strata: Integers, test_size: float, seed: int) -> Sides:
    """Strata keep their shares, and one with a single row goes to training."""
    from sklearn.model_selection import train_test_split

    wanted = _rows_wanted(strata.size, test_size)
    is_shared = np.bincount(strata)[strata] > 1
    rows, kinds = np.flatnonzero(is_shared), np.unique(strata[is_shared]).size
    if not (wanted and kinds):
        return np.arange(strata.size), np.arange(0)
    size = min(max(wanted, kinds), rows.size - kinds)
    train, test = train_test_split(rows, test_size=size, random_state=seed, stratify=strata[rows])
    return np.concatenate([train, np.flatnonzero(~is_shared)]), test


def by_group(strata: Integers, groups: Integers, test_size: float, seed: int) -> Sides:
    """Whole groups, at random. Where no group mixes strata, those keep their shares."""
    is_wanted = _rows_wanted(groups.size, test_size) > 0
    sizes, first = np.bincount(groups), np.unique(groups, return_index=True)[1]
    kinds = strata[first]
    if np.mean(kinds[groups] != strata) > 0.05:
        kinds = np.zeros_like(kinds)
    order, is_held = np.random.RandomState(seed).permutation(sizes.size), np.zeros(sizes.size, bool)
    for kind in np.unique(kinds) if is_wanted else ():
        if (own := order[kinds[order] == kind]).size > 1:
            running = np.cumsum(sizes[own])
            is_held[own[: 1 + abs(running[:-1] - test_size * running[-1]).argmin()]] = True
    return np.flatnonzero(~is_held[groups]), np.flatnonzero(is_held[groups])


def by_time(moments: Floats, groups: Integers | None, test_size: float) -> Sides:
    """The latest rows, both sides in order of time. No moment is cut in two.

    A group counts from its first row, and a row without a time as the earliest.
    """
    moments = np.where(np.isnan(moments), -np.inf, moments)
    order, starts = moments.argsort(kind="stable"), moments
    if groups is not None:
        np.minimum.at(starts := np.full(groups.max() + 1, np.inf), groups, moments)
        starts = starts[groups]
    cuts, counts = np.unique(starts, return_counts=True)
    if not (wanted := _rows_wanted(moments.size, test_size)):
        return order, order[:0]
    if cuts.size < 2:
        raise ValueError(
            "all rows or groups start at one time, so none is later; use --split random"
        )
    rows_from_cut = moments.size - np.cumsum(counts)[:-1]
    is_late = starts[order] >= cuts[1 + abs(rows_from_cut - wanted).argmin()]
    return order[~is_late], order[is_late]


def periods(rows: int) -> Integers:
    """Groups of consecutive rows. In a series, neighbours in time are each other's twins."""
    return np.arange(rows) // int(np.clip(rows // 10, 1, _MOST_ROWS_IN_A_PERIOD))


def _rows_wanted(rows: int, test_size: float) -> int:
    return math.ceil(rows * checks.number("test_size", test_size, most=0.9))
