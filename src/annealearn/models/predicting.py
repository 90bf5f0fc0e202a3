"""A fitted model over a file of any length, one block at a time."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from annealearn import checks
from annealearn.aliases import Array
from annealearn.compute.threads import row_slices
from annealearn.datasets.sources import open_table
from annealearn.models.estimators import AnnealModel
from annealearn.models.stages import apply_readout
from annealearn.models.table_model import TableModel, core_of, pipeline_of
from annealearn.tables.cells import is_empty
from annealearn.tables.formats import default_names, widened
from annealearn.tables.frames import frame_of
from annealearn.tables.kinds import CATEGORY, NUMBER
from annealearn.tables.output import ColumnBlock
from annealearn.tables.table import Block, block_rows

logger = logging.getLogger("annealearn")

_NUMBERS_PER_WRITE = 2**22

Output = tuple[list[str], Iterator[ColumnBlock]]


def predict_file(
    model: Any, source: str | Path, probabilities: bool = False, **reading: Any
) -> Output:
    """Column names, and blocks of columns: one row for each row of the file, in order."""
    core: AnnealModel = core_of(model)
    if not isinstance(core, AnnealModel):
        raise ValueError("this model only makes features; use `annealearn features`")
    classes = getattr(core, "classes_", None)
    if probabilities and classes is None:
        raise ValueError("a regression model has no class probabilities")
    readout, names = core.readout_, ["prediction"]
    if classes is None and len(readout.coef_) > 1:
        names = [f"prediction_{output}" for output in range(len(readout.coef_))]
    if probabilities:
        names += [f"probability_{name}" for name in core.classes_]

    methods = ["predict", "predict_proba"][: 1 + probabilities]

    def columns(rows: Array) -> ColumnBlock:
        found = apply_readout(pipeline_of(model), readout, rows, *methods)
        return [column for each in found for column in each.reshape(len(rows), -1).T]

    return names, map(columns, input_blocks(model, source, **reading))


def features_of_file(model: Any, source: str | Path, **reading: Any) -> Output:
    pipeline = pipeline_of(model)
    blocks = input_blocks(model, source, **reading)

    def columns() -> Iterator[ColumnBlock]:
        for rows in blocks:
            for tall in _stacked(block for _, block in pipeline.features(pipeline.job(rows))):
                yield tall.T

    return pipeline.names(), columns()


def _stacked(blocks: Iterator[Array]) -> Iterator[Array]:
    """Writers pay for each column of each block, so short blocks are joined."""
    for first in blocks:
        yield np.concatenate([first, *islice(blocks, _NUMBERS_PER_WRITE // first.size)])


def warn_of_unseen(counts: Mapping[str, int]) -> None:
    for name, count in counts.items():
        logger.warning(
            f"Column {name!r}: {count:,} cell(s) hold a category that training did not see, "
            "and were treated as empty."
        )


def input_blocks(model: Any, source: str | Path, **reading: Any) -> Iterator[Array]:
    """The file's rows as the numbers that the model's encoder takes."""
    blocks = _blocks(model, source, reading)
    if pipeline_of(model).annealer.costs_money:
        # A QPU must see the whole job, to price it and to fill the chip.
        blocks = iter([np.concatenate(found)] if (found := list(blocks)) else [])
    if (first := next(blocks, None)) is None:
        raise ValueError(f"{source} has no rows below its header")
    yield first
    yield from blocks


def _blocks(model: Any, source: str | Path, reading: dict[str, Any]) -> Iterator[Array]:
    if isinstance(model, TableModel):
        columns, unseen, empty = model.columns_, Counter[str](), 0
        kinds = {
            name: CATEGORY if name in columns.categories_ else NUMBER for name in columns.names_
        }
        table = open_table(source, columns.names_, **reading)
        table.find(columns.names_)  # names the missing before any row is read
        last, skipped = None, 0
        for block in table.blocks():
            frame = frame_of(block, kinds)
            first = block.row_numbers[0] if last is None else last + 1
            last = block.row_numbers[-1]
            skipped += last + 1 - first - len(frame)
            unseen.update(columns.unseen(frame))
            empty += int(frame.isna().sum().sum())
            yield columns.transform(frame)
        warn_of_unseen(unseen)
        if empty:
            logger.warning(f"{empty:,} empty cell(s) were filled from the training rows.")
        if skipped:
            logger.warning(
                f"Skipped {skipped:,} blank row(s) or repeated header(s) among the data."
            )
        return
    names = list(getattr(model, "feature_names_in_", []))
    table = open_table(source, names, **reading)
    width = model.n_features_in_
    if table.matrix is not None and not names:
        matrix = widened(source, table.matrix, width)
        _check_width(table.source, matrix.shape[1], width)
        for rows in row_slices(len(matrix), block_rows(width)):
            yield checks.finite_array(table.source, matrix[rows])
        return
    if not names and set(default_names(width)) <= set(table.names):
        names = default_names(width)
    places = table.find(names) if names else range(width)
    for block in table.blocks():
        # Trailing separators add no columns.
        if not names and (
            len(block.columns) < width or not all(map(is_empty, block.columns[width:]))
        ):
            _check_width(table.source, len(block.columns), width)
        yield np.stack([_complete(block, place) for place in places], axis=1)


def _check_width(source: str, found: int, needed: int) -> None:
    if found != needed:
        raise ValueError(
            f"{source} has {found:,} columns. This model was trained on an array with no "
            f"column names, so it needs exactly its {needed:,} columns, in order"
        )


def _complete(block: Block, place: int) -> Array:
    values = block.numbers(place)
    for row in np.flatnonzero(np.isnan(values)):
        raise block.error(row, place, "is empty, and this model cannot fill empty cells")
    return values
