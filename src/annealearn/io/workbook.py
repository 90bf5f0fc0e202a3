"""The rows of a worksheet, as text."""

from pathlib import Path
from typing import Any

from annealearn.io.cells import NumberedRows, TypedNumber, cell_text

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


class Workbook:
    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            self._book = CalamineWorkbook.from_path(path)
        except CalamineError as error:
            raise ValueError(f"{path} is not a readable workbook: {error}") from None
        self.path = path
        self.sheets: list[str] = self._book.sheet_names

    def rows(self, sheet: str) -> NumberedRows:
        from python_calamine import CalamineError

        try:
            found = self._book.get_sheet_by_name(sheet, load_merged_cells=False)
        except CalamineError as error:
            raise ValueError(f"{self.path}, sheet {sheet!r} is not readable: {error}") from None
        rows: Any = found.iter_rows(preserve_errors=True) if found.height else []
        for number, row in enumerate(rows, start=1):
            yield number, [_sheet_cell(cell) for cell in row]


def _sheet_cell(cell: object) -> str:
    if type(cell) in (int, float):
        return TypedNumber(cell_text(cell))
    return cell_text(getattr(cell, "value", cell))  # an error, such as #DIV/0!, has a value
