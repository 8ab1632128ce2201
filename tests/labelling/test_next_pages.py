from dataclasses import replace

import pytest
from typer import BadParameter

from tests.labelling.test_labelling import fill_in, rows_of
from tests.training.test_few_labels import TOPICS, hide, store_of, topical_pages
from webclf import Page, next_pages
from webclf.errors import InputError


def test_rounds_start_from_no_labels_and_never_repeat_a_page(cli, tmp_path):
    pages = topical_pages(120)
    db, truth, seen = store_of(tmp_path, hide(pages, 0)), {p.url: p.label for p in pages}, []
    for round_ in range(3):
        sheet = tmp_path / f"{round_}.csv"
        cli("label", "--db", db, "--next", 10, "-o", sheet)
        assert list(rows_of(sheet)[0]) == ["id", "url", "label", "title", "excerpt"]
        seen += [row["url"] for row in rows_of(sheet)]
        fill_in(sheet, lambda row: truth[row["url"]])
        cli("label", "--db", db, "--read", sheet)
    assert len(set(seen)) == 30
    assert {truth[url] for url in seen[:5]} == set(TOPICS)
    assert next_pages(db, 5) == next_pages(db, 5)


def test_a_rare_class_is_found_early(tmp_path):
    rare = topical_pages(10, seed=1, topics=("opera",))
    db = store_of(tmp_path, hide(topical_pages(990) + rare, 30))
    assert {page.url for page in next_pages(db, 20)} & {page.url for page in rare}


def test_pages_between_two_labels_come_first(tmp_path):
    mixed = zip(topical_pages(15, seed=1), topical_pages(16, seed=2)[1:], strict=True)
    hard = [replace(a, body=a.body + b.body) for a, b in mixed]
    db = store_of(tmp_path, hide(topical_pages(345) + hard, 60))
    assert len({page.url for page in next_pages(db, 10)} & {page.url for page in hard}) >= 3


def test_near_copies_stand_ins_and_blank_pages_are_not_picked(tmp_path):
    pages = topical_pages(12)
    copies = [
        Page(page.body + b" printed %d" % n, f"{page.url}{n}") for page in pages for n in range(5)
    ]
    parked = Page("<p>This domain is for sale. Buy this domain.</p>", "https://parked.org/")
    db = store_of(tmp_path, [*hide(pages, 2), *copies, parked, Page("", "https://blank.org/")])
    with pytest.warns(UserWarning, match="only 10 pages"):
        chosen = next_pages(db, 20)
    assert sorted(page.url.split("/")[2] for page in chosen) == sorted(
        page.url.split("/")[2] for page in pages[2:]
    )


@pytest.mark.parametrize("n_pages", [1, 2, 3])
def test_a_tiny_store_gives_all_its_pages(tmp_path, n_pages):
    assert len(next_pages(store_of(tmp_path, hide(topical_pages(n_pages), 0)), n_pages)) == n_pages


def test_bad_requests_are_refused(cli, tmp_path):
    db, sheet = store_of(tmp_path, topical_pages(6)), tmp_path / "sheet.csv"
    with pytest.raises(InputError, match="no unlabelled page"):
        cli("label", "--db", db, "--next", 5, "-o", sheet)
    with pytest.raises(InputError, match="1 to 1,000"):
        cli("label", "--db", db, "--next", 5000, "-o", sheet)
    with pytest.raises(BadParameter, match="--encoder goes with --next"):
        cli("label", "--db", db, "--sample", 5, "--encoder", "english", "-o", sheet)
    assert not sheet.exists()
