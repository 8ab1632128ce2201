"""Telling, by its contents, a file that holds a user's work from one that webclf can make again."""

import os
import re
import sys
from collections.abc import Sequence
from itertools import takewhile

from webclf.errors import InputError
from webclf.sheets import ADDRESS_START, BadRow, FilePath, open_sheet
from webclf.workbooks.tabs import is_workbook
from webclf.workbooks.writing import is_unedited

_PREDICTION_COLUMNS = frozenset({
    "input", "url", "site", "row", "label", "prediction", "confidence", "agreement", "runner_up",
    "status", "reason", "pages",
})  # fmt: skip
_PROBABILITY_COLUMNS = ("label_1", "probability:")
_PREFILLED_COLUMNS = ("id", "url", "current", "suggested", "why", "title", "excerpt")

# A database, the two forms of its write-ahead log, and the log's index.
_SQLITE_STARTS = (
    b"SQLite format 3\0", b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83",
    (3007000).to_bytes(4, sys.byteorder),
)  # fmt: skip
_SQLITE_SUFFIX = re.compile(r"-(wal|shm|journal|lock|cache|counts)$")
# JSON, HTML or SVG, a model, an image, a WARC file, and gzip.
_NOT_SHEETS = (b"{", b"[", b"<!", b"<?", b"PK", b"\x89PNG", b"WARC/", b"\x1f\x8b")
_OWN_START = re.compile(
    rb'(input,(url|row)|site),(label|prediction)\b.*(runner_up|prediction)|\{"(input|site)": '
    rb'|<!doctype html>.*<meta name="generator" content="webclf">',
    re.DOTALL,
)


def _start(path: FilePath) -> bytes:
    """Return a regular file's first bytes. Anything else has none."""
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(1024)


def is_part_of_store(path: FilePath) -> bool:
    """Tell whether `path` is a SQLite file, or the name of its log, its lock or a cache."""
    owner = _SQLITE_SUFFIX.sub("", os.path.realpath(path))
    return any(_start(name).startswith(_SQLITE_STARTS) for name in (path, owner))


def is_own_output(path: FilePath) -> bool:
    """Tell whether a file holds webclf's predictions, or a report or explanation of its."""
    return bool(_OWN_START.match(_start(path)))


def holds_labels_or_seeds(path: FilePath, own_header: Sequence[str] = ()) -> bool:
    """Tell whether a file is a filled-in sheet, a manifest or a list of addresses.

    A blank label sheet is not. Nor are predictions, or a sheet with `own_header`, while their first
    line is as webclf wrote it: a spreadsheet that saves them changes it.
    """
    start = _start(path)
    if is_workbook(path):
        return not is_unedited(path)
    if not start or start.startswith(_NOT_SHEETS):
        return False
    first = start.partition(b"\n")[0].decode(errors="replace").split(",")
    # `predict` may add columns of probabilities, whose names may hold any label.
    fixed = takewhile(lambda name: not name.lstrip('"').startswith(_PROBABILITY_COLUMNS), first)
    predicted = {"runner_up", "prediction"} & {*first} and _PREDICTION_COLUMNS.issuperset(fixed)
    if predicted or first == list(own_header):
        return False
    try:
        return _is_filled_in(path)
    except InputError:  # It is not what its name says, as with CSV in a file named .gz.
        return False


def _is_filled_in(path: FilePath) -> bool:
    with open_sheet(path, errors="replace") as sheet:
        layout = sheet.find_header(["url", "label", "webclf_label"])
        if layout is None:
            return any(ADDRESS_START.match(row.cells[0]) for row in sheet.head_rows)
        _, line, separator, header = layout
        if "excerpt" not in header:
            return True
        typed = [place for place, name in enumerate(header) if name not in _PREFILLED_COLUMNS]
        rows = sheet.rows(line, separator, len(header))
        return any(isinstance(row, BadRow) or row[1][place] for row in rows for place in typed)
