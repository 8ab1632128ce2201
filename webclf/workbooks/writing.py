"""Writing a new .xlsx workbook, in which text is never a formula or a link."""

import math
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from numbers import Real
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from webclf.errors import InputError
from webclf.wording import counted

MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1

_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss",
}  # fmt: skip
_COLUMN_WIDTH = 20
# The zip file's comment, which a spreadsheet drops when it saves the file.
_UNEDITED = b"webclf"


def write_workbook(
    file: IO[bytes], tabs: Mapping[str, Iterable[Iterable[Any]]], replaceable: bool = False
) -> None:
    """Write each tab's rows. A `replaceable` workbook `is_unedited` until it is saved again."""
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory(prefix="webclf-") as folder:
        path = os.path.join(folder, "book.xlsx")
        with Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
            formats = {
                kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()
            }
            n_cut = sum(_write_tab(book, name, rows, formats) for name, rows in tabs.items())
        if replaceable:
            with ZipFile(path, "a") as archive:
                archive.comment = _UNEDITED
        with open(path, "rb") as written:
            shutil.copyfileobj(written, file)
    if n_cut:
        warnings.warn(
            f"Cut {counted(n_cut, 'cell')} to the {MAX_CELL_CHARACTERS:,} characters that a "
            "workbook allows. CSV keeps all the text.",
            stacklevel=2,
        )


def _write_tab(book: Any, name: str, rows: Iterable[Iterable[Any]], formats: dict) -> int:
    """Write one tab, and return how many of its cells were cut."""
    from xlsxwriter.exceptions import XlsxInputError

    try:
        sheet = book.add_worksheet(name)
    except XlsxInputError:  # OpenDocument allows longer names.
        sheet = book.add_worksheet()
    sheet.set_column(0, 63, _COLUMN_WIDTH)
    n_cut = 0
    for number, row in enumerate(rows):
        for column, value in enumerate(row):
            if number >= MAX_ROWS or column >= MAX_COLUMNS:
                raise InputError(
                    f"A workbook holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. "
                    "Write CSV instead."
                )
            if isinstance(value, bool):
                sheet.write_boolean(number, column, value)
            elif isinstance(value, Real) and math.isfinite(value):
                sheet.write_number(number, column, value)
            elif type(value) in formats:
                sheet.write_datetime(number, column, value, formats[type(value)])
            elif value is not None and value != "":
                text = str(value).encode(errors="backslashreplace").decode()
                if text.startswith("<r>") and text.endswith("</r>"):
                    text += " "  # XlsxWriter would take it for its own markup, and not escape it.
                n_cut += len(text) > MAX_CELL_CHARACTERS
                sheet.write_string(number, column, text)
    return n_cut


def is_unedited(path: str | os.PathLike[str]) -> bool:
    """Tell whether a file is a replaceable workbook, just as `write_workbook` left it."""
    try:
        with ZipFile(path) as archive:
            return archive.comment == _UNEDITED
    except BadZipFile:
        return False
