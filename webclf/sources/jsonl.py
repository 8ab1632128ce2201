"""JSON Lines: one object a line, with `html` or `text`, and perhaps `url`, `label` and `group`."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from webclf.errors import InputError
from webclf.page import MAX_PAGE_BYTES, PLAIN_TEXT, UTF8_HTML, Page, as_label
from webclf.sheets import DamagedFile, FilePath, is_cut, open_text, read_lines, too_long
from webclf.sources.skips import TOO_LARGE, Skip
from webclf.urls import MAX_URL_LENGTH

SEED, NOT_FOUND = "webclf_seed", "webclf_not_found"
"""The keys under which `export` keeps those fields of a page."""

# Numbers stay as they were typed: the labels 1 and "1" are one.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
# Each value becomes a Python object, of up to 30 times its size in the file.
_MAX_VALUES = 2**20
_STRING_OR_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[,\[{]')
_UNDECODED = re.compile("[\udc80-\udcff]")


class Offset(NamedTuple):
    """A place in a file from which reading can start."""

    position: int = 0
    line: int = 1


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    return (value or "").strip().encode(errors="replace").decode()


def page_from_fields(fields: Mapping[str, Any], origin: str) -> Page | Skip:
    """Return the page that a JSON object or a sheet's row describes."""
    label = fields.get("label")
    if isinstance(label, list) and all(isinstance(name, str | bool | None) for name in label):
        label = as_label(list(map(_as_text, label)))
    elif isinstance(label, str | bool | None):
        label = _as_text(label)
    else:
        return Skip(origin, "its label is not a word, a number or a list of them")
    for key in ("url", "group"):
        if not isinstance(fields.get(key), str | bool | None):
            return Skip(origin, f"its {key} is not one word or number")
    url, group = _as_text(fields.get("url")), _as_text(fields.get("group"))
    markup, text, title = fields.get("html"), fields.get("text"), fields.get("title")
    if isinstance(markup, str) and (markup or not text):
        content, content_type = markup, UTF8_HTML
    elif not isinstance(text, str):
        return Skip(url or origin, "no html or text", label or None)
    elif title and isinstance(title, str):
        title, text = title[: MAX_PAGE_BYTES + 1], text[: MAX_PAGE_BYTES + 1]  # Escapes take room.
        content, content_type = f"<title>{html.escape(title)}</title>{html.escape(text)}", UTF8_HTML
    else:
        content, content_type = text, PLAIN_TEXT
    body = content.encode(errors="replace")
    if len(body) > MAX_PAGE_BYTES:
        return Skip(url or origin, TOO_LARGE, label or None)
    page = body, url, label or None, group or None, content_type, origin
    seed = _as_text(seed) if isinstance(seed := fields.get(SEED), str) else ""
    return Page(*page, seed=seed[:MAX_URL_LENGTH], not_found=fields.get(NOT_FOUND) is True)


def read_jsonl(
    path: FilePath, start: Offset | None = None, n_lines: int | None = None
) -> Iterator[Page | Skip]:
    """Yield a page or a Skip for each line that is not blank, from `start` on."""
    number = 0
    try:
        with open_text(path, errors="surrogateescape") as text:
            if start:
                text.seek(start.position)
            lines = islice(read_lines(text, path), n_lines)
            for number, line in enumerate(lines, start.line if start else 1):
                if is_cut(line):
                    yield Skip(f"{path}:{number}", too_long())
                elif line := line.strip().removeprefix("\ufeff").removesuffix(","):
                    if number == 1 and re.match(r"\[\s*(\{|$)|\{$", line):
                        raise InputError(
                            f"{path} is one JSON document, not JSON Lines. "
                            "Write one object a line, for example with jq -c '.[]'."
                        )
                    yield _read_line(line, f"{path}:{number}")
    except DamagedFile:
        if number == 0:
            raise
        yield Skip(f"{path}:{number + 1}", "damaged from this line on")


def _read_line(line: str, origin: str) -> Page | Skip:
    if not line.isascii() and _UNDECODED.search(line):
        return Skip(origin, "not UTF-8 text")
    if len(line) > _MAX_VALUES and any(islice(_STRING_OR_VALUE.finditer(line), _MAX_VALUES, None)):
        return Skip(origin, f"over the limit of {_MAX_VALUES:,} JSON tokens on a line")
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        return Skip(origin, "not a JSON object")
    fields = {key.strip().lower(): value for key, value in record.items()}
    # Under this key, other tools also keep objects, such as spans of text, which are no labels.
    if isinstance(labels := fields.get("labels"), list) and all(isinstance(x, str) for x in labels):
        fields.setdefault("label", labels)
    return page_from_fields(fields, origin)
