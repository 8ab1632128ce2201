"""Tables as people type them and spreadsheets save them: one reader and one writer."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from webclf.errors import InputError
from webclf.page import MAX_PAGE_BYTES

FilePath = str | os.PathLike[str]

# JSON may spend six characters on one byte of a page.
MAX_LINE_CHARACTERS = 6 * MAX_PAGE_BYTES + 2**16
HEAD_LINES = 50
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 256 * 2**20
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

_SEPARATORS = "\t;,"
_NO_SEPARATOR = "\x1f"
_OTHER_NAMES = {
    "url": ("urls", "link", "address", "website", "webaddress", "seed"),
    "label": ("labels", "category", "class"),
    "path": ("file", "filename", "filepath"),
}
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def suffix_of(path: FilePath) -> str:
    """Return the extension in lower case, looking past that of a compressor."""
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    """Open a Unicode text file, which may be compressed. Faults in it raise InputError."""
    if suffix_of(path) in WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save the sheet as 'CSV UTF-8'.")
    try:
        with COMPRESSED.get(Path(path).suffix.lower(), open)(path, "rb") as raw:
            yield io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)))
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        ) from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None


class Expansion:
    """Refuses an archive that unpacks to far more than real pages ever do."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.left = FREE_EXPANSION_BYTES + MAX_EXPANSION * os.path.getsize(path)

    def add(self, n_bytes: int) -> None:
        self.left -= n_bytes + 128  # A flood of empty lines or records takes time too.
        if self.left < 0:
            raise InputError(
                f"{self.path} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
                "If you trust it, unpack it first."
            )


def read_lines(text: TextIO, path: FilePath) -> Iterator[str]:
    """Yield lines, refusing one that no page could need before it fills the memory."""
    expansion = Expansion(path) if Path(path).suffix.lower() in COMPRESSED else None
    for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"{path} has a line over the limit of {len(line):,} characters.")
        if expansion:
            expansion.add(len(line))
        yield line


def column_key(name: str) -> str:
    """Return what `Page URL`, `page_url` and `pageUrl` have in common."""
    return re.sub(r"[\s_\ufeff]|(?<=\w)-", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(header: Sequence[str], name: str) -> int | None:
    """Return the position of a column, under its own name or a usual other one."""
    keys = [column_key(cell) for cell in header]
    names = (column_key(name), *_OTHER_NAMES.get(name, ()))
    return next((keys.index(key) for key in names if key in keys), None)


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


@dataclass
class Sheet:
    """An open sheet. `head` holds its first lines, from which the layout is found."""

    path: FilePath
    head: list[str]
    rest: Iterator[str]

    def splits(self) -> Iterator[tuple[int, str, list[str]]]:
        """Yield (line number, separator, cells) for each first line, split where it splits most."""
        for number, line in enumerate(self.head, 1):
            if line.strip(_SEPARATORS + '" \n') and not re.match(r'"?(#[ \n]|sep=)', line):
                options = [(separator, _split(line, separator)) for separator in _SEPARATORS]
                separator, cells = max(options, key=lambda option: len(option[1]))
                yield number, separator if len(cells) > 1 else _NO_SEPARATOR, cells

    def find_header(self, names: Iterable[str]) -> tuple[int, str, list[str]] | None:
        """Return the first line that names one of the columns."""
        for number, separator, cells in self.splits():
            if any(find_column(cells, name) is not None for name in names):
                return number, separator, cells
        return None

    def lines(self, after: int) -> Iterator[str]:
        return islice(chain(self.head, self.rest), after, None)

    def rows(
        self, after: int, separator: str, width: int, comments: bool = True
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield (line number, `width` cells) for the rows below line `after` that hold anything."""
        lines = (line.rstrip(" \n") + "\n" for line in self.lines(after))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        next_line = after + 1
        try:
            for raw_cells in reader:
                line, next_line = next_line, after + reader.line_num + 1
                cells = [cell.strip() for cell in raw_cells]
                if not any(cells) or (comments and re.match(r"#( |$|http|www)", cells[0])):
                    continue
                if any(cells[width:]):
                    raise InputError(
                        f"{self.path}, line {line}: {len(cells)} cells where {width} were "
                        f"expected. Put a value that holds {separator!r} in double quotes."
                    )
                yield line, cells[:width] + [""] * (width - len(cells))
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {next_line}: {error}. Is a double quote left open?"
            ) from None


@contextmanager
def open_sheet(path: FilePath) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with open_text(path) as text:
        lines = read_lines(text, path)
        yield Sheet(path, list(islice(lines, HEAD_LINES)), lines)


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """The columns that were asked for and that the sheet has, without spaces at the ends."""


def _layout_without_header(sheet: Sheet, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    splits = list(sheet.splits())
    after = splits[0][0] - 1 if splits else 0
    _, separator, cells = max(splits, key=lambda split: len(split[2]), default=(0, "\t", []))
    # URLs may hold commas and semicolons, so a plain list is split only where every line agrees.
    agreed = len(columns) > 1 and all(split[1] == separator for split in splits)
    if separator == "\t" or agreed or suffix_of(sheet.path) == ".csv":
        return after, separator, [*columns, *[""] * (len(cells) - len(columns))]
    return after, _NO_SEPARATOR, [columns[0]]


def read_sheet(
    path: FilePath,
    keys: Sequence[str],
    optional: Sequence[str] = (),
    *,
    needs_header: bool = True,
    first_line: int = 1,
) -> Iterator[Row]:
    """Yield the rows, from `first_line` on, of a sheet that has at least one of the columns `keys`.

    If it needs no header and has none, its columns are the first key and then the optional ones.
    """
    with open_sheet(path) as sheet:
        layout = sheet.find_header(keys)
        if layout is None and needs_header:
            first = next(sheet.splits(), None)
            if first is None:
                raise InputError(f"{path} is empty.")
            wanted = " or ".join(map(repr, keys))
            found = ", ".join(first[2])[:100]
            raise InputError(f"{path} has no column named {wanted}. It begins with {found!r}.")
        after, separator, header = layout or _layout_without_header(sheet, [keys[0], *optional])

        places = {}
        for name in (*keys, *optional):
            if (place := find_column(header, name)) is not None:
                if [column_key(cell) for cell in header].count(column_key(header[place])) > 1:
                    raise InputError(f"{path} has two columns named {header[place]!r}. Keep one.")
                places[name] = place
        comments = 0 in (places.get("url"), places.get("path"))  # Text may well begin with #.
        for line, cells in sheet.rows(max(after, first_line - 1), separator, len(header), comments):
            if cells != header:  # Files that were joined repeat their header.
                yield Row(line, {name: _unguard(cells[place]) for name, place in places.items()})


def _guard(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_sheet(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV. Text that a spreadsheet would run gets a leading ', which `read_sheet` removes."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerows(map(_guard, row) for row in chain([header], rows))
