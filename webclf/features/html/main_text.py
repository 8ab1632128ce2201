"""What a page is about, in few enough words for an encoder to read."""

import numpy as np

from webclf.features.html import zones
from webclf.features.html.decoding import Syntax, syntax_of
from webclf.features.html.scanner import scan
from webclf.page import Page

MAX_CHARACTERS = 2000

_MAX_SUMMARY_BYTES = 300
# A block is prose if it has this many bytes outside links. Buttons and bylines have fewer.
_PROSE_BYTES = 60


def main_text(page: Page) -> str:
    """Return the start of a page: its title, its description, its headings and prose, the rest.

    Menus are left out, unless the page shows nothing else.
    """
    text, zone_of, _ = scan([page])
    summary = [
        text[zone_of == zone][:_MAX_SUMMARY_BYTES] for zone in (zones.TITLE, zones.DESCRIPTION)
    ]
    shown = zone_of < zones.TITLE
    content = shown & (zone_of & (zones.NAVIGATION | zones.NOSCRIPT) == 0)
    kept = content if (text[content] > ord(" ")).any() else shown
    text, zone_of = text[kept], zone_of[kept]
    if syntax_of(page) != Syntax.TEXT:
        ends = text == ord("\n")
        block = np.cumsum(ends) - ends
        unlinked = np.bincount(block, zone_of & zones.ANCHOR == 0)
        headings = np.bincount(block, (zone_of & zones.HEADING > 0) & ~ends)
        prose = ((unlinked >= _PROSE_BYTES) | (headings > 0))[block]
        text = np.concatenate([text[prose], text[~prose]])
    parts = [*summary, text[: 4 * MAX_CHARACTERS]]
    words = b" ".join(part.tobytes() for part in parts).decode(errors="ignore").split()
    return " ".join(words)[:MAX_CHARACTERS]
