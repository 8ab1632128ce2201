from dataclasses import replace

import pytest

from tests.training.test_several_labels import mixed_pages, write_jsonl
from webclf.cluster.backend import train_on_cluster
from webclf.cluster.prediction import predict_on_cluster
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.trainer import train


def test_a_cluster_trains_and_predicts_as_one_machine_does(client, write_manifest, tmp_path):
    # The label on every page is spelt in two ways, and no partition has both.
    pages = [
        replace(page, label="; ".join([*page.label, "Web" if number < 40 else "web"]))
        for number, page in enumerate(mixed_pages())
    ]
    sheet, settings = write_manifest(tmp_path, pages), Settings(C=1, folds=2, multi_label=True)
    there = train_on_cluster(sheet, client, settings, partitions=2)
    here = train(load_dataset(sheet, settings), settings)
    assert there.model.info["converged"] and there.model.info["rows"] == len(pages)
    assert there.model.target.names == ["Web", "food", "sport", "travel"]
    assert there.scores.values == pytest.approx(here.scores.values, abs=0.03)

    new = mixed_pages(1)
    expected = here.model.decision_function(new)
    assert there.model.decision_function(new) == pytest.approx(expected, abs=0.1)
    rows = predict_on_cluster(there.model, [write_jsonl(tmp_path / "new.jsonl", new)], client)
    assert [row.label for row in rows] == there.model.predict(new).tolist()


def test_a_page_listed_once_for_each_label_gets_them_all(client, write_manifest, tmp_path):
    # Sorted by label, so that a page's rows are in different partitions.
    pages = mixed_pages()
    rows = [replace(page, label=name) for page in pages for name in page.label]
    sheet = write_manifest(tmp_path, sorted(rows, key=lambda page: page.label))
    settings = Settings(C=1, folds=2, multi_label=True)
    there = train_on_cluster(sheet, client, settings, partitions=3)
    here = train(load_dataset(sheet, settings), settings)
    assert there.model.info["rows"] == here.model.info["rows"] == len(pages) < len(rows)
    assert there.notes == here.notes
    expected = here.model.decision_function(new := mixed_pages(1))
    assert there.model.decision_function(new) == pytest.approx(expected, abs=0.1)
