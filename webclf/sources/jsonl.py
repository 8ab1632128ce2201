"""JSON Lines: one object a line, with `html` or `text`, and perhaps `url`, `label` and `group`."""

import html
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from webclf.errors import InputError
from webclf.page import MAX_PAGE_BYTES, PLAIN_TEXT, UTF8_HTML, Page
from webclf.sheets import FilePath, open_text, read_lines
from webclf.sources.skips import TOO_LARGE, Skip

# Numbers stay as they were typed: the labels 1 and "1" are one.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


class Mark(NamedTuple):
    """A place in a file from which reading can start."""

    position: int = 0
    line: int = 1


def _name(value: Any) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    return (value or "").strip().encode(errors="replace").decode()


def page_from_fields(fields: Mapping[str, Any], origin: str) -> Page | Skip:
    for key in ("url", "label", "group"):
        if not isinstance(fields.get(key), str | bool | None):
            return Skip(origin, f"its {key} is not one word or number")
    url, label, group = (_name(fields.get(key)) for key in ("url", "label", "group"))
    markup, text, title = fields.get("html"), fields.get("text"), fields.get("title")
    if isinstance(markup, str) and (markup or not text):
        content, content_type = markup, UTF8_HTML
    elif not isinstance(text, str):
        return Skip(url or origin, "no html or text", label or None)
    elif title and isinstance(title, str):
        content, content_type = f"<title>{html.escape(title)}</title>{html.escape(text)}", UTF8_HTML
    else:
        content, content_type = text, PLAIN_TEXT
    body = content.encode(errors="replace")
    if len(body) > MAX_PAGE_BYTES:
        return Skip(url or origin, TOO_LARGE, label or None)
    return Page(body, url, label or None, group or None, content_type, origin)


def read_jsonl(
    path: FilePath, start: Mark | None = None, n_lines: int | None = None
) -> Iterator[Page | Skip]:
    with open_text(path) as text:
        if start:
            text.seek(start.position)
        lines = islice(read_lines(text, path), n_lines)
        for number, raw_line in enumerate(lines, start.line if start else 1):
            line = raw_line.strip().removeprefix("\ufeff").removesuffix(",")
            if not line:
                continue
            if number == 1 and (line.startswith("[") or line == "{"):
                raise InputError(
                    f"{path} is one JSON document, not JSON Lines. "
                    "Write one object a line, for example with jq -c '.[]'."
                )
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError):
                record = None
            if isinstance(record, dict):
                fields = {key.strip().lower(): value for key, value in record.items()}
                yield page_from_fields(fields, f"{path}:{number}")
            else:
                yield Skip(f"{path}:{number}", "not a JSON object")
