"""Describe a URL in words: those of its path, and some for its shape."""

import re
from urllib.parse import unquote

from webclf.features import zones

_PARTS = re.compile(r"(?:[^:/?#]+://([^/?#]*))?([^?#]*)(?:\?([^#]*))?")
_CONTROLS = re.compile(r"[\x00-\x1f]")
_WORD = re.compile(r"[^\W_]+")
_DEFAULT_PAGES = ("index", "default")


def _shape(segment: str) -> str:
    if segment.startswith("~"):
        return "tilde"
    if segment.isdigit():
        return "number"
    n_words = len(_WORD.findall(segment))
    size = "word" if n_words < 2 else "phrase" if n_words < 4 else "slug"
    return size + "number" * any(map(str.isdigit, segment))


def describe_url(url: str) -> bytes:
    """Return runs of text, each after a byte that gives its zone."""
    if not url:
        return b""
    host, path, query = (_CONTROLS.sub(" ", unquote(part)) for part in _PARTS.match(url).groups(""))
    segments = [segment for segment in path.split("/") if segment]
    ending = "folder"
    if segments and not path.endswith("/") and "." in segments[-1]:
        segments[-1], _, extension = segments[-1].rpartition(".")
        if segments[-1].lower() in _DEFAULT_PAGES:
            segments.pop()
        else:
            ending = "file"
    shapes = " ".join(["root", *map(_shape, segments), ending])
    return (
        f"{zones.URL_HOST:c}{' '.join(host.split('.')[:-2])}"
        f"{zones.URL_PATH:c}{' '.join(segments[:-1])} {query}"
        f"{zones.URL_LEAF:c}{''.join(segments[-1:])}"
        f"{zones.URL_SHAPE:c}{shapes}\ndepth{len(segments)} {ending}\n{'query' * bool(query)}\n"
    ).encode("utf-8", "replace")
