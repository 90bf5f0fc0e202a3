"""Columns that say when a row happened."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from annealearn.aliases import Array, Floats
from annealearn.tables.names import name_key

_MONTH, _YEAR = r"[^\W\d]{3,9}\.?", r"(?:1[6-9]|20)\d\d"
_DATE = re.compile(
    rf"(?:{_MONTH},? )?(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|\d{{1,2}}\.?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})(?:,?[ T]\d{{1,2}}:\d\d.*)?"
)
_ENGLISH_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_OTHER_DATE = re.compile(
    rf"{_YEAR}(?:[-/](?:0?[1-9]|1[0-2])|[- ]?Q[1-4]|-?W\d\d|\d{{4}}T\d{{4,6}}Z?)|(?:0?[1-9]|1[0-2])/{_YEAR}"
    rf"|{_ENGLISH_MONTH}[- ](?:{_YEAR}|\d\d)|\d\d?{_ENGLISH_MONTH}{_YEAR}"
)
_VERSION = re.compile(r"\d\d?\.\d\d?\.\d|0\..*|\d+\.0\..*")
_CLOCK = re.compile(r"(?:[01]?\d|2[0-3]):\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?")
_UNDATED = re.compile(r"(?i:unknown|none|never|tb[acd]|[0\W]+-0[0\W]+)")
_NAME = re.compile(r"(?i:(?:.*[\W_])?(?:date|date_?time|time_?stamp))|.*[a-z]Date")
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.]((?:\d\d){1,2})(?!\d)")
# Spellings that pandas does not read, and what it does read for them.
_RESPELLINGS = [
    (rf"^({_ENGLISH_MONTH})[- ](\d\d)$", r"01 \1 \2"),
    (r"^(\d{4})[- ]?Q([1-4])$", lambda x: f"{x[1]}-{3 * int(x[2]) - 2:02}-01"),
    (r"^(\d{4})-?W(\d\d)$", lambda x: f"{pd.Timestamp.fromisocalendar(int(x[1]), int(x[2]), 1)}"),
    (r"(?<=\d) (?![AP]M$)[A-Z]{3,4}$", ""),
]
_DAY = 86_400


def are_dates(texts: Iterable[str]) -> bool:
    return all(map(_DATE.fullmatch, texts))


def is_named_as_date(name: str) -> bool:
    return bool(_NAME.fullmatch(name.strip()))


def is_time_column(name: str, values: Array, is_left_out: bool) -> bool:
    """Dates or months, times of day that are no categories, or numbers named as a time."""
    is_dated, is_timed = is_named_as_date(name), name_key(name) == "time"
    if is_dated or is_timed:
        with suppress(ValueError):  # a column that is no input comes as text
            values = np.asarray(pd.to_numeric(values), np.float64)
    if values.dtype.kind == "f":
        if not (is_dated or is_timed):
            return False
        present = values[~np.isnan(values)]
        return np.unique(present).size > 2 and (is_dated or _runs_like_a_clock(present))
    some = pd.unique(values[:1000][pd.notna(values[:1000])])
    like_times = (
        (_DATE.fullmatch(x) and not _VERSION.fullmatch(x))
        or _OTHER_DATE.fullmatch(x)
        or ((is_dated or is_timed or is_left_out) and _CLOCK.fullmatch(x))
        or (is_dated and x.isdecimal())
        for x in some
    )
    return 2 * sum(map(bool, like_times)) > len(some)


def _runs_like_a_clock(times: Floats) -> bool:
    """As opposed to a duration: in the file's order, a tick for each row, or seconds since 1970."""
    steps, ticks = np.diff(times), np.diff(np.unique(times))
    is_ordered = ticks.size > 20 and min((steps < 0).sum(), (steps > 0).sum()) <= ticks.size / 20
    is_regular = ticks.size == steps.size and np.isclose(ticks, np.median(ticks)).mean() > 0.7
    return bool(is_ordered or is_regular or times.min() > 1e8)


def chosen_time_column(columns: Mapping[str, Array]) -> str | None:
    """Of those that are mostly filled and vary, the one with the latest dates: a visit, not a birth."""
    usable = [
        name
        for name, x in columns.items()
        if pd.notna(x).mean() >= 0.5 and pd.Series(x).nunique() > 1
    ]

    def lateness(name: str) -> tuple[int, float]:
        some = (present := columns[name][pd.notna(columns[name])])[:: len(present) // 200 + 1]
        if _CLOCK.fullmatch(str(some[0])) or name_key(name) == "time":
            return 0, 0
        with suppress(ValueError):
            return 1, float(np.nanmedian(moments(name, some)))
        return 1, np.inf  # to be refused by name, if it cannot be read

    return max(usable, key=lateness) if len(usable) > 1 else next(iter(usable), None)


def moments(name: str, values: Array) -> Floats:
    """Numbers in the order of time, with NaN for an empty cell."""
    with suppress(ValueError):
        numbers = np.asarray(pd.to_numeric(values), np.float64)
        present, years = numbers[~np.isnan(numbers)], numbers[~np.isnan(numbers)] % 10_000
        if not (present.size and is_named_as_date(name) and (abs(years - 2000) < 100).all()):
            return numbers
        if not 1e6 < present.min() <= present.max() < 32e6:
            return numbers
        spelt = [f"{x // 1e6:.0f}/{x // 1e4 % 100:.0f}/{x % 1e4:.0f}" for x in numbers]
        values = np.where(np.isnan(numbers), None, np.array(spelt, object))  # type: ignore[call-overload]
    codes, distinct = pd.factorize(values)
    texts = pd.Series(distinct, dtype=object).astype(str).astype(object)
    texts = texts[~texts.str.fullmatch(_UNDATED)]
    found = [_seconds(name, texts, **reading) for reading in _readings(texts)]
    if not np.array_equal(found[0].argsort(kind="stable"), found[-1].argsort(kind="stable")):
        raise ValueError(
            f"column {name!r} does not settle whether a date such as {texts.iloc[0]!r} starts with "
            "the day or the month, so the latest rows cannot be held out. Write dates as "
            "2026-12-31, or pass --split order or --split random"
        )
    seconds = np.full(len(distinct) + 1, np.nan)
    seconds[texts.index] = found[0]
    is_clock = all(map(_CLOCK.fullmatch, texts)) and codes.min() >= 0
    if is_clock and (np.diff(seconds[codes]) % _DAY < _DAY / 4).all():  # a log that passes midnight
        return np.asarray(np.unwrap(seconds[codes], period=_DAY))
    return seconds[codes]


def _readings(texts: Iterable[str]) -> list[dict[str, bool]]:
    """The orders of day, month and year that the whole column allows."""
    fields = np.array([x.groups() for x in map(_YEAR_LAST.match, texts) if x], int).reshape(-1, 3)
    first, second, last = fields.T
    if not fields.size:
        return [{}]
    if (
        last.max() <= 31
        and second.max() <= 12
        and np.unique(first).size < 28 <= np.unique(last).size
    ):
        return [{"yearfirst": True}]
    day_is_first, day_is_second = bool(first.max() > 12), bool(second.max() > 12)
    if day_is_first == day_is_second:
        return [{"dayfirst": False}, {"dayfirst": True}]
    return [{"dayfirst": day_is_first}]


def _seconds(name: str, texts: "pd.Series[str]", **order: bool) -> Floats:
    # pandas would also read 2026-01-02 as year, day, month.
    is_open, seconds = texts.str.match(_YEAR_LAST).to_numpy(bool), np.empty(len(texts))
    for is_ordered in set(is_open.tolist()):
        cells = texts[is_open == is_ordered]
        for pattern, spelling in _RESPELLINGS:
            if any(map(re.compile(pattern).search, cells.iloc[:: len(cells) // 50 + 1])):
                cells = cells.str.replace(pattern, spelling, regex=True)
        options = order if is_ordered else {}
        read = pd.to_datetime(cells, errors="coerce", utc=True, format="mixed", **options)
        for text in texts[read.index[read.isna()]]:
            raise ValueError(
                f"column {name!r}: {text!r} is not a date, so the latest rows cannot be held out. "
                "Correct it, or pass --split order or --split random"
            )
        # A year of two digits is not far in the future.
        late = cells[read.dt.year > pd.Timestamp.now().year + 10]
        read[late.index[~late.str.contains(r"\d{4}")]] -= pd.DateOffset(years=100)
        seconds[is_open == is_ordered] = (
            read - read.min()
        ).dt.total_seconds() + read.min().timestamp()
    return seconds
