import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from webclf import __version__
from webclf.errors import InputError


def gaps(log):
    return [later.time - earlier.time for earlier, later in pairwise(log)]


def test_robots_txt_with_a_byte_order_mark_crlf_and_wildcards_is_obeyed(site, crawl, db):
    site.routes["/robots.txt"] = (
        "\ufeffUser-agent: *\r\nDisallow: /private\r\nAllow: /private/ok\r\nDisallow: /*.php$\r\n"
    )
    paths = ["/private/x", "/private/ok", "/a/b.php", "/a/b.php5"]
    site.page("/", *paths, "/hop")
    site.redirect("/hop", "/private/y")
    for path in paths:
        site.page(path)
    crawl(site.url)
    assert set(site.paths) == {"/", "/hop", "/private/ok", "/a/b.php5"}
    assert db.causes()["/private/y"] == "blocked by robots.txt"
    assert len(site.log) == len(site.paths) + 2


def test_our_own_group_wins_in_a_redirected_and_oversized_robots_txt(site, crawl):
    site.redirect("/robots.txt", "/rules")
    padding = "#" * 99 + "\n"
    site.routes["/rules"] = (
        f"User-agent: *\nDisallow: /\n{padding * 5100}User-agent: WebCLF\nDisallow: /no\n"
    ) + padding * 5000
    site.page("/", "no")
    crawl(site.url)
    assert site.paths == ["/rules", "/"]


@pytest.mark.parametrize("status", [500, 503, 429])
def test_nothing_is_fetched_while_robots_txt_is_unavailable(site, crawl, status):
    site.answer("/robots.txt", status=status)
    site.page("/")
    with pytest.raises(InputError, match=f"robots.txt unavailable: HTTP {status}"):
        crawl(site.url)
    assert site.paths == []
    site.answer("/robots.txt", "User-agent: *\nDisallow: /", status=404)
    assert crawl(site.url).pages == 1


@pytest.mark.parametrize(("robots", "delay"), [("", 0.1), ("User-agent: *\nCrawl-delay: 0.1", 0)])
def test_delays_are_a_floor_across_seeds_redirects_and_retries(site, crawl, robots, delay):
    site.routes["/robots.txt"] = robots
    site.page("/a/", "moved", "drop")
    site.redirect("/a/moved", "/a/gone")
    site.routes["/a/drop"] = lambda request: setattr(request, "close_connection", True)
    crawl(site.url + "/a/", site.tree("/b/", 2), delay=delay)
    assert len(site.log) == 10 and min(gaps(site.log)) >= 0.1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_pauses_the_host_and_the_page_is_tried_again(site, crawl, db, status):
    def busy_once(request):
        site.page("/busy")
        wait = "1" if status == 429 else formatdate(time.time() + 2, usegmt=True)
        request.reply(status=status, Retry_After=wait)

    site.page("/", "busy", "other")
    site.page("/other")
    site.routes["/busy"] = busy_once
    crawl(site.url, delay=0.01)
    assert db.pages() == {"/", "/busy", "/other"}
    assert site.paths[1] == "/busy" and gaps(site.log)[2] >= 1


def test_a_long_retry_after_holds_into_the_next_run(site, crawl, db):
    site.page("/", "busy", "other")
    site.answer("/busy", status=429, Retry_After=86400)
    for _ in range(2):
        crawl(site.url, delay=0.01)
        assert db.causes() == {"/busy": "asked to wait", "/other": "asked to wait"}
    assert [seen.path for seen in site.log] == ["/robots.txt", "/", "/busy"]


def test_a_site_that_goes_down_is_left_alone_and_resumed_later(site, crawl):
    def go_down(request):
        site.answer("/robots.txt", status=500)
        request.reply(status=500)

    site.page("/", *range(200))
    site.routes["/robots.txt"], site.fallback = "", go_down
    assert crawl(site.url).pages == 1
    assert len(site.log) < 100
    site.routes["/robots.txt"], site.fallback = "", "<p>back</p>"
    assert crawl(site.url).pages == 201


def test_a_run_of_broken_pages_does_not_hide_the_rest(site, crawl):
    site.page("/", *range(40), "fine")
    site.page("/fine")
    for n in range(40):
        site.answer(f"/{n}", status=500)
    assert crawl(site.url).pages == 2


def test_slow_hosts_hold_up_no_other(make_site, crawl):
    fast, slow_sites = make_site(), [make_site() for _ in range(9)]
    waits = []

    def wait_for_the_fast_site(request):
        waits.append(fast.ending.wait(10))
        request.reply()

    for slow in slow_sites:
        slow.page("/", *range(8))
        slow.routes |= {f"/{n}": wait_for_the_fast_site for n in range(8)}
    seed = fast.tree("/", 41)
    fast.routes["/40"] = lambda request: (fast.ending.set(), request.reply())
    assert crawl(*(slow.url for slow in slow_sites), seed).pages == 9 * 9 + 41
    assert all(waits)


def test_meta_robots_and_x_robots_tag_are_obeyed(site, crawl, db):
    site.routes["/noindex"] = '<META NAME="Robots" CONTENT="NOINDEX"><a href="yes1">x</a>'
    site.routes["/nofollow"] = '<meta name="webclf" content="nofollow"><a href="no1">x</a>'
    site.answer("/none", '<a href="no2">x</a>', X_Robots_Tag="none")
    site.answer("/for-others", '<a href="yes2">x</a>', X_Robots_Tag="otherbot: noindex, nofollow")
    site.answer("/preview", '<a rel="nofollow" href="no3">', X_Robots_Tag="max-image-preview: none")
    site.page("/", *site.routes)
    site.fallback = "<p>leaf</p>"
    crawl(site.url)
    assert db.pages() == {"/", "/nofollow", "/for-others", "/preview", "/yes1", "/yes2"}
    assert db.causes() == {"/noindex": "marked noindex", "/none": "marked noindex"}


def test_the_user_agent_is_honest_and_no_password_is_sent_or_cookie_kept(site, crawl, db):
    site.answer("/", '<a href="next">x</a>', Set_Cookie="id=secret")
    crawl(site.url.replace("//", "//name:secret@"), contact="me@example.org")
    assert len(site.log) == 3
    for seen in site.log:
        assert seen.headers["User-Agent"] == f"webclf/{__version__} (+me@example.org)"
        assert "Authorization" not in seen.headers
    assert b"secret" not in db.path.read_bytes()


def test_many_hosts_are_crawled_without_a_connection_kept_for_each(site, names, crawl):
    site.tree("/", 2)
    names |= {f"site{n}.test": site for n in range(100)}
    names.public |= names.keys()
    assert crawl(*(f"http://{name}/0" for name in names)).pages == 200
    assert {seen.headers["Connection"] for seen in site.log} == {"close"}


def test_pages_do_not_wait_for_the_robots_txt_of_every_host(site, names, crawl):
    site.page("/")
    names |= {f"site{n}.test": site for n in range(500)}
    names.public |= names.keys()
    assert crawl(*(f"http://{name}/" for name in names)).pages == 500
    assert [seen.path for seen in site.log].index("/") < 200


def test_robots_txt_judges_the_link_as_it_is_written(site, crawl, db):
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /*?route=checkout/\nDisallow: /*utm_"
    site.page("/", "?route=checkout/cart&product_id=7", "a?utm_source=x", "b?utm_source=x", "c")
    site.page("/c", "b")
    site.page("/b")
    crawl(site.url)
    assert site.paths == ["/", "/c", "/b"] and db.pages() == {"/", "/b", "/c"}
