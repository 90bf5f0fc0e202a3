"""Which row starts a table, and whether it holds the names of the columns or data."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_low

from annealearn.tables.dates import are_dates
from annealearn.tables.names import USUAL_TARGETS, name_key, positions
from annealearn.tables.numbers import are_mostly_numbers, is_missing_number, is_number, read_number
from annealearn.tables.text import listed

_MOST_COLUMNS_LOOKED_AT = 100


def filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def fit(
    row: Sequence[str], wanted: Sequence[str], key: Callable[[str], str] = name_key
) -> tuple[int, int]:
    """How well it serves as the header. A title may repeat a wanted name, but it is narrower."""
    return len({*map(key, wanted)} & {*map(key, row)}) if wanted else 0, min(filled(row), 2)


def find_header(
    source: str,
    start: list[tuple[int, list[str]]],
    wanted: Sequence[str],
    key: Callable[[str], str],
    header: bool | None,
) -> tuple[int, bool]:
    """The place of the table's first row among these numbered rows, and whether it holds names."""
    rows = [cells for _, cells in start]

    def is_named(place: int) -> bool | None:
        return _is_header(rows[place], rows[place + 1 :], wanted) if header is None else header

    usual, fits = median_low(map(filled, rows)), [fit(row, wanted, key) for row in rows]
    top = next(k for k, row in enumerate(rows) if 2 * filled(row) > usual)
    perfect = [k for k, x in enumerate(fits) if wanted and x == (len({*map(key, wanted)}), 2)]
    place = next(filter(is_named, perfect[:3]), top)
    if (named := is_named(place)) is None:
        raise ValueError(
            f"{source}: row {start[place][0]} ({listed(rows[place], 6)}) could be the names "
            "of the columns or a row of data; pass --header or --no-header"
        )
    if named and not perfect:  # a name is missing, and the error should list the likeliest ones
        likely = [k for k, x in enumerate(fits) if x > fits[top]]
        place = next(filter(is_named, likely[:3]), top)
    return place, named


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
