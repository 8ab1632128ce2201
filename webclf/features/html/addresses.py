"""Describe a URL: its words, where in the path they stand, and its shape."""

import re
from functools import lru_cache
from urllib.parse import unquote

from webclf.features.html import zones
from webclf.folding import fold_case

_MAX_LENGTH = 2000
_PARTS = re.compile(r"(?:[^:/?#]+://([^/?#]*))?([^?#]*)(?:\?([^#]*))?")
_CONTROLS = re.compile(r"[\x00-\x1f]")
_WORD = re.compile(r"[^\W_]+")
_LETTERS = re.compile(r"[^\W\d_]+|~")
_DIGIT = re.compile(r"\d")
# File names that web servers and authors give to a folder's front page.
_FRONT_PAGES = ("default", "home", "homepage", "index", "main", "welcome")


@lru_cache(maxsize=4096)
def _read_segment(segment: str) -> tuple[str, list[str]]:
    """Return the shape of a part of a path, and its words without their digits."""
    if segment.startswith("~"):
        shape = "~word"
    elif segment.isdigit():
        shape = "number"
    else:
        n_words = len(_WORD.findall(segment))
        shape = "word" if n_words < 2 else "phrase" if n_words < 4 else "slug"
        shape += "+number" if _DIGIT.search(segment) else ""
    return shape, _LETTERS.findall(segment)


def describe_url(url: str) -> tuple[bytes, bytes]:
    """Return the host, and runs of text that each follow a byte that gives their zone."""
    parts = _PARTS.match(url[:_MAX_LENGTH])
    if not url or not parts:
        return b"", b""
    host, path, query = parts.groups("")
    if "%" in url or not url.isprintable():
        host, path, query = (_CONTROLS.sub(" ", unquote(part)) for part in (host, path, query))
    host, path = host.lower(), fold_case(path)
    segments = list(filter(None, path.split("/")))
    ending = "/"
    if segments and "." in segments[-1]:
        stem = segments.pop().rpartition(".")[0]
        names_folder = segments and stem == segments[-1].lstrip("~")
        if stem not in _FRONT_PAGES and not names_folder:
            segments.append(stem)
            ending = ".ext"
    shapes, places = ["host"], []
    for position, segment in enumerate(segments, 1):
        shape, words = _read_segment(segment)
        shapes.append(shape)
        # "blog/" is a blog's front page, and "blog/*/" is one of its posts.
        place = "/*" * min(len(segments) - position, 2) + ending
        if words:
            places.append(f"{place} ".join(words) + place)
    places += f"depth={len(segments)}", f"depth={len(segments)}{ending}", "?" * bool(query)
    description = (
        f"{zones.URL:c}{' '.join([*host.split('.')[:-2], *segments, query])}"
        f"{zones.URL_PLACES:c}{' '.join(places)}"
        f"{zones.URL_SHAPE:c}{' '.join(shapes)} {ending}"
    )
    return host.removeprefix("www.").encode("utf-8", "replace"), description.encode(
        "utf-8", "replace"
    )
