"""Columns that say when a row happened."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from annealearn.aliases import Array, Floats
from annealearn.tables.names import name_key

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_DATE = re.compile(
    r"(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}\.?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d{1,2},? \d{4})(?:,?[ T]\d{1,2}:\d\d.*)?"
)
_MONTH_OR_CLOCK = re.compile(
    rf"(?:1[6-9]|20)\d\d(?:[-/](?:0?[1-9]|1[0-2])|[- ]?Q[1-4])|[A-Za-z]{{3,9}}[- ](?:19|20)\d\d|{_CLOCK}"
)
_NAME = re.compile(r"time|(?:.*[\W_])?(?:date|date_?time|time_?stamp)")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](?:\d\d){1,2}(?!\d)")


def are_dates(texts: Iterable[str]) -> bool:
    return all(map(_DATE.fullmatch, texts))


def is_time_column(name: str, values: Array, is_left_out: bool) -> bool:
    """Dates, months or times of day that are no categories, or numbers named as a time."""
    is_named = bool(_NAME.fullmatch(name_key(name)))
    if not (is_named or is_left_out):
        return False
    if values.dtype.kind == "f":
        return is_named and np.unique(values[~np.isnan(values)]).size > 2
    some = pd.unique(values[pd.notna(values)][:1000])
    like_times = (
        _DATE.fullmatch(x) or _MONTH_OR_CLOCK.fullmatch(x) or (is_named and x.isdecimal())
        for x in some
    )
    return 2 * sum(map(bool, like_times)) > len(some)


def moments(name: str, values: Array) -> Floats:
    """Numbers in the order of time, with NaN for an empty cell."""
    if values.dtype.kind in "buif":
        return values.astype(np.float64)
    with suppress(ValueError):
        return np.asarray(pd.to_numeric(values), np.float64)
    codes, texts = pd.factorize(values)
    texts = [str(text) for text in texts]
    pairs = np.array([x.groups() for x in map(_YEAR_LAST.match, texts) if x], int).reshape(-1, 2)
    day_is_first, day_is_second = (bool((column > 12).any()) for column in pairs.T)
    readings = [day_is_first] if day_is_first != day_is_second or not pairs.size else [False, True]
    found = [_seconds(name, texts, bool(day_first)) for day_first in readings]
    if not np.array_equal(found[0].argsort(kind="stable"), found[-1].argsort(kind="stable")):
        raise ValueError(
            f"column {name!r} does not settle whether a date such as {texts[0]!r} starts with the "
            "day or the month, so the latest rows cannot be held out. Write dates as 2026-12-31, "
            "or pass --split order or --split random"
        )
    return np.append(found[0], np.nan)[codes]


def _seconds(name: str, texts: list[str], day_first: bool) -> Floats:
    # pandas would also read 2026-01-02 as year, day, month.
    is_swapped = [day_first and bool(_YEAR_LAST.match(text)) for text in texts]
    seconds = np.empty(len(texts))
    for swapped in set(is_swapped):
        chosen = np.equal(is_swapped, swapped)
        cells = pd.Index(texts)[chosen]
        read = pd.to_datetime(cells, errors="coerce", dayfirst=swapped, utc=True, format="mixed")
        for text in cells[read.isna()]:
            raise ValueError(
                f"column {name!r}: {text!r} is not a date, so the latest rows cannot be held out. "
                "Correct it, or pass --split order or --split random"
            )
        seconds[chosen] = (read - read.min()).total_seconds() + read.min().timestamp()
    return seconds
