"""The solver benchmarks' data, prepared without any of webclf's own features."""

import csv
import json
from functools import cache
from typing import Any

import numpy as np
from resiliparse.extract.html2text import extract_plain_text
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize, scale

from benchmarks.common import data_folder

# The solvers' constants were chosen on these, and on nothing else here.
TUNED_ON = ("webkb", "a9a", "california", "letter")
REGRESSION = ("california", "gefcom")

Data = tuple[Any, np.ndarray]


def _csr(X: Any) -> Any:
    """Return float32 values, so that every solver can be given exactly the same numbers."""
    X = sparse.csr_matrix(X, dtype=np.float32)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    X.sort_indices()
    return X


@cache
def _texts(name: str) -> Data:
    folder = data_folder() / name
    if name == "webkb":
        with (folder / "pages.csv").open() as manifest:
            records: list[Any] = list(csv.DictReader(manifest))
        for record in records:
            record["text"] = extract_plain_text((folder / record["path"]).read_text("latin-1"))
    else:
        with (folder / "train.jsonl").open() as lines:
            records = [json.loads(line) for line in lines]
    X = TfidfVectorizer(sublinear_tf=True).fit_transform(record["text"] for record in records)
    return _csr(X), np.array([record["label"] for record in records])


def _solar_power() -> Data:
    """Return 12 forecast variables and the power of a plant, hour by hour."""
    tables = {}
    for name in ("predictors", "power"):
        with (data_folder() / f"solar/gefcom/{name}.csv").open() as lines:
            tables[name] = {(row[0], row[1]): row[2:] for row in list(csv.reader(lines))[1:]}
    hours = [hour for hour in tables["predictors"] if hour in tables["power"] and hour[0] == "1"]
    X, y = (scale(np.array([table[hour] for hour in hours], float)) for table in tables.values())
    return X.astype(np.float32), y.ravel()


@cache
def load(name: str) -> Data:
    """Return X and y. Two classes are -1 and 1, and more are numbered.

    `NAME:ROWS` is a random sample, and `NAME*TIMES` that many copies with each value jittered.
    `NAME-55k` keeps the 55,000 commonest features.
    """
    random = np.random.default_rng(0)
    if ":" in name:
        X, y = load(name.partition(":")[0])
        chosen = np.sort(random.permutation(y.size)[: int(name.partition(":")[2])])
        return X[chosen], y[chosen]
    if "*" in name:
        (X, y), times = load(name.partition("*")[0]), int(name.partition("*")[2])
        X = sparse.vstack([X] * times)
        X.data *= random.uniform(0.5, 1.5, X.nnz).astype(np.float32)
        return _csr(X), np.tile(y, times)
    if name.endswith("-svd"):
        X, y = load(name.removesuffix("-svd"))
        return normalize(TruncatedSVD(300, n_iter=2, random_state=0).fit_transform(X)), y
    if name.endswith("-55k"):
        X, y = load(name.removesuffix("-55k"))
        commonest = np.argsort(-X.getnnz(axis=0), kind="stable")[:55_000]
        return _csr(normalize(X[:, np.sort(commonest)])), y
    if name == "letter":  # Half of the alphabet against the other.
        table = np.loadtxt(data_folder() / "uci/letter.csv", delimiter=",", skiprows=1)
        return scale(table[:, :-1]).astype(np.float32), np.where(table[:, -1] < 13, 1, -1)
    if name == "gefcom":
        return _solar_power()
    if name in ("a9a", "w8a"):
        X, y = load_svmlight_file(data_folder() / "tables" / name)
        return _csr(X), y
    if name == "california":
        table = scale(
            np.loadtxt(data_folder() / "tables/california.csv", delimiter=",", skiprows=1)
        )
        return table[:, :-1].astype(np.float32), table[:, -1]
    X, labels = _texts(name.removesuffix("-all"))
    classes, codes = np.unique(labels, return_inverse=True)
    if name.endswith("-all"):
        return X, codes
    return X, np.where(labels == "student" if name == "webkb" else codes < classes.size / 2, 1, -1)
