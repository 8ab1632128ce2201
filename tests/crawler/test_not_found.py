"""Soft 404s, on model-written pages."""

import itertools
from urllib.parse import unquote

import pytest

from webclf.features.corpus import read_corpus
from webclf.features.stand_ins.rules import KINDS, NOT_FOUND
from webclf.sources.corpus_cache import read_store_corpus

MENU = '<nav><a href="/">Hasiera</a> <a href="/ogia">Ogia</a> <a href="/zaharra/é">Opilak</a></nav>'
RULES = "User-agent: *\nDisallow: /private"


@pytest.fixture
def shop(site):
    """Has two pages, and answers any other address with status 200, in Basque."""
    count = itertools.count()

    def missing(request):
        script = f"<script>token = '{'x' * next(count)}'</script>"
        text = f"Hemen ez dago ezer: {unquote(request.path)} ({next(count)})"
        request.reply(f"<meta charset=utf-8>{MENU}<p>{text}</p>{script}")

    site.routes["/"] = MENU + "<p>Ongi etorri gure okindegira"
    site.routes["/ogia"] = MENU + "<p>Egunero egiten dugu ogia"
    site.fallback = missing
    return site


def verdicts(fetch, site, *paths):
    return [page.not_found for page in fetch(*(site.url + path for path in paths))]


@pytest.mark.parametrize(("robots", "n_probes"), [(None, 0), (RULES, 1), ("", 1)])
def test_a_soft_404_is_a_stand_in_in_the_store(shop, crawl, db, robots, n_probes):
    if robots is not None:
        shop.routes["/robots.txt"] = robots
    assert crawl(shop.url).pages == 3 and len(shop.log) == 4 + n_probes
    corpus = read_store_corpus(db.path, print)
    kinds = {p.url: KINDS[k] for p, k in zip(corpus.pages, corpus.traits["stand_in"], strict=True)}
    assert {url: k for url, k in kinds.items() if k} == {f"{shop.url}/zaharra/%C3%A9": NOT_FOUND}


def test_a_list_costs_one_probe_and_one_home_page(shop, fetch):
    shop.routes["/robots.txt"] = RULES
    pages = fetch(*(shop.url + path for path in ("/a", "/ogia", "/ezer?q=hemen", "/b/c.html")))
    assert [bool(kind) for kind in read_corpus(pages).traits["stand_in"]] == [1, 0, 1, 1]
    assert len(shop.log) == 7 and shop.paths.count("/") == 1


def test_an_error_page_behind_a_redirect(shop, fetch):
    shop.routes["/akatsa"] = MENU + "<p>Hemen ez dago ezer"
    shop.fallback = lambda request: request.reply(status=302, Location="/akatsa")
    assert verdicts(fetch, shop, "/a", "/ogia") == [True, False]


@pytest.mark.parametrize("redirects", [False, True])
def test_a_page_that_is_given_for_every_address_is_real(site, fetch, redirects):
    site.routes["/eu/"] = home = MENU + "<p>Ongi etorri"
    site.fallback = (lambda r: r.reply(status=302, Location="/eu/")) if redirects else home
    assert verdicts(fetch, site, "/a", "/eu/", "/") == [False] * 3


def test_roots_and_honest_servers_are_not_probed(shop, fetch):
    shop.routes["/robots.txt"] = RULES
    assert verdicts(fetch, shop, "/") == [False] and len(shop.log) == 2
    shop.answer("/robots.txt", status=404)
    assert verdicts(fetch, shop, "/ogia") == [False] and len(shop.log) == 4


def test_a_probe_obeys_robots_txt_and_is_not_repeated(shop, fetch):
    shop.routes["/robots.txt"] = "User-agent: *\nDisallow: /\nAllow: /a"
    assert verdicts(fetch, shop, "/a") == [False] and len(shop.log) == 2
    shop.routes["/robots.txt"] = RULES
    shop.fallback = lambda request: request.reply(status=500)
    shop.page("/b")
    assert verdicts(fetch, shop, "/ogia", "/b") == [False] * 2 and len(shop.log) == 6


def test_a_resumed_crawl_has_the_home_page_already(shop, crawl, db):
    crawl(shop.url, max_pages=1)
    crawl(shop.url, max_pages=3)
    assert db.sql("SELECT sum(not_found) FROM pages") == [(1,)] and shop.paths.count("/") == 1
