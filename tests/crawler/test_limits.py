import gzip
import random
import time
from collections import Counter

import pytest

from webclf.crawler import download
from webclf.crawler.budget import PageBudget
from webclf.errors import InputError
from webclf.page import MAX_PAGE_BYTES
from webclf.store.database import Store
from webclf.store.status import read_status


def test_a_calendar_ends_at_the_default_depth(site, crawl):
    site.fallback = lambda request: request.reply(f'<a href="{int(request.path[1:]) + 1}">next</a>')
    site.routes["/robots.txt"] = ""
    result = crawl(site.url + "/2000")
    assert (result.pages, result.waiting) == (11, 1)


def test_the_crawl_is_breadth_first_and_limits_hold_until_raised(site, crawl, db):
    seed = site.tree("/", 40)
    assert crawl(seed, depth=0).pages == 1
    assert crawl(seed).pages == 1
    assert crawl(seed, depth=1).pages == 4
    assert crawl(seed, depth=5, max_pages=13).pages == 13
    assert db.pages() == {f"/{n}" for n in range(13)}
    assert crawl().new_pages == 0
    assert crawl(seed, max_pages=100).pages == 40
    assert len(site.paths) == 40


def test_depth_is_the_shortest_path_even_if_that_page_is_slow(site, crawl, db):
    site.page("/", "slow", "fast")
    site.routes["/slow"] = lambda request: (time.sleep(0.4), request.reply('<a href="x">x</a>'))
    for path, link in (("/fast", "mid"), ("/mid", "x"), ("/x", "end"), ("/end", "")):
        site.page(path, link)
    crawl(site.url, depth=3)
    assert "/end" in db.pages()


def test_the_budget_is_shared_fairly_with_slow_and_small_sites(make_site, crawl, db):
    fast, slow, small = make_site(), make_site(), make_site()
    seeds = [(fast.tree("/f/", 50), "f"), (slow.tree("/s/", 50), "s"), (small.tree("/t/", 2), "t")]
    first = slow.routes["/s/0"]
    slow.routes["/s/0"] = lambda request: (time.sleep(0.4), request.reply(first))
    del fast.routes["/f/2"]
    crawl(*seeds, max_pages=30)
    assert Counter(db.labels().values()) == {"f": 14, "s": 14, "t": 2}


def test_each_command_has_its_own_budget_and_seeds_may_have_one_each(site, crawl):
    assert crawl(site.tree("/a/", 9), max_pages=5).pages == 5
    assert crawl(site.tree("/b/", 9), site.tree("/c/", 9), pages_per_seed=3).pages == 6
    assert crawl().pages == 11


@pytest.mark.parametrize(
    ("used", "total", "limit", "shares"),
    [
        ([0, 0, 0], 10, 10, [4, 3, 3]),
        ([8, 0, 1], 12, 12, [8, 2, 2]),
        ([0, 0], 10, 3, [3, 3]),
        ([5, 0], 3, 3, [5, 0]),
        ([0, 0, 0], 1, 1, [1, 0, 0]),
    ],
)
def test_fair_shares(used, total, limit, shares):
    budget, used = PageBudget(total), list(used)
    for n in used:
        budget.count(n, wanting=True)
    for seed in list(range(len(used))) * 2:  # Each takes all it can, as a fast site would.
        while used[seed] < limit and budget.allows(used[seed]):
            budget.count(used[seed], wanting=True, sign=-1)
            used[seed] += 1
            budget.count(used[seed], wanting=used[seed] < limit)
    assert used == shares


def test_the_budget_passes_over_dead_seeds_and_is_spent_exactly(site, crawl):
    rng = random.Random(0)
    sizes = [rng.choice([0, 0, 1, 2, 9]) for _ in range(60)]
    seeds = [site.tree(f"/{n}/", size) for n, size in enumerate(sizes)]
    for total in (5, 50, 90, 1000):
        assert crawl(*seeds, max_pages=total).pages == min(total, sum(sizes))


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 404},
        {"status": 500},
        {"Content_Type": "image/png"},
        {"X_Robots_Tag": "noindex"},
        {"status": 302, "Location": "/"},
    ],
)
def test_requests_that_give_no_page_have_a_budget(site, crawl, answer):
    site.page("/", *range(1000))
    site.routes["/robots.txt"], site.fallback = "", lambda request: request.reply(**answer)
    result = crawl(site.url, max_pages=10)
    assert result.pages == 1 and result.waiting > 900 and len(site.paths) < 120


@pytest.mark.parametrize(
    ("start", "n_links", "varies"),
    [("", 1, False), ("", 2, False), ("", 8, False), ("", 4, True), ("../", 3, False)],
)
def test_one_page_at_every_path_is_no_endless_site(site, crawl, start, n_links, varies):
    links = "".join(f'<a href="{start}www.maps{n}.example/terms/">x</a>' for n in range(n_links))
    site.fallback = lambda request: request.reply(links + request.path * varies)
    result = crawl(site.url)
    assert result.pages < 50 and result.waiting == 0


def test_twin_directories_are_no_trap(site, crawl):
    site.page("/", "v1/", "v2/")
    for version in ("/v1/", "/v2/"):
        site.routes[version] = '<a href="api/">x</a><a href="guide/">x</a>'
        site.page(version + "api/")
        site.page(version + "guide/")
    assert crawl(site.url).pages == 7


def test_a_broken_server_cannot_keep_the_crawl_from_ending(site, crawl, db, monkeypatch):
    monkeypatch.setattr(download, "STALL_SECONDS", 0.7)
    monkeypatch.setattr(download, "TOTAL_SECONDS", 1.0)

    def endless(chunk, pause):
        def send(request):
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
            while not site.ending.wait(pause):
                request.wfile.write(chunk)

        return send

    site.routes |= {
        "/stall": lambda request: site.ending.wait(),
        "/drip": endless(b" ", 0.05),
        "/endless": endless(b" " * 2**20, 0),
        "/cut-in-meta": "<p>fine</p><meta",
    }
    site.raw("/drop", b"")
    site.raw("/short", b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 9\r\n\r\n<p")
    site.raw("/garbage", b"nonsense\r\n\r\n")
    site.answer("/bomb", gzip.compress(b" " * 4 * MAX_PAGE_BYTES), Content_Encoding="gzip")
    site.answer("/gzip", gzip.compress(b"<p>fine</p>"), Content_Encoding="gzip")
    site.answer("/untyped", "<p>fine</p>", Content_Type=None)
    site.answer("/binary", b"\x89PNG<", Content_Type=None)
    site.answer("/error", status=500)
    site.answer("/nowhere", status=302)
    site.redirect("/self", "/self")
    site.redirect("/ping", "/pong")
    site.redirect("/far0", "/far1")
    site.page("/", *site.routes)
    site.redirect("/pong", "/ping")
    for hop in range(1, 30):
        site.redirect(f"/far{hop}", f"/far{hop + 1}")

    crawl(site.url)
    assert db.pages() == {"/", "/cut-in-meta", "/gzip", "/untyped"}
    assert db.causes() == {
        "/stall": "timeout", "/drip": "timeout", "/endless": "too large", "/bomb": "too large",
        "/drop": "connection dropped", "/short": "broken body", "/garbage": "invalid response",
        "/binary": "not HTML", "/error": "HTTP 500", "/nowhere": "invalid redirect",
        "/self": "redirect loop", "/pong": "redirect loop", "/far20": "too many redirects",
    }  # fmt: skip
    assert site.paths.count("/drop") == 3
    with Store.open(db.path) as store:
        status = read_status(store)
        assert [page.body for page in store.pages() if "gzip" in page.url] == [b"<p>fine</p>"]
    explained = {cause.cause: cause.count for cause in status.failures + status.skipped}
    assert explained == Counter(db.causes().values()) and status.waiting == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": -1}, "--depth"),
        ({"max_pages": 0}, "--max-pages"),
        ({"delay": float("nan")}, "--delay"),
        ({"exclude": ["*.pdf"]}, "not a regular expression"),
        ({"contact": "a\r\nX-Other: b"}, "one line"),
    ],
)
def test_bad_options_are_refused_before_any_work(site, crawl, db, options, message):
    with pytest.raises(InputError, match=message):
        crawl(site.url, **options)
    assert not db.path.exists() and site.log == []
