"""Add up a page's points by the rules: those for its words in a compiled pass, then its signs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Bytes, Integers
from webclf.features.stand_ins import rules
from webclf.features.stand_ins.concepts import ADDRESS, MARKUP, TEXT, URL, Lexicon, any_of, lexicon
from webclf.features.stand_ins.sentences import WORD, read_sentences
from webclf.features.text.words import Words
from webclf.jit import loop

Floats = NDArray[np.float64]

_CUE_PARTS = 4


class WordScores(NamedTuple):
    """What the words of some pages say, with a row for each page and a column for each kind."""

    gains: Floats
    lengths: Floats
    """The points lost for the amount of text."""
    announced: NDArray[np.bool_]
    doubts: Floats
    """The points lost for what speaks for a real page. It has one column."""

    def total(self, rows: slice | int = slice(None), sign_doubts: float = 0) -> Floats:
        """Return the points of some pages for each kind, before those for its own signs."""
        doubts = self.doubts[rows] + sign_doubts
        lenient = self.announced[rows] & (doubts <= rules.MAX_DOUBT)
        factor = np.where(lenient, rules.ANNOUNCED_LENGTH_FACTOR, 1)
        return self.gains[rows] - factor * self.lengths[rows] - doubts

    def with_signs(self, row: int, signs: set[str]) -> Floats:
        """Return one page's points for each kind."""
        doubts = sum(rules.REAL_SIGNS.get(sign, 0) for sign in signs)
        gains = [sum(rule.signs.get(sign, 0) for sign in signs) for rule in rules.RULES]
        return self.total(row, doubts) + gains


class _Tables(NamedTuple):
    """The rules as arrays."""

    cues: Integers
    """A column for each cue: the sets of concepts that a sentence must have one of each."""
    columns: Integers
    """Where each cue adds its points: to a kind's gains, to its announcement, or to the doubts."""
    points: Floats
    subjects: Integers


@cache
def _tables() -> _Tables:
    def parts_of(cue: str) -> list[int]:
        parts = [any_of(part) for part in cue.split()]
        place = parts[0] if parts[0] in (MARKUP, URL) else TEXT
        return parts + [place] * (_CUE_PARTS - len(parts))

    columns = [rule.cues for rule in rules.RULES]
    columns += [{rule.announcement: 1} for rule in rules.RULES]
    columns.append(rules.REAL_CUES)
    return _Tables(
        np.array([parts_of(cue) for cues in columns for cue in cues]).T.copy(),
        np.repeat(np.arange(len(columns)), list(map(len, columns))),
        np.array([worth for cues in columns for worth in cues.values()], np.float64),
        np.array([any_of(rules.COMMON_SUBJECTS) | any_of(rule.subjects) for rule in rules.RULES]),
    )


def score_words(text: Bytes, words: Words, zone_of: Bytes, firsts: Integers, ends: Integers) -> WordScores:
    """Score the pages whose words run from `firsts` to `ends`."""
    n_kinds, tables = len(rules.RULES), _tables()
    sentences = np.empty((int((ends - firsts).max()) + 2, 2), np.int64)
    found = np.empty(len(tables.points), np.bool_)
    points = np.zeros((len(ends), 2 * n_kinds + 1))
    sizes = np.zeros((2, len(ends), n_kinds), np.int64)
    terms = lexicon()
    _add_points(text, words, zone_of, firsts, ends, terms, tables, sentences, found, points, sizes)
    unrelated, related = sizes / WORD
    rates = [rule.words_per_point for rule in rules.RULES]
    return WordScores(
        gains=np.minimum(points[:, :n_kinds], rules.MAX_CUE_POINTS),
        lengths=unrelated / rates + related / rules.RELATED_WORDS_PER_POINT,
        announced=points[:, n_kinds:-1] > 0,
        doubts=points[:, -1:],
    )


@loop
def _add_points(
    text: Bytes,
    words: Words,
    zone_of: Bytes,
    firsts: Integers,
    ends: Integers,
    terms: Lexicon,
    tables: _Tables,
    sentences: Integers,
    found: NDArray[np.bool_],
    points: Floats,
    sizes: Integers,
) -> None:
    """Add up each page's cues, and its sentences that are unrelated and related to each kind."""
    cues, columns, worths, subjects = tables
    for page in range(len(ends)):
        for cue in range(len(found)):
            found[cue] = False
        first, end = firsts[page], ends[page]
        for row in range(read_sentences(text, words, zone_of, first, end, terms, sentences)):
            concepts = sentences[row, 0]
            for kind in range(len(subjects)):
                sizes[int(concepts & subjects[kind] != 0 and concepts & TEXT != 0), page, kind] += sentences[row, 1]
            for cue in range(len(found) if concepts >= ADDRESS else 0):
                holds = True
                for part in range(_CUE_PARTS):
                    holds &= concepts & cues[part, cue] != 0
                found[cue] |= holds
        for cue in range(len(found)):
            points[page, columns[cue]] += worths[cue] * found[cue]
