"""Labels as people type them: `Shop` and `shop ` are one, and `shpo` is worth a question."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

from webclf.errors import InputError
from webclf.folding import fold

MAX_LABEL_CHARACTERS = 255

# Terminal colour codes, control characters other than spaces, and marks of no width.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff]")
_SHORTEST_CHECKED, _LONGEST_CHECKED = 4, 60


class Labels:
    """Gives each label the spelling in which it was first seen, or in which it is `known`."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._by_key: dict[str, str] = {}
        self._as_typed: dict[str, str | None] = {}
        self.counts: Counter[str] = Counter()
        self.remember(known)

    def remember(self, known: Iterable[str]) -> None:
        """Take note of labels that are in use already."""
        for label in known:
            if len(label) <= MAX_LABEL_CHARACTERS:  # A store from 0.1 may hold a longer one.
                self.tidy(label)

    def tidy(self, typed: str | None, uses: int = 1) -> str | None:
        """Return the label's one spelling, or None for a blank."""
        if not typed:
            return None
        if typed not in self._as_typed:
            if len(typed) > MAX_LABEL_CHARACTERS:
                raise InputError(
                    f"The label {typed[:30]!r}... is over the limit of "
                    f"{MAX_LABEL_CHARACTERS} characters."
                )
            plain = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", typed)).split())
            first = self._by_key.setdefault(fold(plain), plain)
            if "I" not in first + plain and first.count("ı") != plain.count("ı"):
                first = self._by_key.setdefault(plain.casefold() + "\0", plain)  # sınır, sinir
            self._as_typed[typed] = first or None
        if label := self._as_typed[typed]:
            self.counts[label] += uses
        return label

    def likely_typos(self) -> list[tuple[str, str]]:
        """Return (rare label, commoner label) pairs that are one slip of a finger apart."""
        # Two words that are one edit apart are equal once each has lost at most one letter.
        neighbours: defaultdict[str, list[str]] = defaultdict(list)
        typos = {}
        for label, count in self.counts.most_common():
            word = label.casefold()
            if not _SHORTEST_CHECKED - 1 <= len(word) <= _LONGEST_CHECKED or re.search(r"\d", word):
                continue
            for stem in sorted({word[:cut] + word[cut + 1 :] for cut in range(len(word) + 1)}):
                for other in neighbours[stem][:1]:
                    rare = count <= 2 or 5 * count <= self.counts[other]
                    if rare and len(other) >= _SHORTEST_CHECKED:
                        typos[label] = other
                neighbours[stem].append(label)
        return list(typos.items())

    def warn_of_typos(self) -> None:
        """Warn of the first ten `likely_typos`."""
        for rare, common in self.likely_typos()[:10]:
            warnings.warn(f"Is the label {rare!r} a typo for {common!r}?", stacklevel=2)
