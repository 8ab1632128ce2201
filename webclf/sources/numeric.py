"""Columns of numbers from a sheet, however its locale writes them."""

import math
import re
import unicodedata
import warnings
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.sheets import (
    FilePath,
    HeadRow,
    Sheet,
    column_key,
    find_column,
    open_sheet,
    refuse_bad_rows,
    whole_lines,
)

_LONGEST_NUMBER = 1000
_USUAL_TARGETS = ("label", "target", "y")
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_QUANTITY = re.compile(r"[-+(]?[$€£¥]?\s*[-\u2212]?\d[\d.,\s]*([^\d\s:/-][^\d\s]{0,5})?")
# By decimal mark. The other mark, a space or an apostrophe may stand between thousands.
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class NumericColumns(NamedTuple):
    X: NDArray[np.float64]
    y: Any
    names: list[str]
    target: str | None


class _Layout(NamedTuple):
    """Where a table's rows start, how they are split, and which columns are read."""

    after: int
    separator: str
    header: list[str]
    numeric: list[int]
    """The features, and then the target if it is a number."""
    textual: int | None
    """The target, if it is a class."""


def _number(cell: str, mark: str) -> float:
    """Return the value of a cell whose decimal mark is `mark`, or NaN."""
    if len(cell) > _LONGEST_NUMBER:
        return math.nan
    plain = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if not _NUMBER[mark].fullmatch(plain):
        return math.nan
    return float(re.sub(rf"[^-+\deE{mark}]", "", plain).replace(",", "."))


def _is_number(cell: str) -> bool:
    return any(not math.isnan(_number(cell, mark)) for mark in ".,")


def _find_header(sheet: Sheet, known: Sequence[str]) -> HeadRow:
    """Return the line with a known name, or else the one above the first that holds numbers."""
    if header := sheet.find_header(name for name in known if not _is_number(name)):
        return header
    head_rows = [row for row in sheet.head_rows if sum(map(bool, row.cells)) > 1]
    for place, (line, _, separator, cells) in enumerate(head_rows):
        # A data frame's header may count its columns from 0.
        counting = place == 0 and [cell for cell in cells if cell][:3] == ["0", "1", "2"]
        if any(map(_is_number, cells)) and not counting:
            if place > 0:
                return head_rows[place - 1]
            # With no header, columns are counted from 1.
            separator = ";" if ";" in sheet.head[line - 1] else separator
            width = sheet.head[line - 1].rstrip(separator + " \n").count(separator) + 1
            return HeadRow(line - 1, line - 1, separator, [str(n + 1) for n in range(width)])
    raise InputError(f"{sheet.path} has no rows of numbers, and no column path, html or text.")


def _find_layout(
    sheet: Sheet, names: Sequence[str] | None, target: str | None, regress: bool
) -> _Layout:
    """Choose the columns of features and of the target, from the header and the first rows."""
    _, after, separator, header = _find_header(sheet, [target or "label", *(names or [])[:1]])
    listed = ", ".join(header if len(header) < 12 else [*header[:5], "...", *header[-5:]])
    keys = [column_key(name) for name in header]
    places = {key: place for place, key in enumerate(keys)}
    if twice := [name for p, name in enumerate(header) if name and places[keys[p]] != p]:
        raise InputError(f"{sheet.path}, line {after}: two columns are named {twice[0]!r}.")
    found = (find_column(header, name) for name in ([target] if target else _USUAL_TARGETS))
    target_place = next((place for place in found if place is not None), None)

    if names is not None:
        if missing := [name for name in names if column_key(name) not in places]:
            raise InputError(f"{sheet.path} lacks the model's column {missing[0]!r}: {listed}.")
        features = [places[column_key(name)] for name in names]
    elif target_place is None:
        problem = f"has no column named {target!r}" if target else "needs --target COLUMN"
        raise InputError(f"{sheet.path} {problem}. Its columns are {listed}.")
    else:
        top = Sheet(sheet.path, sheet.head, iter(()))
        sample = [
            row[1] for row in top.rows(after, separator, len(header)) if isinstance(row[1], list)
        ]
        features = []
        for place, name in enumerate(header):
            values = [cells[place] for cells in sample if cells[place]]
            if place == target_place or not (name or values):
                continue
            # A column with no name holds a data frame's row numbers, which would leak the order.
            if name and (
                not values or any(_is_number(v) or _QUANTITY.fullmatch(v) for v in values)
            ):
                features.append(place)
            else:
                cause = f"{name!r}: it holds no numbers" if name else f"{place + 1}: it has no name"
                warnings.warn(f"{sheet.path}: left out column {cause}.", stacklevel=2)
        if not features:
            raise InputError(f"{sheet.path} has no column of numbers besides the target.")
    if regress and target_place is not None:
        return _Layout(after, separator, header, [*features, target_place], None)
    return _Layout(after, separator, header, features, target_place)


def _read_with_numpy(sheet: Sheet, layout: _Layout) -> tuple[NDArray[np.float64], list[str]] | None:
    """Read a file that needs no interpreting at NumPy's speed, or return None."""
    numeric = set(layout.numeric)
    fields = [(f"f{p}", "f8" if p in numeric else "O") for p in range(len(layout.header))]
    if not "".join(sheet.head[layout.after :]).strip():
        return None
    lines = whole_lines(sheet.lines(layout.after), sheet.path)
    try:
        rows = np.loadtxt(lines, fields, None, layout.separator, quotechar='"', ndmin=1)
    except InputError:
        raise
    except ValueError:
        return None
    values = np.column_stack([rows[f"f{place}"] for place in layout.numeric])
    classes = [] if layout.textual is None else rows[f"f{layout.textual}"].tolist()
    first = str(rows[-1][0]).strip()
    odd = _TOTAL.fullmatch(first) or not all(map(str.strip, classes)) or '"' in "".join(classes)
    return None if odd or not np.isfinite(values).all() else (values, classes)


def _rows(sheet: Sheet, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    return refuse_bad_rows(
        sheet.rows(layout.after, layout.separator, len(layout.header)), sheet.path
    )


def _decimal_mark(sheet: Sheet, layout: _Layout) -> str:
    """Take the mark from the first cell that can be read in only one way."""
    doubt = ""
    for line, cells in _rows(sheet, layout):
        for cell in (cells[place] for place in layout.numeric):
            if "." in cell or "," in cell:
                marks = [mark for mark in ".," if not math.isnan(_number(cell, mark))]
                if len(marks) == 1 or (marks and layout.separator == "," and "." in cell):
                    return marks[0]
                if marks and not doubt:
                    doubt = f"line {line}: {cell!r} may hold decimals or thousands"
    if doubt:
        raise InputError(f"{sheet.path}, {doubt}. Save it with commas between cells, and 1234.5.")
    return "."


def _read_by_cell(
    sheet: Sheet, layout: _Layout, mark: str
) -> tuple[NDArray[np.float64], list[str]]:
    """Read cell by cell, with the decimal mark `mark`. Name the first cell that is no number."""
    values, classes, totals = array("d"), [], None
    for line, cells in _rows(sheet, layout):
        row = [_number(cells[place], mark) for place in layout.numeric]
        bad = [p for p, value in zip(layout.numeric, row, strict=True) if not math.isfinite(value)]
        totals = line if _TOTAL.fullmatch(cells[0]) else None
        if layout.textual is not None:
            classes.append(cells[layout.textual])
            bad += [] if classes[-1] else [layout.textual]
        if bad:
            cell = cells[bad[0]]
            problem = f"holds {cell[:50]!r}, which is not a finite number" if cell else "is empty"
            raise InputError(
                f"{sheet.path}, line {line}: column {layout.header[bad[0]]!r} {problem}."
            )
        values.extend(row)
    if totals and (layout.textual != 0 or classes.count(classes[-1]) == 1):
        raise InputError(f"{sheet.path}, line {totals}: this is a row of totals. Remove it.")
    return np.array(values).reshape(-1, len(layout.numeric)), classes


def read_columns(
    path: FilePath, names: Sequence[str] | None, target: str | None, regress: bool
) -> NumericColumns:
    """Read the columns `names`, or else all that hold numbers, and the target."""
    with open_sheet(path) as sheet:
        layout = _find_layout(sheet, names, target, regress)
        read = _read_with_numpy(sheet, layout) if layout.separator != ";" else None
    if read is None:
        with open_sheet(path) as sheet:
            mark = _decimal_mark(sheet, layout)
        with open_sheet(path) as sheet:
            read = _read_by_cell(sheet, layout, mark)
    values, classes = read
    if not len(values):
        raise InputError(f"{path} has a header but no rows.")
    found = [layout.header[place] for place in layout.numeric]
    if layout.textual is not None:
        return NumericColumns(values, classes, found, layout.header[layout.textual])
    if names is not None and len(found) == len(names):
        return NumericColumns(values, None, found, None)
    X, y = np.ascontiguousarray(values[:, :-1]), values[:, -1].copy()
    return NumericColumns(X, y, found[:-1], found[-1])
