"""The page record that every stage passes on."""

from dataclasses import dataclass, field

PLAIN_TEXT = "text/plain; charset=utf-8"
UTF8_HTML = "text/html; charset=utf-8"

MAX_PAGE_BYTES = 10 * 2**20


@dataclass(frozen=True, slots=True)
class Page:
    """A page's raw bytes and what is known about it."""

    body: bytes
    url: str = ""
    label: str | None = None
    group: str | None = None
    content_type: str = ""
    """The Content-Type header. Anything but text/plain is read as HTML."""
    origin: str = ""
    """Where it was read from, such as a path, for pages that may have no URL."""
    id: int | None = field(default=None, compare=False)
    """Its id in the store that it was read from."""

    @property
    def name(self) -> str:
        """What to call the page in messages and output."""
        return self.url or self.origin
