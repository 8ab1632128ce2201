"""A crawl that release 0.1 began, with the URLs as it spelt them, goes on."""

import shutil
import zlib
from pathlib import Path

import pytest

RELEASE_0_1 = Path(__file__).parents[1] / "store" / "fixtures" / "release-0.1.db"
STORED = {"a%26b": "a&b", "q?x=a b": "q?x=a+b", "q?z=%2F&a='": "q?a='&z=/", "p|q": "p%7Cq"}
WAITING = {"c%2Cd": "c,d", "q?route=cart&id=7": "q?id=7&route=cart", "q?z=1&b=2": "q?b=2&z=1"}


@pytest.mark.parametrize("names_the_seed", [False, True])
def test_no_page_is_fetched_or_stored_twice(site, crawl, db, names_the_seed):
    html = "".join(f'<a href="/%24/{link}">x</a>' for link in STORED | WAITING)
    site.routes["/robots.txt"], site.fallback = "User-agent: *\nDisallow: /*?route=", html
    top = site.url + "/$/"
    shutil.copy(RELEASE_0_1, db.path)
    for table in ("pages", "frontier"):
        db.sql(f"DELETE FROM {table}")
    db.sql("UPDATE crawls SET options = '{}'")
    db.sql(f"UPDATE seeds SET id = 1, url = '{top}', final_url = '{top}'")
    for path in ("", *STORED.values(), *WAITING.values()):
        url, state = (top + path).replace("'", "''"), "stored"
        if path in WAITING.values():
            state = "waiting"
        else:
            db.sql(
                f"""INSERT INTO pages
                (url, origin, seed_id, content_type, digest, size, headers, body)
                VALUES ('{url}', '', 1, '', '', {len(html)}, '[]',
                x'{zlib.compress(html.encode()).hex()}')"""
            )
        row = f"NULL, '{url}', 1, 'page', {int(bool(path))}, 0, '{state}', NULL, NULL"
        db.sql(f"INSERT INTO frontier VALUES ({row})")

    result = crawl(*[site.url + "/%24/"] * names_the_seed)
    assert (result.pages, result.new_pages) == (7, 2)
    # The home page is asked for because this site gives one page for every address.
    assert sorted(site.paths) == ["/", "/%24/c%2Cd", "/%24/q?z=1&b=2"]
    assert db.causes() == {"/$/q?id=7&route=cart": "blocked by robots.txt"}
