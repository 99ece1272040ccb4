"""Excel workbooks.

openpyxl reads a sheet, which then goes the way of any delimited text. To save a workbook it would
rebuild it, without shapes, the styles of charts or the results of formulas. So new values are put
into the sheet's own XML, and every other part is copied.
"""

import csv
import io
import re
import warnings
from collections.abc import Mapping
from datetime import datetime, time
from typing import Any, BinaryIO
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string, get_column_letter

from bayesden.errors import BayesdenError
from bayesden.files.inputs import check_table_size
from bayesden.files.table.containers.columns import Array
from bayesden.files.table.delimited.table import DelimitedTable
from bayesden.files.table.table import Edits, counted

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
# An open sheet with less than this share of the largest one's size holds notes or a summary.
_MINOR_SHEET = 0.25
# The prefix of the element's name, its attributes, and what it holds.
_ROW, _CELL = (
    re.compile(rf"<((?:\w+:)?){tag}(\s[^>]*?|)(?:/>|>(.*?)</\1{tag}>)", re.S)
    for tag in ("row", "c")
)
_PLACE = re.compile(r"""\sr=["']([A-Z]*)(\d+)""")
_STYLE = re.compile(r"""\ss=["']\d+["']""")
_FORMULA = re.compile(r"<(?:\w+:)?f[\s>/]")


class Workbook(DelimitedTable):
    """The sheet that was open when the workbook was saved, or else the largest."""

    format = "xlsx"

    def __init__(self, name: str, data: bytes, decimal: str | None) -> None:
        lines = io.StringIO()
        # They tell what openpyxl could not save again, and it saves nothing here.
        with warnings.catch_warnings(action="ignore"):
            reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            reader.read()
            self._archive, sheet = reader.archive, reader.wb.active
            parts = {each.name: link.target for each, link in reader.parser.find_sheets()}
            sizes = {x: self._archive.getinfo(parts[x.title]).file_size for x in reader.wb}
            if sizes.get(sheet, 0) < _MINOR_SHEET * max(sizes.values()):
                sheet = max(sizes, key=sizes.__getitem__)
            self._part, writer = parts[sheet.title], csv.writer(lines, delimiter="\t")
            sheet.reset_dimensions()
            for row in sheet.values:
                writer.writerow(map(_spelled, row))
                check_table_size(lines.tell())
        super().__init__(name, lines.getvalue().encode() or b"\n", "\t", decimal, "utf-8")
        if others := len(sizes) - 1:
            self.notes.append(f"sheet: {sheet.title}; {counted(others, 'other')} not denoised")

    def write(self, file: BinaryIO, edits: Edits) -> None:
        with ZipFile(packed := io.BytesIO(), "w") as copy:
            for member in self._archive.infolist():
                content = self._archive.read(member)
                if member.filename == self._part:
                    content = self._edited_sheet(content.decode(), edits).encode()
                elif member.filename == "xl/workbook.xml":
                    # Formulas that read the new values are worked out again on opening.
                    content = re.sub(rb'\sfullCalcOnLoad="\w+"', b"", content)
                    content = re.sub(rb"<(?:\w+:)?calcPr", rb'\g<0> fullCalcOnLoad="1"', content)
                copy.writestr(ZipInfo(member.filename, member.date_time), content, ZIP_DEFLATED)
        file.write(packed.getbuffer())

    def _edited_sheet(self, xml: str, edits: Edits) -> str:
        beyond = int(np.diff(self.split.firsts).max())
        added = dict(enumerate(edits.deviations, beyond))
        _check_size(0, beyond + len(added))
        columns = {**edits.values, **{at: edits.deviations[of] for at, of in added.items()}}
        positions = {row: position for position, row in enumerate(self.rows.tolist())}
        row = -1
        formulas: list[str] = []

        def edited(match: re.Match[str]) -> str:
            nonlocal row
            row = int(place[2]) - 1 if (place := _PLACE.search(match[2])) else row + 1
            new: dict[int, str | float] = {}
            if row == self.header.row:
                new = {at: self.deviation_name(of) for at, of in added.items()}
            elif row in positions:
                values = ((at, float(column[positions[row]])) for at, column in columns.items())
                new = {at: value for at, value in values if value == value}
            return _edited_row(match, row, new, formulas) if new else match[0]

        xml = _ROW.sub(edited, xml)
        if formulas:
            self.warnings.append(
                f"{counted(len(formulas), 'formula')} kept, from {formulas[0]} on; "
                "to denoise their results, write a CSV file"
            )
        # The sheet's stated size is optional, and no longer true.
        return re.sub(r"<(?:\w+:)?dimension\s[^>]*/>", "", xml, count=1) if added else xml


def _spelled(value: object) -> object:
    """Times with one number of digits, whether or not they fall on a whole second."""
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime | time) else value


def _edited_row(
    match: re.Match[str], row: int, new: Mapping[int, str | float], formulas: list[str]
) -> str:
    prefix, cells, at = match[1], {}, -1
    for cell in _CELL.finditer(match[3] or ""):
        at = column_index_from_string(place[1]) - 1 if (place := _PLACE.search(cell[2])) else at + 1
        cells[at] = cell[0]
    for at, value in new.items():
        old, name = cells.get(at, ""), f"{get_column_letter(at + 1)}{row + 1}"
        if _FORMULA.search(old):
            formulas.append(name)
            continue
        start = f'<c r="{name}"{"".join(_STYLE.findall(old.partition(">")[0]))}'
        if isinstance(value, str):
            xml = f'{start} t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        else:
            xml = f"{start}><v>{value!r}</v></c>"
        cells[at] = re.sub("</?", rf"\g<0>{prefix}", xml) if prefix else xml
    attributes = re.sub(r'\sspans="[^"]*"', "", match[2])
    return f"<{prefix}row{attributes}>{''.join(cells[at] for at in sorted(cells))}</{prefix}row>"


def write_xlsx(file: BinaryIO, columns: Mapping[str, Array]) -> None:
    _check_size(1 + max(map(len, columns.values())), len(columns))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if value is None or isinstance(value, int | float) or hasattr(value, "isoformat"):
            return value if value == value else None
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("?", str(value)))
        # Never a formula.
        text.data_type = "s"
        return text

    lists = (x.astype("M8[us]") if x.dtype.kind == "M" else x for x in columns.values())
    for row in (columns, *zip(*(x.tolist() for x in lists), strict=True)):
        sheet.append([cell(value) for value in row])
    book.save(packed := io.BytesIO())
    file.write(packed.getbuffer())


def _check_size(rows: int, columns: int) -> None:
    if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
        problem = f"a sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns"
        raise BayesdenError(problem, "write .csv or .parquet")
