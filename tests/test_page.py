import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from webclf.errors import InputError
from webclf.features.html.decoding import as_page, as_pages
from webclf.features.html.fields import read_fields
from webclf.page import Page


@pytest.mark.parametrize("content_type", ["", None, b"text/html; charset=koi8-r"])
def test_a_string_body_is_decoded_already(content_type):
    page = Page("<meta charset=latin1><p>café", content_type=content_type)
    assert read_fields(page).text == "café"
    assert pickle.loads(pickle.dumps(page)) == replace(page) == page


def test_a_string_of_plain_text_stays_plain():
    assert read_fields(Page("é <b>", content_type="Text/Plain; charset=latin1")).text == "é <b>"


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, np.bytes_])
def test_fields_may_be_any_kind_of_bytes(kind):
    page = Page(
        *map(kind, [b"\xc4\xc1", b"http://a.org/", b"a", b"b", b"text/html;charset=koi8-r"])
    )
    assert page == Page(b"\xc4\xc1", "http://a.org/", "a", "b", "text/html;charset=koi8-r")
    assert read_fields(page).text == "да"
    assert read_fields(kind(b"<p>a")).text == "a"


def test_fields_may_be_missing_or_numbers():
    assert Page(b"", None, float("nan"), None, None, None) == Page(b"")
    page = Page(b"", label=0, group=np.int64(7), origin=Path("a.html"))
    assert (page.label, page.group, page.name) == ("0", "7", "a.html")


def test_what_cannot_be_a_field_is_refused_at_once():
    with pytest.raises(InputError, match="body must be str or bytes, not NoneType"):
        Page(None)
    with pytest.raises(InputError, match="url must be one value"):
        Page(b"", ["http://a.org/"])


@pytest.mark.parametrize(
    "url", ["https://a.org/x?y=1", b" HTTP://a.org\n", "www.a.fr", "a.co.jp/news", "example.com"]
)
def test_a_bare_url_is_no_page(url):
    for given in (url, ["<p>a", url]):
        with pytest.raises(InputError, match="is a URL, not a page"):
            list(as_pages(given))
    assert read_fields(Page(url)).text


@pytest.mark.parametrize("text", ["https://a.org/ is down", "<p>https://a.org/", "node.js", ""])
def test_text_that_holds_a_url_is_a_page(text):
    assert as_page(text).body == text.encode()


def test_a_scrapy_response_is_a_page():
    from scrapy.http import HtmlResponse

    content_type = "text/html; charset=koi8-r"
    response = HtmlResponse("http://a.org/", body=b"\xc4", headers={"content-type": content_type})
    assert as_page(response) == Page(b"\xc4", "http://a.org/", content_type=content_type)
    assert as_page(response.replace(headers={})).content_type == ""
    with pytest.raises(InputError, match="one page"):
        as_pages(response)
