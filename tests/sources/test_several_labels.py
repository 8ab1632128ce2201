"""Several labels through each reader, the store and each export."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from webclf import Page, read_pages
from webclf.errors import InputError
from webclf.jobs.export import export_store
from webclf.labelling.sheets import label_urls, read_label_sheet
from webclf.labels import Labels
from webclf.sources.importing import Importer
from webclf.sources.seeds import read_seeds
from webclf.sources.tables import read_table
from webclf.store.database import Added, Store
from webclf.store.status import read_status

CELLS = ["news", "sport", "Sport ; news;", ""]
LABELS = [("news",), ("sport",), ("news", "sport"), None]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def write_jsonl(labels, name="a.jsonl"):
    rows = (
        {"url": f"http://a.org/{n}", "text": f"page {n}", "label": label}
        for n, label in enumerate(labels)
    )
    return write(name, "\n".join(map(json.dumps, rows)))


def write_source(kind):
    rows = [("text", "label"), *((f"page {n}", cell) for n, cell in enumerate(CELLS))]
    if kind == "jsonl":
        return write_jsonl(CELLS)
    if kind == "folder":
        for n, cell in enumerate(CELLS):
            write(f"pages/{cell.lower()}/{n}.txt", f"page {n}")
        return Path("pages")
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save("a.xlsx")
        return Path("a.xlsx")
    return write("a.csv", "\n".join(map(kind.join, rows)))


def labels_in(source, **options):
    return [page.label for page in sorted(read_pages(source, **options), key=lambda p: p.body)]


def add(source, multi_label=None, db="a.db"):
    with Importer(db, multi_label) as importer:
        return importer.add(source).pages


@pytest.mark.parametrize("kind", [",", ";", "\t", "xlsx", "jsonl", "folder"])
def test_each_source_splits_cells_or_refuses_them(kind):
    source = write_source(kind)
    assert labels_in(source, multi_label=True) == LABELS
    for read in (labels_in, add):
        with pytest.raises(InputError, match=r"looks like several labels.*--multi-label"):
            read(source)
    assert not Path("a.db").exists()
    add(source, multi_label=True)
    assert labels_in("a.db") == LABELS


def test_a_doubtful_cell_is_judged_before_its_page_is_given():
    pages = read_pages(write_jsonl(["a, b", "a", "b"]))
    with pytest.raises(InputError, match=r"a.jsonl:1: 'a, b'"):
        next(pages)
    assert labels_in("a.jsonl", multi_label=False) == ["a, b", "a", "b"]


def test_the_length_limit_is_for_each_label():
    names = tuple(f"label {n:03}" for n in range(100))
    skips = []
    write_jsonl(["; ".join(names), names, "a; " + "x" * 256])
    assert labels_in("a.jsonl", multi_label=True, skipped=skips.append) == [names, names]
    assert [skip.reason for skip in skips] == ["its label is over the limit of 255 characters"]


@pytest.mark.parametrize(
    "text",
    [
        "url,label\na.org,a\nb.org,b\nc.org,a; b\nd.org,b;a",
        'url;label\na.org;a\nb.org;b\nc.org;"a; b"\nd.org;b;a',
        "url;label;\na.org;a;\nb.org;b;\nc.org;a;b\nd.org;b;a",
        "a.org;a\nb.org;b\nc.org;a;b\nd.org;b;a",
        "a.org,a\nb.org,b\nc.org,a;b;\nd.org,b;a;b",
        "a.org,a;\nb.org,b\nc.org,a;b;\nd.org,b;a;b",
        'url,label\na.org,a\nb.org,b\nc.org,"a\nb"\nd.org,"[""b"", ""a""]"',
    ],
)
def test_seeds(text):
    path = write("seeds.csv", text)
    labels = [("a",), ("b",), ("a", "b"), ("a", "b")]
    expected = [(f"{name}.org", label) for name, label in zip("abcd", labels, strict=True)]
    assert read_seeds(path, Labels(multi_label=True)) == expected
    with pytest.raises(InputError, match=r"(?s)seeds.csv, line \d: .*--multi-label"):
        read_seeds(path)


def test_a_remark_after_a_label_is_no_second_label():
    path = write("seeds.csv", "a.org;a;checked\nb.org;b;checked")
    assert read_seeds(path) == [("a.org", "a"), ("b.org", "b")]


@pytest.mark.parametrize("column", ["url,text", "group,text"])
def test_repeated_rows_add_labels_and_a_later_sheet_replaces_them(column):
    def sheet(*labels):
        rows = (f"http://a.org/,one page,{label}" for label in labels)
        return write("a.csv", "\n".join([f"{column},label", *rows]))

    add(sheet("a", "b", "c"), multi_label=True)
    assert add(sheet("c", "b", "a"), multi_label=True) == Added(unchanged=3)
    assert labels_in("a.db") == [("a", "b", "c")]
    assert add(sheet("c", "a"), multi_label=True) == Added(updated=1, unchanged=1)
    assert labels_in("a.db") == [("a", "c")]


def test_repeated_rows_without_the_option_are_pointed_out(webclf):
    write("a.csv", "url,text,label\nhttp://a.org/,x,a\nhttp://a.org/,x,b")
    assert "add --multi-label" in webclf("import", "a.csv", "--db", "a.db").stderr


def test_bookmarks_gain_their_other_folders_when_the_option_is_added():
    folders = (f'<DT><H3>{name}</H3><DL><DT><A HREF="http://a.org/">A</A></DL>' for name in "ab")
    write("b.html", "<!DOCTYPE NETSCAPE-Bookmark-file-1><DL>" + "".join(folders))
    for multi_label, expected in ((None, "a"), (True, ("a", "b"))):
        add("b.html", multi_label)
        with Store.open("a.db") as store:
            assert [seed.label for seed in read_status(store).seeds] == [expected]


AWKWARD = [
    ("=1", "Café"),
    ("Arts", "Crafts"),
    ("Arts, Crafts",),
    ("Q; A", "x\\"),
    ('["a"]',),
    "R;D",
]


@pytest.mark.parametrize("name", ["b.jsonl", "b.csv", "b.xlsx", "b.warc.gz", "a.db"])
def test_exports_read_back(name):
    add(write_jsonl([*AWKWARD, None]))
    if name != "a.db":
        export_store("a.db", name)
    add(name, name.endswith((".csv", ".xlsx")) or None, db="b.db")
    last = "R;D" if name == "a.db" else ("R;D",)
    assert labels_in("b.db") == [*AWKWARD[:-1], last, None]


def test_patterns_read_back():
    add(write_jsonl([["a", "b"], ["b"], ["a", "c"]]))
    assert export_store("a.db", "a.svm").classes == ["a", "b", "c"]
    assert read_table("a.svm").y.tolist() == [("0", "1"), ("1",), ("0", "2")]


def test_a_numeric_table():
    write("a.csv", "x,label\n1,a\n2,1.0\n3,1; A")
    assert read_table("a.csv", multi_label=True).y.tolist() == [("a",), ("1",), ("1", "a")]
    with pytest.raises(InputError, match="--multi-label"):
        read_table("a.csv")


@pytest.mark.parametrize("name", ["b.jsonl", "b.warc"])
def test_exports_keep_the_seed_and_the_soft_404(name):
    with Store.open("a.db", create=True) as store:
        lost = Page("gone", "http://a.org/a/1", "a", seed="http://a.org/a/", not_found=True)
        store.add_pages([lost, Page("here", "http://a.org/2", "b")])
    export_store("a.db", name)
    add(name, db="b.db")
    found = [(page.seed, page.not_found) for page in read_pages("b.db")]
    assert found == [("http://a.org/a/", True), ("", False)]


def test_status_and_sql_count_each_label():
    add(write_jsonl(LABELS))
    with Store.open("a.db") as store:
        status = read_status(store)
    assert (status.labels, status.unlabelled) == ({"news": 2, "sport": 2}, 1)
    with closing(sqlite3.connect("a.db")) as db:
        query = "SELECT count(*) FROM pages, json_each(label) WHERE value = 'news'"
        assert db.execute(query).fetchone() == (2,)


def test_labels_of_release_0_1_stay_whole():
    fixture = min((Path(__file__).parents[1] / "store/fixtures").glob("*.db"))
    shutil.copyfile(fixture, "a.db")
    old = ["a", "b", "a; b", "R;D", '["x"]']
    with closing(sqlite3.connect("a.db")) as db, db:
        db.execute("DELETE FROM pages WHERE id > 1")
        db.execute("UPDATE pages SET label = 'a'")
        columns = "origin, content_type, digest, size, headers, body"
        for label in old[1:]:
            copy = f"INSERT INTO pages (label, {columns}) SELECT ?, {columns} FROM pages LIMIT 1"
            db.execute(copy, [label])
    with pytest.warns(UserWarning, match=r"'a; b'.*--multi-label"):
        assert labels_in("a.db") == old
    assert labels_in("a.db", multi_label=True) == [("a",), ("b",), ("a", "b"), ("R;D",), ("x",)]


def test_label_sheets():
    add(write_jsonl(["news", "sport", None]))
    sheet = write("sheet.csv", "id,label\n3,Sport; news\n1,news\n1,art")
    with Store.open("a.db") as store:
        with pytest.raises(InputError, match=r"sheet.csv, line 2.*--multi-label"):
            read_label_sheet(store, sheet)
        with pytest.raises(InputError, match="--set: 'news, sport'"):
            label_urls(store, ["3"], "news, sport")
        store.set_labels(read_label_sheet(store, sheet, multi_label=True))
        store.set_labels(label_urls(store, ["2"], "sport; Art"))  # The store now has several.
    assert labels_in("a.db") == [("art", "news"), ("art", "sport"), ("news", "sport")]


def test_a_json_list_may_be_under_the_key_labels(tmp_path):
    records = [{"labels": ["b", "a"]}, {"labels": ["b"], "label": "c"}, {"labels": [[0, 4, "b"]]}]
    path = tmp_path / "pages.jsonl"
    path.write_text("\n".join(json.dumps({"text": "words", **record}) for record in records))
    assert [page.label for page in read_pages(path)] == [("a", "b"), "c", None]
