"""Requests, redirects and responses are as a browser makes, follows and reads them."""

import gzip
import zlib

import brotli
import pytest

HTML = b"<!doctype html><p>fine</p>"
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
LENGTH = b"Content-Length: %d\r\n" % len(HTML)


def test_links_and_seeds_are_requested_as_they_are_written(site, crawl, db):
    links = ["/wiki/Fish_%26_chips", "/a%2Cb", "/a,b?", "/?z=1&a=2&utm_source=x", "/?q=a%2Fb|c"]
    links += [f"/story?sid=2024013112000000{n}" for n in range(3)]
    site.page("/?z&a", *links)
    for link in links:
        site.page(link)
    site.redirect("/wiki/Fish_&_chips", links[0])
    assert crawl(site.url + "/?z&a").pages == 9
    assert sorted(site.paths) == sorted(["/?z&a", *links])
    assert {"/wiki/Fish_%26_chips", "/?a=2&z=1"} < db.pages()


def test_every_kind_of_redirect(site, fetch):
    for status in (301, 302, 303, 307, 308):
        site.answer(f"/{status}", status=status, Location="end#top")
    site.answer("/header", "<p>moved", Refresh="0; URL=end")
    site.raw("/twice", b"HTTP/1.1 302 X\r\nLocation: /end\r\nLocation: /end\r\n\r\n")
    site.redirect("/backslash", "\\a\\..\\end")
    urls = [site.url + path for path in site.routes]
    site.page("/end")
    assert {page.url for page in fetch(*urls)} == {site.url + "/end"}
    site.redirect("/latin", "/caf\xe9 au lait?\xe9")
    site.page("/caf%E9%20au%20lait?%E9")
    assert fetch(site.url + "/latin")[0].url == site.url + "/caf%E9%20au%20lait?%E9"


@pytest.mark.parametrize("via", ["itself", "a refresh", "another page"])
@pytest.mark.parametrize("path", ["/", "/link"])
def test_a_site_that_tests_for_cookies_is_read(site, crawl, fetch, db, via, path):
    def gate(request):
        if request.headers["Cookie"] == 'id="secret=1"':
            request.reply("<p>in")
        elif via == "itself":
            request.reply(status=302, Location=path, Set_Cookie='id="secret=1"')
        elif via == "a refresh":
            request.reply("<meta http-equiv=refresh content=0>", Set_Cookie='id="secret=1"')
        else:
            request.reply(status=302, Location="/check")

    site.page("/", "link")
    site.routes[path] = gate
    site.answer("/check", status=302, Location=path, Set_Cookie='id="secret=1"; Path=/')
    assert fetch(site.url + path)[0].body == b"<p>in"
    assert crawl(site.url).failures == [] and db.pages() == {"/", path}
    assert b"secret" not in db.path.read_bytes()


def test_a_page_that_always_reloads_is_stored_and_odd_cookies_do_no_harm(site, fetch):
    cookies = [b"a=\x01", b"b=" + b"x" * 5000, b"c=1; Max-Age=0", b"d=1; Expires=x"]
    head = OK + b"Refresh: 0\r\n" + b"".join(b"Set-Cookie: %s\r\n" % each for each in cookies)
    site.raw("/", head + b"\r\n" + HTML)
    assert fetch(site.url)[0].body == HTML and site.paths == ["/", "/"]
    assert site.log[-1].headers["Cookie"] == "d=1"


def test_cookies_stay_with_their_site(site, names, fetch):
    names |= dict.fromkeys(["a.co.uk", "b.co.uk"], site)
    site.answer("/set", Set_Cookie="id=1; Domain=co.uk")
    site.answer("/secure", Set_Cookie="key=1; Secure")
    site.fallback = "<p>page"
    fetch(
        "http://a.co.uk/set", "http://a.co.uk/secure", "http://a.co.uk/last",
        *(f"http://b.co.uk/{n}" for n in range(6)), delay=0.02,
    )  # fmt: skip
    assert not any("Cookie" in s.headers for s in site.log if s.headers["Host"] == "b.co.uk")
    assert not any("key" in seen.headers.get("Cookie", "") for seen in site.log)


def test_untidy_heads_and_every_content_coding_are_read(site, fetch):
    heads = [
        OK + LENGTH * 2,
        OK + b"Content-Length: %d, %d\r\n" % (len(HTML), len(HTML)),
        b"HTTP/1.1 200\r\nno colon\r\nBad Name: x\r\nContent-Type : text/html\r\n" + LENGTH,
        OK + b"".join(b"X-%d: x\r\n" % n for n in range(300)),
        OK + b"X-Folded: a\r\n b\r\nSet-Cookie: \xff=\xfe\r\n",
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK,
        b"\r\n" + OK,
        b"HTTP/1.0 200 OK\nContent-Type: text/html\n",
    ]
    for n, head in enumerate(heads):
        site.raw(f"/{n}", head + b"\r\n" + HTML)
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(HTML), HTML)
    site.raw("/both", OK + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks)
    twice = gzip.compress(gzip.compress(HTML))
    site.raw("/lines", OK + b"Content-Encoding: gzip\r\n" * 2 + b"\r\n" + twice)
    codings = {
        "gzip, br": brotli.compress(gzip.compress(HTML)),
        "X-GZIP": gzip.compress(HTML) + b"\n",
        "deflate": zlib.compress(HTML),
        "identity, deflate": zlib.compress(HTML, wbits=-15),
        "utf-8": HTML,
    }
    for n, (coding, body) in enumerate(codings.items()):
        site.answer(f"/coded{n}", body, Content_Encoding=coding)
    results = fetch(*(site.url + path for path in site.routes), delay=0.001)
    assert [getattr(result, "body", result) for result in results] == [HTML] * len(results)
    site.raw("/differ", OK + LENGTH + b"Content-Length: 3\r\n\r\n" + HTML)
    site.answer("/wrong", HTML, Content_Encoding="gzip")
    assert fetch(site.url + "/differ", site.url + "/wrong") == ["invalid response", "broken body"]


def test_a_missing_or_odd_content_type_is_sniffed(site, fetch):
    xhtml = b'<?xml version="1.0"?>\n<!DOCTYPE html><html xmlns="x">'
    pages = [
        *((kind, HTML) for kind in (None, "", "*/*", "unknown/unknown", "html", "TEXT/HTML ;x")),
        ("text/plain, text/html", HTML),
        (None, b"\xef\xbb\xbf \n\n\n  " + HTML),
        (None, HTML.decode().encode("utf-16")),
        ("application/xml", xhtml),
    ]
    others = [
        *((kind, HTML) for kind in ("text/plain", "text/html-x", "text/html, image/png")),
        *((None, body) for body in (b"<?xml version='1.0'?><rss>", b"<svg>", b"%PDF<", b"a<b>")),
    ]
    for n, (kind, body) in enumerate(pages + others):
        site.answer(f"/{n}", body, Content_Type=kind)
    results = fetch(*(site.url + path for path in site.routes))
    expected = [body for _, body in pages] + ["not HTML"] * len(others)
    assert [getattr(result, "body", result) for result in results] == expected
    site.answer("/charset", HTML, Content_Type="text/html;charset=gbk, text/html")
    assert fetch(site.url + "/charset")[0].content_type == "text/html;charset=gbk"
