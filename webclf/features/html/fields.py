"""A page as a reader sees it."""

from typing import NamedTuple

from webclf.features.html import zones
from webclf.features.html.decoding import as_page
from webclf.features.html.scanner import scan
from webclf.page import Page


class Fields(NamedTuple):
    title: str
    text: str
    """All the visible text, navigation included, with a line for each block."""


def read_fields(page: Page | str | bytes) -> Fields:
    """Return a page's title and visible text."""
    text, zone_of, _ = scan([as_page(page)])
    title, visible = text[zone_of == zones.TITLE], text[zone_of < zones.TITLE]
    return Fields(title.tobytes().decode().strip(), visible.tobytes().decode().strip())
