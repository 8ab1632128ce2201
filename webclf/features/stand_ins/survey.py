"""A first, compiled look at every page of a batch. Only short ones with some sign get a second."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import HASH_START, Bytes, Integers, hash_name, mix, unsigned
from webclf.features.html import zones
from webclf.features.html.scanner import Scanned
from webclf.features.stand_ins.phrases import find_phrases, lexicon
from webclf.features.stand_ins.rules import MAX_WORDS, ShortPage, kind_of
from webclf.features.text.words import SYMBOL, Words
from webclf.jit import loop, step
from webclf.page import Page

# Below this many words of prose, markup alone can make a page a stand-in.
_FEW_WORDS = 80
# Copies of a longer page are more likely a syndicated text than a stand-in.
_MAX_COPY_WORDS = 150
_SCRIPT, _INPUT, _IFRAME = map(hash_name, ["script", "input", "iframe"])
_SHOWN, _PROSE, _ACTIVE, _SIGNATURE, _ADDRESSES = range(5)


class Survey(NamedTuple):
    """An entry for each page."""

    n_words: NDArray[np.int32]
    """Its visible words, with those of its title and description."""
    stand_ins: Bytes
    """Its kind's position in KINDS, which is 0 for a real page."""
    signatures: Integers
    """Equal for short pages that differ only in numbers and addresses. 0 for other pages."""
    has_address: NDArray[np.bool_]
    """Whether a short page's text holds something like a domain name."""


def survey(pages: Sequence[Page], scanned: Scanned, words: Words) -> Survey:
    word_zones = scanned.zones[words.starts]
    ends = np.searchsorted(words.starts, scanned.ends)
    facts = np.zeros((len(pages), 5), np.int64)
    _measure(
        scanned.text, words.starts, words.ends, words.hashes, words.flags, word_zones, ends, facts
    )
    # Text that comes with no address was never served in the place of a site.
    served = np.array([bool(page.url) or page.media_type != "text/plain" for page in pages])
    short = served & (facts[:, _PROSE] <= MAX_WORDS)
    starts = np.concatenate([[0], ends[:-1]])
    found = find_phrases(words, word_zones, np.column_stack([np.where(short, starts, ends), ends]))

    suspect = short & (facts[:, _PROSE] < _FEW_WORDS) & (facts[:, _ACTIVE] > 0)
    suspect |= short & (facts[:, _PROSE] < 10)
    suspect[found[lexicon().triggers[found[:, 3]] > 0, 0]] = True
    kinds = np.zeros(len(pages), np.uint8)
    for row in np.flatnonzero(suspect).tolist():
        first, last = found[:, 0].searchsorted([row, row + 1])
        span = slice(starts[row], ends[row])
        phrases = found[first:last, 1:] - [starts[row], 0, 0]
        page = ShortPage(pages[row], scanned.text, words, span, word_zones[span], phrases)
        kinds[row] = kind_of(page)
    signatures = facts[:, _SIGNATURE] * served
    return Survey(facts[:, _SHOWN].astype(np.int32), kinds, signatures, facts[:, _ADDRESSES] > 0)


@step
def _joins(text: Bytes, at: int) -> int:
    """Return the character at `at` if it joins two parts of an address or a code, or else 0."""
    if 0 < at < len(text) - 1 and text[at - 1] > 32 and text[at + 1] > 32:
        byte = text[at]
        if byte == ord(".") or byte == ord("-") or byte == ord("/") or byte == ord("_"):
            return byte
    return 0


@loop
def _measure(
    text: Bytes,
    starts: Integers,
    ends: Integers,
    hashes: Integers,
    flags: Bytes,
    word_zones: Bytes,
    page_ends: Integers,
    facts: Integers,
) -> None:
    """Count each page's words, note scripts and forms, and sign the page if it is short."""
    first = 0
    for page in range(len(page_ends)):
        shown = prose = active = 0
        for word in range(first, page_ends[page]):
            zone = word_zones[unsigned(word)]
            counts = flags[unsigned(word)] & SYMBOL == 0
            shown += counts & (zone <= zones.DESCRIPTION)
            prose += counts & (zone <= zones.HEADING)
            code = hashes[unsigned(word)]
            active += (zone == zones.TAGS) & (
                (code == _SCRIPT) | (code == _INPUT) | (code == _IFRAME)
            )
        facts[page, _SHOWN], facts[page, _PROSE], facts[page, _ACTIVE] = shown, prose, active

        code, kept, dropped = HASH_START, 0, 0
        for word in range(first, page_ends[page] if prose <= _MAX_COPY_WORDS else first):
            if word_zones[word] >= zones.TITLE:
                continue
            joint = _joins(text, starts[word] - 1) | _joins(text, ends[word]) << 8
            varies = joint != 0
            for at in range(starts[word], ends[word]):
                varies |= 48 <= text[at] <= 57
            facts[page, _ADDRESSES] += joint >> 8 == ord(".") and text[ends[word] + 1] >= 97
            kept, dropped = kept + (not varies), dropped + varies
            if not varies:
                code = mix(code, hashes[word])
        facts[page, _SIGNATURE] = code * (kept >= max(dropped, 3))
        first = page_ends[page]
