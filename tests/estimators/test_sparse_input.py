"""A malformed sparse matrix is refused, wherever it is given."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from webclf import DCDClassifier, PathSearchCV, PegasosClassifier, SMOClassifier, SMORegressor
from webclf.errors import InputError
from webclf.solvers.sparse_input import check_sparse

DENSE, y = np.eye(6) + np.eye(6, k=1) / 4 + np.eye(6, k=-1) / 4, np.arange(6) % 2


def last(value, dtype=None):
    return lambda array: np.append(array[:-1], value).astype(dtype or array.dtype)


DAMAGE = {
    "index just too large": ("csr", "indices", last(6)),
    "index far too large": ("csr", "indices", last(10**9)),
    "negative index": ("csr", "indices", last(-1)),
    "index that wraps in 32 bits": ("csr", "indices", last(2**32 + 5, np.int64)),
    "fractional index": ("csr", "indices", last(4.5, float)),
    "too few indices": ("csr", "indices", lambda array: array[:-3]),
    "too few values": ("csr", "data", lambda array: array[:-3]),
    "indptr past the end": ("csr", "indptr", last(10**9)),
    "indptr falls": ("csr", "indptr", last(0)),
    "indptr starts below zero": ("csr", "indptr", lambda array: array - 1),
    "indptr too short": ("csr", "indptr", lambda array: array[:-1]),
    "row of a csc": ("csc", "indices", last(10**9)),
    "block of a bsr": ("bsr", "indices", last(10**9)),
    "row of a coo": ("coo", "row", last(10**9)),
    "column of a coo": ("coo", "col", last(-7)),
    "values of a lil": ("lil", "data", lambda array: np.roll(array, 1)),
    "offsets of a dia": ("dia", "offsets", lambda array: array[:-1]),
}


@pytest.mark.parametrize("layout, name, change", DAMAGE.values(), ids=DAMAGE)
def test_every_method_refuses_it(layout, name, change):
    X = sparse.csr_array(DENSE).asformat(layout)
    setattr(X, name, change(getattr(X, name)))
    calls = [
        lambda: PegasosClassifier().partial_fit(X, y, classes=[0, 1]),
        lambda: PathSearchCV(DCDClassifier(), {"C": [1]}, cv=2).fit(X, y),
        lambda: PathSearchCV(make_pipeline(DCDClassifier()), {}, cv=2).fit(X, y),
        lambda: SMORegressor().fit(DENSE, y).predict(X),
    ]
    for model in (DCDClassifier(), SMOClassifier(), SMOClassifier(kernel="precomputed")):
        calls.append(lambda model=model: model.fit(X, y))
        calls.append(lambda model=model: model.fit(DENSE, y).decision_function(X))
    for call in calls:
        with pytest.raises(InputError, match="sparse matrix X is malformed"):
            call()


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr", "coo", "lil", "dia", "dok"])
def test_a_sound_matrix_of_any_format_is_read(layout):
    X = sparse.csr_array(DENSE).asformat(layout)
    check_sparse(sparse.csr_array((3, 4)).asformat(layout))
    assert (DCDClassifier(C=10).fit(X, y).predict(X) == y).all()


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="limit"):
        SMOClassifier().fit(sparse.csr_array((6, 2**33)), y)
