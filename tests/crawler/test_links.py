import random

import pytest

from webclf.crawler import links
from webclf.crawler.errors import FetchError
from webclf.crawler.links import link_texts
from webclf.page import Page
from webclf.urls import absolute

URL = "http://a.test/dir/page?x=1"


def read(html, encoding="utf-8"):
    return links.read_links(Page(html.encode(encoding), URL))


@pytest.mark.parametrize("nesting", [0, 100_000])
def test_links_are_those_that_a_browser_sees(nesting):
    html = """<!-- <a href=comment> --><script>"<a href=script>"</script>
        <A HREF='?y=2&amp;z=3&copy=4'>a</A><area href=../map><frame src=//b.test/frame>
        <a href="javascript:go()">b</a><a href="http://[bad">c</a></html><a href=late>"""
    assert read("<b>" * nesting + "</i>" * nesting + html).links == [
        "http://a.test/dir/page?y=2&z=3&copy=4",
        "http://a.test/map",
        "http://b.test/frame",
        "http://a.test/dir/late",
    ]


def test_shortcuts_resolve_links_as_absolute_does():
    rng = random.Random(0)
    pieces = [*"a.-_/?#:; é", "..", "//", "b.html", "http://c.test", "http:", ";jsessionid=1"]
    for base in (URL, "https://a.test/d;jsessionid=1/e/", "http://a.test/"):
        for _ in range(3000):
            reference = "".join(rng.choices(pieces, k=rng.randrange(1, 6)))
            expected = absolute(reference, base)
            assert links._resolve_all([reference], base, Page(b"")) == [expected] * bool(
                expected
            ), reference


@pytest.mark.parametrize(
    ("encoding", "link", "expected"),
    [
        ("euc-kr", "한?q=한", "%ED%95%9C?q=%C7%D1"),
        ("windows-1252", "é?é=&#1078;", "%C3%A9?%E9=%26%231078%3B"),
        ("shift_jis", "?表", "page?%95%5C"),
        ("utf-16", "?é", "page?%C3%A9"),
    ],
)
def test_a_path_is_utf_8_and_a_query_is_in_the_pages_encoding(encoding, link, expected):
    html = f'<meta charset="{encoding}"><a href="{link}">x</a>'
    assert read(html, encoding).links == ["http://a.test/dir/" + expected]


@pytest.mark.parametrize(
    ("content", "target"),
    [
        *((c, "next") for c in ("0;url=next", " 0.5 , URL = 'next' x", "1 next", ".9;next")),
        ("0; url='next", "next"),
        ("0;urlnext", "urlnext"),
        ("0;url=a?x=1&amp;copy=2;y", "a?x=1&copy=2;y"),
        *((c, None) for c in ("0", "0;url=", "-1;url=next", "url=next", "0next", "0;url=page?x=1")),
        ("9" * 5000 + ";url=next", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refresh_syntax(content, target):
    redirect = read(f'<meta http-equiv=Refresh content="{content}">').redirect
    assert redirect == (target and "http://a.test/dir/" + target)


@pytest.mark.parametrize("padding", ["", "<p>x" * 40_000], ids=["small", "large"])
def test_the_first_refresh_that_a_browser_acts_on_counts(padding):
    refresh = '<meta http-equiv="refresh" content="{}; url={}">'.format
    assert read(refresh(30, "next") + padding) == (["http://a.test/dir/next"], False, None)
    inert = "".join(f"<{t}>{refresh(0, 'no')}</{t}>" for t in ("noscript", "template", "script"))
    assert read(inert + padding) == ([], False, None)
    html = "<!-- <noscript> --><base href=/b/>" + inert + refresh("x", "no") + refresh(0, "next")
    assert read(html + padding).redirect == "http://a.test/b/next"


def test_a_parser_panic_is_one_pages_problem(monkeypatch):
    def panic(page):
        raise BaseException("panic")

    monkeypatch.setattr(links, "_extract", panic)
    with pytest.raises(FetchError, match="unreadable page"):
        read("<p>")


def test_a_link_that_is_never_closed_has_only_its_own_text():
    body = "<script>a<b</script>" + "".join(f'<a href="{n}"><div>text {n} ' for n in range(3))
    found = link_texts(Page(body, "http://example.org/"))
    assert found == {f"http://example.org/{n}": f"text {n}" for n in range(3)}
