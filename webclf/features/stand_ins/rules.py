"""Whether a short page is a stand-in, and of which kind.

Each kind earns points from the page's markup, which reads the same in any language, and from
phrases. The more prose a page has, the more points it needs, so an article on the subject is real.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from webclf.features.compiled import Bytes, Integers
from webclf.features.html import zones
from webclf.features.stand_ins.phrases import lexicon
from webclf.features.text.words import NEW_LINE, SYMBOL, Words
from webclf.page import Page


class Rule(NamedTuple):
    reason: str
    words_per_point: int
    """Each this many words of prose call for one more point."""
    markup: tuple[tuple[bytes, int], ...] = ()
    """Patterns in the page's source, in lower case, with their points."""


_CHALLENGES = (
    rb"cf[-_]chl|challenge-(?:form|running|stage)|anubis_challenge|_incapsula_|px-captcha"
    rb"|captcha-delivery|ddos-guard|awswaf|sgcaptcha|sucuri_cloudproxy"
)
_PARKING = (
    rb"sedoparking|parkingcrew|parklogic|bodis\.com|/caf\.js|parking-lander|window\.park\b"
    rb"|afternic\.com|hugedomains\.com|dan\.com/buy|sedo\.com/search|data-adblockkey"
)
RULES = {
    "parked": Rule(
        "parked or for-sale domain", 16, ((_PARKING, 6), (rb"[\"'/_-](?:parking|parked)\b", 1))
    ),
    "bot": Rule(
        "bot check",
        12,
        ((_CHALLENGES, 6), (rb"captcha|turnstile|challenge", 3), (rb"<textarea", -4)),
    ),
    "error": Rule(
        "error page", 9, ((rb"(?:class|id)=[\"']?[^\"'>]{0,200}(?:error|not-?found|404)", 2),)
    ),
    "default": Rule("default server page", 14),
    "consent": Rule(
        "consent wall", 12, ((rb"action=[\"']?[^\"'>]{0,200}(?:consent|cookie|privacy)", 3),)
    ),
    "sign_in": Rule(
        "sign-in wall",
        10,
        (
            (rb"type=[\"']?password", 5),
            (rb"action=[\"']?[^\"'>]{0,200}(?:log-?in|sign-?in|auth|sso|saml)", 2),
        ),
    ),
    "shell": Rule(
        "script shell",
        4,
        (
            (rb"<script", 1),
            (rb"id=[\"']?(?:root|app|__next|__nuxt|___gatsby|q-app)[\"'\s>]|<app-root", 2),
            (rb"(?:class|id)=[\"']?[^\"'>]{0,200}(?:spinner|loader|loading|skeleton|splash)", 2),
        ),
    ),
}
COPY = "copy of a page on unrelated sites"
NOT_FOUND = RULES["error"].reason
KINDS = ("", *(rule.reason for rule in RULES.values()), COPY)
MAX_WORDS = 450

_LEAST_POINTS = 4
_STATEMENT, _PROMINENT, _MAX_HINTS = 3, 2, 5
_STATUS = re.compile(r"(?:^|\b(?:error|http|code)\W{0,3})(?:40[0134]|410|429|50[0-4]|52\d)(?!\w)")
_QUOTES = tuple(mark.encode() for mark in "\"'“„‘«「『`") + ("« ".encode(), "«\xa0".encode())
_ARTICLE = re.compile(rb"<time\b|<blockquote|og:type.{1,20}article|(?:article|posting)\"")
# The words between a subject and a sale, as in "this domain name is now for sale".
_NEARBY = 10
_SOURCE_BYTES = 2**17


@dataclass
class ShortPage:
    """One page of a batch, with its words numbered from 0."""

    page: Page
    text: Bytes
    words: Words
    span: slice
    zones: Bytes
    phrases: Integers
    """A row (first word, words, phrase) for each phrase found."""

    @cached_property
    def lines(self) -> Integers:
        """The number of each word's line."""
        starts = self.words.flags[self.span] & NEW_LINE > 0
        return np.cumsum(starts | (np.diff(self.zones >= zones.TITLE, prepend=False)))

    def count(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(chosen & (self.words.flags[self.span] & SYMBOL == 0)))

    def text_of(self, chosen: np.ndarray) -> list[str]:
        """Return the lines that hold the chosen words, in lower case."""
        starts, ends = self.words.starts[self.span][chosen], self.words.ends[self.span][chosen]
        firsts = np.flatnonzero(np.diff(self.lines[chosen], prepend=-1))
        spans = zip(starts[firsts], ends[np.roll(firsts, -1) - 1], strict=True)
        return [self.text[a:b].tobytes().decode(errors="ignore").lower() for a, b in spans]

    def is_quoted(self, word: int) -> bool:
        start = self.words.starts[self.span][word]
        return self.text[max(start - 4, 0) : start].tobytes().endswith(_QUOTES)


def kind_of(page: ShortPage) -> int:
    """Return the position in KINDS of the kind that a page is, which is 0 if it is real."""
    n_prose = page.count(page.zones <= zones.HEADING)
    source = page.page.body[-_SOURCE_BYTES:].lower()
    statements, hints, explains = _weigh_phrases(page, n_prose)
    _weigh_headlines(page, statements)
    cost = 1 + explains + 0.5 * bool(_ARTICLE.search(source))

    best, best_surplus = 0, 0.0
    for number, (name, rule) in enumerate(RULES.items(), 1):
        needed = _LEAST_POINTS + cost * n_prose / rule.words_per_point
        points = sum(statements[name].values())
        if points + min(len(hints[name]), _MAX_HINTS) + 9 < needed:
            continue  # No markup could make up the rest.
        points += sum(worth for pattern, worth in rule.markup if re.search(pattern, source))
        if points >= _STATEMENT:
            points += min(len(hints[name]), _MAX_HINTS)
        if points >= needed and (not best or points - needed > best_surplus):
            best, best_surplus = number, points - needed
    if not best and not page.count(page.zones < zones.NOSCRIPT) and b"<script" in source:
        return KINDS.index(RULES["shell"].reason)
    return best


def _weigh_phrases(
    page: ShortPage, n_prose: int
) -> tuple[dict[str, dict[object, int]], dict[str, set[int]], bool]:
    """Return each kind's statements with their points, its hints, and whether the page explains."""
    statements: dict[str, dict[object, int]] = defaultdict(dict)
    hints: dict[str, set[int]] = defaultdict(set)
    explains, subject, covered = False, -_NEARBY - 1, 0
    line_sizes = np.bincount(page.lines)
    for word, length, phrase in page.phrases.tolist():
        zone = int(page.zones[word])
        headline = zone == zones.TITLE or zone & ~zones.NOSCRIPT == zones.HEADING
        # Most sites have a cookie notice and a sign-in box, and many a notice about scripts.
        aside = zone != zones.TITLE and zone & (zones.NAVIGATION | zones.NOSCRIPT) and n_prose > 10
        alone = line_sizes[page.lines[word]] <= 2 * length + 4
        for kind, role in () if aside else lexicon().roles[phrase]:
            if kind == "explanation":
                explains |= headline
            elif role == "hints":
                hints[kind].add(phrase)
            elif role == "subjects":
                subject = word
            elif role == "sales" and word - subject > _NEARBY:
                continue
            elif word >= covered and not page.is_quoted(word):
                points = _STATEMENT + _PROMINENT * (headline and alone)
                statements[kind][phrase] = max(points, statements[kind].get(phrase, 0))
                covered = word + length
    return statements, hints, explains


def _weigh_headlines(page: ShortPage, statements: dict[str, dict[object, int]]) -> None:
    """Add what a title or heading says in any language: an HTTP status, or the host's own name."""
    host = page.page.url.lower().partition("://")[2].partition("/")[0].removeprefix("www.")
    roles = lexicon().roles
    sale_lines = {
        page.lines[word] for word, _, phrase in page.phrases if ("parked", "sales") in roles[phrase]
    }
    for line in page.text_of((page.zones == zones.TITLE) | (page.zones == zones.HEADING)):
        if len(line) < 60 and _STATUS.search(line):
            statements["error"]["status"] = _STATEMENT
        if line.removeprefix("www.") == host:
            statements["parked"]["host"] = statements["default"]["host"] = 1
    for line in page.text_of(np.isin(page.lines, list(sale_lines))):
        if "." in host and re.search(rf"{re.escape(host)}\s?[^|:–—-]{{2,40}}$", line):
            statements["parked"]["host for sale"] = _STATEMENT + _PROMINENT
