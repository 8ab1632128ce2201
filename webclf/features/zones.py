"""Where on a page a word stands. The scanner gives each byte that it keeps one of these zones."""

# Text that a reader sees has a zone below TITLE, made of these bits.
HEADING = 1
ANCHOR = 2
NAVIGATION = 4
NOSCRIPT = 8

TITLE = 16
DESCRIPTION = 17
TYPES = 18
ALT = 19
URL_PATH = 20
URL_LEAF = 21
URL_SHAPE = 22
URL_HOST = 23
META = 24
ATTRS = 25
TAGS = 32
CLASSES = 33
LINKS = 34
IGNORED = 63
