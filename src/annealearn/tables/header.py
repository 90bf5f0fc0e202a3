"""Which row starts a table, and whether it holds the names of the columns or data."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice, pairwise
from statistics import median_low
from typing import NamedTuple

from annealearn.tables.dates import are_dates
from annealearn.tables.names import USUAL_TARGETS, name_key, positions
from annealearn.tables.numbers import are_mostly_numbers, is_missing_number, is_number, read_number
from annealearn.tables.text import listed

HEADER_WITHIN = 100  # rows
_MOST_COLUMNS_LOOKED_AT = 100


class EmptyTableError(ValueError):
    pass


class Layout(NamedTuple):
    names: list[str]
    has_header: bool
    above: int  # the number of the last row that is not data
    needed: int  # cells that a row must have; the rest may be trailing separators
    repeat: str  # the cells of a row that repeats the header, joined


def fit(
    row: Sequence[str], wanted: Sequence[str], key: Callable[[str], str] = name_key
) -> tuple[int, int]:
    """How well it serves as the header. A title may repeat a wanted name, but it is narrower."""
    return len({*map(key, wanted)} & {*map(key, row)}) if wanted else 0, min(_filled(row), 2)


def find_layout(
    source: str,
    rows: Iterable[list[str]],
    wanted: Sequence[str],
    key: Callable[[str], str] = name_key,
    header: bool | None = True,
) -> Layout:
    """From the rows of a text or a sheet. With `header` None, the cells tell whether there is one."""
    not_blank = ((n, row) for n, row in enumerate(rows, 1) if any(map(str.strip, row)))
    if not (start := dict(islice(not_blank, HEADER_WITHIN))):
        raise EmptyTableError(f"{source} is empty")

    def below(number: int) -> list[list[str]]:
        return [row for n, row in start.items() if n > number]

    @cache
    def is_named(number: int) -> bool | None:
        return _is_header(start[number], below(number), wanted) if header is None else header

    @cache
    def merit(number: int) -> tuple[int, int]:
        return fit(start[number], wanted, key)

    usual, perfect = median_low(map(_filled, start.values())), (len({*map(key, wanted)}), 2)
    top = next(n for n, row in start.items() if 2 * _filled(row) > usual)
    matches = (n for n in start if wanted and merit(n) == perfect)
    number = next(filter(is_named, islice(matches, 3)), top)
    if is_named(number) is None:
        raise ValueError(
            f"{source}: row {number} ({listed(start[number], 6)}) could be the names "
            "of the columns or a row of data; pass --header or --no-header"
        )
    if not is_named(number):
        width, reach = len(start[top]), max(map(_reach, below(top - 1)))
        return Layout(positions(width), False, top - 1, min(reach, width), "")
    if merit(number) != perfect:  # a name is missing, and the error should list the likeliest ones
        number = next(filter(is_named, [n for n in start if merit(n) > merit(top)][:3]), top)
    names = [""] * _has_row_names(start[number], below(number)) + start[number]
    repeat = "" if all(map(is_number, names)) else "".join(names).strip()  # numbers may be data
    return Layout(names, True, number, _reach(names), repeat)


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _reach(row: list[str]) -> int:
    """The width without trailing separators."""
    return next(width for width in range(len(row), 0, -1) if row[width - 1].strip())


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table gives them no heading, so each row is one cell longer than the header."""
    is_longer = all(len(row) == len(header) + 1 for row in rows)
    is_longer = is_longer and any(_reach(row) > _reach(header) for row in rows)
    return is_longer and len({row[0] for row in rows}) == len(rows) > 1


def _is_header(row: list[str], below: list[list[str]], wanted: Sequence[str]) -> bool | None:
    """None if that is unclear. Each cell is held against the cells below it."""
    below = [other for other in below if len(other) == len(row) and other != row]

    def sign(place: int) -> str | None:
        return _sign(row[place], [other[place] for other in below])

    # A name that was asked for settles it, unless it is a value of its column, or could be a position.
    names = {*map(name_key, wanted), *USUAL_TARGETS} - {*positions(len(row))}
    if any(name_key(cell) in names and sign(k) != "recurs" for k, cell in enumerate(row)):
        return True
    count = Counter(map(sign, {0, *range(len(row))[-_MOST_COLUMNS_LOOKED_AT:]}))
    if not (count["number"] or count["recurs"]):
        return True
    if count["word"]:
        # A first row of data may have a stray word, and a header may have years.
        numbers = [x for cell in row if (x := read_number(cell, ".")) is not None]
        are_years = all(x % 1 == 0 and x > 1000 for x in numbers) or _rises(row)
        return True if count["word"] > count["recurs"] + count["number"] * (not are_years) else None
    values = [read_number(cell, ".") for cell in row if cell.strip()]
    if len(values) > 1 and values in ([*range(len(values))], [*range(1, len(values) + 1)]):
        is_whole = all(cell.strip().isdecimal() for other in below for cell in other)
        return True if len(values) > 3 or not is_whole else None  # as pandas names columns
    if count["recurs"]:
        return False
    # Years or wavelengths rise from column to column, and so may a row of data, but then others do too.
    is_like_names = _rises(row) and not any(map(_rises, below))
    return None if is_like_names or (count["new"] and len(row) > 1) else False


def _sign(cell: str, column: list[str]) -> str | None:
    texts = [x.strip() for x in column if not is_missing_number(x)]
    if is_missing_number(cell) or not texts:
        return None
    if are_mostly_numbers(Counter(texts)):
        return "number" if is_number(cell) else "word"
    if are_dates(texts):
        return "recurs" if are_dates([cell.strip()]) else "word"
    keys = set(map(name_key, texts))
    if name_key(cell) in keys:
        return "recurs"
    return "new" if 4 * len(keys) <= len(texts) else None  # among a few categories


def _rises(row: list[str]) -> bool:
    values = [x for cell in row if (x := read_number(cell, ".")) is not None]
    return len(values) > 4 and all(x < y for x, y in pairwise(values))
