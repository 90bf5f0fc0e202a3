"""Column statistics and principal components, in blocks, whatever the data's size and type."""

from collections.abc import Callable

import numpy as np

from annealearn.aliases import Array, Floats
from annealearn.compute.matrices import add_gram
from annealearn.compute.threads import row_slices

Centre = Callable[[Array], Floats]

_NUMBERS_PER_BLOCK = 2**21
_MOST_FOR_EXACT_AXES = 3000


def blocks(X: Array, width: int = 0) -> list[slice]:
    return row_slices(len(X), _NUMBERS_PER_BLOCK // max(X.shape[1], width))


def column_means(X: Array) -> Floats:
    total = sum(X[rows].sum(axis=0, dtype=np.float64) for rows in blocks(X))
    return np.asarray(total) / len(X)


def principal_axes(X: Array, centre: Centre, count: int) -> tuple[Floats, Floats]:
    """Up to `count` axes (columns, axes) of the centred rows, and the variance along each.

    Axes with no variance are left out. Each axis's largest entry is positive: signs change the
    model, so they must not be left to a library.
    """
    from scipy.linalg import eigh
    from sklearn.utils.extmath import randomized_svd

    rows, columns = X.shape
    count = min(count, rows, columns)
    if columns <= min(_MOST_FOR_EXACT_AXES, 4 * rows):
        scatter = np.zeros((columns, columns))
        for some in blocks(X):
            add_gram(scatter, centre(X[some]).T)
        squares, axes = eigh(scatter, subset_by_index=(columns - count, columns - 1))
        squares, axes = squares[::-1], axes[:, ::-1]
    else:
        sample = centre(X[:: -(-rows * columns // 2**26)])
        _, singular, axes = randomized_svd(sample, count, n_oversamples=30, random_state=0)
        squares, axes = singular**2 * rows / len(sample), axes.T
    kept = squares > 1e-13 * max(squares[0], 0)
    axes = axes[:, kept]
    # Entries that tie to within rounding go to the first, on any machine.
    largest = (abs(axes) >= (1 - 1e-6) * abs(axes).max(axis=0, initial=0)).argmax(axis=0)
    return axes * np.sign(axes[largest, np.arange(axes.shape[1])]), squares[kept] / rows


def robust_standardisation(X: Array) -> tuple[Floats, Floats, Floats]:
    """Each column's bounds (2, columns), and its mean and 1 / deviation within those bounds.

    The bounds keep a few wild values from flattening the rest. A constant column gets gain 0.
    """
    sample = X[:: -(-X.size // 2**23)].astype(np.float64)
    low, lower, median, upper, high = np.quantile(
        sample, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0, method="nearest"
    )
    spread = np.maximum((upper - lower) / 1.35, (high - low) / 3.3)
    for column in np.flatnonzero(spread == 0):  # nearly constant: go by the few other values
        others = abs(X[:, column] - median[column])
        spread[column] = np.median(others[others > 0]) if others.any() else 0
    varies = spread > 1e-13 * abs(median)
    unit = np.where(varies, spread, 1)
    total, squares = np.zeros((2, X.shape[1]))
    for rows in blocks(X):
        scaled = ((X[rows] - median) / unit).clip(-6, 6)
        total += scaled.sum(axis=0)
        squares += np.einsum("rc,rc->c", scaled, scaled)
    mean = total / len(X)
    deviation = np.sqrt(np.maximum(squares / len(X) - mean**2, 0))
    varies &= deviation > 0
    reach = np.stack([mean - 5 * deviation, mean + 5 * deviation]).clip(-6, 6)
    gain = varies / (unit * np.where(varies, deviation, 1))
    return median + unit * reach, median + unit * mean, gain


def takes_over_two_values(X: Array) -> Array:
    low, high = X.min(axis=0), X.max(axis=0)
    return np.any([((X[rows] > low) & (X[rows] < high)).any(axis=0) for rows in blocks(X)], axis=0)


def centred(rows: Array, mean: Floats, bounds: Floats | None, tail_widths: Floats | None) -> Floats:
    """Less the mean. Beyond its bounds a column grows by the logarithm, or without widths not at all."""
    if bounds is None:
        return np.asarray(rows - mean)
    inside = np.clip(rows, bounds[0], bounds[1])
    if (
        tail_widths is not None
        and (beyond := np.nonzero((inside != rows) & (tail_widths > 0)))[0].size
    ):
        excess, width = rows[beyond] - inside[beyond], tail_widths[beyond[1]]
        inside[beyond] += np.copysign(width * (np.log(width + abs(excess)) - np.log(width)), excess)
    return np.asarray(inside - mean)
