"""Inputs on which other SVM libraries have gone wrong."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning

from tests.oracle import libsvm_loss, make_data, objective
from webclf.estimators.choice import make_estimator

SOLVERS = ["smo", "dcd", "pegasos"]
EXACT = ["smo", "dcd"]
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def linear(solver, task="classify", **settings):
    settings |= libsvm_loss(task)
    return make_estimator(solver, task, kernel="linear", random_state=0, **settings)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("solver", EXACT)
def test_data_far_from_the_origin(solver, layout):
    X = layout(np.array([[3000.0], [3002], [3006], [3009]]))
    model = linear(solver, tol=1e-9).fit(X, [0, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(0.5)
    assert model.intercept_[0] == pytest.approx(-1502)
    assert model.objective_ == pytest.approx(0.125)


def test_the_gaussian_kernel_ignores_a_shift():
    X, y = make_data(0)
    near, far = (make_estimator("smo", gamma=0.5, tol=1e-8).fit(X + by, y) for by in (0, 1e6))
    np.testing.assert_allclose(far.decision_function(X + 1e6), near.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("solver", EXACT)
def test_support_is_counted_in_the_callers_rows(solver):
    model = linear(solver, C=10, tol=1e-9).fit([[-5], [-1], [1], [5]], [0, 0, 1, 1], [0, 1, 1, 1])
    assert (model.coef_[0, 0], model.intercept_[0]) == pytest.approx((1, 0), abs=1e-6)
    assert model.support_.tolist() == [1, 2]


@pytest.mark.parametrize(
    "solver, task, settings",
    [
        ("smo", "classify", {}),
        ("smo", "classify", {"class_weight": "balanced"}),
        ("smo", "regress", {}),
        ("dcd", "classify", {"class_weight": "balanced"}),
        ("dcd", "regress", {}),
        ("pegasos", "classify", {"class_weight": "balanced", "C": 0.02, "loss": "squared_hinge"}),
        ("pegasos", "regress", {"C": 0.02, "loss": "squared_epsilon_insensitive"}),
    ],
)
def test_integer_weights_are_repeated_rows(solver, task, settings):
    X, y = make_data(2, regress=task == "regress")
    weights = np.random.default_rng(0).integers(0, 4, y.size)
    tol, error = (1e-6, 1e-2) if solver == "pegasos" else (1e-12, 1e-5)
    weighted, repeated = (
        make_estimator(solver, task, tol=tol, random_state=0, **settings).fit(*data)
        for data in [(X, y, weights), (X.repeat(weights, axis=0), y.repeat(weights))]
    )
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=2 * tol)
    np.testing.assert_allclose(
        weighted._decision_values(X), repeated._decision_values(X), atol=error
    )


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_with_duplicates(X):
    halves = np.hstack([X[:, ::-1] / 2] * 2)
    columns = np.tile(np.arange(X.shape[1])[::-1], 2 * len(X))
    starts = np.arange(len(X) + 1) * halves.shape[1]
    return sparse.csr_matrix((halves.ravel(), columns, starts), X.shape)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "layout",
    [
        wide_indices,
        unsorted_with_duplicates,
        read_only,
        sparse.csc_matrix,
        sparse.coo_array,
        np.asfortranarray,
        pd.DataFrame,
    ],
)
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_layout_gives_the_same_model_and_is_left_alone(solver, layout):
    X, y = make_data(3, density=0.6)
    given = layout(X)
    before = given.data.copy() if sparse.issparse(given) else np.array(given)
    expected, model = (make_estimator(solver, random_state=0).fit(rows, y) for rows in (X, given))
    np.testing.assert_allclose(
        model.decision_function(given), expected.decision_function(X), atol=1e-4
    )
    np.testing.assert_array_equal(given.data if sparse.issparse(given) else given, before)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "task, X, y, best",
    [
        ("classify", sparse.csr_array((6, 3)), [0, 0, 0, 0, 1, 1], 4),
        ("classify", np.ones((4, 2)), [0, 1, 0, 1], 4),
        ("regress", np.arange(8.0).reshape(4, 2), [7.0] * 4, 0),
    ],
)
def test_degenerate_problems_end(solver, task, X, y, best):
    model = make_estimator(solver, task, random_state=0, **libsvm_loss(task)).fit(X, y)
    assert model.objective_ == pytest.approx(best, rel=model.tol)
    assert np.isfinite(model._decision_values(X)).all()


@pytest.mark.parametrize("solver", EXACT)
def test_without_a_free_vector_the_intercept_is_mid_interval(solver):
    model = linear(solver, C=0.01, tol=1e-9).fit([[0.0], [1], [2], [7]], [0, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(0.08)
    assert model.intercept_[0] == pytest.approx((-1 + (1 - 7 * 0.08)) / 2)


@pytest.mark.parametrize("C", [1e-8, 1e-4])
@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_tiny_C_with_unequal_classes_converges(solver, task, C):
    X, y = make_data(4, n=300, regress=True)
    assert linear(solver, task, C=C).fit(X, y > 1 if task == "classify" else y + 1e4).converged_


@pytest.mark.parametrize(
    "solver, settings",
    [("smo", {"kernel": "poly", "gamma": 1.0}), ("dcd", {}), ("pegasos", {})],
)
def test_unscaled_features_end_with_the_gap_reached(solver, settings):
    X, _ = make_data(5, n=200)
    y = np.random.default_rng(0).integers(0, 2, 200)
    model = make_estimator(solver, C=1e4, handover=False, **settings)
    with pytest.warns(ConvergenceWarning, match="duality gap of"):
        model.fit(X * [1, 10, 100, 1e3, 1e5], y)
    assert not model.converged_ and np.isfinite(model.objective_)


def test_a_time_budget_leaves_every_class_a_model():
    X, y = make_data(6, n=600, regress=True)
    labels = np.digitize(y, np.quantile(y, [0.2, 0.4, 0.6, 0.8]))
    model = make_estimator(
        "pegasos", C=1e3, tol=1e-9, max_time=0.05, max_iter=10**9, handover=False
    )
    with pytest.warns(ConvergenceWarning):
        model.fit(X, labels)
    assert model.coef_.any(axis=1).all()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("solver", SOLVERS)
def test_ctrl_c_ends_an_endless_fit(solver):
    script = f"""
import warnings, numpy as np
from webclf.estimators.choice import make_estimator
warnings.simplefilter("ignore")
random = np.random.default_rng(0)
X, y = random.normal(size=(5000, 5)) * [1, 10, 100, 1e3, 1e4], random.integers(0, 4, 5000)
model = make_estimator("{solver}", kernel="linear", C=1e6, tol=1e-15, max_iter=50)
model.set_params(handover=False).fit(X, y)
try:
    print("fitting", flush=True)
    model.set_params(max_iter=10**15).fit(X, y)
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as fit:
        try:
            assert fit.stdout.readline() == "fitting\n"
            time.sleep(0.3)
            fit.send_signal(signal.SIGINT)
            assert fit.communicate(timeout=30)[0] == "interrupted\n"
        finally:
            fit.kill()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "solver, settings, width",
    [
        ("smo", {}, 20),
        ("smo", {}, 150),
        ("smo", {"kernel": "linear"}, 150),
        ("dcd", {}, 150),
        ("pegasos", {}, 150),
    ],
)
def test_threads_do_not_change_the_model(solver, settings, width, n_classes):
    X, y = make_data(7, n=3000, width=width, regress=True)
    labels = np.digitize(y, [0, 2][: n_classes - 1])
    C = 1.0 if settings == {} and solver == "smo" else 0.002

    def fit(n_jobs):
        model = make_estimator(solver, C=C, random_state=1, n_jobs=n_jobs, **settings)
        return model.fit(X, labels).dual_coef_, model.intercept_

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(fit, [1, 2, 5])
    for other in others:
        np.testing.assert_equal(other, first)


@pytest.mark.parametrize("solver", SOLVERS)
def test_probabilities_agree_with_predictions(solver):
    X, y = make_data(8, n=150, regress=True)
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])]
    model = CalibratedClassifierCV(make_estimator(solver, C=0.1, random_state=0), cv=3)
    chances = model.fit(X, labels).predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (model.classes_[chances.argmax(axis=1)] == model.predict(X)).all()
    assert model.score(X, labels) > 0.7


@pytest.mark.parametrize("solver", SOLVERS)
def test_bad_input_is_named(solver):
    X, y = make_data(9)
    model = make_estimator(solver, C=0.1)
    for message, call in {
        "NaN": lambda: model.fit(np.where(X > 2, np.nan, X), y),
        "infinity": lambda: model.fit(sparse.csr_array(np.where(X > 2, np.inf, X)), y),
        "one class": lambda: model.fit(X, y * 0),
        "C must be a positive number, not 0": lambda: make_estimator(solver, C=0),
        "negative in row 0": lambda: model.fit(X, y, np.arange(60) - 1.0),
        "has 4 features, but .* 5": lambda: model.fit(X, y).predict(X[:, :4]),
        "class_weight names 'x'": lambda: make_estimator(solver, class_weight={"x": 2}).fit(X, y),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_warm_starts_reach_the_cold_optimum_even_on_other_data(solver, task):
    warm = make_estimator(solver, task, warm_start=True, handover=False, random_state=0)
    for seed, C in [(0, 0.1), (0, 0.5), (0, 0.02), (1, 0.1)]:
        X, y = make_data(seed, n=200, regress=task == "regress")
        cold = make_estimator(solver, task, C=C, handover=False, random_state=0).fit(X, y)
        warm.set_params(C=C).fit(X, y)
        assert objective(warm, X, y) == pytest.approx(cold.objective_, rel=warm.tol)
    with pytest.warns(ConvergenceWarning):
        warm.set_params(max_iter=1, tol=1e-12).fit(X, y)
        cold.set_params(max_iter=1, tol=1e-12).fit(X, y)
    assert warm.objective_ < cold.objective_


def test_resting_rows_do_not_stall_pegasos():
    X, y = make_data(1, n=200)
    model = make_estimator("pegasos", handover=False, warm_start=True, max_iter=300, random_state=0)
    assert all(model.set_params(C=C).fit(X, y).converged_ for C in (0.03, 0.1, 0.3, 1))


def test_the_intercept_does_not_hold_pegasos_back():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(4), [300, 60, 30, 10])
    X = np.hstack((np.eye(4)[labels], random.normal(size=(400, 200)) / 7)) / 2
    settings = {"C": 0.05, "tol": 1e-3, "class_weight": "balanced", "max_iter": 300}
    settings["handover"] = False
    assert linear("pegasos", **settings).fit(X, labels).converged_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_many_rows_get_the_values_that_they_get_in_small_batches(kernel, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 6)) * (rng.random((2500, 6)) < 0.7)
    model = make_estimator("smo", "regress", kernel=kernel).fit(form(X[:300]), np.sin(X[:300, 0]))
    in_batches = [model.predict(form(X[start : start + 100])) for start in range(0, 2500, 100)]
    assert model.predict(form(X)) == pytest.approx(np.concatenate(in_batches), abs=1e-3)
