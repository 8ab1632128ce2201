import json
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from webclf.errors import InputError
from webclf.store import connection, frontier
from webclf.store.database import Store


def start_crawl(seed, db):
    command = [sys.executable, "-m", "webclf", "crawl", seed, "--db", db.path, "--delay", "0"]

    def hear_ctrl_c():  # A background job inherits that it is ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c)


def test_kill_9_loses_no_page(site, crawl, db):
    seed = site.tree("/", 400)
    process = start_crawl(seed, db)
    page, site.routes["/200"] = site.routes["/200"], lambda request: process.kill()
    process.communicate(timeout=60)
    assert process.returncode == -signal.SIGKILL
    site.routes["/200"] = page
    assert 100 < db.count() < 400
    assert crawl(seed).pages == len(db.pages()) == 400
    assert len(site.paths) < 400 + 100
    assert db.sql("PRAGMA integrity_check") == [("ok",)]


def test_ctrl_c_ends_a_stalled_crawl_and_keeps_its_pages(site, crawl, db):
    site.page("/", "stall", "queued")
    site.routes["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.01"
    process = start_crawl(site.url, db)
    site.routes["/stall"] = lambda request: (process.send_signal(signal.SIGINT), site.ending.wait())
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and errors.strip() == ""
    assert site.paths == ["/", "/stall"] and db.causes() == {}
    site.page("/stall")
    assert crawl().pages == 2 and site.paths.count("/") == 1


def test_a_page_its_links_and_its_row_commit_together(site, crawl, db, monkeypatch):
    seed = site.tree("/", 4)
    with monkeypatch.context() as patch, pytest.raises(Exception, match="no_such_table"):
        patch.setattr(frontier, "_ADD_LINK", "INSERT INTO no_such_table VALUES (?, ?, ?, ?, ?, ?)")
        crawl(seed)
    assert db.count() == 0 and db.sql("SELECT state FROM frontier") == [("waiting",)]


def test_a_full_disk_stops_the_crawl_with_an_error(site, crawl, db, monkeypatch):
    seed, open_file = site.tree("/", 400), connection._open_file

    def open_on_a_small_disk(path):
        opened = open_file(path)
        opened.execute("PRAGMA max_page_count = 40")
        return opened

    with monkeypatch.context() as patch, pytest.raises(InputError, match="disk is full"):
        patch.setattr(connection, "_open_file", open_on_a_small_disk)
        crawl(seed)
    assert 0 < db.count() < 400
    assert crawl(seed).pages == 400


def test_a_failed_write_exits_non_zero_and_the_store_still_opens(site, crawl, db, webclf):
    seed = site.tree("/", 400)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    done = webclf("crawl", seed, "--db", db.path, "--delay", 0, code=1, preexec_fn=limit_file_size)
    assert done.stderr.startswith("Error: Cannot write to") and done.stderr.count("\n") == 1
    assert 0 < db.count() < 400
    assert crawl(seed).pages == 400


@pytest.mark.filterwarnings("ignore:Another crawl")
def test_two_crawls_and_a_reader_share_a_store(site, crawl, db):
    seed, reached, read = site.tree("/", 150), threading.Event(), threading.Event()
    site.routes["/100"] = lambda request: (reached.set(), read.wait(30), request.reply())
    with ThreadPoolExecutor() as pool:
        crawls = [pool.submit(crawl, seed) for _ in range(2)]
        assert reached.wait(30)
        with Store.open(db.path) as store:
            pages = store.pages()
            next(pages)
            read.set()
            assert [each.result().pages for each in crawls] == [150, 150]
            assert 0 < len(list(pages)) < 150
    assert len(site.paths) == 150


def test_deferred_urls_are_tried_by_the_next_run_and_failed_ones_on_request(site, crawl, db):
    site.page("/", "error", "missing")
    site.answer("/error", status=500)
    crawl(site.url)
    assert db.causes() == {"/error": "HTTP 500", "/missing": "HTTP 404"}
    site.page("/error")
    site.page("/missing")
    crawl(site.url)
    assert db.causes() == {"/missing": "HTTP 404"}
    assert crawl(site.url, retry=True).pages == 3


def test_refresh_asks_conditionally_and_keeps_a_page_that_has_gone(site, crawl, db):
    date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(0))
    site.page("/", "tagged", "dated", "gone")
    site.page("/gone")
    site.answer("/tagged", "one", ETag='"v1"')
    site.answer("/dated", "two", Last_Modified=date)
    crawl(site.url, max_pages=4)
    site.page("/", "new")
    site.page("/new")
    site.answer("/tagged", status=304)
    site.answer("/dated", "three")
    del site.routes["/gone"]
    assert crawl(site.url, refresh=True).pages == 4
    latest = {seen.path: seen.headers for seen in site.log}
    assert latest["/tagged"]["If-None-Match"] == '"v1"'
    assert latest["/dated"]["If-Modified-Since"] == date
    with Store.open(db.path) as store:
        assert {b"one", b"three", b"<p>/gone</p>"} < {page.body for page in store.pages()}
    assert db.causes() == {"/gone": "HTTP 404"}
    assert crawl(site.url, max_pages=5).new_pages == 1


@pytest.mark.parametrize("damage", ["body = x'00'", "headers = '['", "body = substr(body, 1, 9)"])
def test_crawling_again_mends_a_damaged_page(site, crawl, db, damage):
    site.routes["/"] = lambda request: request.reply(
        "<p>whole", 304 if "If-None-Match" in request.headers else 200, ETag='"1"'
    )
    crawl(site.url)
    db.sql(f"UPDATE pages SET {damage}")
    crawl()
    with Store.open(db.path) as store:
        assert [page.body for page in store.pages()] == [b"<p>whole"]


def test_the_commands_crawl_resume_and_report(site, db, webclf, tmp_path, dead_url):
    sheet = tmp_path / "seeds.csv"
    sheet.write_text(f"URL;Label\n{site.tree('/a/', 9)};a\n{dead_url};b\n", encoding="utf-8-sig")
    site.answer("/c/", Content_Type="x/\x9b31m")
    seeds = sheet, site.tree("/b/", 2), site.url + "/c/"
    done = webclf("crawl", *seeds, "--label", "z", "--db", db.path, "--delay", 0, "--depth", 1)
    assert "6 (6 new)" in done.stdout and f"No pages from {dead_url}: cannot" in done.stderr
    status = json.loads(webclf("status", "--db", db.path, "--json").stdout)
    assert status["labels"] == {"a": 4, "z": 2} and status["sites"] == {"127.0.0.1": 6}
    assert status["waiting"] == 5 and status["failures"][0]["cause"] == "cannot connect"
    shown = webclf("status", "--db", db.path).stdout
    assert "cannot connect: connection refused" in shown and "\x9b" not in shown + done.stderr


def test_nothing_to_resume_is_an_error(crawl, db):
    with pytest.raises(InputError, match="no crawl to resume"):
        crawl()
    with Store.open(db.path, create=True), pytest.raises(InputError, match="has no seeds"):
        crawl()
