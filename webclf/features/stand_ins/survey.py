"""Measure every page of a batch, and decide which of the short ones are stand-ins.

Each step is slower than the one before, and sees fewer pages: counting words, reading how a page
opens, scoring all its words, and searching its source for signs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import HASH_START, Bytes, Integers, hash_name, mix, unsigned
from webclf.features.html import zones
from webclf.features.html.scanner import Scanned
from webclf.features.stand_ins.concepts import Lexicon, any_of, concepts_at, lexicon
from webclf.features.stand_ins.rules import OPENING_CONCEPTS, POINTS_NEEDED
from webclf.features.stand_ins.scoring import score_words
from webclf.features.stand_ins.sentences import joint_at, starts_address
from webclf.features.stand_ins.signs import find_signs
from webclf.features.text.words import SYMBOL, Words
from webclf.jit import inline, loop
from webclf.page import Page

# A page with more words of prose is real.
_MAX_WORDS = 600
# A page opens with its title, and this many words of its prose and of its headings.
_OPENING_WORDS, _OPENING_HEADING_WORDS = 20, 12
# Copies of a longer page are more likely a syndicated text than a stand-in.
_MAX_COPY_WORDS = 150
# The most that signs are expected to add, on a page with a script, field or frame, and without.
_SIGN_POINTS, _STATIC_SIGN_POINTS = 11, 3.5
_SCRIPT, _INPUT, _IFRAME = map(hash_name, ["script", "input", "iframe"])
_N_FACTS = 6
_SHOWN, _HAS_TEXT, _ACTIVE, _WORTH_SCORING, _SIGNATURE, _HAS_ADDRESS = range(_N_FACTS)


class Survey(NamedTuple):
    """An entry for each page."""

    n_words: NDArray[np.int32]
    """Its visible words, with those of its title and description."""
    stand_ins: Bytes
    """Its kind's position in KINDS, which is 0 for a real page."""
    suspicion: NDArray[np.float32]
    """For a real page that came near to being a stand-in, its points. 0 for other pages."""
    signatures: Integers
    """Equal for short pages that differ only in numbers and addresses. 0 for other pages."""
    has_address: NDArray[np.bool_]
    """Whether a short page's text holds something like a domain name."""


def survey(pages: Sequence[Page], scanned: Scanned, words: Words) -> Survey:
    """Return the size, kind and signature of each page of a batch."""
    zone_of = np.empty(len(words.starts), np.uint8)
    bounds = words.starts.searchsorted(np.concatenate([[0], scanned.ends]))
    facts = np.zeros((_N_FACTS, len(pages)), np.int64)
    _measure(scanned, words, bounds, lexicon(), any_of(OPENING_CONCEPTS), zone_of, facts)
    # Text that comes with no address was never served in the place of a site.
    served = np.array([bool(page.url) or page.media_type != "text/plain" for page in pages])

    kinds, suspicion = np.zeros(len(pages), np.uint8), np.zeros(len(pages), np.float32)
    chosen = np.flatnonzero(facts[_WORTH_SCORING] * served)
    if len(chosen):
        scores = score_words(scanned.text, words, zone_of, bounds[chosen], bounds[chosen + 1])
        reach = np.where(facts[_ACTIVE, chosen], _SIGN_POINTS, _STATIC_SIGN_POINTS)
        suspects = scores.points.max(axis=1) + reach >= POINTS_NEEDED
        suspects |= scores.announced.any(axis=1)  # The page that a server comes with may be long.
        for row in np.flatnonzero(suspects).tolist():
            page = chosen[row]
            points = scores.with_signs(row, find_signs(pages[page], facts[_HAS_TEXT, page]))
            if points.max() >= POINTS_NEEDED:
                kinds[page] = points.argmax() + 1
            else:
                suspicion[page] = max(points.max(), 0)
    signatures = facts[_SIGNATURE] * served
    n_words = facts[_SHOWN].astype(np.int32)
    return Survey(n_words, kinds, suspicion, signatures, facts[_HAS_ADDRESS] > 0)


@inline
def _opens_with(
    concepts: int, words: Words, zone_of: Bytes, first: int, end: int, terms: Lexicon
) -> bool:
    """Return whether a page's title, or the start of its prose or headings, has some concept."""
    prose = headings = 0
    for word in range(first, end):
        zone = zone_of[unsigned(word)]
        prose += zone == 0
        headings += zone & ~zones.ANCHOR == zones.HEADING
        if (
            zone == zones.TITLE
            or (prose <= _OPENING_WORDS and zone == 0)
            or (headings <= _OPENING_HEADING_WORDS and zone & ~zones.ANCHOR == zones.HEADING)
        ) and concepts_at(words, word, end, terms) & concepts:
            return True
    return False


@inline
def _sign(text: Bytes, words: Words, zone_of: Bytes, first: int, end: int) -> tuple[int, bool]:
    """Return a hash of the visible words but numbers and addresses, and if there is an address."""
    code, kept, dropped, has_address = HASH_START, 0, 0, False
    for word in range(first, end):
        if zone_of[unsigned(word)] >= zones.TITLE:
            continue
        start, stop = words.starts[unsigned(word)], words.ends[unsigned(word)]
        varies = (joint_at(text, start - 1) | joint_at(text, stop)) != 0
        for at in range(start, stop):
            varies |= unsigned(text[unsigned(at)] - ord("0")) < 10
        if varies:
            has_address |= starts_address(text, stop)
            dropped += 1
        else:
            code = mix(code, words.hashes[unsigned(word)])
            kept += 1
    return code * (kept >= max(dropped, 3)), has_address


@loop
def _measure(
    scanned: Scanned,
    words: Words,
    bounds: Integers,
    terms: Lexicon,
    opening: int,
    zone_of: Bytes,
    facts: Integers,
) -> None:
    """Write each word's zone, and each page's facts."""
    for page in range(len(bounds) - 1):
        first, end = bounds[page], bounds[page + 1]
        for word in range(unsigned(first), unsigned(end)):
            zone_of[word] = scanned.zones[unsigned(words.starts[word])]
        shown = prose = visible = links = 0
        for word in range(unsigned(first), unsigned(end)):
            counts = words.flags[word] & SYMBOL == 0
            shown += counts & (zone_of[word] <= zones.DESCRIPTION)
            visible += counts & (zone_of[word] < zones.NOSCRIPT)
            prose += counts & (zone_of[word] <= zones.HEADING)
            links += zone_of[word] == zones.ANCHOR
        facts[_SHOWN, page], facts[_HAS_TEXT, page] = shown, visible > 0

        if prose <= _MAX_COPY_WORDS:
            signature, has_address = _sign(scanned.text, words, zone_of, first, end)
            facts[_SIGNATURE, page], facts[_HAS_ADDRESS, page] = signature, has_address
        if prose + links // 4 <= _OPENING_WORDS or (
            prose <= _MAX_WORDS and _opens_with(opening, words, zone_of, first, end, terms)
        ):
            facts[_WORTH_SCORING, page] = True
            for word in range(first, end):
                code = words.hashes[word]
                if zone_of[word] == zones.TAGS and code in (_SCRIPT, _INPUT, _IFRAME):
                    facts[_ACTIVE, page] = True
