"""XLSX."""

import re
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from ..models.errors import StanceError
from .columns import HEADER_ROWS, ReadOptions, find_header
from .table import Record, Table, cell_text

_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')


def read_workbook(name: str, path: Path, layout: ReadOptions) -> Table:
    if zipfile.is_zipfile(path):
        _refuse_far_cells(name, path)
    try:
        with path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        if layout.sheet is not None and layout.sheet not in workbook.sheet_names:
            raise StanceError(f"{name}: no sheet {layout.sheet!r} among {workbook.sheet_names}. Check --sheet.")
        visible = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        wanted = [layout.sheet] if layout.sheet else visible
        sheets = [workbook.get_sheet_by_name(each, load_merged_cells=False) for each in wanted]
    except CalamineError as error:
        raise StanceError(f"{name} cannot be opened as a workbook ({error}). Save it again as XLSX or CSV.") from None
    tables = {sheet.name: _read_sheet(name, sheet, layout) for sheet in sheets if sheet.start is not None}
    if not tables:
        raise StanceError(f"{name} is empty. It needs a header row and rows of texts.")
    most = max(layout.roles_in(table.columns) for table in tables.values())
    likely = [sheet for sheet, table in tables.items() if layout.roles_in(table.columns) == most]
    if len(likely) > 1 and most:
        raise StanceError(f"{name}: each of the sheets {likely} could hold the texts. Choose one with --sheet.")
    return tables[likely[0]]


def _refuse_far_cells(name: str, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell can take gigabytes. Its ends show how far it goes."""
    with zipfile.ZipFile(path) as archive:
        for member in (each for each in archive.infolist() if "worksheets/" in each.filename):
            with archive.open(member) as stream:
                cells = _CELL.findall(stream.read(1 << 20))
                stream.seek(max(member.file_size - (1 << 20), stream.tell()))
                cells += _CELL.findall(stream.read())
            rows, columns = zip((0, 0), *(xl_cell_to_rowcol((c + r).decode()) for c, r in cells), strict=True)
            if max(rows) * max(columns) > max(5_000_000, member.file_size):  # A real cell takes several bytes.
                corner = xl_rowcol_to_cell(max(rows), max(columns))
                raise StanceError(f"{name}: a stray cell stretches a sheet to {corner}. Delete it, or save as CSV.")


def _read_sheet(name: str, sheet: Any, layout: ReadOptions) -> Table:
    top = list(islice(sheet.iter_rows(), HEADER_ROWS))
    start = find_header(top, layout)

    def records() -> Iterator[Record]:
        for number, cells in islice(enumerate(sheet.iter_rows(), 1), start + 1, None):
            if any(str(cell).strip() for cell in cells):
                yield number, [_value(cell) for cell in cells]

    return Table(f"{name} (sheet {sheet.name!r})", [cell_text(_value(c)) for c in top[start]], records, typed=True)


def _value(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    if isinstance(cell, float) and cell.is_integer():
        return int(Decimal(repr(cell)))  # The digits that a spreadsheet shows.
    return None if cell == "" else cell
