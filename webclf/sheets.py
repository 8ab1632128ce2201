"""Tables as people type them and spreadsheets save them: one reader and one writer."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from webclf.errors import InputError
from webclf.folding import fold
from webclf.page import MAX_PAGE_BYTES
from webclf.wording import counted, listed
from webclf.workbooks.tabs import WORKBOOKS, Position, Tab, is_workbook, read_tabs
from webclf.workbooks.writing import write_workbook

FilePath = str | os.PathLike[str]

STDIN = "<stdin>"
"""The path that stands for standard input, which has none on Windows."""

# JSON spends up to three characters on a byte of text.
MAX_LINE_CHARACTERS = 3 * MAX_PAGE_BYTES + 2**21
# The layout is found from this much of a sheet's start.
HEAD_LINES, _HEAD_CHARACTERS = 50, 2**22
_LONGEST_NAME = 500
_MAX_COLUMNS = 2**17
# Toward a row's limit, each cell counts as this many characters, for the memory that it takes.
_CELL_COST = 8
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 256 * 2**20
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_SEPARATORS = "\t;,|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(\\t|[^\w"\n])', re.IGNORECASE)
NO_SEPARATOR = "\x1f"
_OTHER_NAMES = {
    "url": ("urls", "link", "address", "website", "webaddress", "seed", "pageurl", "siteurl"),
    "label": ("labels", "category", "class"),
    "path": ("file", "filename", "filepath"),
}
_OTHER_FORMATS = {
    rb"SQLite format 3": "a database, such as a store of pages, and not a sheet",
    rb"PK\x03\x04.{26}model\.json": "a model, not pages or a sheet. Check the order of arguments",
    rb"PK\x03\x04|%PDF": "a zip or PDF file, not pages or a sheet. Unpack or convert it",
}
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
ADDRESS_START = re.compile(r"https?://|([\w-]+\.)+[a-z]{2,}(:\d+)?(/|$)", re.IGNORECASE)
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def suffix_of(path: FilePath) -> str:
    """Return the extension in lower case, looking past that of a compressor."""
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED else suffix


class DamagedFile(InputError):
    """A file that can be read only up to some point."""


@contextmanager
def open_text(
    path: FilePath, errors: str = "strict", newline: str | None = None
) -> Iterator[TextIO]:
    """Open a Unicode text file, which may be compressed. Faults in it raise InputError."""
    opener = COMPRESSED.get(Path(path).suffix.lower(), open)
    try:
        with open(0, "rb", closefd=False) if str(path) == STDIN else opener(path, "rb") as raw:
            yield io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors, newline)
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        ) from None
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None):  # The system's, where gzip's and bz2's have none.
            raise
        raise DamagedFile(f"{path} is damaged or cut short: {error}") from None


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
    """Yield lines. One that no page could need is cut to MAX_LINE_CHARACTERS: see `is_cut`."""
    expansion = Expansion(path) if Path(path).suffix.lower() in COMPRESSED else None
    in_cut_line = False
    for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
        if expansion:
            expansion.add(len(line))
        if not in_cut_line:
            yield line
        in_cut_line = not line.endswith("\n")


def is_cut(line: str) -> bool:
    """Tell whether a line from `read_lines` has lost its end."""
    return len(line) >= MAX_LINE_CHARACTERS


def too_long() -> str:
    """Return what is wrong with a line that `is_cut`."""
    return f"a line over the limit of {MAX_LINE_CHARACTERS:,} characters"


def whole_lines(lines: Iterable[str], path: FilePath) -> Iterator[str]:
    """Yield the lines of a file that is refused if one of them is too long."""
    for line in lines:
        if is_cut(line):
            raise InputError(f"{path} has {too_long()}.")
        yield line


def column_key(name: str) -> str:
    """Return what `Page URL`, `page_url` and `pageUrl` have in common."""
    return re.sub(r"[\s_\ufeff]|(?<=\w)-", "", fold(name[:_LONGEST_NAME]))


def find_column(header: Sequence[str], name: str) -> int | None:
    """Return the position of a column, under its own name or a usual other one.

    Failing that, a header cell may go on with a remark, on a second line or in brackets.
    """
    names = (column_key(name), *_OTHER_NAMES.get(name, ()))
    for cells in (header, (re.split(r"\n| \(", cell, maxsplit=1)[0] for cell in header)):
        keys = [column_key(cell) for cell in cells]
        if found := [key for key in names if key in keys]:
            return keys.index(found[0])
    return None


def match_cells(line: str, separator: str) -> Iterator[re.Match[str]]:
    """Match each cell with the separator before it. The groups are its text, quoted or bare."""
    other = f"[^{re.escape(separator)}]"
    quotation = "" if separator == "\t" else '(?:"[^"]*+")?'
    cell = rf' *+(?:"((?:[^"]++|"")*+)" *+(?!{other})|({quotation}{other}*+))'
    return re.finditer(re.escape(separator) + cell, separator + line)


def _split_loosely(line: str, separator: str) -> list[str] | None:
    """Split a line that breaks CSV's rules. Quotes that do not enclose a whole cell are its text.

    Return None if a quote is left open, unless the separator is a tab, which text seldom holds.
    """
    cells = []
    for found in match_cells(line.rstrip("\n"), separator):
        quoted, bare = found.groups()
        if separator != "\t" and bare and bare.startswith('"') and bare.count('"') == 1:
            return None
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
    return cells


class SplitRow(NamedTuple):
    """The cells on some lines of a sheet, or why they could not be split."""

    n_lines: int
    cells: list[str]
    problem: str = ""


def split_records(lines: Iterator[str], separator: str, width: int) -> Iterator[SplitRow]:
    """Yield the records of CSV. A stray quote costs at most its own line."""
    taken: list[str] = []
    returned: list[str] = []

    def cost(line: str) -> int:
        return len(line) + _CELL_COST * (line.count(separator) + 1)

    def feed() -> Iterator[str]:
        size = 0
        for line in chain(returned.copy(), lines):
            size = cost(line) + (size if taken else 0)
            taken.append(line)
            if size >= MAX_LINE_CHARACTERS:
                raise csv.Error
            yield line.rstrip(" \n") + "\n"

    def split_alone(line: str, fewest: int) -> SplitRow:
        if cost(line) >= MAX_LINE_CHARACTERS:
            return SplitRow(1, [], too_long())
        cells = _split_loosely(line, separator)
        if cells is None or (line.strip() and len(cells) < fewest):
            return SplitRow(1, [], "a double quote is left open")
        return SplitRow(1, cells)

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                # Tabs are often written with no quoting, so two stray quotes may seem to pair up.
                spans_rows = len(taken) > 1 and separator == "\t" and len(cells) > 1
                if spans_rows and all(line.count("\t") + 1 == width for line in taken):
                    raise csv.Error
                yield SplitRow(len(taken), cells)
                taken.clear()
            return
        except csv.Error:
            # The line at which an open quote failed may itself begin a cell of several lines.
            returned = [taken.pop()] if len(taken) > 1 else []
            # And the lines before it may be pieces of one, so they must be full rows.
            fewest = width if len(taken) > 1 else 0
            yield from (split_alone(line, fewest) for line in taken)
            taken.clear()


class HeadRow(NamedTuple):
    """A row at the top of a sheet, split at the separator that gives it most cells."""

    first_line: int
    last_line: int
    separator: str
    cells: list[str]


class BadRow(NamedTuple):
    line: int
    problem: str
    advice: str = ""
    cells: Sequence[str] = ()
    """Those of a row that has too many."""
    spilt: str = ""
    """As in `Row`."""

    def describe(self, path: FilePath) -> str:
        return f"{path}, line {self.line}: {self.problem}. {self.advice}".strip()


AnyRow = TypeVar("AnyRow")


def refuse_bad_rows(rows: Iterable[AnyRow | BadRow], path: FilePath) -> Iterator[AnyRow]:
    """Yield the rows, and raise InputError at the first bad one."""
    for row in rows:
        if isinstance(row, BadRow):
            raise InputError(row.describe(path))
        yield row


@dataclass
class Sheet:
    """An open sheet. `head` holds its first lines, from which the layout is found.

    A workbook's tab comes as CSV too, with each row as one line whatever its cells hold.
    """

    path: FilePath
    head: list[str]
    rest: Iterator[str]
    declared_separator: str = ""
    links: dict[Position, str] = field(default_factory=dict)

    @cached_property
    def head_rows(self) -> list[HeadRow]:
        """The rows of `head` that hold anything but a comment."""
        head = [line[:_HEAD_CHARACTERS] for line in self.head]
        declared = self.declared_separator
        separators = declared or _SEPARATORS
        head_rows, start = [], int(bool(head and _DECLARED_SEPARATOR.match(head[0])))
        while start < len(head):
            if not head[start].strip(separators + '" \n') or re.match(r'"?#[ \n]', head[start]):
                start += 1
                continue
            options = {sep: next(split_records(iter(head[start:]), sep, 0)) for sep in separators}
            separator, (n_lines, cells, _) = max(options.items(), key=lambda o: len(o[1].cells))
            cells = [cell.strip() for cell in cells or [head[start]]]
            separator = separator if len(cells) > 1 or declared else NO_SEPARATOR
            head_rows.append(HeadRow(start + 1, start + n_lines, separator, cells))
            start += n_lines
        return head_rows

    def find_header(self, names: Iterable[str], n_lines: int = HEAD_LINES) -> HeadRow | None:
        """Return the first row, within the first `n_lines`, that names one of the columns."""
        names = list(names)
        for row in self.head_rows:
            cells = row.cells[:_MAX_COLUMNS]
            if row.first_line <= n_lines and any(find_column(cells, n) is not None for n in names):
                return row
        return None

    def lines(self, after: int) -> Iterator[str]:
        """Return the lines below line `after`. Those past `head` can be read only once."""
        return islice(chain(self.head, self.rest), after, None)

    def rows(
        self, after: int, separator: str, width: int, comments: bool = True
    ) -> Iterator[tuple[int, list[str]] | BadRow]:
        """Yield (line number, `width` cells) for the rows below line `after` that hold anything."""
        next_line = after + 1
        for n_lines, raw_cells, problem in split_records(self.lines(after), separator, width):
            line, next_line = next_line, next_line + n_lines
            cells = [cell.strip() for cell in raw_cells[:width]]
            if problem:
                yield BadRow(line, problem)
            elif comments and cells and re.match(r"#( |$|http|www)", cells[0]):
                continue
            elif any(map(str.strip, islice(raw_cells, width, None))):
                advice = f"Put a value that holds {separator!r} in double quotes."
                problem = f"{len(raw_cells)} cells where {width} were expected"
                yield BadRow(line, problem, advice, raw_cells)
            elif any(cells) and not (cells[0] == "```" and not any(cells[1:])):  # Pasted Markdown.
                yield line, cells + [""] * (width - len(cells))


def _tab_as_sheet(path: FilePath, tab: Tab) -> Sheet:
    def line(cells: list[str]) -> str:
        csv.writer(text := io.StringIO()).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + "\n"

    lines = map(line, tab.texts())
    return Sheet(path, list(islice(lines, HEAD_LINES)), lines, ",", tab.links)


def _choose_tab(path: FilePath) -> Tab:
    """Return the first visible tab that has a column that webclf knows, or else the longest."""
    tabs = [tab for tab in read_tabs(path) if tab.rows and not tab.hidden]
    if not tabs:
        raise InputError(f"{path} is empty.")
    for names in (("url", "path", "html", "text"), ("label",)):
        if known := [tab for tab in tabs if _tab_as_sheet(path, tab).find_header(names)]:
            break
    chosen = known[0] if known else max(tabs, key=lambda tab: len(tab.rows))
    if others := [repr(tab.name) for tab in known or tabs if tab is not chosen]:
        warnings.warn(f"{path}: read the tab {chosen.name!r}, not {listed(others)}.", stacklevel=1)
    warn_of_unsaved_formulas(path, chosen)
    return chosen


def warn_of_unsaved_formulas(path: FilePath, tab: Tab) -> None:
    if tab.n_unsaved_formulas:
        warnings.warn(
            f"{path} has {counted(tab.n_unsaved_formulas, 'formula')} with no saved value, read as "
            "empty. Open it in a spreadsheet and save it.",
            stacklevel=1,
        )


def _refuse_other_formats(path: FilePath) -> None:
    """Name a file that is often given by mistake, and would only be found to be no text."""
    if os.path.isfile(path):  # A pipe can be read only once.
        with open(path, "rb") as file:
            start = file.read(64)
        for pattern, problem in _OTHER_FORMATS.items():
            if re.match(pattern, start, re.DOTALL):
                raise InputError(f"{path} is {problem}.")


@contextmanager
def open_sheet(path: FilePath, errors: str = "strict") -> Iterator[Sheet]:
    """Open a sheet and read its first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    if is_workbook(path):
        yield _tab_as_sheet(path, _choose_tab(path))
        return
    _refuse_other_formats(path)
    with open_text(path, errors) as text:
        lines, head, size = read_lines(text, path), [], 0
        for line in islice(lines, HEAD_LINES):
            head.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS:
                break
        declared = _DECLARED_SEPARATOR.match(head[0]) if head else None
        yield Sheet(path, head, lines, declared[1].replace("\\t", "\t") if declared else "")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """The columns that were asked for and that the sheet has, without spaces at the ends."""
    spilt: str = ""
    """The label with the cells after it that have no column name, if any: they may be labels."""


def _outer_separator(sheet: Sheet, multi_label: bool) -> str:
    """Return `;`, unless it only parts labels, within cells that commas or tabs part."""
    lines = [sheet.head[row.first_line - 1] for row in sheet.head_rows]
    n_with_semicolon = sum(";" in line for line in lines)
    for other in ",\t":
        if sum(other in line.partition(";")[0] for line in lines) + multi_label > n_with_semicolon:
            return other
    return ";"


def _implied_header(sheet: Sheet, columns: Sequence[str], multi_label: bool) -> HeadRow:
    """Return a header, placed above the first row, that gives `columns` to a sheet with none."""
    head_rows = sheet.head_rows
    after = head_rows[0].first_line - 1 if head_rows else len(sheet.head)
    votes = Counter(row.separator for row in head_rows if len(row.cells) > 1)
    separator, n_agreeing = votes.most_common(1)[0] if votes else (NO_SEPARATOR, 0)
    # URLs may hold commas, semicolons and pipes, so a list is split only if most lines can be.
    agreed = len(columns) > 1 and 2 * n_agreeing > len(head_rows)
    in_csv = suffix_of(sheet.path) == ".csv" and separator != "|"
    if votes and (separator == "\t" or agreed or sheet.declared_separator or in_csv):
        width = max(len(row.cells) for row in head_rows if row.separator == separator)
        if separator == ";" and len(columns) > 1 and not sheet.declared_separator:
            separator = _outer_separator(sheet, multi_label)
        return HeadRow(after, after, separator, [*columns, *[""] * (width - len(columns))])
    return HeadRow(after, after, NO_SEPARATOR, [columns[0]])


def read_rows(
    path: FilePath,
    keys: Sequence[str],
    optional: Sequence[str] = (),
    *,
    needs_header: bool = True,
    first_line: int = 1,
    multi_label: bool | None = None,
) -> Iterator[Row | BadRow]:
    """Yield the rows, from `first_line` on, of a sheet that has at least one of the columns `keys`.

    If it needs no header and has none, its columns are the first key and then the optional ones.
    With `multi_label`, a last column `label` needs no quotes where `;` also parts the cells.
    """
    with open_sheet(path) as sheet:
        found = sheet.find_header(keys)
        if found is None and needs_header:
            if not sheet.head_rows:
                raise InputError(f"{path} is empty.")
            wanted = " or ".join(map(repr, keys))
            start = ", ".join(sheet.head_rows[0].cells)[:100]
            raise InputError(f"{path} has no column named {wanted}. It begins with {start!r}.")
        found = found or _implied_header(sheet, [keys[0], *optional], bool(multi_label))
        _, after, separator, header = found
        if len(header) > _MAX_COLUMNS:
            raise InputError(f"{path} has over {_MAX_COLUMNS:,} columns, the limit.")

        places = {}
        for name in (*keys, *optional):
            if (place := find_column(header, name)) is not None:
                if [column_key(cell) for cell in header].count(column_key(header[place])) > 1:
                    raise InputError(f"{path} has two columns named {header[place]!r}. Keep one.")
                places[name] = place
        comments = 0 in (places.get("url"), places.get("path"))  # Text may well begin with #.
        label_at = places.get("label", -1)
        ends_in_label = "label" in places and not any(header[label_at + 1 :])
        for row in sheet.rows(max(after, first_line - 1), separator, len(header), comments):
            line, typed = (row.line, row.cells) if isinstance(row, BadRow) else row
            rest = list(filter(None, map(str.strip, typed[label_at:]))) if ends_in_label else []
            spilt = " | ".join(rest) if rest[1:] else ""
            if rest and multi_label and separator == ";" and any(typed[label_at + 1 :]):
                typed, spilt = [*typed[:label_at], ";".join(rest)], ""
            elif isinstance(row, BadRow):
                yield row._replace(cells=(), spilt=spilt)
                continue
            if list(typed) != header:  # Files that were joined repeat their header.
                cells = {name: unguard(typed[at].strip()) for name, at in places.items()}
                link = sheet.links.get((line - 1, places.get("url", -1)))
                if link and not ADDRESS_START.match(cells["url"]):
                    cells["url"] = link
                yield Row(line, cells, spilt)


def label_cells(rows: Iterable[Row | BadRow], path: FilePath) -> Iterator[tuple[str, str]]:
    """Yield each cell of labels and where it is, for `Labels.check`."""
    for row in rows:
        for cell in (row.cells.get("label") if isinstance(row, Row) else "", row.spilt):
            if cell:
                yield cell, f"{path}, line {row.line}"


def read_sheet(
    path: FilePath, keys: Sequence[str], optional: Sequence[str] = (), **options: Any
) -> Iterator[Row]:
    """Yield the rows of `read_rows`, for a sheet in which a bad row is an error."""
    return refuse_bad_rows(read_rows(path, keys, optional, **options), path)


def guard(cell: object) -> object:
    """Put a ' before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_sheet(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV, or a workbook if the name of the stream's file ends in .xlsx. Text stays text."""
    rows = chain([header], rows)
    if str(getattr(stream, "name", "")).lower().endswith(".xlsx"):
        write_workbook(stream.buffer, {"Sheet1": rows}, replaceable=True)
    else:
        csv.writer(stream, lineterminator="\n").writerows(map(guard, row) for row in rows)
