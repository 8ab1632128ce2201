"""One damaged page in a store is named and skipped, and importing it again mends it."""

import random
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace

import pytest

from webclf import load, read_pages
from webclf.sources.partitions import split_source
from webclf.sources.skips import Skip
from webclf.store.database import Added, Store

DAMAGE = [
    "body = x'00ff00'",
    "body = substr(body, 1, length(body) - 2)",
    "body = CAST(x'ff80' AS TEXT)",
    "body = 7",
    f"body = x'{zlib.compress(bytes(10**6)).hex()}'",
    "size = 9223372036854775807",
    "headers = '[[\"a\"'",
    "headers = '[1]'",
    "headers = CAST(x'ff80' AS TEXT)",
]


def make_store(path, pages, damage=None):
    with Store.open(path, create=True) as store:
        store.add_pages(pages)
    if damage:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(f"UPDATE pages SET {damage} WHERE id = 3")
    return path


@pytest.mark.parametrize("damage", DAMAGE, ids=lambda damage: damage[:20])
def test_a_damaged_page_is_skipped_until_it_is_imported_again(tmp_path, make_pages, damage):
    pages = make_pages(each=1)
    db, skips = make_store(tmp_path / "pages.db", pages, damage), []
    assert list(read_pages(db, skips.append)) == pages[:2] + pages[3:]
    assert [skip.name for skip in skips] == [pages[2].url]
    parts = split_source(db, 3)
    assert [item for part in parts for item in part() if isinstance(item, Skip)] == skips
    with Store.open(db) as store:
        assert store.add_pages(pages) == Added(updated=1, unchanged=11)
    assert list(read_pages(db)) == pages


def test_a_hole_in_the_file_costs_only_the_body_that_it_is_in(tmp_path, make_pages):
    pages = make_pages(each=1)
    pages[2] = replace(pages[2], body=random.Random(0).randbytes(400_000))
    db, skips = make_store(tmp_path / "pages.db", pages), []
    with db.open("rb+") as file:
        file.seek(200_000)
        file.write(b"\xff" * 20_000)
    assert list(read_pages(db, skips.append)) == pages[:2] + pages[3:]
    assert [skip.name for skip in skips] == [pages[2].url]


def test_every_command_names_a_damaged_page_and_goes_on(cli, tmp_path, make_pages, model_file):
    pages = make_pages(each=2)
    db, out = make_store(tmp_path / "pages.db", pages, DAMAGE[0]), tmp_path / "out"
    assert pages[2].url in cli("train", db, "-o", out).err and load(out).info["rows"] == 23
    for form in ("jsonl", "warc", "svmlight"):
        err = cli("export", "--db", db, "--format", form, "-o", out).err
        assert pages[2].url in err and "Wrote 23 pages" in err
    rows = cli("predict", model_file, db).rows
    assert [row["input"] for row in rows if row["status"] == "failed"] == [pages[2].url]
    for sheet in ("--sample", "--audit", "--suspects"):
        with pytest.warns(UserWarning, match=pages[2].url):
            cli("label", "--db", db, sheet, 24, "-o", tmp_path / "sheet.csv")
