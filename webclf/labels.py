"""Labels as people type them: `Shop` and `shop ` are one, and `shpo` is worth a question."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, overload

from webclf.errors import InputError
from webclf.folding import fold
from webclf.label_cells import as_cell, find_joined, is_list, is_plain, split_cell
from webclf.page import Label, as_label
from webclf.wording import counted

__all__ = [
    "MAX_LABEL_CHARACTERS",
    "Labels",
    "as_cell",
    "combined",
    "count_members",
    "members",
    "split_cell",
]

MAX_LABEL_CHARACTERS = 255

# Terminal colour codes, control characters other than spaces, and marks of no width.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff]")
_FULL_STOP = re.compile(r"(?<=\w)[.。]$")
_SHORTEST_CHECKED, _LONGEST_CHECKED = 4, 60


def members(label: Any) -> tuple[Any, ...]:
    """Return a page's labels as a tuple, whether it has none, one or several."""
    if isinstance(label, tuple):
        return label
    return () if label is None or label == "" else (label,)


def count_members(sizes: Iterable[tuple[Any, int]]) -> Counter[Any]:
    """Add up (label, number of pages), with a page counted for each of its labels."""
    counts: Counter[Any] = Counter()
    for label, size in sizes:
        for name in members(label):
            counts[name] += size
    return counts


def combined(*labels: Label | None) -> Label | None:
    """Return all the labels that several rows give to one page."""
    return as_label([name for label in labels for name in members(label)])


def _plain(typed: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", typed)).split())


def _folded(plain: str) -> str:
    return _FULL_STOP.sub("", fold(plain))


def _key(typed: str) -> str:
    """Return what all spellings of a label share. A text too long to be one stands for itself."""
    return _folded(_plain(typed)) if len(typed) <= MAX_LABEL_CHARACTERS else typed


class Labels:
    """Reads cells of labels, and spells each label as it was first seen, or as it is `known`.

    `multi_label` says whether a cell may hold several. If it is None, that is so only where the
    known pages have several, and else `check` refuses the cells that look as if they do.
    """

    def __init__(self, known: Iterable[Label] = (), multi_label: bool | None = None) -> None:
        self.multi_label = multi_label
        self.counts: Counter[str] = Counter()
        self._by_key: dict[str, str] = {}
        self._as_typed: dict[str, str | None] = {}
        texts = set()
        for label in known:
            if isinstance(label, str):
                texts.add(label)
            elif isinstance(label, tuple) and multi_label is None:
                self.multi_label = True
            for name in members(label):
                if len(name) <= MAX_LABEL_CHARACTERS:  # A store from 0.1 may hold a longer one.
                    self._spell(name)
        # A known label such as `R;D` is never split, unless it looks like several itself.
        joined = find_joined(self.counts, self._has)
        self._whole = {_key(name) for name in self.counts.keys() - joined if ";" in name}
        self.joined = [name for name in joined if name in texts and is_list(name)]
        """The known labels that `multi_label` would split."""

    def check(self, typed: Iterable[tuple[Label | None, str]]) -> None:
        """Refuse cells that look like several labels and would be read as one.

        `typed` has each cell or list, and where it was typed.
        """
        if self.multi_label is False:
            return
        cells: dict[Label, str] = {}
        for cell, where in typed:
            cells.setdefault(cell or "", where)
        lists = {cell: self.split(cell) for cell in cells if self._is_list(cell)}
        listed = {_key(name) for label in lists.values() for name in members(label)}
        single = {cell: _key(cell) for cell in cells if isinstance(cell, str) and cell not in lists}
        names = listed.union(single.values())
        joined = find_joined(
            (cell for cell, key in single.items() if key not in listed and key not in self._by_key),
            lambda part: _key(part) in names or self._has(part),
            expected=bool(self.multi_label and not lists),
        )
        if not joined:
            return
        others = f" (and {counted(len(joined) - 1, 'other cell')})" if joined[1:] else ""
        if self.multi_label:
            way_out = "Part them by ';'. If it is one label, end the cell with ';'."
        else:
            way_out = (
                "To give a page several labels, part them by ';' and add --multi-label. "
                "To keep each cell as one label, add --no-multi-label."
            )
        raise InputError(
            f"{cells[joined[0]]}: {joined[0][:200]!r} looks like several labels{others}. {way_out}"
        )

    def needs_check(self, typed: Label | None) -> bool:
        """Tell whether `check` could refuse this cell, depending on the others."""
        if self.multi_label is False or not isinstance(typed, str):
            return False
        return not is_plain(typed) and not self._is_list(typed)

    def _is_list(self, typed: Label) -> bool:
        return isinstance(typed, tuple) or bool(self.multi_label and is_list(typed))

    def split(self, typed: Label | None) -> Label | None:
        """Return a cell's labels as typed, if cells may hold several. Else return it as it is."""
        if not (self.multi_label and isinstance(typed, str)):
            return typed
        is_whole = self._whole and _key(typed) in self._whole
        return (typed,) if is_whole else split_cell(typed)

    def cell(self, label: Label | None) -> str:
        """Return `as_cell(label)`, ended by `;` if `check` might take one label for several."""
        cell = as_cell(label)
        if isinstance(label, tuple) and self.needs_check(cell):
            return cell + ";" * len(find_joined([cell], self._has))
        return cell

    def _has(self, typed: str) -> bool:
        return _key(typed) in self._by_key

    def read(self, typed: Label | None, uses: int = 1) -> Label | None:
        """Return the tidy label or labels in a cell, or in a list."""
        return self.tidy(self.split(typed), uses)

    @overload
    def tidy(self, typed: str | None, uses: int = 1) -> str | None: ...

    @overload
    def tidy(self, typed: tuple[str, ...], uses: int = 1) -> tuple[str, ...] | None: ...

    def tidy(self, typed: Label | None, uses: int = 1) -> Label | None:
        """Return a page's label or labels, each in its one spelling, or None for a blank."""
        if isinstance(typed, tuple):
            return as_label([self._spell(name, uses) for name in typed])
        return self._spell(typed, uses)

    def _spell(self, typed: str | None, uses: int = 1) -> str | None:
        if not typed:
            return None
        if typed not in self._as_typed:
            if len(typed) > MAX_LABEL_CHARACTERS:
                raise InputError(
                    f"The label {typed[:30]!r}... is over the limit of "
                    f"{MAX_LABEL_CHARACTERS} characters."
                )
            plain = _plain(typed)
            first = self._by_key.setdefault(_folded(plain), plain)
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
