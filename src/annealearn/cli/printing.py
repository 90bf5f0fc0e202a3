"""Results go to stdout and messages to stderr. Users' text is never read as markup."""

import json
import math
import sys
from typing import Any

from annealearn.tables.text import listed, printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    print("\n".join(map(printable, lines)))


def show_json(result: Any) -> None:
    print(json.dumps(_finite(result), default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show_result(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(result)
        return
    width = max(map(len, result)) + 2
    for name, value in result.items():
        if isinstance(value, list | dict):
            value = listed(list(value), 40) or "none"
        elif isinstance(value, float):
            value = f"{value:.4g}"
        show(f"{name.replace('_', ' '):{width}}{'none' if value is None else value}")


def say_what_was_read(found: dict[str, Any]) -> None:
    names = f": {listed(found['columns'])}" if "columns" in found else ""
    say(
        f"Read {found['rows']:,} rows from {found['data']}, using {found['n_columns']:,} columns{names}."
    )
    if found.get("categories"):
        say(f"Treated as categories: {listed(found['categories'])}.")
    if found.get("empty_cells"):
        say(f"{found['empty_cells']:,} empty cell(s) will be filled from the training rows.")
    for name, reason in found["left_out"].items():
        say(f"Left out {name!r}: {reason}.")
    if found["rows_without_label"]:
        say(f"Skipped {found['rows_without_label']:,} row(s) without a label (empty or NA).")
    classes = found.get("classes", [])
    counted = f", {len(classes):,} classes: {listed(classes)}" if classes else ""
    say(f"Task: {found['task']} of {found['target']!r}{counted} (--task changes it).")
    if len({str(name).casefold() for name in classes}) < len(classes):
        say("Warning: some classes differ only in letter case, and are kept apart.")
