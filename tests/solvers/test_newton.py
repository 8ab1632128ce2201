"""Raw tables and ill-conditioned kernels converge, in few steps, to the right model."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR, LinearSVC

from tests.oracle import dense, make_data, objective, optimum
from webclf import DCDClassifier, PathSearchCV, PegasosRegressor, SMOClassifier, SMORegressor
from webclf.estimators.choice import make_estimator

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

LOSSES = ["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"]


def raw_table(seed):
    """Return a linear model, and rows whose columns are unscaled, collinear or constant."""
    random, loss = np.random.default_rng(seed), LOSSES[seed % 4]
    regress, width = "epsilon" in loss, int(random.choice([1, 6, 40]))
    X, y = make_data(seed, n=300, width=width, regress=True, density=random.choice([0.1, 1]))
    X = X * 10 ** random.uniform(-3, 5, width) + random.choice([0, 0, 100])
    X = np.hstack((X, X[:, :2], np.ones((300, 1)), np.zeros((300, 1))))
    y = (
        y * 10 ** random.uniform(-2, 4)
        if regress
        else y > np.quantile(y, random.choice([0.5, 0.9]))
    )
    settings = {"C": 10 ** random.uniform(-6, 6), "loss": loss, "fit_intercept": seed % 3 > 0}
    solver = "pegasos" if seed % 5 == 0 else "dcd"
    model = make_estimator(solver, "regress" if regress else "classify", tol=1e-3, **settings)
    weights = random.choice([0, 0.5, 1, 30], y.size) if seed % 7 < 3 else np.ones(y.size)
    return model.set_params(random_state=0), sparse.csr_array(X) if seed % 8 < 4 else X, y, weights


def dual_objective(model, X, y, weights):
    """Return D for the model's own beta, having checked that it is feasible."""
    beta, costs = model.dual_coef_[0], model.C * weights[model.support_]
    regress, squared = "epsilon" in model.loss, "squared" in model.loss
    target = (y if regress else 2.0 * y - 1)[model.support_]
    assert regress or (beta * target > 0).all()
    assert squared or (abs(beta) <= costs).all()
    rows = dense(X)[model.support_]
    if model.fit_intercept and beta.size:
        assert abs(beta.sum()) <= 1e-9 * abs(beta).sum()
        rows = rows - rows.mean(axis=0)
    w, tube = beta @ rows, model.epsilon * abs(beta).sum() if regress else 0
    return beta @ target - tube - squared * np.sum(beta**2 / costs) / 4 - w @ w / 2


@pytest.mark.boundscheck
@pytest.mark.parametrize("seed", range(80))
def test_raw_tables_converge_at_any_C(seed):
    model, X, y, weights = raw_table(seed)
    if seed % 6 == 1:
        C = model.C
        model.set_params(C=C / 10, warm_start=True).fit(X, y, weights).set_params(C=C)
    model.fit(X, y, weights)
    reached = objective(model, X, y, weights)
    assert model.converged_ and model.n_iter_ < 300
    assert model.objective_ == pytest.approx(reached, rel=1e-6)
    assert -1e-6 <= (reached - dual_objective(model, X, y, weights)) / reached <= 2e-3


@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_raw_breast_cancer_is_fitted_no_worse_than_by_liblinear(C):
    X, y = load_breast_cancer(return_X_y=True)
    ours = DCDClassifier(C=C, fit_intercept=False).fit(X, y)
    theirs = LinearSVC(C=C, fit_intercept=False, tol=1e-9, max_iter=10**4).fit(X, y)
    theirs.kernel, theirs.intercept_ = "linear", [0.0]
    assert ours.n_iter_ < 50
    assert objective(ours, X, y) <= 1.001 * objective(theirs, X, y)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "linear", "C": 100},
        {"kernel": "poly", "gamma": 1.0, "degree": 2, "C": 3},
        {"kernel": "rbf", "gamma": 0.03, "C": 1e3},
    ],
)
@pytest.mark.parametrize("ours, theirs", [(SMOClassifier, SVC), (SMORegressor, SVR)])
def test_decision_values_are_libsvms_in_far_fewer_steps(ours, theirs, settings):
    X, y = make_data(0, n=80, width=2, regress=True)
    X, y = X * [1, 4], y if theirs is SVR else (y > 0) ^ (np.arange(80) % 5 == 0)
    model, libsvm = ours(tol=1e-6, **settings).fit(X, y), theirs(tol=1e-6, **settings).fit(X, y)
    values, exact = (getattr(m, "decision_function", m.predict)(X) for m in (model, libsvm))
    assert np.std(values - exact) < 0.02 * np.std(exact)
    assert np.max(model.n_iter_) < np.max(libsvm.n_iter_) / 2


@pytest.mark.boundscheck
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_polynomial_kernels_on_raw_rows_converge(multi_class):
    blobs = make_blobs(80, centers=10, random_state=0)
    iris = [
        part[np.random.default_rng(0).permutation(150)[:84]] for part in load_iris(return_X_y=True)
    ]
    for (X, y), settings in [
        (blobs, {"gamma": 1.0}),
        (iris, {"degree": 8, "gamma": 900, "C": 0.8}),
        (load_wine(return_X_y=True), {"gamma": "auto"}),
    ]:
        model = SMOClassifier(kernel="poly", multi_class=multi_class, **settings).fit(X, y)
        assert model.converged_ and np.max(model.n_iter_) < 100_000
        assert model.score(X, y) > 0.8


@pytest.mark.parametrize("seed", range(6))
def test_a_factored_kernel_is_certified_truly(seed):
    X, y = make_data(seed, n=24, width=2, regress=True)
    model = SMORegressor(kernel="poly", degree=2, gamma=4.0, coef0=1, C=10).fit(X * [1, 3], y)
    reached, best = objective(model, X * [1, 3], y), optimum(model, X * [1, 3], y, np.ones(24))
    assert model.objective_ == pytest.approx(reached, rel=1e-5)
    assert -1e-6 <= (reached - best) / reached <= model.duality_gap_ + 1e-5


def test_a_raw_table_with_more_columns_than_rows_converges():
    X, y = make_data(0, n=40, width=200)
    X[:, :3] *= 1e4
    assert DCDClassifier(random_state=0).fit(X, y).n_iter_ < 1000


@pytest.mark.parametrize("width", [5, 150])
def test_limits_and_history_span_both_methods(width):
    X, y = make_data(0, n=400, width=width)
    X = X * np.logspace(-2, 1, width)
    y ^= np.arange(400) % 4 == 0
    model = DCDClassifier(loss="hinge", history=True, random_state=0).fit(X, y)
    seconds, primal, dual = model.history_[0].T
    assert (np.diff(seconds) >= 0).all() and dual.max() <= primal.min() == model.objective_
    for max_iter in (1, model.n_iter_ // 2):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            assert clone(model).set_params(max_iter=max_iter).fit(X, y).n_iter_ == max_iter
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=1e-9).fit(X, y)


def test_a_search_on_a_raw_table_scores_as_separate_fits_do():
    X, y = load_wine(return_X_y=True)
    ours, theirs = (
        search(DCDClassifier(tol=1e-7), {"C": [1e-3, 1, 1e3]}, cv=3).fit(X, y).cv_results_
        for search in (PathSearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(ours["mean_test_score"], theirs["mean_test_score"])


def test_the_default_pegasos_regressor_minds_rows_far_out():
    X, y = make_data(0, n=1000, regress=True)
    X[:3] *= 100
    X = scale(X)
    assert PegasosRegressor().fit(X, y).score(X, y) > 0
    assert PegasosRegressor("epsilon_insensitive").fit(X, y).score(X, y) < 0


def test_rows_of_very_different_lengths_do_not_spoil_a_kernels_factor():
    X, y = make_data(0, n=900, width=6)
    X[::3] *= 30
    y ^= np.arange(900) % 7 == 0
    model = SMOClassifier(kernel="poly", gamma=0.1, coef0=1, C=10).fit(X, y)
    assert np.max(model.n_iter_) < 1_000_000
