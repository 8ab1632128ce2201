"""Choosing the few links of a first page that tell most about its site."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from urllib.parse import unquote

from webclf.folding import fold_case

N_TELLING_LINKS = 3

_LONGEST_TEXT = 100
_ACCENTS = re.compile("[\u0300-\u036f]")
_SEPARATORS = re.compile(r"[\s_+.'’=&?|:!-]+")
_EXTENSION = re.compile(r"\.[a-z]{3,4}$")
# Thai, Japanese, Chinese and Korean, where a word may be written together with the next.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u1100-\u11ff\u3040-\u9fff]")


def _bare(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    lists = tomllib.loads((files("webclf.crawler") / "telling.toml").read_text("utf-8"))
    patterns = {}
    for kind, listed in lists.items():
        # Upper case is left alone, since it has a meaning in a regular expression.
        words = [re.sub("[^\0-\x7f]+", lambda m: fold_case(m[0]), w) for w in listed.split(",")]
        words = [_bare(word.strip()) for word in words]
        spaced = "|".join(word for word in words if not _UNSPACED.search(word))
        unspaced = "|".join(filter(_UNSPACED.search, words))
        patterns[kind] = re.compile(rf"(?<!\w)(?:{spaced})(?!\w)|{unspaced}", re.MULTILINE)
    return patterns


def _names(path: str, text: str) -> str:
    """Return a link's text and each part of its path, as lines of plain words."""
    parts = [text, *(_EXTENSION.sub("", unquote(part)) for part in path.split("/"))]
    return "\n".join(
        _SEPARATORS.sub(" ", _bare(fold_case(part[:_LONGEST_TEXT]))).strip() for part in parts
    )


def is_never_telling(path: str, text: str = "") -> bool:
    """Tell whether a link leads to a privacy notice, terms, a cart or a sign-in form."""
    return bool(_patterns()["never"].search(_names(path, text)))


def choose_telling(links: Mapping[str, tuple[str, str]]) -> list[str]:
    """Return an about page, one on products or services, and others up to N_TELLING_LINKS.

    `links` gives each URL's path within its scope, and its text. Among equals, the shallowest
    and then the first on the page wins.
    """
    patterns = _patterns()
    ranked: dict[str, list[str]] = {"about": [], "offer": [], "other": [], "weak": []}
    for url in sorted(links, key=lambda url: links[url][0].rstrip("/").count("/") + ("?" in url)):
        if not is_never_telling(*links[url]):
            names = _names(*links[url])
            kinds = (kind for kind in ("weak", "offer", "about") if patterns[kind].search(names))
            ranked[next(kinds, "other")].append(url)
    about, offer, other, weak = ranked.values()
    return [*about[:1], *offer, *other, *about[1:], *weak][:N_TELLING_LINKS]
