"""Add up a page's points by the rules: those for its words in a compiled pass, then its signs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Bytes, Integers
from webclf.features.stand_ins import rules
from webclf.features.stand_ins.concepts import FORMS, MARKUP, TEXT, URL, Lexicon, any_of, lexicon
from webclf.features.stand_ins.sentences import WORD, read_sentences
from webclf.features.text.words import Words
from webclf.jit import loop

Floats = NDArray[np.float64]

_CUE_PARTS = 4
# A notice is brief, or speaks to its reader. Cues count half in a longer sentence, and not at all
# if it is impersonal too, unless the whole page is too short to be an article.
_BRIEF, _NOTICE = 14 * WORD, 35 * WORD
# Less than this is a caption or a slogan.
_STATEMENT = 5 * WORD
_N_KINDS = len(rules.RULES)
_DOUBTS, _EXPLANATION = 2 * _N_KINDS, 2 * _N_KINDS + 1
_UNRELATED, _RELATED, _OWN_SUBJECT = range(3)


class WordScores(NamedTuple):
    """What the words of some pages say, with a row for each page and a column for each kind."""

    points: Floats
    announced: NDArray[np.bool_]
    """Whether the page has the kind's announcement, and nothing in its opening denies it."""

    def with_signs(self, row: int, signs: set[str]) -> Floats:
        """Return one page's points for each kind, with those for its signs."""
        gains = [sum(rule.signs.get(sign, 0) for sign in signs) for rule in rules.RULES]
        doubts = sum(rules.REAL_SIGNS.get(sign, 0) for sign in signs)
        return self.points[row] + gains - _leniency(self.announced[row]) * doubts


class _Tables(NamedTuple):
    """The rules as arrays."""

    cues: Integers
    """A column for each cue: the sets of concepts that a sentence must have one of each."""
    totals: Integers
    """What each cue adds to: a kind's gains, its announcement, _DOUBTS or _EXPLANATION."""
    points: Floats
    subjects: Integers
    personal: int


@cache
def _tables() -> _Tables:
    def parts_of(cue: str) -> list[int]:
        parts = [any_of(part) for part in cue.split()]
        place = parts[0] if parts[0] in (MARKUP, URL) else TEXT
        return parts + [place] * (_CUE_PARTS - len(parts))

    totals = [rule.cues for rule in rules.RULES]
    totals += [{rule.announcement: 1} for rule in rules.RULES]
    totals += [rules.REAL_CUES, rules.EXPLANATION_CUES]
    return _Tables(
        np.array([parts_of(cue) for cues in totals for cue in cues]).T.copy(),
        np.repeat(np.arange(len(totals)), list(map(len, totals))),
        np.array([worth for cues in totals for worth in cues.values()], np.float64),
        np.array([any_of(rules.COMMON_SUBJECTS) | any_of(rule.subjects) for rule in rules.RULES]),
        any_of(rules.PERSONAL),
    )


def _leniency(announced: NDArray[np.bool_]) -> Floats:
    return np.where(announced, rules.ANNOUNCED_LOSS, 1)


def score_words(
    text: Bytes, words: Words, zone_of: Bytes, firsts: Integers, ends: Integers
) -> WordScores:
    """Score the pages whose words run from `firsts` to `ends`."""
    tables = _tables()
    sentences = np.empty((int((ends - firsts).max()) + 2, 3), np.int64)
    found = np.empty(len(tables.points))
    totals = np.zeros((len(ends), _EXPLANATION + 1))
    sizes = np.zeros((3, len(ends), _N_KINDS))
    _add_up(text, words, zone_of, firsts, ends, lexicon(), tables, sentences, found, totals, sizes)

    gains = np.minimum(totals[:, :_N_KINDS], rules.MAX_CUE_POINTS)
    losses = totals[:, _DOUBTS, None] + sizes[_RELATED] / WORD / rules.RELATED_WORDS_PER_POINT
    losses += sizes[_UNRELATED] / WORD / [rule.words_per_point for rule in rules.RULES]
    denials = totals[:, _EXPLANATION, None] + rules.OWN_SUBJECT_POINTS * sizes[_OWN_SUBJECT]
    denials[sizes[_UNRELATED] / WORD > [rule.max_words for rule in rules.RULES]] = np.inf
    announced = (totals[:, _N_KINDS:_DOUBTS] > 0) & (denials == 0)
    return WordScores(gains - _leniency(announced) * losses - denials, announced)


@loop
def _add_up(
    text: Bytes,
    words: Words,
    zone_of: Bytes,
    firsts: Integers,
    ends: Integers,
    terms: Lexicon,
    tables: _Tables,
    sentences: Integers,
    found: Floats,
    totals: Floats,
    sizes: Floats,
) -> None:
    """Add up each page's cues, and its sentences that are unrelated and related to each kind."""
    cues, subjects = tables.cues, tables.subjects
    for page in range(len(ends)):
        for cue in range(len(found)):
            found[cue] = 0
        first, end = firsts[page], ends[page]
        n_rows, heading = read_sentences(text, words, zone_of, first, end, terms, sentences)
        length = own_length = 0
        for row in range(n_rows):
            length += sentences[row, 1]
            own_length += sentences[row, 1] * (not sentences[row, 2])
        for row in range(n_rows):
            concepts, size = sentences[row, 0], sentences[row, 1]
            weight = 1.0
            if length > _NOTICE and size > _BRIEF and concepts & TEXT:
                weight = 0.5 if concepts & tables.personal else 0.0
            for kind in range(_N_KINDS):
                related = concepts & subjects[kind] != 0 and concepts & TEXT != 0
                sizes[_RELATED, page, kind] += size * weight * related
                sizes[_UNRELATED, page, kind] += size * (1 - weight * related)
                if row == heading + 1 and size >= _STATEMENT and not related:
                    sizes[_OWN_SUBJECT, page, kind] = sentences[heading, 0] & subjects[kind] == 0
            if sentences[row, 2] and own_length >= _STATEMENT:
                weight /= 2  # Most real pages have a cookie banner, or a notice about scripts.
            for cue in range(len(found) if concepts & ~FORMS else 0):
                holds = True
                for part in range(_CUE_PARTS):
                    holds &= concepts & cues[part, cue] != 0
                share = 1.0 if tables.totals[cue] == _DOUBTS else weight
                found[cue] = max(found[cue], share * holds)
        for cue in range(len(found)):
            totals[page, tables.totals[cue]] += tables.points[cue] * found[cue]
