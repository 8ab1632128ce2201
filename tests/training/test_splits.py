import random
from dataclasses import replace

import numpy as np
import pytest

from webclf.errors import InputError
from webclf.features.options import FeatureOptions
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.splits import make_splits


def sides(data, fold, values):
    return [{values[row] for row in rows} for rows in fold]


def test_no_site_is_on_both_sides_and_every_page_is_tested_once(make_pages):
    data = load_dataset(make_pages(sites=5))
    splits = make_splits(data)
    assert splits.by_site
    assert splits.measured == "Measured on unseen sites: 5 folds over 15 sites."
    assert sorted(np.concatenate([fold.test for fold in splits.folds])) == list(range(75))
    for fold in splits.folds:
        assert not set.intersection(*sides(data, fold, data.sites))
        assert np.bincount(data.y[fold.test]).tolist() == [5, 5, 5]


def test_a_group_stands_for_the_site(make_pages):
    pages = [replace(page, group=f"g{n % 3}") for n, page in enumerate(make_pages())]
    data = load_dataset(pages)
    held = [sides(data, fold, data.sites)[1] for fold in make_splits(data).folds]
    assert sorted(map(list, held)) == [["g0"], ["g1"], ["g2"]]


def test_one_page_under_two_urls_with_two_labels_is_listed_and_never_on_both_sides(make_pages):
    pages = make_pages()
    pages.append(replace(pages[0], url=pages[-1].url + "/copy", label="travel"))
    data = load_dataset(pages)
    assert data.notes == [
        "Conflict: the same page has different labels: "
        f"{pages[0].url} (food), {pages[-1].url} (travel)."
    ]
    for seed in range(10):
        for fold in make_splits(data, seed=seed).folds:
            assert not set.intersection(*sides(data, fold, data.fingerprints))


def test_a_page_that_every_site_has_does_not_join_the_sites(make_pages):
    pages = make_pages()
    pages += [replace(page, body=b"<p>not found</p>", url=page.url + "/x") for page in pages[::5]]
    splits = make_splits(load_dataset(pages))
    assert splits.by_site and len(splits.folds) == 5


def test_one_site_for_each_label_says_what_was_measured_instead(make_pages):
    splits = make_splits(load_dataset(make_pages(sites=1, each=10)))
    assert not splits.by_site and len(splits.folds) == 5
    assert splits.measured.startswith("Accuracy on new sites cannot be measured")
    assert "held-out pages of the same sites" in splits.measured


def test_one_label_short_of_sites_does_not_flatter_the_others(make_pages):
    data = load_dataset(make_pages()[:45])
    splits = make_splits(data)
    assert "labels with one site ('travel')" in splits.measured
    for fold in splits.folds:
        assert set.intersection(*sides(data, fold, data.sites)) == {"s0-2-0.org"}


def test_pages_without_sites_say_so(make_pages):
    splits = make_splits(load_dataset([replace(page, url="") for page in make_pages()]))
    assert not splits.by_site
    assert "60 of 60 pages have no URL or group" in splits.measured


def test_a_site_with_most_of_the_pages_is_always_trained_on(make_pages):
    groups = ["a", "b", "big", "big", "big"] * 12
    data = load_dataset([replace(p, group=g) for p, g in zip(make_pages(), groups, strict=True)])
    splits = make_splits(data)
    found = [[sorted(side) for side in sides(data, fold, data.sites)] for fold in splits.folds]
    assert sorted(found) == [[["a", "big"], ["b"]], [["b", "big"], ["a"]]]
    assert "'big' holds most of the pages" in splits.measured
    assert len(make_splits(data, test_all=True).tested) == 60


def test_a_large_data_set_gets_only_the_folds_that_it_needs(make_pages, monkeypatch):
    monkeypatch.setattr("webclf.training.splits.ENOUGH_ROWS", 40)
    monkeypatch.setattr("webclf.training.splits.ENOUGH_UNITS", 5)
    data = load_dataset(make_pages(sites=5))
    splits = make_splits(data)
    assert [(len(fold.train), len(fold.test)) for fold in splits.folds] == [(60, 15)] * 3
    assert splits.measured.endswith("3 folds over 9 sites. 45 of the 75 were enough to score.")
    assert len(make_splits(data, 5).folds) == len(make_splits(data, test_all=True).folds) == 5


def test_of_two_unequal_sites_only_the_small_one_is_held_out(make_pages):
    groups = ["small", "big", "big", "big", "big"] * 12
    data = load_dataset([replace(p, group=g) for p, g in zip(make_pages(), groups, strict=True)])
    splits = make_splits(data)
    assert [sides(data, fold, data.sites) for fold in splits.folds] == [[{"big"}, {"small"}]]
    assert splits.measured.startswith("Measured on one unseen site, 'small'")


def test_too_many_folds_are_refused(make_pages):
    with pytest.raises(InputError, match="Cannot make 13 folds: there are only 12 sites"):
        make_splits(load_dataset(make_pages()), 13)


def test_a_label_with_two_sites_always_has_one_to_learn_from(make_pages):
    pool = make_pages(sites=2, each=12)
    for seed in range(30):
        rng = random.Random(seed)
        sites = [pool[start : start + rng.choice([1, 1, 2, 12])] for start in range(0, 72, 12)]
        data = load_dataset([page for site in sites for page in site])
        for fold in make_splits(data, seed=seed).folds:
            assert len(set(data.y[fold.train])) == 3


def test_a_fold_learns_no_term_from_the_pages_that_it_holds_out(make_pages):
    data = load_dataset(make_pages(), Settings(features=FeatureOptions(drop_templates=False)))
    for fold in make_splits(data).folds:
        brands = {
            name for name in data.matrices(*fold, Settings()).transformer.names() if "brand" in name
        }
        words = {word for name in brands for word in name.split(":")[1].split() if "brand" in word}
        assert len(words) == len(sides(data, fold, data.sites)[0]) < 12


def test_equal_rows_of_a_table_stay_together(tmp_path):
    path = tmp_path / "table.svm"
    path.write_text("".join(f"{row % 2} {row % 7 + 1}:1 9:{row % 4}\n" for row in range(112)))
    data = load_dataset(path)
    assert len(set(data.fingerprints)) == 28
    for fold in make_splits(data).folds:
        assert not {row % 28 for row in fold.train} & {row % 28 for row in fold.test}
