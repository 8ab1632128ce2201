import gzip
import random

import pytest

from webclf.crawler import links
from webclf.crawler.problem import Problem
from webclf.page import Page
from webclf.urls import normalise

URL = "http://a.test/dir/page?x=1"


def read(html, encoding="utf-8"):
    return links.read_page(Page(html.encode(encoding), URL))


@pytest.mark.parametrize("nesting", [0, 100_000])
def test_links_are_those_that_a_browser_sees(nesting):
    html = """<!-- <a href=comment> --><script>"<a href=script>"</script>
        <A HREF='?y=2&amp;z=3&copy=4'>a</A><area href=../map><frame src=//b.test/frame>
        <a href="javascript:go()">b</a><a href="http://[bad">c</a></html><a href=late>"""
    assert read("<b>" * nesting + "</i>" * nesting + html).links == [
        "http://a.test/dir/page?copy=4&y=2&z=3",
        "http://a.test/map",
        "http://b.test/frame",
        "http://a.test/dir/late",
    ]


def test_shortcuts_resolve_links_as_normalise_does():
    rng = random.Random(0)
    pieces = [*"a.-_/?#:; é", "..", "//", "b.html", "http://c.test", "http:", ";jsessionid=1"]
    for base in (URL, "https://a.test/d;jsessionid=1/e/", "http://a.test/"):
        for _ in range(3000):
            reference = "".join(rng.choices(pieces, k=rng.randrange(1, 6)))
            expected = normalise(reference, base)
            assert links._resolve_all([reference], base) == [expected] * bool(expected), reference


def test_links_are_decoded_as_the_page_declares():
    html = '<meta charset="euc-kr"><a href="한">x</a>'
    assert read(html, "euc-kr").links == ["http://a.test/dir/%ED%95%9C"]


def test_only_an_instant_refresh_outside_noscript_is_a_redirect():
    refresh = '<meta http-equiv="refresh" content="{}; url=next">'
    assert read(refresh.format(0)).redirect == "http://a.test/dir/next"
    assert read(refresh.format(30)) == (["http://a.test/dir/next"], True, None)
    assert read(f"<noscript>{refresh.format(0)}</noscript>") == ([], True, None)


def test_a_parser_panic_is_one_pages_problem(monkeypatch):
    def panic(page):
        raise BaseException("panic")

    monkeypatch.setattr(links, "decode", panic)
    with pytest.raises(Problem, match="unreadable page"):
        read("<p>")


def test_sitemaps_may_be_text_but_not_bombs_nor_readers_of_files(tmp_path, monkeypatch):
    assert links.read_sitemap(b"\xef\xbb\xbfhttp://a.test/1\r\n", URL) == (["http://a.test/1"], [])
    file = tmp_path / "own.txt"
    file.write_text("secret")
    xml = f"""<!DOCTYPE x [<!ENTITY e SYSTEM "{file.as_uri()}">]>
        <urlset><url><loc>http://a.test/&e;</loc></url></urlset>"""
    assert links.read_sitemap(xml.encode(), URL) == (["http://a.test/"], [])
    monkeypatch.setattr(links, "MAX_SITEMAP_BYTES", 1000)
    with pytest.raises(Problem, match="too large"):
        links.read_sitemap(gzip.compress(b" " * 2000), URL)
