"""Keeping users' text as text."""

from collections.abc import Sequence


def printable(text: object) -> str:
    """With control characters spelled out, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def listed(names: Sequence[object], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(n[:60] if isinstance(n, str) else n) for n in names[:most]) + more
