import pytest

from webclf.page import Page
from webclf.sites import site_of


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("https://news.bbc.co.uk/a?b=//c.org", "bbc.co.uk"),
        ("HTTP://user:secret@WWW.Python.ORG.:8080", "python.org"),
        ("https://ann.github.io/", "ann.github.io"),
        ("https://ann.wordpress.com/2024/", "ann.wordpress.com"),
        ("https://www.ann.substack.com/p/a", "ann.substack.com"),
        ("https://open.substack.com/pub/ann/p/a", "ann.substack.com"),
        ("https://ann.tumblr.com/", "ann.tumblr.com"),
        ("https://www.tumblr.com/ann/123", "ann.tumblr.com"),
        ("https://www.wordpress.com/about", "wordpress.com"),
        ("https://ann.blogspot.co.uk/", "ann.blogspot.com"),
        ("https://medium.com/@Ann/a-post", "ann.medium.com"),
        ("https://medium.com/tag/wine", "medium.com"),
        ("https://sites.google.com/view/ann?hl=en", "sites.google.com/ann"),
        ("https://dev.to/ann/a-post", "dev.to/ann"),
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
