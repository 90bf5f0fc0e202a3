"""Which training rows must be left out together.

A left-out row whose twin stays in is predicted from the twin's noise, so the ridge would choose
almost no penalty and trust itself far too much.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from annealearn.aliases import Array, Integers, Singles
from annealearn.compute.matrices import one_blas_thread
from annealearn.compute.threads import map_threads, row_slices
from annealearn.datasets import copies

# A row's twins are those within a share of the distance to the next nearest row. Many rows that
# are only loosely together are a cluster, which new rows will come from too.
_GAPS = np.r_[np.full(7, 0.5), np.full(56, 0.05)]  # for one twin, two twins, and so on
_MOST_COLUMNS, _ROWS_COMPARED = 48, 4096


def twin_groups(X: Array, groups: ArrayLike | None, classes: Integers | None) -> Integers:
    """A number for each row, shared by its given group and its copies, or else by its near copies."""
    same = copies.row_numbers(X)
    first = np.unique(same, return_index=True)[1]
    is_chance = first.size < len(X) and copies.recur_by_chance(X, same)
    if groups is not None:
        return copies.merged(copies.checked_groups(groups, len(X)), None if is_chance else same)
    if is_chance or first.size < 2:
        return np.arange(len(X))
    near = _near_copies(_coordinates(X)[first])[same]
    if classes is None:
        return near
    # A whole class in one tight cluster is no set of twins, and could not be predicted without itself.
    pairs = copies.numbered(near * (classes.max() + 1) + classes)
    is_undone = np.isin(near, near[np.bincount(pairs)[pairs] == np.bincount(classes)[classes]])
    return copies.numbered(np.where(is_undone, len(X) + np.arange(len(X)), near))


def _coordinates(X: Array) -> Singles:
    """Standardised, and projected at random if there are many columns."""
    sample = X[:: -(-len(X) // 128)].astype(np.float64)
    low, centre, high = np.sort(sample, axis=0)[
        [len(sample) // 50, len(sample) // 2, -1 - len(sample) // 50]
    ]
    spread = np.sqrt((sample.clip(low, high) - centre).var(axis=0))
    if not spread.all():  # some columns are too sparse for the sample to see them vary
        spread = np.where(
            spread > 0, spread, (X.max(axis=0).astype(np.float64) - X.min(axis=0)) / 4
        )
    gain = np.divide(1, spread, np.zeros_like(spread), where=spread > 0)
    axes = None
    if X.shape[1] > _MOST_COLUMNS:
        signs = np.random.default_rng(0).integers(
            2, size=(X.shape[1], _MOST_COLUMNS), dtype=np.int8
        )
        axes = (2 * signs - 1) / np.float32(X.shape[1] ** 0.5)
    kind = np.result_type(X.dtype, np.float32)
    centre, gain = centre.astype(kind), gain.clip(max=np.finfo(kind).max).astype(kind)

    def placed(rows: slice) -> Singles:
        block = X[rows] - centre
        with np.errstate(over="ignore"):
            block = np.clip(np.multiply(block, gain, out=block), -10, 10, out=block).astype(
                np.float32, copy=False
            )
        return block if axes is None else block @ axes

    with one_blas_thread() as threads:
        blocks = row_slices(len(X), 2**18 // X.shape[1])
        return np.vstack(list(map_threads(placed, blocks, threads if len(blocks) > 4 else 1)))


def _near_copies(points: Singles) -> Integers:
    def pairs_within(rows: Integers) -> Integers:
        pairs = _close_pairs(points[rows])
        if not pairs.size:
            return pairs
        # Columns with few values, or few columns, put rows as close together by chance.
        shuffled = np.random.default_rng(0).permuted(points[rows], axis=0)
        return pairs[:0] if len(pairs) < 2 * len(_close_pairs(shuffled)) else rows[pairs]

    with one_blas_thread() as threads:
        regions = list(_regions(points, np.arange(len(points))))
        pairs = np.vstack(list(map_threads(pairs_within, regions, min(threads, len(regions)))))
    return copies.connected(len(points), *pairs.T)


def _regions(points: Singles, rows: Integers) -> Iterator[Integers]:
    """Halved along the widest axis until they are small, so that the cost grows with the rows."""
    if rows.size <= _ROWS_COMPARED:
        yield rows
        return
    order = rows[points[rows, points[rows].var(axis=0).argmax()].argsort(kind="stable")]
    for half in np.array_split(order, 2):
        yield from _regions(points, half)


def _close_pairs(points: Singles) -> Integers:
    """(pairs, 2): rows that each lie inside a gap in the other's distances."""
    most = min(_GAPS.size, len(points) // 10)
    lengths, found = np.einsum("rc,rc->r", points, points), [np.empty((0, 2), np.int64)]
    rounding = 1e-5 * lengths.max() + 1e-30
    for some in row_slices(len(points) if most else 0, 2**17 // len(points)):
        squares = (-2 * points[some]) @ points.T
        squares += lengths
        squares += lengths[some, None] + rounding
        # Column 0 is the row itself.
        nearest = np.sort(np.partition(squares, most + 1, axis=1)[:, : most + 2], axis=1)[:, 1:]
        is_gap = nearest[:, :-1] < _GAPS[:most] ** 2 * nearest[:, 1:]
        reach = np.where(is_gap, nearest[:, :-1], 0).max(axis=1)
        found.append(np.argwhere(squares <= reach[:, None]) + np.array([some.start, 0]))
    pairs = np.vstack(found)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs[np.isin(pairs @ [len(points), 1], pairs @ [1, len(points)])]
