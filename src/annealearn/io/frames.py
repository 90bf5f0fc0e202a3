"""From a table's cells to typed columns: which are numbers, categories, identifiers or the label."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annealearn.io import numbers
from annealearn.io.table import Block, Table, category_key, name_key
from annealearn.io.text import listed

Array = NDArray[Any]

NUMBER, CATEGORY = "number", "category"
USUAL_TARGETS = ("target", "label", "class", "y")
MOST_CLASSES_INFERRED = 30

_ADVICE = "; correct it, or pass the column to --categories or --ignore"
_IDENTIFIER = re.compile(
    r"(?i:(?:^|[\W_])id$|^id[\W_]|^(?:index|row|no\.?|nr\.?|#|__index_level_\d+__|unnamed: \d+)$)"
    r"|[a-z]I[Dd]$"
)
_DATE = re.compile(
    r"(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}\.?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d{1,2},? \d{4})(?:,?[ T]\d{1,2}:\d\d.*)?"
)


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


@dataclass
class LabelledFrame:
    X: pd.DataFrame
    y: Array
    target: str
    task: str
    unlabelled_rows: int
    left_out: dict[str, str] = field(default_factory=dict)  # each column's reason

    @property
    def kinds(self) -> dict[str, str]:
        return {
            str(name): CATEGORY if t.kind == "O" else NUMBER for name, t in self.X.dtypes.items()
        }


def frames(table: Table, kinds: Mapping[str, str]) -> Iterator[tuple[Block, pd.DataFrame]]:
    """The named columns, block by block, read as the given kinds."""
    places = dict(zip(kinds, table.find(list(kinds)), strict=True))
    table.ignored = set(range(len(table.names))) - set(places.values())
    for block in table.blocks():
        read: dict[str, Callable[[int], Array]] = {
            NUMBER: block.numbers,
            CATEGORY: block.categories,
        }
        yield block, _frame({name: read[kinds[name]](place) for name, place in places.items()})


def _frame(columns: Mapping[str, Array]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(x, dtype=x.dtype) for name, x in columns.items()})


def read_labelled(table: Table, reading: Reading) -> LabelledFrame:
    """Read a training table, inferring what `reading` leaves open."""
    target = _target_place(table, reading.target)
    skipped = {target, *_places(table, reading.ignore)}
    table.ignored = skipped - {target}
    forced = dict.fromkeys(_places(table, reading.categories), CATEGORY)
    forced |= dict.fromkeys(_places(table, reading.numbers), NUMBER)
    used = [place for place, name in enumerate(table.names) if name and place not in skipped]
    table.find([table.names[place] for place in used])  # refuses repeated names
    columns = {place: _Column(place, forced.get(place)) for place in used}
    labels, unnamed = _Labels(table, target), set()
    for block in table.blocks():
        labels.add(block)
        for column in columns.values():
            column.add(block)
        unnamed |= {k for k, name in enumerate(table.names) if not name and any(block.texts(k))}
    y, task, has_label = labels.finish(reading.task)
    values = {table.names[place]: column.values()[has_label] for place, column in columns.items()}
    left_out = {f"column {place + 1}": "it has no name" for place in sorted(unnamed)}
    for name in (table.names[place] for place in used if place not in forced):
        if reason := _reason_to_leave_out(name, values[name], is_alone=len(used) == 1):
            left_out[name] = reason
            del values[name]
    if not values:
        why = "".join(
            f"; {name!r} was left out as {why}" for name, why in list(left_out.items())[:5]
        )
        raise ValueError(f"{table.source} has no column to learn from besides the target{why}")
    return LabelledFrame(_frame(values), y, table.names[target], task, (~has_label).sum(), left_out)


def read_like(table: Table, training: LabelledFrame) -> LabelledFrame:
    """Read a test table with the training table's columns, kinds and task."""
    labels, parts = _Labels(table, table.find([training.target])[0]), []
    for block, frame in frames(table, training.kinds):
        labels.add(block)
        parts.append(frame)
    y, task, has_label = labels.finish(training.task, training.y)
    X = pd.concat(parts, ignore_index=True)[has_label]
    return LabelledFrame(X, y, training.target, task, (~has_label).sum())


def _places(table: Table, names: Sequence[str]) -> list[int]:
    """Every column of these names, repeated ones too. A name may be a list with commas."""
    present = [name_key(name) for name in table.names]
    names = [names] if isinstance(names, str) else names
    split = [
        x for name in names for x in ([name] if name_key(name) in present else name.split(","))
    ]
    table.find([name for name in split if name_key(name) not in present])  # names the missing
    return [place for place, key in enumerate(present) if key in map(name_key, split)]


def _target_place(table: Table, target: str | None) -> int:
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


def _mostly_numbers(counts: Mapping[str, int]) -> bool | None:
    """None if no cell says either way."""
    filled = {cell: n for cell, n in counts.items() if not numbers.is_missing_number(cell)}
    in_numbers = sum(n for cell, n in filled.items() if numbers.is_number(cell))
    return 2 * in_numbers > sum(filled.values()) if filled else None


def _are_plain_numbers(cells: Sequence[str]) -> bool:
    values = numbers.plain_numbers(cells)
    return values is not None and not np.isnan(values).all()


class _Column:
    """Takes its kind from the first block in which it has any value, and checks that at the end."""

    def __init__(self, place: int, kind: str | None) -> None:
        self.place, self.kind = place, kind
        self.parts: list[Array] = []
        self.first_word: ValueError | None = None

    def add(self, block: Block) -> None:
        cells = block.columns[self.place]
        if self.kind is None:
            is_number = (
                isinstance(cells, np.ndarray)
                or _are_plain_numbers(cells)
                or _mostly_numbers(Counter(cells))
            )
            if is_number:
                self.kind, self.parts = NUMBER, [np.full(len(part), np.nan) for part in self.parts]
            elif is_number is not None:
                self.kind, self.first_word = CATEGORY, _first_word(block, self.place, _ADVICE)
        if self.kind == NUMBER:
            self.parts.append(block.numbers(self.place, _ADVICE))
        else:
            self.parts.append(block.categories(self.place))

    def values(self) -> Array:
        values = np.concatenate(self.parts)
        if self.first_word and _mostly_numbers(Counter(values[pd.notna(values)])):
            raise self.first_word
        return values if self.kind else np.full(values.size, np.nan)


def _first_word(block: Block, place: int, advice: str) -> ValueError | None:
    """The error that names the column's first cell that is no number, if it has one."""
    texts = block.texts(place)
    word = next((text for text in dict.fromkeys(texts) if not numbers.is_number(text)), None)
    return (
        None if word is None else block.error(texts.index(word), place, f"is not a number{advice}")
    )


def _reason_to_leave_out(name: str, values: Array, is_alone: bool) -> str | None:
    present = values[pd.notna(values)]
    if not present.size:
        return "it is empty"
    if values.dtype.kind == "O":
        distinct = set(present)
        if all(_DATE.fullmatch(text) for text in distinct):
            return "it holds dates"
        is_unique = len(distinct) > max(0.8 * present.size, 8)
        return "it looks like an identifier" if is_unique else None
    if is_alone or present.size < 8 or (present != present.round()).any():
        return None
    distinct_numbers = np.unique(present).size
    counts_rows = distinct_numbers == present.size == np.ptp(present) + 1
    if counts_rows or (_IDENTIFIER.search(name) and distinct_numbers > 0.8 * present.size):
        return "it looks like an identifier"
    return None


class _Labels:
    """The target column. It is kept as text until the task is known."""

    def __init__(self, table: Table, place: int) -> None:
        self.table, self.place = table, place
        self.blocks: list[Block] = []

    def add(self, block: Block) -> None:
        # Neighbouring cells are kept only for the first block, where they may show a decimal mark.
        keep_all = not self.blocks
        cells = [x if keep_all or k == self.place else () for k, x in enumerate(block.columns)]
        self.blocks.append(Block(block.table, cells, block.row_numbers))

    def finish(self, task: str | None, known: Array | None = None) -> tuple[Array, str, Array]:
        """The labels that are present, the task, and which rows have one."""
        if not self.blocks:
            raise ValueError(f"{self.table.source} has no rows below its header")
        texts = np.concatenate([block.categories(self.place) for block in self.blocks])
        counts = Counter(texts[pd.notna(texts)])
        if not counts:
            raise ValueError(
                f"{self.table.source}: column {self.table.names[self.place]!r} is empty"
            )
        advice = "; correct it, or pass --task classification"
        words = (n for text, n in counts.items() if not numbers.is_number(text))
        if task is None and _mostly_numbers(counts) and 0 < sum(words) <= max(1, len(texts) // 100):
            raise next(filter(None, (_first_word(x, self.place, advice) for x in self.blocks)))
        if checked_task(task or _task_of_texts(counts)) == "regression":
            values = np.concatenate([block.numbers(self.place, advice) for block in self.blocks])
            return values[~np.isnan(values)], "regression", ~np.isnan(values)
        # "1" and "1.0" are one class, as are "Yes" and "yes", in its commonest spelling.
        first: dict[object, str] = {}
        spelled = [*([] if known is None else dict.fromkeys(known)), *dict(counts.most_common())]
        same = {text: first.setdefault(_class_key(text), text) for text in spelled}
        has_label = pd.notna(texts)
        return (
            np.array([same[text] for text in texts[has_label]], object),
            "classification",
            has_label,
        )


def _class_key(text: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", category_key(text))


def checked_task(task: str) -> str:
    if task not in ("classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}")
    return task


def _task_of_texts(counts: Mapping[str, int]) -> str:
    if not _mostly_numbers(counts):
        return "classification"
    if len(counts) > 2 * MOST_CLASSES_INFERRED:
        return "regression"
    read = {cell: numbers.read_number(cell, "," if "," in cell else ".") for cell in counts}
    values = [value for value in read.values() if value is not None and not np.isnan(value)]
    return infer_task(np.array(values), sum(counts.values()))


def infer_task(values: Array, rows: int) -> str:
    """Classification for two values, or for a few whole numbers that each recur."""
    if values.dtype.kind not in "uif":
        return "classification"
    distinct = np.unique(values)
    is_few = distinct.size <= min(MOST_CLASSES_INFERRED, rows / 3)
    are_classes = distinct.size <= 2 or (is_few and (distinct == distinct.round()).all())
    return "classification" if are_classes else "regression"
