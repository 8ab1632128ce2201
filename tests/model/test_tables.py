import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from webclf import load
from webclf.errors import InputError
from webclf.model.fitted import hash_rows


@pytest.fixture
def prices(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(30, 200, 200), "age": rng.uniform(0, 80, 200)})
    table["price"] = 3000 * table.area - 500 * table.age + rng.normal(0, 5000, 200)
    table.to_csv(tmp_path / "prices.csv", index=False)
    return tmp_path / "prices.csv"


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_scaled_kernel_model_matches_scikit_learn(cli, rings, tmp_path, kernel):
    options = ["--kernel", kernel, "--gamma", 2, "-C", 3] + ["--degree", 2] * (kernel == "poly")
    cli("train", rings, "-o", tmp_path / "m", "--target", "place", "--scale", *options)
    table = pd.read_csv(rings)
    peer = make_pipeline(MinMaxScaler((-1, 1)), SVC(kernel=kernel, gamma=2, C=3, degree=2))
    X = table[["wide", "narrow"]]
    expected = peer.fit(X, table.place).decision_function(X)
    for form in (X.to_numpy(), sparse.csr_array(X.to_numpy()), table[["narrow", "place", "wide"]]):
        assert load(tmp_path / "m").decision_function(form) == pytest.approx(expected, abs=0.1)


def test_the_model_keeps_its_scale_target_and_column_names(cli, rings, tmp_path):
    model = tmp_path / "m"
    cli("train", rings, "-o", model, "--target", "place", "--scale", "--kernel", "rbf")
    scores = json.loads(cli("evaluate", model, rings, "--json").out)
    assert scores["accuracy"] > 0.95
    assert scores["overlap"]["identical"] == 240
    (tmp_path / "new.csv").write_text("narrow;wide\n0;50000\n0.009;59000\n")
    rows = cli("predict", model, tmp_path / "new.csv").rows
    assert [(row["row"], row["label"]) for row in rows] == [("1", "in"), ("2", "out")]
    with pytest.raises(InputError, match="no column 'place'"):
        cli("evaluate", model, tmp_path / "new.csv")
    with pytest.raises(InputError, match="no weight for each term"):
        cli("explain", model)


@pytest.mark.parametrize(
    "options",
    [(), ("--solver", "smo", "--epsilon", 100), ("--loss", "squared_epsilon_insensitive")],
)
def test_regression_fits_a_target_in_large_units(cli, prices, tmp_path, options):
    model = tmp_path / "m"
    common = ("--target", "price", "--task", "regress", "--scale")
    assert "MAE" in cli("train", prices, "-o", model, *common, *options).out
    scores = json.loads(cli("evaluate", model, prices, "--json").out)
    predicted = [float(row["prediction"]) for row in cli("predict", model, prices).rows]
    assert scores["mae"] == pytest.approx(np.abs(predicted - pd.read_csv(prices).price).mean())
    assert scores["r2"] > 0.99 and scores["rmse"] < 6000
    weights = json.loads(cli("explain", model, "--json").out)["prediction"]
    assert [(t["name"], t["weight"] > 0) for t in weights] == [("area", True), ("age", False)]


def test_measurements_are_not_taken_for_labels(cli, prices, tmp_path):
    with pytest.raises(InputError, match="add --task regress"):
        cli("train", prices, "--target", "price", "-o", tmp_path / "m")


def test_svmlight_files_with_other_indices_get_the_same_columns(cli, tmp_path):
    pairs = (f"+1 1:0.1 3:{n} 9:0.1\n-1 1:0.1 5:{n} 9:0.1\n" for n in range(10, 20))
    (tmp_path / "train").write_text("".join(pairs))
    (tmp_path / "test").write_text("1 3:15\n-1 5:15\n")
    cli("train", tmp_path / "train", "-o", tmp_path / "m", "--scale")
    scores = json.loads(cli("evaluate", tmp_path / "m", tmp_path / "test", "--json").out)
    assert (scores["accuracy"], scores["classes"]) == (1, ["-1", "1"])


def test_pages_and_tables_are_not_mixed_up(
    cli, rings, model_file, make_pages, write_manifest, tmp_path
):
    manifest = write_manifest(tmp_path, make_pages())
    cli("train", rings, "-o", tmp_path / "m", "--target", "place", "--scale", "-C", 1)
    for arguments, cause in (
        (("evaluate", model_file, rings), "trained on pages"),
        (("predict", tmp_path / "m", tmp_path / "0.html"), "trained on a numeric table"),
        (("train", manifest, "--scale", "-o", tmp_path / "n"), "--scale is for numeric tables"),
    ):
        with pytest.raises(InputError, match=cause):
            cli(*arguments)
    for X, cause in (([[1, 2, 3]], "rows of 2 columns"), ([[1, np.nan]], "NaN")):
        with pytest.raises(InputError, match=cause):
            load(tmp_path / "m").predict(X)


def test_rows_are_marked_alike_only_if_equal():
    X = np.unique(np.random.default_rng(0).choice([0, 1, -1, 2, 0.5], (20_000, 8)), axis=0)
    assert len(set(hash_rows(X))) == len(X)
    with_stored_zeros = sparse.csr_array(X + 9)
    with_stored_zeros.data -= 9
    assert (hash_rows(with_stored_zeros) == hash_rows(X)).all()


def test_svmguide1_gives_the_published_accuracy(cli, public_data, tmp_path):
    tables = public_data / "tables"
    options = ("--scale", "--gamma", 2, "-C", 2, "--folds", 0)
    cli("train", tables / "svmguide1", "-o", tmp_path / "m", *options)
    scores = json.loads(cli("evaluate", tmp_path / "m", tables / "svmguide1.t", "--json").out)
    assert scores["accuracy"] == pytest.approx(0.96875, abs=0.0005)
