"""Spreadsheet workbooks. Calamine does the parsing."""

import re
import zipfile
from functools import reduce
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rootward.data.record import unknown_name
from rootward.io import limits
from rootward.io.files.layout import Layout, find_layout
from rootward.io.options import Options
from rootward.runtime.errors import DataError
from rootward.text.phrases import quoted

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_workbook(path: Path, options: Options) -> tuple[pd.DataFrame, Layout]:
    """The data rows of one sheet under their names, and the layout above them."""
    _check_size(path)
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in sheets]
        shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or names
        if options.sheet is not None and options.sheet not in names:
            raise unknown_name("sheet", options.sheet, names, "a sheet")
        extents = {}
        sheet = None
        for name in [options.sheet] if options.sheet else shown:
            each = book.get_sheet_by_name(name, load_merged_cells=False)
            extents[name] = each.height, each.width
            if sheet is None or each.height * each.width > sheet.height * sheet.width:
                sheet = each
        if sheet is None:
            raise DataError("It holds only charts. Export the data itself.")
        limits.check_size(sheet.height, sheet.width)
        rows = sheet.to_python(skip_empty_area=not options.header)[options.titles :]
    layout = find_layout(rows[: limits.HEAD_ROWS], options)
    if not options.sheet and (hidden := quoted(name for name in names if name not in shown)):
        layout.notes.append(f"Left out the hidden sheets {hidden}. sheet= can pick one.")
    tables = [name for name, (height, width) in extents.items() if height > 10 and width > 1]
    if others := quoted(name for name in tables if name != sheet.name):
        layout.notes.append(f"Read the largest sheet, {sheet.name!r}. sheet= can pick {others}.")
    frame = pd.DataFrame(rows[layout.start :], columns=layout.names, dtype=object)
    return frame.mask(frame == "").infer_objects(), layout


def _check_size(path: Path) -> None:
    """Refuse from the archive's directory and each sheet's stated extent, unpacking neither."""
    size, cells = path.stat().st_size, 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for name in archive.namelist():
                if "worksheets/" in name and name.endswith(".xml"):
                    with archive.open(name) as sheet:
                        extent = _EXTENT.search(sheet.read(4096))
                    if extent:
                        columns = reduce(
                            lambda total, letter: 26 * total + letter - 64, extent[1], 0
                        )
                        cells = max(cells, columns * int(extent[2]))
    if size > limits.WORKBOOK_BYTES:
        raise DataError(
            f"The workbook unpacks to more than {limits.WORKBOOK_BYTES >> 30} GB, which is the "
            "limit. Save the sheet as CSV."
        )
    if cells > limits.SHEET_CELLS:
        raise DataError(
            f"A sheet spans {cells:,} cells, and the limit is {limits.SHEET_CELLS:,}. "
            "Delete any stray cells far from the table, or save the sheet as CSV."
        )
