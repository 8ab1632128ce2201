"""Which pages are script shells, whose text only a browser would show."""

from collections.abc import Iterable

from webclf.crawler.links import visible_text
from webclf.page import Page

_LARGEST_PLAIN_SHELL = 2**14
_MOST_CHARACTERS = 40


def find_shells(pages: Iterable[Page]) -> list[Page]:
    """Return the pages that `predict` would call script shells, without their bodies."""
    # Imported here, since a crawl that renders nothing should not wait for numba.
    from webclf.features.corpus import read_corpus
    from webclf.features.stand_ins.rules import KINDS, SHELL

    corpus = read_corpus(pages, n_jobs=1)
    return list(corpus.pages[corpus.traits["stand_in"] == KINDS.index(SHELL)])


def is_plain_shell(page: Page) -> bool:
    """Tell quickly whether a page is small, has a script and no data, and shows next to no text."""
    if (
        len(page.body) > _LARGEST_PLAIN_SHELL
        or b"<script" not in page.body
        or b'json"' in page.body
    ):
        return False
    return len("".join(visible_text(page).split())) <= _MOST_CHARACTERS
