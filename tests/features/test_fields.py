import csv
import html
import random
import re
from collections import Counter
from html.entities import html5

import pytest
from bs4 import BeautifulSoup
from w3lib.encoding import to_unicode

from webclf.features.html.decoding import decode
from webclf.features.html.fields import read_fields
from webclf.page import MAX_PAGE_BYTES, PLAIN_TEXT, Page


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<td>red</td><td>wine</td>", "red wine"),
        ("<b>W</b>ine", "Wine"),
        ("<a href=x>W</a>i<!-- no -->n<x-y>e", "Wine"),
        ("<p>red \n\t wine <p> list<br>price", "red wine\nlist\nprice"),
        ("<html><body>in</body></html> after", "in\nafter"),
        ("<div><p>one<li>two<b>!", "one\ntwo!"),
        ("<nav>menu</nav><footer>legal</footer>", "menu\nlegal"),
        ("a<script>if (b<c) d('</div>')</SCRIPT >e<style>p{}</style>f", "aef"),
        ("a<script><!-- w('<script>b</script>'); c --></script>d", "ad"),
        ("a<script><!-- b </script>c", "ac"),
        ("<script src=x />a", ""),
        ("<script src=/x/>code</script>a<style/>b</style><iframe/>c</iframe>", "a"),
        ("<noscript><iframe src=x /></noscript>a<noscript><!--</noscript>b", "a\nb"),
        ("<textarea/><b></textarea>", "<b>"),
        ("<svg><script href=x /><style/><title/></svg>a", "a"),
        ("<svg><script href=/x/>code</script></svg>a", "a"),
        ("<svg/><script/>code</script><math><mi><style/>b</style>a", "a"),
        ("<svg><foreignObject><script/>b</script></foreignObject><script/></svg>a", "a"),
        ("<div><svg></div><script/>code</script>a", "a"),
        ("<svg><text><![CDATA[a > &amp;]]></text></svg><![CDATA[b]]>c", "a > &amp; c"),
        ("<xmp>&amp;<b></xmp><plaintext></plaintext>&lt;", "&amp;<b>\n</plaintext>&lt;"),
        ("<div><template shadowrootmode=open>a<template>b</template></template>c", "ac"),
        ("a<template>b<template>c</template>d</template>e", "ae"),
        ("<textarea><b>a&amp;</b></textarea>", "<b>a&</b>"),
        ("<p title='a > b' x=\"<i>\" y=z>c", "c"),
        ("1 < 2 <3 & 4 > 3 <", "1 < 2 <3 & 4 > 3 <"),
        ("<!DOCTYPE html><?php a ?><!-->b<!-- c > d --!>e</ f>", "be"),
        ("a<!-- never closed", "a"),
        ("a<p class='never closed", "a"),
        ("a\0b", "ab"),
        (
            "&notit; &amp &ampx &#65&#x42;&#151;&#0;&#xD800;&#99999999999; &#; &x;",
            "¬it; & &x AB—��� &#; &x;",
        ),
    ],
)
def test_visible_text(source, text):
    assert read_fields(source).text == text


def test_every_named_character_reference():
    source = " ".join(f"[&{name}]" for name in html5)
    assert read_fields(source).text == re.sub("[\t\n]", " ", html.unescape(source))


@pytest.mark.parametrize(
    ("source", "title", "text"),
    [
        ("<title> A <script> &amp;\n b </title>c", "A <script> & b", "c"),
        ("<title>page</title><svg><title>icon</title></svg>c", "page", "c"),
        ("<svg><title>icon</title></svg><title/>page</title>c", "page", "c"),
        ("<title>never closed<body>c", "never closed", "c"),
    ],
)
def test_title(source, title, text):
    assert read_fields(source) == (title, text)


def test_xhtml_may_close_any_element_itself():
    body = b"<script src='x'/><textarea/><![CDATA[a<b]]>"
    for page in (Page(body, content_type="application/xhtml+xml"), Page(body, origin="a.xhtml")):
        assert read_fields(page).text == "a<b"


def test_plain_text_is_not_parsed():
    assert read_fields(Page(b"a <b> &amp;\n c", content_type=PLAIN_TEXT)).text == "a <b> &amp;\n c"


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        (b"\x93caf\xe9\x94 \x80", "text/html; charset=ISO-8859-1", "“café” €"),
        (b"<meta charset=latin1>\x93a\x94", "", "“a”"),
        ("<meta charset=Shift_JIS>京都①".encode("cp932"), "text/html", "京都①"),
        (
            "<meta http-equiv=content-type content='text/html;charset=EUC-KR'>서울".encode(
                "euc-kr"
            ),
            "",
            "서울",
        ),
        ("café".encode("utf-8-sig"), "text/html; charset=ISO-8859-1", "café"),
        ("café".encode("utf-16"), "text/html; charset=utf-8", "café"),
        (b"kept<meta", "", "kept"),
        (b"kept<META", "", "kept"),
    ],
)
def test_decoding(body, content_type, text):
    assert read_fields(Page(body, content_type=content_type)).text == text


@pytest.mark.boundscheck
def test_a_page_can_be_cut_off_anywhere():
    body = (
        b'<?xml encoding="utf-8"?><head><meta charset="utf-8"><!-- c --><title>t</title><script '
        b'type="application/ld+json">{"@type":"A"}</script><a href="//h/">caf\xc3\xa9 &amp; &#65;'
    )
    for size in range(len(body) + 1):
        assert set(read_fields(body[:size]).text) <= set("café &amp;#65A<\ufffdÃ")


@pytest.mark.parametrize(
    "opening",
    [
        "<div>",
        "<b>",
        "<table><td>",
        "<nav>",
        "<title>",
        "<a href=",
        "<svg>",
        "<svg><desc>",
        "<noscript>",
        "<svg><![CDATA[]]]>",
        "<nav>some words that are long enough to be prose<p>",
        "&#x;",
        "<script><!--</script>",
    ],
)
def test_nesting_has_no_limit(opening):
    """At the largest size allowed, quadratic time would never end."""
    source = "first " + opening * (MAX_PAGE_BYTES // len(opening)) + "><p>last"
    text = read_fields(source).text
    assert text.startswith("first") and text.endswith("last")


@pytest.mark.boundscheck
def test_generated_pages_match_beautifulsoup():
    rng = random.Random(0)

    def element(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(["red", " wine ", "é", "&lt;", "&#20140;", "<!-- <p>x -->", "<br>"])
        tag = rng.choice(["div", "B", "span", "nav", "h2", "a", "script", "template"])
        attribute = rng.choice(["", " id=a", " class='x > y'", ' title="<p>" hidden'])
        inner = "a<b" if tag == "script" else "".join(element(depth - 1) for _ in range(3))
        return f"<{tag}{attribute}>{inner}</{tag}>"

    for _ in range(200):
        source = f"<body>{element(4)}</body>"
        expected = BeautifulSoup(source, "html.parser").get_text()
        assert "".join(read_fields(source).text.split()) == "".join(expected.split()), source


def test_real_pages_lose_no_text_that_lexbor_finds(public_data):
    from resiliparse.parse.html import HTMLTree

    with (public_data / "wcxb/pages.csv").open() as manifest:
        paths = [row["path"] for row in csv.DictReader(manifest)][::10]
    for path in paths:
        page = Page((public_data / "wcxb" / path).read_bytes())
        tree = HTMLTree.parse(decode(page))
        for hidden in reversed(list(tree.body.query_selector_all("script,style,title,iframe"))):
            hidden.decompose()
        ours = Counter("".join(read_fields(page).text.split()))
        assert not Counter("".join(tree.body.text.split())) - ours, path


def test_html5lib_encoding_cases_give_the_expected_text(public_data):
    folder = public_data / "formats/encoding"
    cases = [
        case.split(b"\n#encoding\n")
        for path in folder.glob("*.dat")
        for case in re.split(rb"(?m)^#data\n", path.read_bytes())[1:]
    ]
    cases.append([(folder / "chardet/test_big5.txt").read_bytes(), b"big5"])
    assert len(cases) == 83
    for body, encoding in cases:
        expected = to_unicode(body, encoding.strip().decode()).removeprefix("\ufeff")
        assert decode(Page(body)).rstrip() == expected.rstrip()
