"""A script written for scikit-learn keeps working when its import changes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import Ridge, SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR
from threadpoolctl import threadpool_limits

from tests.oracle import make_data
from webclf import (
    DCDClassifier,
    DCDRegressor,
    PegasosClassifier,
    PegasosRegressor,
    SMOClassifier,
    SMORegressor,
    threads,
)


@pytest.mark.parametrize(
    "kind, peer",
    [
        (SMOClassifier, SVC(kernel="linear")),
        (SMORegressor, SVR(kernel="linear")),
        (DCDClassifier, LinearSVC()),
        (DCDRegressor, LinearSVR(max_iter=10**5)),
        (PegasosClassifier, SGDClassifier(alpha=0.1, tol=None, max_iter=50)),
        (PegasosRegressor, SGDRegressor(alpha=0.1, tol=None, max_iter=50)),
    ],
)
def test_the_peers_arguments_are_taken_and_its_shapes_given(kind, peer):
    X, y = make_data(0, regress="Regressor" in kind.__name__)
    settings = peer.get_params()
    if kind is PegasosClassifier:
        del settings["epsilon"]  # It is for regression losses.
    ours, theirs = kind(**settings).fit(X, y), peer.fit(X, y)
    for name in dir(theirs):
        if name.endswith("_") and name[0] != "_" and name not in ("t_", "probA_", "probB_"):
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
    assert ours.score(X, y) > theirs.score(X, y) - 0.04


def test_the_linear_defaults_are_liblinears():
    X, y = load_wine(return_X_y=True)
    ours = DCDClassifier(fit_intercept=False, tol=1e-9).fit(scale(X), y)
    theirs = LinearSVC(fit_intercept=False, tol=1e-9).fit(scale(X), y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert DCDRegressor().epsilon == LinearSVR().epsilon


def test_alpha_and_the_squared_error_are_sgds():
    X, y = make_data(0, n=200, regress=True)
    ridge = Ridge(alpha=0.5 * 200).fit(X, y)
    whole = PegasosRegressor("squared_error", alpha=0.5, tol=1e-5, random_state=0).fit(X, y)
    chunks = PegasosRegressor("squared_error", alpha=0.5, random_state=0)
    for rows in np.split(np.arange(200), 4) * 30:
        chunks.partial_fit(X[rows], y[rows])
    for model in (whole, chunks):
        np.testing.assert_allclose(model.coef_, ridge.coef_, atol=0.02)


@pytest.mark.parametrize(
    "model, message",
    [
        (DCDClassifier("l1"), "penalty must be l2, not 'l1'. .* keep scikit-learn's"),
        (DCDClassifier(multi_class="crammer_singer"), "keep LinearSVC"),
        (PegasosClassifier("log_loss"), "for probabilities, use CalibratedClassifierCV"),
        (PegasosClassifier(early_stopping=True), "PathSearchCV"),
        (SMOClassifier(multi_class="ovr", decision_function_shape="ovo"), "needs multi_class"),
        (SMOClassifier(kernel=lambda A, B: np.eye(2)), r"shape \(60, 60\), not \(2, 2\)"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_a_way_out(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*make_data(0))


def test_a_callable_kernel_takes_any_objects():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)

    words, labels = ["abc", "abd", "xyz", "xyw", "mno", "mnp"], [0, 0, 1, 1, 2, 2]
    model = SMOClassifier(kernel=shared_letters).fit(words, labels)
    assert model.predict(["mn", "ab", "xy"]).tolist() == [2, 0, 1]


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n", [200, 1200])
def test_the_sigmoid_kernel_predicts_as_libsvms(n, layout):
    X, y = make_data(0, n=n, width=20)
    ours, theirs = (kind(kernel="sigmoid").fit(layout(X), y) for kind in (SMOClassifier, SVC))
    assert np.mean(ours.predict(layout(X)) == theirs.predict(layout(X))) > 0.95


def test_a_hard_margin():
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        kind(kernel="linear", C=np.inf).fit(X[:100], y[:100]) for kind in (SMOClassifier, SVC)
    )
    assert ours.converged_
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=0.01)


def test_a_sparse_fits_coefficients_serve_as_arrays_and_as_svcs_matrices():
    X, y = make_data(0, density=0.5)
    model = SMOClassifier(kernel="linear").fit(sparse.csr_matrix(X), y)
    weights = model.dual_coef_.toarray() @ model.support_vectors_.toarray()
    np.testing.assert_allclose(model.coef_.toarray(), weights)
    assert isinstance(model.coef_[0] @ model.coef_[0], float)
    assert isinstance(model.coef_.sum(), float)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_probabilities_are_calibrated(load):
    X, y = load(return_X_y=True)
    X = scale(X)
    assert not hasattr(SMOClassifier(), "predict_proba")
    model = SMOClassifier(probability=True, random_state=0).fit(X[::2], y[::2])
    chances = model.predict_proba(X[1::2])
    assert log_loss(y[1::2], chances) < 0.12
    assert np.mean(chances.argmax(axis=1) == model.predict(X[1::2])) > 0.97


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 0, 1, 2], [0, 0, 0, 1, 1, 1, 2]])
def test_probabilities_from_a_few_rows(y):
    X = np.array(y, float)[:, None]
    chances = SMOClassifier(probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert chances.shape == (len(y), max(y) + 1)
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_verbose_prints_each_problem(capsys):
    DCDClassifier(verbose=1).fit(*load_iris(return_X_y=True))
    assert "problem 3 of 3" in capsys.readouterr().out


def test_a_data_frame_keeps_its_names():
    X, y = make_data(0)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = SMOClassifier(probability=True).fit(frame, pd.Series(y))
    assert model.feature_names_in_.tolist() == list("abcde")
    assert model.predict_proba(frame).shape == (60, 2)


def test_threads_stay_within_the_callers_limits(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    with threadpool_limits(3):
        assert [threads.count_threads(n_jobs) for n_jobs in (None, -1, -7, 5)] == [3, 3, 2, 5]
        monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
        assert threads.count_threads(None) == 2
        monkeypatch.setenv("OMP_NUM_THREADS", "many")
        assert threads.count_threads(None) == 3
        calls = [delayed(threads.count_threads)(None)] * 2
        assert Parallel(2, backend="threading")(calls) == [1, 1]
        assert Parallel(1)(calls) == [3, 3]


def test_a_pickle_without_the_newer_parameters_predicts_as_before():
    X, y = load_iris(return_X_y=True)
    model = SMOClassifier(multi_class="ovr").fit(X, y)
    expected = model.decision_function(X), model.predict(X)
    for name in ("multi_class", "break_ties", "decision_function_shape", "_by_pairs", "_prepared"):
        delattr(model, name)
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_equal((loaded.decision_function(X), loaded.predict(X)), expected)
