"""Excel workbooks."""

import contextlib
import warnings
import zipfile
from pathlib import Path
from typing import Any

from kgc_pyg.data.readers.limits import check_size
from kgc_pyg.data.readers.table import EMPTY, Table, blocks, cell_text, from_blocks
from kgc_pyg.errors import InputError, check_choice


def read_sheets(path: Path, sheet: str | None, width: int) -> dict[str, Table]:
    """The named sheet, or else each visible one that has a row of `width` or more cells."""
    try:
        import openpyxl
    except ImportError:
        raise InputError(f"Reading {path} needs openpyxl: pip install openpyxl") from None
    with zipfile.ZipFile(path) as archive:  # which never unpacks more than a member declares
        check_size(path, sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with contextlib.closing(book):
            if sheet is not None:
                check_choice("sheet", sheet, book.sheetnames)
                return {sheet: _table(book[sheet], path)}
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            tables = {sheet.title: _table(sheet, path) for sheet in visible}
    return {
        name: table
        for name, table in tables.items()
        if ((table.codes != EMPTY).sum(axis=1) >= width).any()
    }


def _table(sheet: Any, path: Path) -> Table:
    from openpyxl.cell.cell import ERROR_CODES

    blank = {None, *ERROR_CODES}  # a formula that failed has no value
    sheet.reset_dimensions()  # the declared size may be wrong, or count formatted empty cells
    rows = (
        (number, ["" if value in blank else cell_text(value) for value in values])
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1)
        if values
    )
    table = from_blocks(blocks(rows), f"{path} [{sheet.title}]")
    table.unit, table.lengths = "row", None
    return table
