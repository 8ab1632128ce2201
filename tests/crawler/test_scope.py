import gzip

import pytest

from webclf.errors import InputError
from webclf.jobs.remove import remove
from webclf.page import Page
from webclf.store.database import Store
from webclf.store.seeds import add_seeds


def test_the_most_specific_seed_labels_a_page(site, crawl, db):
    site.page("/docs/", "a", "api/b", "/blog/c", "/docs-old/d")
    site.page("/docs/api/", "e", "../a")
    for path in ("/docs/a", "/docs/api/b", "/docs/api/e", "/blog/c", "/docs-old/d"):
        site.page(path)
    crawl((site.url + "/docs/", "guide"), (site.url + "/docs/api/", "api"))
    assert db.labels() == {
        "/docs/": "guide", "/docs/a": "guide",
        "/docs/api/": "api", "/docs/api/b": "api", "/docs/api/e": "api",
    }  # fmt: skip
    assert db.sql("SELECT DISTINCT label_source FROM pages") == [("seed",)]
    assert len(site.paths) == 5


def test_another_port_is_out_of_scope(site, make_site, crawl):
    other = make_site()
    site.page("/", other.url + "/", "/away")
    site.redirect("/away", other.url + "/")
    crawl(site.url)
    assert other.log == []


@pytest.mark.parametrize("sport_moves", [False, True])
def test_two_labels_in_one_directory_get_their_own_paths(site, crawl, db, sport_moves):
    links = ("/news/1", "/sport/1", "/newsletter", "/about")
    for path in ("/news", "/sport", "/sport/", *links):
        site.page(path, *links)
    if sport_moves:
        site.redirect("/sport", "/sport/")
    crawl((site.url + "/news", "news"), (site.url + "/sport", "sport"))
    assert db.labels() == {
        "/news": "news", "/news/1": "news",
        "/sport/" if sport_moves else "/sport": "sport", "/sport/1": "sport",
    }  # fmt: skip


def test_coinciding_scopes_are_an_error_but_fine_in_a_plain_list(site, crawl, db):
    seeds = [(site.url + "/list?topic=1", "a"), (site.url + "/list?topic=2", "b")]
    with pytest.raises(InputError, match="cover the same pages"):
        crawl(*seeds)
    assert site.log == [] and db.sql("SELECT * FROM seeds") == []
    site.page("/list?topic=1", "/x")
    site.page("/list?topic=2")
    crawl(*seeds, depth=0)
    assert db.labels() == {"/list?topic=1": "a", "/list?topic=2": "b"}


def test_scopes_that_coincide_after_redirects_give_no_label(site, crawl, db):
    site.redirect("/a/", "/home/")
    site.redirect("/b/", "/home/")
    site.page("/home/")
    for _ in range(2):
        result = crawl((site.url + "/a/", "a"), (site.url + "/b/", "b"))
        assert db.labels() == {"/home/": None} and "different labels" in result.notes()[0]


def test_scope_is_taken_after_the_seeds_redirect(site, crawl, db):
    site.redirect("/docs", "/manual/")
    site.routes["/manual/"] = '<meta http-equiv="Refresh" content="0; url=en/start">'
    site.page("/manual/en/start", "next", "/shop", "../de/start")
    site.page("/manual/en/next")
    (seed,) = crawl((site.url + "/docs", "x")).seeds
    assert db.labels() == {"/manual/en/start": "x", "/manual/en/next": "x"}
    assert seed.final_url == site.url + "/manual/en/start"
    assert crawl((site.url + "/docs", "x")).new_pages == 0 and len(site.paths) == 4


@pytest.mark.parametrize("typed", ["/", "/index.html", "/docs/", "/docs"])
def test_a_seed_that_redirects_deeper_keeps_its_directory(site, crawl, db, typed):
    top = "/docs/" if "docs" in typed else "/"
    site.redirect(typed, top + "home/start.html")
    site.page(top + "home/start.html", top + "events/")
    site.page(top + "events/")
    crawl((site.url + typed, "x"))
    assert db.labels() == {top + "home/start.html": "x", top + "events/": "x"}


def test_every_seed_has_an_outcome(site, make_site, crawl, dead_url):
    elsewhere = make_site()
    site.page("/ok/")
    site.redirect("/same/", "/ok/")
    site.redirect("/away/", elsewhere.url + "/")
    site.answer("/pdf/", "%PDF", Content_Type="application/pdf")
    urls = [site.url + path for path in ("/ok/", "/same/", "/away/", "/pdf/", "/gone/")]
    result = crawl(*urls, dead_url)
    assert [seed.outcome for seed in result.seeds] == [
        "stored",
        f"stored (moved to {site.url}/ok/)",
        f"private address: 127.0.0.1, port {elsewhere.server_port} (--allow-private allows it) "
        f"(moved to {elsewhere.url}/)",
        "not HTML: application/pdf",
        "HTTP 404",
        "cannot connect: connection refused",
    ]
    assert len(result.failed_seeds) == 4 and site.paths.count("/ok/") == 1
    assert elsewhere.log == []


def test_a_later_seed_takes_over_its_pages_but_manual_and_imported_labels_stay(site, crawl, db):
    site.page("/", "sub/", "sub/a", "sub/b", "sub/c")
    for path in ("/sub/", "/sub/a", "/sub/b", "/sub/c"):
        site.page(path)
    with Store.open(db.path, create=True) as store:
        store.add_pages([Page(b"old", site.url + "/sub/c", "imported")])
    crawl((site.url, "all"))
    with Store.open(db.path) as store:
        store.set_labels({e.id: "mine" for e in store.entries() if e.url.endswith("/b")})
    crawl((site.url + "/sub/", "sub"), refresh=True)
    crawl((site.url, "rest"))
    assert db.labels() == {
        "/": "rest", "/sub/": "sub", "/sub/a": "sub", "/sub/b": "mine", "/sub/c": "imported",
    }  # fmt: skip


def test_a_label_keeps_the_spelling_that_the_store_has(site, crawl, db):
    crawl((site.tree("/a/", 1), "Shop"))
    crawl((site.tree("/b/", 1), "shop "))
    assert set(db.labels().values()) == {"Shop"}


def test_bookmarks_label_only_their_own_pages(site, crawl, db):
    crawl((site.tree("/a/", 3), "docs"))
    site.page("/a/saved", "unseen")
    with Store.open(db.path) as store:
        assert add_seeds(store, [(site.url + "/a/saved", "later")], {"depth": 0}) == 1
        assert add_seeds(store, [(site.url + "/a/saved", "later")], {"depth": 0}) == 0
    crawl()
    assert db.labels() == {"/a/0": "docs", "/a/1": "docs", "/a/2": "docs", "/a/saved": "later"}


def test_one_page_is_fetched_once_under_all_its_spellings(site, crawl):
    site.routes["/"] = '<base href="/dir/">' + "".join(
        f'<a href="{link}">x</a>'
        for link in (
            "p", "p#top", "./p?utm_source=a&amp;utm_medium=b", "/dir/p;jsessionid=A1",
            "../dir/%70?PHPSESSID=1", site.url.upper() + "/dir/p", " p\n",
        )
    )  # fmt: skip
    site.page("/dir/p")
    crawl(site.url)
    assert site.paths == ["/", "/dir/p"]


def test_a_site_that_insists_on_a_session_id_is_stored_without_it(site, crawl, db):
    site.redirect("/", "/?PHPSESSID=abc")
    site.page("/?PHPSESSID=abc")
    crawl(site.url)
    assert db.pages() == {"/"}


def test_patterns_filter_links_and_can_be_changed(site, crawl, db):
    site.page("/", "keep/1", "keep/tag/1", "other", "keep/photo.JPG")
    for path in ("/keep/1", "/keep/tag/1", "/other"):
        site.page(path)
    crawl(site.url, include=["/keep/"], exclude=["/tag/"])
    assert set(site.paths) == db.pages() == {"/", "/keep/1"}
    crawl(site.url, include=["."])
    assert db.pages() == {"/", "/keep/1", "/other"}
    assert db.causes() == {"/keep/tag/1": "excluded", "/keep/photo.JPG": "not HTML"}


def test_sitemaps_add_the_pages_in_scope(site, make_site, crawl, db):
    other = make_site()
    site.routes["/robots.txt"] = f"Sitemap: {site.url}/index.xml\nSitemap: {other.url}/map.xml"
    xmlns = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    maps = [f"<sitemap><loc>{site.url}/{name}</loc></sitemap>" for name in ("1.gz", "index.xml")]
    site.answer("/index.xml", f"<sitemapindex {xmlns}>{''.join(maps)}</sitemapindex>")
    urls = "".join(f"<url><loc> {site.url}/{p} </loc></url>" for p in ("a/lone", "b/lone", "c/"))
    packed = gzip.compress(f"<urlset {xmlns}>{urls}</urlset>".encode())
    site.answer("/1.gz", packed, Content_Type="application/gzip")
    for path in ("/a/", "/b/", "/a/lone", "/b/lone", "/c/"):
        site.page(path)
    seeds = (site.url + "/a/", "a"), (site.url + "/b/", "b")
    assert crawl(*seeds).pages == 2
    assert crawl(*seeds, sitemaps=True).failures == []
    assert db.labels() == {"/a/": "a", "/a/lone": "a", "/b/": "b", "/b/lone": "b"}
    assert other.log == []


def test_a_removed_seed_inside_another_gets_all_its_pages_back(site, crawl, db):
    site.page("/")
    site.page("/in/", *"abcd")
    for name in "abcd":
        site.page(f"/in/{name}")
    crawl(site.url, site.url + "/in/")
    remove(db.path, [site.url + "/in/"])
    assert crawl(site.url).pages == db.count() == 1
    assert crawl(site.url + "/in/").pages == 5
