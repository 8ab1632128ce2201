"""Setting some cells of an .xlsx file, and copying all the rest as it is.

A library that loads a workbook and saves it again drops what it does not model: formulas' values,
charts, pictures or macros. So only the one worksheet is rewritten, a row at a time.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import IO, Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree
from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from webclf.workbooks.parts import (
    numbered_cells,
    numbered_rows,
    parse_part,
    position_of,
    related_parts,
    workbook_part,
    worksheet_parts,
)

Value = str | float | None

# What XML cannot hold, and text that would be read as the escape for it.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\da-fA-F]{4}_)")
_LAST_COLUMN = re.compile(r"(?<=:)(\$?)[A-Z]+(?=\$?\d+$)")
_ROWS_GO_HERE = "webclf-rows"
_NEW_COLUMN_WIDTH = "24"


class Edits(NamedTuple):
    """Changes to a sheet. Rows and columns count from 0."""

    cells: Mapping[int, Mapping[int, Value]]
    """The new values, by row and then column."""
    header: int
    new_columns: range
    """The columns that are added at the right. `cells` has their names, in the row `header`."""


def edit_workbook(source: str | os.PathLike[str], tab: str, edits: Edits, file: IO[bytes]) -> None:
    """Write a copy of `source` to `file`, with `edits` made in one tab. Formulas always stay."""
    with ZipFile(source) as archive, ZipFile(file, "w", ZIP_DEFLATED) as copy:
        part = worksheet_parts(archive)[tab]
        changed = dict(_widened_parts(archive, part, tab, edits)) if edits.new_columns else {}
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as old, copy.open(name, "w") as new:
                if name == part:
                    _edit_worksheet(old, new, edits)
                elif name in changed:
                    new.write(_document(changed[name]))
                else:
                    shutil.copyfileobj(old, new)


def _document(root: Any) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)


def _sibling_tag(element: Any, name: str) -> str:
    """Return the tag `name` in the namespace of `element`, of which the standard has two."""
    return element.tag[: element.tag.find("}") + 1] + name


def _edit_worksheet(old: IO[bytes], new: IO[bytes], edits: Edits) -> None:
    events = etree.iterparse(old, tag="{*}row", resolve_entities=False)
    pending = sorted(edits.cells, reverse=True)
    with tempfile.TemporaryFile() as rows:

        def write(number: int, row: Any) -> None:
            row.set("r", str(number + 1))
            if pending and pending[-1] == number:
                _edit_row(row, pending.pop(), edits)
            xml = etree.tostring(row, encoding="UTF-8", with_tail=False)
            for prefix, uri in row.getparent().nsmap.items():  # The root declares these already.
                xml = xml.replace(
                    f' xmlns{":" + prefix if prefix else ""}="{uri}"'.encode(), b"", 1
                )
            rows.write(xml)

        def add_missing_rows(data: Any, stop: float) -> None:
            while pending and pending[-1] < stop:
                row = data.makeelement(_sibling_tag(data, "row"))
                data.insert(0, row)
                write(pending[-1], row)
                data.remove(row)

        for number, row in numbered_rows(events):
            add_missing_rows(row.getparent(), number)
            write(number, row)
        data = events.root.find("{*}sheetData")
        add_missing_rows(data, float("inf"))
        _widen_worksheet(events.root, edits)
        data.text = _ROWS_GO_HERE
        before, _, after = _document(events.root).partition(_ROWS_GO_HERE.encode())
        new.write(before)
        rows.seek(0)
        shutil.copyfileobj(rows, new)
        new.write(after)


def _edit_row(row: Any, number: int, edits: Edits) -> None:
    cells = dict(numbered_cells(row))
    last_style = cells.get(edits.new_columns.start - 1, {}).get("s")
    for column, value in edits.cells[number].items():
        if column not in cells:
            cells[column] = etree.SubElement(row, _sibling_tag(row, "c"))
        if number == edits.header and column in edits.new_columns and last_style:
            cells[column].set("s", last_style)
        if cells[column].find("{*}f") is None:
            _set_value(cells[column], value)
    for column, cell in cells.items():
        if "r" not in cell.attrib:
            cell.set("r", xl_rowcol_to_cell(number, column))
    row[:] = [*(cells[column] for column in sorted(cells)), *row.iterchildren("{*}extLst")]
    row.attrib.pop("spans", None)  # An optional hint, which is now wrong.


def _set_value(cell: Any, value: Value) -> None:
    del cell[:]
    cell.attrib.pop("t", None)
    if isinstance(value, float):
        etree.SubElement(cell, _sibling_tag(cell, "v")).text = repr(value)
    elif value:
        cell.set("t", "inlineStr")
        inline = etree.SubElement(cell, _sibling_tag(cell, "is"))
        text = etree.SubElement(inline, _sibling_tag(cell, "t"))
        text.text = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)


def _widened(reference: str, edits: Edits) -> str:
    """Return a range such as `A1:C9`, made to reach the last new column."""
    last = edits.new_columns[-1]
    if not _LAST_COLUMN.search(reference) or position_of(reference)[1] >= last:
        return reference
    return _LAST_COLUMN.sub(rf"\g<1>{xl_col_to_name(last)}", reference)


def _widen_filter(root: Any, edits: Edits) -> None:
    """Take the new columns into a filter, since sorting by it moves only the cells within it."""
    for element in (*root.iterfind("{*}autoFilter"), *root.iter("{*}sortState")):
        element.set("ref", _widened(element.get("ref", ""), edits))


def _widen_worksheet(root: Any, edits: Edits) -> None:
    """Make the stated size and the filter cover the edits, and show the new columns."""
    for dimension in root.iterfind("{*}dimension"):
        row, column = position_of("A1:" + dimension.get("ref", ""))
        row = max(row, max(edits.cells, default=0))
        dimension.set(
            "ref", "A1:" + xl_rowcol_to_cell(row, max(column, edits.new_columns.stop - 1))
        )
    if not edits.new_columns:
        return
    _widen_filter(root, edits)
    if (columns := root.find("{*}cols")) is None:
        columns = root.makeelement(_sibling_tag(root, "cols"))
        root.find("{*}sheetData").addprevious(columns)
    first, last = edits.new_columns.start + 1, edits.new_columns.stop
    shown = columns.makeelement(_sibling_tag(root, "col"), width=_NEW_COLUMN_WIDTH, customWidth="1")
    spans = [(first, last, shown)]
    for column in columns:  # Their ranges may not overlap.
        low, high = int(column.get("min")), int(column.get("max"))
        spans += [(low, min(high, first - 1), column), (max(low, last + 1), high, deepcopy(column))]
    del columns[:]
    for low, high, column in sorted(spans, key=lambda span: span[0]):
        if low <= high:
            column.attrib.update({"min": str(low), "max": str(high)})
            columns.append(column)


def _widened_parts(
    archive: ZipFile, worksheet: str, tab: str, edits: Edits
) -> Iterator[tuple[str, Any]]:
    """Yield the other parts that state the list's range: its table, and its filter's name."""
    for name in related_parts(archive, worksheet, "table").values():
        table = parse_part(archive, name)
        (top, _), (_, right) = (position_of(end) for end in table.get("ref").split(":"))
        if (top, right + 1) != (edits.header, edits.new_columns.start):
            continue
        table.set("ref", _widened(table.get("ref"), edits))
        _widen_filter(table, edits)
        columns = table.find("{*}tableColumns")
        last_id = max(int(column.get("id")) for column in columns)
        for id_, column in enumerate(edits.new_columns, last_id + 1):
            title = edits.cells[edits.header][column]
            etree.SubElement(columns, columns[0].tag, id=str(id_), name=title)
        columns.set("count", str(len(columns)))
        yield name, table

    workbook = parse_part(archive, workbook_part(archive))
    place = [sheet.get("name") for sheet in workbook.iterfind("{*}sheets/{*}sheet")].index(tab)
    for defined in workbook.iterfind(".//{*}definedName[@name='_xlnm._FilterDatabase']"):
        if defined.get("localSheetId") == str(place):
            defined.text = _widened(defined.text, edits)
            yield workbook_part(archive), workbook
