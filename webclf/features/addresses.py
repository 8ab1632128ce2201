"""Describe a URL: its words, where in the path they stand, and its shape."""

import re
from urllib.parse import unquote

from webclf.features import zones

_MAX_LENGTH = 2000
_PARTS = re.compile(r"(?:[^:/?#]+://([^/?#]*))?([^?#]*)(?:\?([^#]*))?")
_CONTROLS = re.compile(r"[\x00-\x1f]")
_WORD = re.compile(r"[^\W_]+")
_LETTERS = re.compile(r"[^\W\d_]+|~")
_DIGIT = re.compile(r"\d")
# File names that web servers and authors give to a folder's front page.
_FRONT_PAGES = ("default", "home", "homepage", "index", "main", "welcome")


def _shape(segment: str) -> str:
    if segment.startswith("~"):
        return "~word"
    if segment.isdigit():
        return "number"
    n_words = len(_WORD.findall(segment))
    size = "word" if n_words < 2 else "phrase" if n_words < 4 else "slug"
    return size + "+number" if _DIGIT.search(segment) else size


def describe_url(url: str) -> tuple[bytes, bytes]:
    """Return the host, and runs of text that each follow a byte that gives their zone."""
    parts = _PARTS.match(url[:_MAX_LENGTH].lower())
    if not url or not parts:
        return b"", b""
    host, path, query = (_CONTROLS.sub(" ", unquote(part)) for part in parts.groups(""))
    segments = [segment for segment in path.split("/") if segment]
    ending = "/"
    if segments and "." in segments[-1]:
        stem = segments.pop().rpartition(".")[0]
        names_folder = segments and stem == segments[-1].lstrip("~")
        if stem not in _FRONT_PAGES and not names_folder:
            segments.append(stem)
            ending = ".ext"
    # "blog/" is a blog's front page, and "blog/*/" is one of its posts.
    places = [
        word + ("", "/*", "/*/*")[min(below, 2)] + ending
        for below, segment in enumerate(reversed(segments))
        for word in _LETTERS.findall(segment)
    ]
    places += f"depth={len(segments)}", f"depth={len(segments)}{ending}", "?" * bool(query)
    description = (
        f"{zones.URL:c}{' '.join([*host.split('.')[:-2], *segments, query])}"
        f"{zones.URL_PLACES:c}{' '.join(places)}"
        f"{zones.URL_SHAPE:c}{' '.join(['host', *map(_shape, segments), ending])}"
    )
    return host.removeprefix("www.").encode("utf-8", "replace"), description.encode(
        "utf-8", "replace"
    )
