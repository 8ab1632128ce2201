import pytest

from webclf.page import Page
from webclf.sites import site_of


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("https://news.bbc.co.uk/a?b=//c.org", "bbc.co.uk"),
        ("HTTP://user:secret@WWW.Python.ORG.:8080", "python.org"),
        ("https://ann.github.io/", "ann.github.io"),
        ("https://www.bücher.de/", "xn--bcher-kva.de"),
        ("https://xn--bcher-kva.de/", "xn--bcher-kva.de"),
        ("http://127.0.0.1:8000/a", "127.0.0.1"),
        ("http://[::1]/", "::1"),
        ("http://www.intranet/", "intranet"),
        ("http://[broken/", None),
        ("file:///pages/a.html", None),
        ("", None),
    ],
)
def test_site_of_a_url(url, site):
    assert site_of(Page(b"", url)) == site


def test_a_group_wins():
    assert site_of(Page(b"", "https://python.org/", group="docs")) == "docs"
