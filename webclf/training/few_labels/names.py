"""The names of labels, with their descriptions, as a user gives them."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice

from webclf.errors import InputError
from webclf.labels import Labels
from webclf.sheets import SHEET_SUFFIXES, FilePath, open_sheet, read_sheet, suffix_of

Names = str | os.PathLike[str] | Iterable[str] | Mapping[str, str]

MAX_NAMES = 500
_COLUMNS = ("label", "name")


def read_names(given: Names) -> dict[str, str]:
    """Return a description, which may be "", for each name.

    `given` is text such as "sport: football, tennis; politics", a list of such parts, a mapping,
    or the path of a sheet with the columns `label` (or `name`) and `description`. A `.txt` file
    without those has a part on each line.
    """
    pairs: Iterable[tuple[str, ...]]
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given)):
        pairs = _read_file(given)
    elif isinstance(given, Mapping):
        pairs = ((str(name), description or "") for name, description in given.items())
    else:
        pairs = _split_text(given) if isinstance(given, str) else map(_split_part, map(str, given))

    spelling, names = Labels(), dict[str, str]()
    for typed, description in pairs:
        if name := spelling.tidy(typed):
            names[name] = f"{names.get(name, '')} {description}".strip()
        if len(names) > MAX_NAMES:
            raise InputError(f"--names takes at most {MAX_NAMES} names.")
    if not names:
        raise InputError('--names is empty. Give names such as "sport; politics", or a sheet.')
    return names


def _read_file(path: FilePath) -> Iterable[tuple[str, ...]]:
    if suffix_of(path) == ".txt":
        with open_sheet(path) as sheet:
            if not sheet.find_header(_COLUMNS):
                # One line more than the limit is enough to refuse the file.
                lines = islice(filter(str.strip, sheet.lines(0)), MAX_NAMES + 1)
                return _split_text("".join(lines).strip())
    rows = (row.cells for row in read_sheet(path, _COLUMNS, ["description"]))
    return ((row.get("label") or row.get("name", ""), row.get("description", "")) for row in rows)


def _split_text(text: str) -> list[tuple[str, ...]]:
    pairs = [_split_part(part) for part in re.split(r"[;\n]", text)]
    if len(pairs) == 1 and "," in (name := pairs[0][0]):
        raise InputError(
            f"--names has the one name {name[:200]!r}. Part names by ';', as in "
            "\"sport; politics\". If it is one name, end it with ';'."
        )
    return pairs


def _split_part(part: str) -> tuple[str, ...]:
    return part.partition(": ")[::2]


def _is_path(text: str) -> bool:
    return os.path.isfile(text) or (";" not in text and suffix_of(text) in SHEET_SUFFIXES)
