"""Which cells are numbers, in the ways that people write them."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

# Spellings of "no value". The second set may also be a real class or category.
MISSING = {"", "na", "n/a", "nan", "#n/a", "<na>", "?"}
MISSING_NUMBER = MISSING | {"null", "none", "nil", "-", "--", "\u2013", "\u2014", "."}

_DECORATION = re.compile(r"^[$€£¥]\s*|(?<=^-)[$€£¥]|\s*[$€£¥%]$")
_WORD_WITH_DIGITS = re.compile(r"(?=.*\d).*[a-df-zA-DF-Z]")
_GROUP_MARKS = " '\u2019\u00a0\u202f"


def _pattern(decimal: str) -> re.Pattern[str]:
    group = _GROUP_MARKS + ("," if decimal == "." else ".")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {decimal: _pattern(decimal) for decimal in ".,"}


def is_missing_number(cell: str) -> bool:
    return cell.strip().casefold() in MISSING_NUMBER


def read_number(cell: str, decimal: str) -> float | None:
    """The cell's value with this decimal mark, NaN if it is missing, or None if it is no number."""
    text = cell.strip().replace("\u2212", "-")
    if is_missing_number(text):
        return np.nan
    if text.lstrip("+-").casefold() in {"inf", "infinity", "∞"}:
        return np.inf
    bare = _DECORATION.sub("", text)
    if not _NUMBER[decimal].fullmatch(bare):
        return None
    value = float(re.sub(rf"[^\deE+\-{decimal}]", "", bare).replace(",", "."))
    return value / 100 if text.endswith("%") else value


def is_number(cell: str) -> bool:
    if _NUMBER["."].fullmatch(cell):
        return True
    if _WORD_WITH_DIGITS.match(cell):  # the quick answer for a column of identifiers
        return False
    return any(read_number(cell, decimal) is not None for decimal in ".,")


def is_ambiguous(cell: str) -> bool:
    return all(read_number(cell, decimal) is not None for decimal in ".,")


def decimal_marks_shown(cells: Iterable[str]) -> set[str]:
    """The marks that some cell proves: "5,1" proves a comma, while "1,234" proves nothing."""
    shown = set()
    for cell in cells:
        if "." in cell or "," in cell:
            readable = [mark for mark in ".," if read_number(cell, mark) is not None]
            if len(readable) == 1:
                shown.add(readable[0])
    return shown


def are_mostly_numbers(counts: Mapping[str, int]) -> bool | None:
    """From how many cells hold each text. None if no cell says either way."""
    filled = {cell: n for cell, n in counts.items() if not is_missing_number(cell)}
    in_numbers = sum(n for cell, n in filled.items() if is_number(cell))
    return 2 * in_numbers > sum(filled.values()) if filled else None


def are_codes(counts: Mapping[str, int]) -> bool:
    """Mostly distinct runs of digits, of which over a twentieth have letters too, as tickets do."""
    filled = {cell.strip(): n for cell, n in counts.items() if not is_missing_number(cell)}
    others = [cell for cell in filled if not cell.isdecimal()]
    lettered = sum(cell[:1].isalpha() and cell[-1].isdigit() for cell in others)
    is_varied = 2 * len(filled) > sum(filled.values())
    return is_varied and lettered > max(len(filled) / 20, 2) and not any(map(is_number, others))
