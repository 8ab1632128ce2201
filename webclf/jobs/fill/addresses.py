"""Telling a web address from the other things that people type in a column of them."""

import re

from webclf.errors import InputError
from webclf.urls import MAX_URL_LENGTH, absolute, complete_url

# Stricter than a seed: a number, a date or a name with a dot in it is more likely here.
_ADDRESS = re.compile(
    r"https?://\S+|(?:(?:[\w-]++\.)+(?:[^\W\d_]{2,}|xn--[\w-]+)|localhost|\d+(?:\.\d+){3})"
    r"(?::\d+)?(?:[/?#]\S*)?",
    re.IGNORECASE,
)
_WORD_END = re.compile(r"\s|[,;|](?=https?://|www\.)", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_EMAIL = re.compile(r"(mailto:)?[^\s@/]+@[^\s@/]+", re.IGNORECASE)


def address_in(cell: str) -> str:
    """Return the address that a cell begins with, as typed, or "". More text may follow."""
    if not ("." in cell or ":" in cell):
        return ""
    word = _WORD_END.split(_INVISIBLE.sub("", cell[: 2 * MAX_URL_LENGTH]).strip(), maxsplit=1)[0]
    if "/" not in word:
        word = re.split("[,;|]", word)[0]
    word = word.strip("<>\"'").rstrip(".,;")
    if not _ADDRESS.fullmatch(word):
        return ""
    try:
        return word if absolute(complete_url(word)) else ""
    except InputError:
        return ""


def why_no_address(cell: str) -> str:
    if not cell:
        return "no address"
    return "an email, not a web address" if _EMAIL.fullmatch(cell[:300]) else "not a web address"
