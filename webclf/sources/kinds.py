"""Telling what a path holds, by its name and its first bytes."""

import os
import re
import stat
from itertools import islice
from typing import Literal

from webclf.errors import InputError
from webclf.sheets import HEAD_LINES, FilePath, Sheet, open_sheet, suffix_of
from webclf.sources.mhtml import is_mhtml
from webclf.workbooks.tabs import WORKBOOKS

Kind = Literal[
    "store",
    "folder",
    "manifest",
    "jsonl",
    "warc",
    "wacz",
    "bookmarks",
    "page",
    "svmlight",
    "table",
    "urls",
]

HTML_SUFFIXES = {
    ".html", ".htm", ".xhtml", ".shtml", ".mhtml", ".mht", ".php", ".asp", ".aspx", ".jsp", ".cfm",
}  # fmt: skip
TEXT_SUFFIXES = {".txt", ".text", ".md", ".rst"}
JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
BODY_COLUMNS = ("path", "html", "text")

_SVMLIGHT_SUFFIXES = (".svm", ".svmlight", ".libsvm")
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_SVMLIGHT_START = re.compile(
    rf"{_NUMBER}(?:,{_NUMBER})*+(?:$|\s++(?P<pair>(?:qid|\d++):[^\s,;]++(?!\S)))"
)
_ADDRESS = re.compile(r"\w+://.*|localhost\S*|\S+[./][^\W\d]\S*|\d+(\.\d+){3}\S*")


def archive_kind(path: FilePath) -> Kind | None:
    """Return the kind of a file whose name says that it holds many pages."""
    name = os.fspath(path).lower()
    if name.endswith((".html", ".htm")):  # This is asked of every file in a folder.
        return None
    if name.endswith((".wacz", ".wacz.zip")):
        return "wacz"
    if re.search(r"\.(warc|wet)(\.(gz|zst|lz4))?$", name):
        return "warc"
    return "jsonl" if suffix_of(path) in JSON_SUFFIXES else None


def kind_of(path: FilePath) -> Kind:
    """Return what a path holds, reading no more than its start."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        return "folder"
    if kind := archive_kind(path):
        return kind
    if not stat.S_ISREG(mode):  # A pipe can be read only once.
        return "urls"
    with open(path, "rb") as file:
        start = file.read(1024)
    suffix = suffix_of(path)
    if start.startswith(b"SQLite format 3\0") or suffix in (".db", ".sqlite", ".sqlite3"):
        return "store"
    if start.startswith(b"WARC/"):
        return "warc"
    if b"<!DOCTYPE NETSCAPE-BOOKMARK-FILE" in start[:200].replace(b"\0", b"").upper():  # UTF-16
        return "bookmarks"
    is_markup = re.match(rb"(\xef\xbb\xbf)?\s*<(?!https?:)[!?a-zA-Z]", start)
    if suffix in HTML_SUFFIXES or is_markup or is_mhtml(start):
        return "page"
    if suffix in _SVMLIGHT_SUFFIXES and start:
        return "svmlight"
    with open_sheet(path, errors="replace") as sheet:  # A page of text may be in any encoding.
        return _kind_of_text(sheet, is_sheet=suffix in (".csv", ".tsv", *WORKBOOKS))


def _is_svmlight(sheet: Sheet) -> bool:
    """Tell whether the first line that is no comment has a label, and some line a pair after it."""
    lines = filter(None, (line[:1000].partition("#")[0].strip() for line in sheet.lines(0)))
    starts = [_SVMLIGHT_START.match(line) for line in islice(lines, HEAD_LINES)]
    return any(starts[:1]) and any(start and start["pair"] for start in starts)


def _kind_of_text(sheet: Sheet, is_sheet: bool) -> Kind:
    if not sheet.declared_separator and _is_svmlight(sheet):
        return "svmlight"
    rows = [row.cells for row in sheet.head_rows]
    if not rows:
        raise InputError(f"{sheet.path} is empty.")
    if rows[0][0].startswith('{"'):
        return "jsonl"
    # In prose, a line far down may happen to read like a header.
    n_lines = HEAD_LINES if is_sheet else 3
    if sheet.find_header(BODY_COLUMNS, n_lines):
        return "manifest"
    addresses = sum(bool(_ADDRESS.fullmatch(cells[0][:300])) for cells in rows)
    if sheet.find_header(["url"], n_lines) or 2 * addresses >= len(rows):
        return "urls"
    numbers = sum(len(cells) > 1 and bool(re.fullmatch(r"[-+\d.,e]+", cells[1])) for cells in rows)
    return "table" if is_sheet or 2 * numbers > len(rows) else "page"
