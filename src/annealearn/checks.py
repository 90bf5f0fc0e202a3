"""Checks of users' arguments, with errors that name the argument, the need and what came."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from annealearn.aliases import Floats


def number(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> float:
    """A finite number from `least` to `most`."""
    is_number = type(value) in (float, int) or (
        not isinstance(value, bool) and isinstance(value, Real)
    )
    if not (is_number and math.isfinite(value) and least <= value <= most):
        raise ValueError(f"{name} must be a finite number {_range(least, most)}, got {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) == 0:
        raise ValueError(f"{name} must be above 0, got {value!r}")
    return float(value)


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """A whole number from `least` to `most`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= value <= most):
        raise ValueError(f"{name} must be a whole number {_range(least, most)}, got {value!r}")
    return int(value)


def finite_array(name: str, values: ArrayLike) -> Floats:
    """`values` as float64, with no NaN, infinity or imaginary part."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        array = np.asarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if np.count_nonzero(np.isfinite(array)) < array.size:  # quicker than all() on a single row
        where = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        found = "NaN" if np.isnan(array[where]) else "infinity"
        raise ValueError(f"{name} must be finite, but has {found} at index {where}")
    return array


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional library, to say how it is installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed; in annealearn's folder, run: pip install '.[{extra}]'",
            name=error.name,
        ) from None


def _range(least: float, most: float) -> str:
    return f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
