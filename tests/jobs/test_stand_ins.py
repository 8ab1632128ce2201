import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from webclf import Page, read_pages
from webclf.jobs import stand_ins
from webclf.store.cache_file import counts_path
from webclf.store.database import Store

PARKED = "parked or for-sale domain"


def parked(name):
    body = f"<title>{name} is for sale</title><h1>Buy this domain</h1><p>This domain is for sale."
    return Page(body, f"https://{name}/")


def add(db, pages):
    with Store.open(db, create=True) as store:
        store.add_pages(pages)


@pytest.fixture
def db(tmp_path, make_pages):
    add(tmp_path / "pages.db", [*make_pages(1, 2), parked("one.org"), parked("two.org")])
    return tmp_path / "pages.db"


@pytest.fixture
def count(cli, db):
    def count():
        status = json.loads(cli("status", "--db", db, "--json").out)
        return status["examined"], [tuple(each.values()) for each in status["stand_ins"]]

    return count


def test_unchanged_pages_are_not_parsed_again(count, db, monkeypatch):
    assert count() == (8, [(PARKED, 2, "https://one.org/")])
    assert b"one.org" not in counts_path(db).read_bytes()
    monkeypatch.setattr(stand_ins, "_examine", None)
    assert count() == (8, [(PARKED, 2, "https://one.org/")])


def test_the_file_is_no_page_of_its_folder(count, db):
    count()
    (db.parent / "page.html").write_text("<p>Hello")
    assert [page.body for page in read_pages(db.parent)] == [b"<p>Hello"]


def test_the_counts_follow_new_changed_and_removed_pages(count, db, cli, make_pages):
    count()
    add(db, [parked("three.org")])
    assert count() == (9, [(PARKED, 3, "https://one.org/")])
    add(db, [replace(make_pages(seed=1)[0], url="https://one.org/", label=None)])
    assert count() == (9, [(PARKED, 2, "https://two.org/")])
    cli("remove", "--db", db, "two.org")
    assert not counts_path(db).exists()
    assert count() == (8, [(PARKED, 1, "https://three.org/")])


def test_the_counts_follow_labels(count, db, cli, make_pages):
    page = make_pages(seed=1)[0]
    add(db, [replace(page, url=f"https://{name}.org/") for name in ("ash", "elm", "oak")])
    assert [n for _, n, _ in count()[1]] == [2]
    cli("label", "--db", db, "--set", "sport", "https://elm.org/")
    assert [n for _, n, _ in count()[1]] == [3, 2]


def test_a_mended_page_is_counted_again(count, db):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE pages SET body = x'00' WHERE url = 'https://one.org/'")
    assert count() == (7, [(PARKED, 1, "https://two.org/")])
    add(db, [parked("one.org")])
    assert count() == (8, [(PARKED, 2, "https://one.org/")])


def test_a_damaged_or_unwritable_file_changes_nothing(count, db):
    expected, path = count(), counts_path(db)
    path.write_bytes(path.read_bytes().replace(b", 2,", b", 5,"))
    assert count() == expected
    path.unlink()
    path.mkdir()
    assert count() == expected


def test_a_large_store_is_sampled_evenly(count, monkeypatch):
    count()
    monkeypatch.setattr(stand_ins, "MAX_EXAMINED", 4)
    assert count() == (4, [(PARKED, 1, "https://one.org/")])
