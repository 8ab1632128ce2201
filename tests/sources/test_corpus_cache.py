import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import astuple, fields

import numpy as np
import pytest

from webclf import Page
from webclf.features.corpus import Corpus, read_corpus
from webclf.features.options import FeatureOptions
from webclf.sources import corpus_cache
from webclf.sources.corpus_cache import delete_cached_corpus, read_store_corpus
from webclf.sources.pages import read_pages
from webclf.store.database import DAMAGED, Store


def page(number, word="word"):
    html = f"<title>Page {number}</title><p>{word}{number} and some shared prose" + " more" * number
    return Page(html, f"https://site{number % 2}.example/{number}", ["a", " A ", None][number % 3])


def add(db, pages):
    with Store.open(db, create=True) as store:
        store.add_pages(pages)


def execute(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(statement)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_cache, "MIN_TERMS", 1)
    add(tmp_path / "pages.db", map(page, range(6)))
    return tmp_path / "pages.db"


@pytest.fixture
def file(db):
    return db.with_name("pages.db-cache")


def contents(corpus):
    """Return all that a corpus says of each page, whatever its terms' numbers are."""
    vocabulary = corpus.vocabulary
    terms = [
        [(vocabulary.keys[t], vocabulary.spell(t)) for t in corpus.terms[start:end]]
        + corpus.counts[start:end].tolist()
        for start, end in zip(corpus.starts, corpus.ends, strict=True)
    ]
    others = {f.name for f in fields(Corpus)} - {"vocabulary", "terms", "counts", "starts", "ends"}
    columns = {name: np.asarray(getattr(corpus, name)).tolist() for name in others}
    columns["traits"] = corpus.traits.tobytes()
    return terms, columns, list(map(astuple, corpus.pages))


@pytest.fixture
def parsed(db, monkeypatch):
    """Read the store, check the corpus against a fresh one, and return the ids that were parsed."""
    ids = []

    def spy(pages, *arguments):
        corpus = read_corpus(pages, *arguments)
        ids.extend(page.id for page in corpus.pages)
        return corpus

    def read(options=None, choose=list):
        ids.clear()
        corpus = read_store_corpus(db, pytest.fail, options, choose=choose)
        assert contents(corpus) == contents(read_corpus(choose(list(read_pages(db))), options))
        return list(ids)

    monkeypatch.setattr(corpus_cache, "read_corpus", spy)
    return read


def test_parses_only_new_and_changed_pages(db, parsed):
    assert parsed() == [1, 2, 3, 4, 5, 6]
    assert parsed() == []
    add(db, [page(1, "changed"), page(6)])
    execute(db, "UPDATE pages SET content_type = 'text/plain' WHERE id = 4")
    assert parsed() == [2, 4, 7]
    assert parsed() == []


def test_takes_labels_and_groups_from_the_store(db, file, parsed):
    parsed()
    before = file.stat()
    execute(db, "UPDATE pages SET label = 'other', site_group = 'one' WHERE id > 3")
    assert parsed() == []
    assert file.stat().st_mtime_ns == before.st_mtime_ns


def test_knows_which_seed_labelled_a_page(db, parsed):
    parsed()
    seed = "https://site0.example/"
    execute(db, "INSERT INTO crawls (options) VALUES ('{}')")
    execute(db, f"INSERT INTO seeds (url, final_url, crawl_id) VALUES ('{seed}', '{seed}', 1)")
    columns = "url, seed_id, kind, depth, hops, state"
    execute(db, f"INSERT INTO frontier ({columns}) VALUES ('{seed}0', 1, 'page', 1, 0, 'done')")
    execute(db, "UPDATE pages SET seed_id = 1, label_source = 'seed' WHERE id = 1")
    assert parsed() == []
    assert read_store_corpus(db, pytest.fail).pages[0].seed == seed


def test_parses_only_the_chosen_pages_and_keeps_the_others(parsed):
    assert parsed(choose=lambda pages: pages[::-2]) == [2, 4, 6]
    assert parsed(choose=lambda pages: pages[:2]) == [1]
    assert parsed() == [3, 5]


def test_forgets_the_words_of_removed_pages(db, file, parsed):
    parsed()
    assert b"word2" in file.read_bytes()
    execute(db, "DELETE FROM pages WHERE id = 3")
    assert parsed() == []
    assert b"word2" not in file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    execute(db, "DELETE FROM pages")
    assert parsed() == [] and not file.exists()


def test_remove_leaves_none_of_a_pages_words_beside_the_store(db, file, cli):
    read_store_corpus(db, print)
    assert b"word3" in file.read_bytes()
    cli("remove", "--db", db, "https://site1.example/3")
    assert not file.exists()


def test_notices_other_options_other_code_and_another_store(db, parsed, monkeypatch):
    parsed()
    assert len(parsed(FeatureOptions(ngrams=1))) == len(parsed()) == 6
    monkeypatch.setattr(corpus_cache, "code_digest", lambda: b"a later webclf")
    assert len(parsed()) == 6
    db.unlink()
    add(db, [page(number, "other") for number in range(6)])
    assert len(parsed()) == 6


def test_does_not_trust_a_file_from_elsewhere(db, file, parsed):
    parsed()
    shutil.copy(file, db.with_name("copy")).replace(file)
    assert len(parsed()) == 6


def test_survives_damage_anywhere(file, parsed):
    parsed()
    whole = file.read_bytes()
    for at in np.random.default_rng(0).integers(len(whole), size=20):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        parsed()
        file.write_bytes(whole[:at])
        assert len(parsed()) == 6


def test_works_where_no_file_can_be_written(file, parsed):
    file.mkdir()
    assert len(parsed()) == len(parsed()) == 6


def test_a_small_corpus_gets_no_file(db, file, parsed, monkeypatch):
    parsed()
    delete_cached_corpus(db)
    monkeypatch.undo()
    read_store_corpus(db, pytest.fail)
    assert not file.exists()


def test_a_damaged_page_is_skipped_each_time(db):
    execute(db, "UPDATE pages SET body = x'00' WHERE id = 2")
    for _ in range(2):
        skips = []
        assert [page.id for page in read_store_corpus(db, skips.append).pages] == [1, 3, 4, 5, 6]
        assert [skip.reason for skip in skips] == [DAMAGED]
