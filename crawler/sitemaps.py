"""Reading the URLs that a sitemap lists. It may be XML, an RSS or Atom feed, or plain text."""

import codecs
import io
import re
import zlib

from lxml import etree

from webclf.crawler.errors import FetchError
from webclf.store.states import State
from webclf.urls import absolute

MAX_SITEMAP_BYTES = 50 * 2**20

# After one bare ampersand, libxml2 drops the escaped ones from the rest of the file.
_CDATA_OR_BARE_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", re.DOTALL
)
_DECLARATION = re.compile(r"<\?xml[^>]*>")
_ENTRIES = ("{*}url", "{*}sitemap", "{*}item", "{*}entry")


def read_sitemap(body: bytes, url: str) -> tuple[list[str], list[str]]:
    """Return the pages, and the further sitemaps, that a sitemap lists."""
    try:
        if body.startswith(b"\x1f\x8b"):
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_BYTES + 1)
        if len(body) > MAX_SITEMAP_BYTES:
            raise FetchError(State.FAILED, "too large", f"over {MAX_SITEMAP_BYTES >> 20} MiB")
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            body = _DECLARATION.sub("", body.decode("utf-16", "replace"), 1).encode()
        body = body.removeprefix(codecs.BOM_UTF8).lstrip()
        if b"<" in body[:1024]:
            return _read_xml(body[body.index(b"<") :], url)
    except (zlib.error, etree.XMLSyntaxError) as error:
        raise FetchError(State.FAILED, "unreadable sitemap", str(error)) from None
    lines = body.decode(errors="replace").splitlines()
    return [link for line in lines if (link := absolute(line))], []


def _read_xml(body: bytes, url: str) -> tuple[list[str], list[str]]:
    mended = io.BytesIO(_CDATA_OR_BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", body))
    pages: list[str] = []
    sitemaps: list[str] = []
    for _, entry in etree.iterparse(mended, tag=_ENTRIES, recover=True, resolve_entities=False):
        found = sitemaps if entry.tag.endswith("sitemap") else pages
        for child in entry.iterchildren("{*}loc", "{*}link"):
            # A sitemap's own links name translations, and a feed's may name comments or files.
            is_own = child.tag.endswith("loc") or entry.tag.endswith(("item", "entry"))
            reference = child.get("href") or child.text
            wanted = is_own and reference and child.get("rel", "alternate") == "alternate"
            if wanted and (link := absolute(reference, url)):
                found.append(link)
        entry.clear()
    return pages, sitemaps
