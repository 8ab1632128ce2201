"""Finding the XML parts of an .xlsx file, and walking a worksheet's rows."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from lxml import etree

from webclf.workbooks.tabs import Position

_REFERENCE = re.compile(r"\$?([A-Z]+)\$?(\d+)")


def parse_part(archive: ZipFile, name: str) -> Any:
    return etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))


def related_parts(archive: ZipFile, name: str, kind: str) -> dict[str, str]:
    """Return the parts of one kind that part `name` refers to, by their ids."""
    folder, base = posixpath.split(name)
    listing = posixpath.join(folder, "_rels", base + ".rels")
    if listing not in archive.namelist():
        return {}
    return {
        entry.get("Id"): posixpath.normpath(posixpath.join(folder, entry.get("Target"))).lstrip("/")
        for entry in parse_part(archive, listing)
        if entry.get("Type", "").endswith("/" + kind)
    }


def workbook_part(archive: ZipFile) -> str:
    return next(iter(related_parts(archive, "", "officeDocument").values()))


def worksheet_parts(archive: ZipFile) -> dict[str, str]:
    """Return each tab's part, by the tab's name."""
    workbook = workbook_part(archive)
    parts = related_parts(archive, workbook, "worksheet")
    return {
        sheet.get("name"): parts[value]
        for sheet in parse_part(archive, workbook).iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.attrib.items()
        if key.endswith("}id") and value in parts
    }


def position_of(reference: str) -> Position:
    """Return the position of a cell such as `B3`, or of the last cell of a range."""
    letters, digits = _REFERENCE.findall(reference)[-1]
    column = 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(digits) - 1, column - 1


def numbered_rows(events: Any) -> Iterator[tuple[int, Any]]:
    """Yield the rows of an `iterparse` with their numbers from 0, and drop each once it is used."""
    number = -1
    for _, row in events:
        if not row.getparent().tag.endswith("sheetData"):  # A drawing's anchor has a `row` too.
            continue
        number = int(row.get("r", number + 2)) - 1
        yield number, row
        row.clear()
        row.getparent().remove(row)


def numbered_cells(row: Any) -> Iterator[tuple[int, Any]]:
    """Yield a row's cells with their columns. A cell that names none follows the one before."""
    column = -1
    for cell in row.iterchildren("{*}c"):
        column = position_of(cell.get("r"))[1] if cell.get("r") else column + 1
        yield column, cell
