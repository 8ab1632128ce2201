"""Pages that are files of their own: alone, in folders, or listed in a manifest."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webclf.page import MAX_PAGE_BYTES, PLAIN_TEXT, Page
from webclf.sheets import FilePath, read_sheet
from webclf.sources.jsonl import page_from_fields
from webclf.sources.kinds import BODY_COLUMNS, HTML_SUFFIXES, TEXT_SUFFIXES
from webclf.sources.skips import NOT_A_PAGE, TOO_LARGE, Skip

_NOT_PAGES = {
    ".css", ".js", ".mjs", ".map", ".xml", ".rss", ".csv", ".tsv", ".ini", ".svg", ".pdf",
    ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".woff", ".woff2", ".mp3", ".mp4",
    ".zip", ".gz", ".bz2", ".xz",
}  # fmt: skip
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def read_file(
    path: str, url: str = "", label: str | None = None, group: str | None = None
) -> Page | Skip:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _NOT_PAGES:
        return Skip(path, NOT_A_PAGE, label)
    if not os.path.isfile(path):  # This also keeps us from waiting for ever on a pipe.
        return Skip(path, "no such file", label)
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_PAGE_BYTES:
                return Skip(path, TOO_LARGE, label)
            body = file.readall()
    except OSError as error:
        return Skip(path, str(error.strerror).lower(), label)
    if suffix not in HTML_SUFFIXES and b"\0" in body[:512] and not body.startswith(_UTF16_MARKS):
        return Skip(path, NOT_A_PAGE, label)
    # A name that is not valid Unicode could be neither stored nor printed.
    origin = path.encode(errors="backslashreplace").decode()
    return Page(body, url, label, group, PLAIN_TEXT if suffix in TEXT_SUFFIXES else "", origin)


class Listed(NamedTuple):
    path: str
    label: str | None


def list_folder(folder: FilePath) -> Iterator[Listed]:
    """Yield the files at any depth in name order, labelled by the subfolder that they are in."""
    visited = set()

    def walk(parent: str, label: str | None) -> Iterator[Listed]:
        if (real := os.path.realpath(parent)) in visited:  # Links may form a loop.
            return
        visited.add(real)
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if entry.is_dir():
                yield from walk(entry.path, label or entry.name.encode(errors="replace").decode())
            else:
                yield Listed(entry.path, label)

    return walk(os.fspath(folder), None)


def read_manifest(
    path: FilePath, first_line: int = 1, stop_line: int | None = None
) -> Iterator[Page | Skip]:
    """Yield the pages of a sheet whose rows name a file, or hold the HTML or text themselves."""
    folder = os.fspath(Path(path).parent)
    optional = ("url", "label", "group", "title")
    for line, cells in read_sheet(path, BODY_COLUMNS, optional, first_line=first_line):
        if stop_line is not None and line >= stop_line:
            return
        label = cells.get("label") or None
        if name := cells.get("path"):
            file = os.path.join(folder, name)
            if "\\" in name and not os.path.exists(file):  # The sheet was made on Windows.
                file = os.path.join(folder, name.replace("\\", "/"))
            group = cells.get("group") or None
            yield read_file(os.path.normpath(file), cells.get("url", ""), label, group)
        elif "html" in cells or "text" in cells:
            yield page_from_fields(cells, f"{path}:{line}")
        else:
            yield Skip(cells.get("url") or f"{path}:{line}", "no path", label)
