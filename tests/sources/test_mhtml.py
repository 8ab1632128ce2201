import base64
import quopri

import pytest

from webclf.features.html.fields import read_fields
from webclf.page import MAX_PAGE_BYTES
from webclf.sources.pages import read_entries, read_pages
from webclf.sources.skips import NOT_A_PAGE, TOO_LARGE

TEXT = "Привет, a=b " * 20 + "мир"
HTML = f"<p>{TEXT}".encode("koi8-r")
PICTURE = b"Content-Type: image/png\r\nContent-Transfer-Encoding: base64\r\n\r\niVBORw0KGgo="
FRAME = b"Content-Type: text/html\r\nContent-ID: <frame>\r\n\r\n<p>An advert"


def document(body=HTML, encoding=b"binary"):
    return (
        b'Content-Type: text/html;\r\n\tcharset="koi8-r"\r\nContent-ID: <main>\r\n'
        b"Content-Transfer-Encoding: %s\r\nContent-Location: https://a.org/x\r\n\r\n%s"
    ) % (encoding, body)


def saved(*parts, start=b""):
    head = (
        b'MIME-Version: 1.0\r\nContent-Type: multipart/related;%s\r\n\tboundary="-b-"\r\n' % start
    )
    return head + b"".join(b"\r\n---b-\r\n" + part for part in parts) + b"\r\n---b---\r\n"


@pytest.mark.parametrize("name", ["a.mhtml", "a.MHT", "a.html", "unnamed"])
@pytest.mark.parametrize(
    "content",
    [
        saved(document(quopri.encodestring(HTML), b"quoted-printable"), PICTURE, FRAME),
        saved(PICTURE, document(base64.encodebytes(HTML), b"base64")).replace(b"\r", b""),
        saved(FRAME, document(), start=b' start="<main>";'),
        b"From: <Saved by Windows Internet Explorer 8>\r\nMIME-Version: 1.0\r\n" + document(),
    ],
    ids=range(4),
)
def test_a_saved_page_is_its_main_document(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    for source in (path, tmp_path):
        (page,) = read_pages(source)
        assert (page.url, read_fields(page).text) == ("https://a.org/x", TEXT)


def test_the_limit_is_on_the_page_and_not_on_its_pictures(tmp_path):
    (tmp_path / "a.mhtml").write_bytes(saved(document(), PICTURE + b"A" * MAX_PAGE_BYTES))
    (tmp_path / "b.mhtml").write_bytes(saved(document(b"a" * (MAX_PAGE_BYTES + 1))))
    (tmp_path / "c.mhtml").write_bytes(saved(PICTURE))
    page, *skips = read_entries(tmp_path)
    assert (page.body, [skip.reason for skip in skips]) == (HTML, [TOO_LARGE, NOT_A_PAGE])
