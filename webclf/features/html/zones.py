"""Where on a page a word stands. The scanner gives each byte that it keeps one of these zones."""

# Text that a reader sees has a zone below TITLE, made of these bits.
HEADING = 1
ANCHOR = 2
NAVIGATION = 4
NOSCRIPT = 8

TITLE = 16
DESCRIPTION = 17
ALT = 18
METADATA = 19
URL = 20
CLASSES = 21
LINKS = 22

# From here on, only white space ends a word.
LITERAL = 23
TAGS = 23
URL_PLACES = 24
URL_SHAPE = 25
TITLE_SHAPE = 26
LINK_KINDS = 27
SIZES = 28

IGNORED = 63


def visible(having: int = 0, without: int = 0) -> tuple[int, ...]:
    """Return the zones of visible text that have some bits and lack others."""
    return tuple(z for z in range(TITLE) if z & having == having and not z & without)


def as_bits(chosen: tuple[int, ...]) -> int:
    return sum(1 << zone for zone in chosen)
