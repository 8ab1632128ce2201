"""The estimators keep scikit-learn's contract, and agree with its solvers."""

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file, load_svmlight_files
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.oracle import libsvm_loss, make_data, objective
from webclf import PegasosClassifier, PegasosRegressor, SMOClassifier, SMORegressor
from webclf.estimators.choice import ESTIMATORS, make_estimator

ALL = [kind() for kinds in ESTIMATORS.values() for kind in kinds.values()]
TOO_TIGHT = {
    f"check_sample_weight_equivalence_on_{layout}_data": "compares at 1e-7, far below tol"
    for layout in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ALL, expected_failed_checks=lambda _: TOO_TIGHT)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", ESTIMATORS)
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_pipeline_search_and_joblib(solver, task, tmp_path):
    X, y = make_data(0, n=120, regress=task == "regress")
    pipeline = make_pipeline(StandardScaler(), make_estimator(solver, task))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__C": [1e-4, 0.5]}, cv=3).fit(X, y)
    joblib.dump(search, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.score(X, y) > 0.7


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_predictions_match_libsvm(kernel, shrinking):
    X, y = make_data(1, n=1500, regress=True)
    settings = {"kernel": kernel, "coef0": 1.0, "degree": 2, "tol": 1e-7, "shrinking": shrinking}
    ours, theirs = (kind(**settings).fit(X, y).predict(X) for kind in (SMORegressor, SVR))
    np.testing.assert_allclose(ours, theirs, atol=5e-3)
    ours, theirs = (
        kind(**settings).fit(X, y > 0).decision_function(X) for kind in (SMOClassifier, SVC)
    )
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("selection", ["platt", "max_violating", "second_order"])
def test_a_tiny_cache_and_a_precomputed_kernel_give_the_same_fit(selection):
    X, y = make_data(2, n=900, width=120)
    settings = {"selection": selection, "gamma": 0.01, "tol": 1e-7}
    expected = SMOClassifier(**settings).fit(X, y).decision_function(X[:50])
    cramped = SMOClassifier(cache_size=0.05, **settings).fit(X, y)
    np.testing.assert_allclose(cramped.decision_function(X[:50]), expected, atol=1e-3)
    K = rbf_kernel(X, gamma=0.01)
    precomputed = SMOClassifier(kernel="precomputed", **settings).fit(K, y)
    np.testing.assert_allclose(precomputed.decision_function(K[:50]), expected, atol=1e-3)


@pytest.mark.parametrize("kind", [PegasosClassifier, PegasosRegressor])
def test_partial_fit_over_chunks_nears_the_optimum_of_all_rows(kind):
    X, y = make_data(3, n=2000, regress=kind is PegasosRegressor)
    X += 50
    model = kind(C=0.05, random_state=0)
    first_call = {"classes": [0, 1]} if kind is PegasosClassifier else {}
    for _ in range(20):
        for rows in np.split(np.arange(2000), 10):
            model.partial_fit(X[rows], y[rows], n_samples=2000, **first_call)
    assert objective(model, X, y) < 1.02 * kind(C=0.05, tol=1e-3).fit(X, y).objective_
    assert np.isnan(model.duality_gap_) and not model.converged_


def test_svmguide1_gives_the_published_accuracies(public_data):
    X, y, X_test, y_test = load_svmlight_files(
        [public_data / "tables/svmguide1", public_data / "tables/svmguide1.t"]
    )
    X, X_test = X.toarray(), X_test.toarray()
    scaled = make_pipeline(MinMaxScaler((-1, 1)), SMOClassifier(C=2, gamma=2))
    assert scaled.fit(X, y).score(X_test, y_test) == 0.96875
    assert SMOClassifier(gamma=0.25).fit(X, y).score(X_test, y_test) == 0.66925


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("C", [0.1, 1, 10])
@pytest.mark.parametrize(
    "name", ["a9a", "w8a", "svmguide1", "heart_scale", "housing_scale", "california.csv"]
)
def test_all_solvers_reach_libsvms_optimum(public_data, name, C):
    if name.endswith(".csv"):
        table = np.loadtxt(public_data / "tables" / name, delimiter=",", skiprows=1)
        X, y = table[:, :-1], table[:, -1]
    else:
        X, y = load_svmlight_file(public_data / "tables" / name)
    rows = np.random.default_rng(0).permutation(y.size)[:5000]
    X, y = X[rows] if isinstance(X, np.ndarray) else X[rows].toarray(), y[rows]
    X = X if name in ("a9a", "w8a") else scale(X)
    task, oracle = ("regress", SVR) if np.unique(y).size > 2 else ("classify", SVC)
    y = scale(y) if task == "regress" else y
    libsvm = oracle(kernel="linear", C=C, tol=1e-5).fit(X, y)
    for solver, bound in {"smo": 1e-3, "dcd": 1e-3, "pegasos": 1e-2}.items():
        settings = {"kernel": "linear", "C": C, "tol": 1e-3, **libsvm_loss(task)}
        model = make_estimator(solver, task, random_state=0, **settings)
        reached = objective(model.fit(X, y), X, y)
        model.coef_, model.intercept_ = libsvm.coef_, libsvm.intercept_
        assert reached / objective(model, X, y) - 1 <= bound, solver
