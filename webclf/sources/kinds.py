"""Telling what a path holds, by its name and its first bytes."""

import os
import re
import stat
from typing import Literal

from webclf.errors import InputError
from webclf.sheets import WORKBOOKS, FilePath, Sheet, open_sheet, suffix_of

Kind = Literal[
    "store", "folder", "manifest", "jsonl", "warc", "bookmarks", "page", "svmlight", "table", "urls"
]

HTML_SUFFIXES = {".html", ".htm", ".xhtml", ".shtml", ".php", ".asp", ".aspx", ".jsp", ".cfm"}
TEXT_SUFFIXES = {".txt", ".text", ".md", ".rst"}
BODY_COLUMNS = ("path", "html", "text")

_SVMLIGHT_ROW = re.compile(r"[-+\w.,]+(\s+(qid|\d+):\S++)++\s*(#.*)?")
_ADDRESS = re.compile(r"\w+://.*|localhost\S*|\S+[./][^\W\d]\S*|\d+(\.\d+){3}\S*")


def archive_kind(path: FilePath) -> Kind | None:
    """Return the kind of a file whose name says that it holds many pages."""
    if re.search(r"\.(warc|wet)(\.(gz|zst|lz4))?$", os.fspath(path), re.IGNORECASE):
        return "warc"
    return "jsonl" if suffix_of(path) in (".jsonl", ".ndjson", ".json") else None


def kind_of(path: FilePath) -> Kind:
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
    if b"<!DOCTYPE NETSCAPE-BOOKMARK-FILE" in start[:100].upper():
        return "bookmarks"
    if suffix in HTML_SUFFIXES or re.match(rb"(\xef\xbb\xbf)?\s*<(?!https?:)[!?a-zA-Z]", start):
        return "page"
    if start.startswith((b"PK\3\4", b"%PDF")) and suffix not in WORKBOOKS:
        raise InputError(
            f"{path} is a zip or PDF file, not pages or a table. Unpack or convert it."
        )
    with open_sheet(path) as sheet:
        return _kind_of_text(sheet, is_sheet=suffix in (".csv", ".tsv"))


def _kind_of_text(sheet: Sheet, is_sheet: bool) -> Kind:
    rows = [cells for _, _, cells in sheet.splits()]
    if not rows:
        raise InputError(f"{sheet.path} is empty.")
    # One such line is no proof, as `Genesis 1:1` shows: the first must also begin with a number.
    has_pairs = any(_SVMLIGHT_ROW.fullmatch(line.strip()) for line in sheet.head)
    if has_pairs and re.match(r"[-+]?[\d.,]+(\s|$)", rows[0][0]):
        return "svmlight"
    if rows[0][0].startswith('{"'):
        return "jsonl"
    # In prose, a line far down may happen to read like a header.
    top = sheet if is_sheet else Sheet(sheet.path, sheet.head[:3], iter(()))
    if top.find_header(BODY_COLUMNS):
        return "manifest"
    addresses = sum(bool(_ADDRESS.fullmatch(cells[0][:300])) for cells in rows)
    if top.find_header(["url"]) or 2 * addresses >= len(rows):
        return "urls"
    numbers = sum(len(cells) > 1 and bool(re.fullmatch(r"[-+\d.,e]+", cells[1])) for cells in rows)
    return "table" if is_sheet or 2 * numbers > len(rows) else "page"
