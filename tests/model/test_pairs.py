"""A table model that SMO trained one against one."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from webclf import SMOClassifier, load
from webclf.errors import InputError
from webclf.model.archive import write_archive


def write_table(path, n_classes):
    """Write 300 rows of classes along a line, and return those and 2,000 others."""
    centres = [[2 * k, 0] for k in range(n_classes)]
    X, y = make_blobs(2300, centers=centres, cluster_std=0.8, random_state=0)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": y})[:300].to_csv(path, index=False)
    return X[:300], y[:300], X[300:], y[300:]


@pytest.mark.parametrize("n_classes", [3, 5])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_it_votes_as_the_estimator_and_is_calibrated(cli, tmp_path, kernel, n_classes):
    X, y, X_new, y_new = write_table(tmp_path / "t.csv", n_classes)
    options = ("--solver", "smo", "--kernel", kernel, "-C", 1)
    cli("train", tmp_path / "t.csv", "-o", tmp_path / "m", *options)
    model = load(tmp_path / "m")
    predicted, chances = model.predict(X_new).astype(int), model.predict_proba(X_new)
    np.testing.assert_array_equal(predicted, SMOClassifier(kernel=kernel).fit(X, y).predict(X_new))
    np.testing.assert_array_equal(chances.argmax(axis=1), predicted)
    sure, right = chances.max(axis=1), predicted == y_new
    for part in (sure < 0.8, sure >= 0.8):
        assert sure[part].mean() == pytest.approx(right[part].mean(), abs=0.07)


def test_a_linear_one_explains_each_label(cli, tmp_path):
    write_table(tmp_path / "t.csv", 4)
    cli("train", tmp_path / "t.csv", "-o", tmp_path / "m", "--solver", "smo")
    terms = json.loads(cli("explain", tmp_path / "m", "--json").out)
    assert list(terms) == ["0", "1", "2", "3"]
    assert terms["3"][0]["name"] == "a" and "a" not in [term["name"] for term in terms["0"]]


@pytest.mark.parametrize(
    "damage", [lambda n: n + 1, lambda n: n[1:], lambda n: n + np.array([-999, 999, 0, 0])]
)
def test_counts_that_do_not_fit_the_vectors_are_refused(cli, tmp_path, damage):
    write_table(tmp_path / "t.csv", 4)
    cli("train", tmp_path / "t.csv", "-o", tmp_path / "m", "--kernel", "rbf", "--folds", 0)
    document, arrays = load(tmp_path / "m").to_state()
    write_archive(tmp_path / "bad", document, arrays | {"n_support": damage(arrays["n_support"])})
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "bad")
