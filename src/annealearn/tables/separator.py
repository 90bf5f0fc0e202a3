"""Which mark parts the cells of a text table."""

import re
from collections import Counter

from annealearn.tables.dates import are_dates
from annealearn.tables.numbers import is_number

QUOTED = r'"(?:[^"]++|"")*+"'


def find_separator(source: object, start: str) -> str:
    """The mark that gives the last lines one width, and leaves the fewest other marks in cells."""
    # One column of numbers with decimal commas looks delimited, but its header does not.
    if re.fullmatch(r"[^,\t|\n]+(\n+-?\d+(,\d+)?)+\s*", start):
        return ";"
    unquoted = re.sub(rf'"(?<![^,;|\s]"){QUOTED[1:]}', "0", start)
    lines = [*filter(str.strip, unquoted.split("\n"))] or [""]
    last = lines[len(lines) // 2 : -1][-8:] or lines[-1:]  # far from titles, and above a footer

    def cells(mark: str | None) -> list[str]:
        return [cell for line in last for cell in line.split(mark, 99)[:99]]

    def merit(mark: str) -> tuple[int, float, int]:
        clean = [not re.search(r"[,;\t|]", cell) or is_number(cell) for cell in cells(mark)]
        return _alike(mark, last), sum(clean) / len(clean), _alike(mark, lines)

    mark, rows = max(",;\t|", key=merit), [line.split() for line in last]
    # Spaces part the cells only if that gives rows of one width, with numbers.
    if not all(len(row) == len(rows[0]) > 1 and any(map(is_number, row)) for row in rows):
        return mark
    if not all(mark in line for line in last):
        return " "
    marked = [word for word in unquoted.split() if mark in word]
    if mark == "\t" or not any(mark in word[1:-1] for word in marked):
        return mark
    # A mark in every line may still be a decimal comma, or text beside cells that spaces part.
    is_decimal = mark == "," and all(word[-1] != "," and is_number(word) for word in marked)
    if is_decimal or re.search(r'[^,;|\s"] "[^"]+" [^,;|\s]', start):
        return " "
    # A header usually fits only one of the two.
    fits = {(x.count(mark) == last[0].count(mark), len(x.split()) == len(rows[0])) for x in lines}
    by_mark = sum(is_number(cell) or are_dates([cell]) for cell in cells(mark))
    if (True, False) in fits or by_mark > sum(map(is_number, cells(None))):
        return mark
    if (False, True) in fits:
        return " "
    raise ValueError(
        f"{source}: either spaces or {mark!r} could separate the cells of {last[0][:60]!r}; "
        "add a header, or save it with tabs"
    )


def _alike(mark: str, lines: list[str]) -> int:
    return max(Counter(line.count(mark) for line in lines if mark in line).values(), default=0)
