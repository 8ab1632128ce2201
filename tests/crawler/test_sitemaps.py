import gzip

import pytest

from webclf.crawler import sitemaps
from webclf.crawler.errors import FetchError

URL = "http://a.test/map"
LINKS = ["http://a.test/?a=1&copy=2", "http://a.test/?b=1&c=2"]
URLSET = """<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:i="i">
    <url><loc>/?a=1&copy=2</loc><i:image><i:loc>/no</i:loc></i:image><i:link href="/no"/></url>
    <url><loc> /?b=1&amp;c=2 </loc></url></urlset>"""


@pytest.mark.parametrize(
    "body",
    [
        URLSET.encode(),
        gzip.compress(b"\xef\xbb\xbf\n<?xml version='1.0'?>" + URLSET.encode()),
        f"<?xml version='1.0' encoding='UTF-16'?>{URLSET}".encode("utf-16"),
        "\r\n".join(LINKS).encode("utf-8-sig"),
        b"""<rss><channel><link>/no</link><item><link><![CDATA[/?a=1&copy=2]]></link></item>
        <item><title>&nbsp;</title><link>/?b=1&#38;c=2</link></item></channel></rss>""",
        b"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="/?a=1&amp;copy=2"/>
        <link rel="edit" href="/no"/></entry><entry><link rel="alternate" href="/?b=1&c=2"/>""",
    ],
    ids=["bare ampersand", "gzip", "utf-16", "text", "rss", "atom, cut off"],
)
def test_every_form_gives_its_urls(body):
    assert sitemaps.read_sitemap(body, URL) == (LINKS, [])


def test_a_sitemap_is_no_bomb_and_reads_no_file(tmp_path, monkeypatch):
    file = tmp_path / "own.txt"
    file.write_text("secret")
    xml = f"""<!DOCTYPE x [<!ENTITY e SYSTEM "{file.as_uri()}">]>
        <urlset><url><loc>http://a.test/&e;</loc></url></urlset>"""
    assert sitemaps.read_sitemap(xml.encode(), URL) == (["http://a.test/&e;"], [])
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_BYTES", 1000)
    with pytest.raises(FetchError, match="too large"):
        sitemaps.read_sitemap(gzip.compress(b" " * 2000), URL)
