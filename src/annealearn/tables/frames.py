"""A labelled table as a DataFrame: its target, its inputs, and the columns that split its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from annealearn.aliases import Array
from annealearn.compute.threads import map_threads
from annealearn.tables import dates
from annealearn.tables.cells import categories, is_empty
from annealearn.tables.kinds import CATEGORY, NUMBER, Column, kind_of, reason_to_leave_out, typed
from annealearn.tables.labels import read_labels
from annealearn.tables.names import USUAL_TARGETS, name_key
from annealearn.tables.table import Block, Table, reading_threads
from annealearn.tables.text import listed

_ADVICE = "; correct it, or pass the column to --categories or --ignore"


@dataclass(frozen=True)
class Reading:
    """How to read a labelled table. Each is the command-line option of the same name."""

    target: str | None = None
    ignore: Sequence[str] = ()
    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    task: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    split: str = "auto"
    group: str | None = None


@dataclass
class LabelledFrame:
    X: pd.DataFrame
    y: Array
    target: str
    task: str
    unlabelled_rows: int
    left_out: dict[str, str] = field(default_factory=dict)  # each column's reason
    groups: Array | None = None
    time_column: tuple[str, Array] | None = None


def frame_of(block: Block, kinds: Mapping[str, str]) -> pd.DataFrame:
    """The named columns, read as the given kinds."""
    table = block.table
    places = dict(zip(kinds, table.find(list(kinds)), strict=True))
    table.ignored = set(range(len(table.names))) - set(places.values())
    return pd.DataFrame(
        {name: typed(block, k, kinds[name]) for name, k in places.items()}, copy=False
    )


def read_labelled(table: Table, reading: Reading, time_name: str | None) -> LabelledFrame:
    """Read a training table, inferring what `reading` leaves open, and its time column if unnamed."""
    names, target = table.names, _named_target(table, reading.target)
    ignored = set(_places(table, reading.ignore))
    forced = dict.fromkeys(_places(table, reading.categories), CATEGORY)
    forced |= dict.fromkeys(_places(table, reading.numbers), NUMBER)
    group, clock = (None if x is None else table.find([x])[0] for x in (reading.group, time_name))
    block, width = table.whole(), len(names)
    while (
        width > 1
        and not (table.has_header and names[width - 1])
        and is_empty(block.columns[width - 1])
    ):
        width -= 1  # trailing separators
    if target is None:
        target = max(place for place in range(width) if names[place])
    if target in (group, clock):
        raise ValueError("--group and --split need a column other than the target")
    table.ignored = ignored - {target}
    used = [k for k in range(width) if names[k] and k not in ignored and k not in (target, group)]
    table.find([names[place] for place in used])  # refuses repeated names
    y, task, has_label = read_labels(block, target, reading.task)

    def read(place: int) -> tuple[str, Column]:
        column = typed(block, place, forced.get(place), _ADVICE)
        return names[place], column if y.size == has_label.size else column[has_label]

    # Arrow lets go of the interpreter, which pays only for long columns.
    inputs = dict(map_threads(read, used, reading_threads() if y.size > 10_000 else 1))
    unnamed = [k for k in range(width) if not (names[k] or is_empty(block.columns[k]))]
    left_out = {f"column {place + 1}": "it has no name" for place in unnamed}
    left_out |= {name: "it is empty" for name in names[width:] if name}
    # These are no inputs, but the split may need them.
    tops = {k: _plain(categories(block.columns[k][:1000])) for k in table.ignored}
    dated = [k for k, top in tops.items() if dates.is_time_column(names[k], top, True)]
    others = [k for k in (group, clock, *dated) if k is not None and k not in used]
    aside = {names[k]: typed(block, k, CATEGORY)[has_label] for k in others}
    if group is not None:
        left_out[names[group]] = "it names the groups"
    for name in (names[place] for place in used if place not in forced):
        if reason := reason_to_leave_out(name, inputs[name], is_alone=len(used) == 1):
            left_out[name] = reason
    X = pd.DataFrame({name: x for name, x in inputs.items() if name not in left_out}, copy=False)
    if X.empty:
        why = "".join(f"; {name!r} was left out as {why}" for name, why in [*left_out.items()][:5])
        raise ValueError(f"{table.source} has no column to learn from besides the target{why}")
    present = {name: _plain(column) for name, column in (inputs | aside).items()}
    timelike = {k: x for k, x in present.items() if dates.is_time_column(k, x, k not in X)}
    time_name = dates.chosen_time_column(timelike) if clock is None else names[clock]
    found = LabelledFrame(X, y, names[target], task, has_label.size - y.size, left_out)
    found.groups = None if group is None else present[names[group]]
    found.time_column = None if time_name is None else (time_name, present[time_name])
    return found


def read_like(table: Table, training: LabelledFrame) -> LabelledFrame:
    """Read a test table with the training table's columns, kinds and task."""
    target, block = table.find([training.target])[0], table.whole()
    X = frame_of(block, {name: kind_of(column) for name, column in training.X.items()})
    y, task, has_label = read_labels(block, target, training.task, pd.unique(training.y).tolist())
    return LabelledFrame(X[has_label].copy(), y, training.target, task, has_label.size - y.size)


def _plain(column: Column) -> Array:
    """Text as objects, with None for an empty cell."""
    return (
        column
        if kind_of(column) == NUMBER
        else np.array([*column.categories, None], object)[column.codes]
    )


def _places(table: Table, names: Sequence[str]) -> list[int]:
    """Every column of these names, repeated ones too. A name may be a list with commas."""
    if not names:
        return []
    present = [name_key(name) for name in table.names]
    names = [names] if isinstance(names, str) else names
    split = [
        x for name in names for x in ([name] if name_key(name) in present else name.split(","))
    ]
    table.find([name for name in split if name_key(name) not in present])  # names the missing
    return [place for place, key in enumerate(present) if key in map(name_key, split)]


def _named_target(table: Table, target: str | None) -> int | None:
    """None stands for the last column."""
    if (target is None and not table.has_header) or (target == "-1" and target not in table.names):
        return None
    usual = [name for name in table.names if name_key(name) in USUAL_TARGETS]
    # Beside a column x, y is more likely a coordinate.
    if "x" in map(name_key, table.names):
        usual = [name for name in usual if name_key(name) != "y"]
    if target is None and len(usual) != 1:
        raise ValueError(
            f"{table.source}: name the column to predict with --target; "
            f"the columns are {listed(table.names)}"
        )
    return table.find([usual[0] if target is None else target])[0]
