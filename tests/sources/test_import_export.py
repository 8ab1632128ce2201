import csv
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from sklearn.datasets import load_svmlight_file
from warcio.archiveiterator import ArchiveIterator

from webclf.errors import InputError
from webclf.features.html.fields import read_fields
from webclf.features.vectorizer import PageVectorizer
from webclf.jobs.export import export_store
from webclf.page import PLAIN_TEXT, Page
from webclf.sources.importing import Importer
from webclf.sources.pages import read_items, read_pages
from webclf.store.database import Added, Store
from webclf.store.records import Record

FETCHED = Record(
    Page(b"<title>=1+1</title><p>red wine", "http://a.org/", "Café", None, "text/html"),
    (("Content-Encoding", "gzip"), ("ETag", "7")),
    datetime(2020, 1, 2, tzinfo=UTC),
    200,
)
PAGES = [FETCHED.page, Page(b"red <card> wine", "", "sport", "club", PLAIN_TEXT)]


def import_source(path, db):
    with Importer(db) as importer:
        return importer.add(path)


@pytest.fixture
def db(tmp_path):
    with Store.open(tmp_path / "pages.db", create=True) as store:
        store.add_pages([FETCHED, PAGES[1]])
    return tmp_path / "pages.db"


def test_import_can_be_repeated_and_lists_what_it_skipped(webclf, db, tmp_path):
    (source := tmp_path / "a.jsonl").write_text('{"text": "tea", "label": "CAFÉ"}\nbroken\n')
    done = webclf("import", source, "--db", db)
    assert done.stdout == f"{source}: 1 added, 0 updated, 0 unchanged, 1 skipped\n"
    assert done.stderr == f"Skipped 1, not a JSON object: '{source}:2'\n"
    assert import_source(source, db).pages == Added(unchanged=1)
    assert [item.page.label for item in read_items(db)] == ["Café", "sport", "Café"]


def test_a_source_without_pages_makes_no_store(tmp_path):
    (source := tmp_path / "a.csv").write_text("path\ngone.html\n")
    with pytest.raises(InputError, match=r"holds no pages\. Skipped 1, no such file"):
        import_source(source, tmp_path / "new.db")
    assert not (tmp_path / "new.db").exists()


def test_bookmarks_become_seeds_once(db, tmp_path):
    (source := tmp_path / "b.html").write_text(
        '<!DOCTYPE NETSCAPE-Bookmark-file-1><DL><DT><H3>News</H3><DL><A HREF="http://n.org/">'
    )
    assert [import_source(source, db).new_bookmarks for _ in range(2)] == [1, 0]


def test_text_exports(webclf, db, tmp_path):
    webclf("export", "--db", db, "-o", tmp_path / "a.jsonl")
    first = json.loads((tmp_path / "a.jsonl").read_bytes().splitlines()[0])
    assert first == {"url": "http://a.org/", "label": "Café", "title": "=1+1", "text": "red wine"}
    export_store(db, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file)) == {**first, "title": "'=1+1"}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz"])
def test_exported_text_reads_back(db, tmp_path, name):
    export_store(db, tmp_path / name)
    assert [(page.url, page.label, read_fields(page)) for page in read_pages(tmp_path / name)] == [
        (page.url, page.label, read_fields(page)) for page in PAGES
    ]


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_exported_archives_read_back_here_and_in_warcio(db, tmp_path, name):
    export_store(db, path := tmp_path / name)
    first, _ = records = list(read_items(path))
    assert [replace(record.page, origin="") for record in records] == PAGES
    assert (first.fetched_at, dict(first.headers)["ETag"]) == (FETCHED.fetched_at, "7")
    with path.open("rb") as file:
        bodies = [r.content_stream().read() for r in ArchiveIterator(file, check_digests="raise")]
    assert bodies == [page.body for page in PAGES]


def test_exported_patterns_are_the_vectorizers(db, tmp_path):
    assert export_store(db, tmp_path / "a.svm").classes == ["Café", "sport"]
    expected = PageVectorizer().fit_transform(PAGES, ["Café", "sport"])
    X, y = load_svmlight_file(
        tmp_path / "a.svm", n_features=expected.shape[1], dtype="float32", zero_based=False
    )
    assert (y.tolist(), (expected != X).nnz) == ([0, 1], 0)
    assert X.nnz > 0


def test_export_spares_the_store_and_needs_a_format(db, tmp_path):
    with pytest.raises(InputError, match="also an input"):
        export_store(db, db, "csv")
    with pytest.raises(InputError, match="Cannot tell the format"):
        export_store(db, tmp_path / "a.docx")


def test_a_workbook_holds_what_the_csv_does(db, tmp_path):
    for name in ("a.csv", "a.xlsx"):
        export_store(db, tmp_path / name)
    from_csv, from_workbook = (list(read_pages(tmp_path / name)) for name in ("a.csv", "a.xlsx"))
    assert from_csv and (tmp_path / "a.xlsx").read_bytes().startswith(b"PK")
    assert [(p.url, p.label, p.body) for p in from_workbook] == [
        (p.url, p.label, p.body) for p in from_csv
    ]


def test_import_goes_on_after_a_source_that_it_cannot_read(webclf, tmp_path):
    for name in ("a.html", "b.warc", "d.html"):
        (tmp_path / name).write_text(f"<p>{name}")
    paths = [tmp_path / name for name in ("a.html", "b.warc", "c.html", "d.html")]
    done = webclf("import", *paths, "--db", tmp_path / "new.db", code=1)
    assert "b.warc is not a WARC file" in done.stderr and "c.html: no such file" in done.stderr
    assert [page.body for page in read_pages(tmp_path / "new.db")] == [b"<p>a.html", b"<p>d.html"]
