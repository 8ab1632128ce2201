"""The reported gap bounds the true excess, however a fit ends."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

from tests.oracle import make_data, objective, optimum
from webclf.estimators.choice import make_estimator
from webclf.solvers.intercept import best_intercept
from webclf.solvers.loss import classification, regression
from webclf.solvers.objective import sum_samples

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LOSSES = {
    "classify": ["hinge", "squared_hinge"],
    "regress": ["epsilon_insensitive", "squared_epsilon_insensitive"],
}
METHODS = [("dcd", True), ("smo", True), ("dcd", False), ("smo", False), ("pegasos", False)]


def random_case(solver, handover, task, seed):
    random = np.random.default_rng(seed)
    settings = {"C": 10 ** random.uniform(-2, 1.5), "random_state": seed, "handover": handover}
    if solver != "dcd":
        settings |= {"kernel": str(random.choice(["linear", "rbf", "poly"])), "degree": 2}
        settings["coef0"] = 1.0
    if solver == "smo":
        settings["selection"] = str(random.choice(["platt", "max_violating", "second_order"]))
    else:
        settings |= {"loss": str(random.choice(LOSSES[task])), "fit_intercept": seed % 3 > 0}
    if solver == "pegasos":
        settings |= {"average": seed % 2 == 0, "projection": seed % 5 > 0}
        settings["batch_size"] = int(random.choice([1, 4]))
    X, y = make_data(seed, n=24, regress=task == "regress", density=random.choice([0.5, 1]))
    X = (X + random.choice([0, 0, 3]) * (settings.get("kernel") != "poly")).astype(
        random.choice([np.float32, np.float64])
    )
    weights = random.choice([0, 0.5, 1, 3], y.size) if seed % 2 else np.ones(y.size)
    X = sparse.csr_array(X) if random.random() < 0.5 else X
    return make_estimator(solver, task, **settings), X, y, weights


@pytest.mark.boundscheck
@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("task", LOSSES)
@pytest.mark.parametrize("solver, handover", METHODS)
def test_true_excess_is_within_the_gap(solver, handover, task, seed):
    estimator, X, y, weights = random_case(solver, handover, task, seed)
    best = None
    for max_iter in (1, 3, 20, None if solver != "pegasos" else 300):
        model = clone(estimator).set_params(max_iter=max_iter).fit(X, y, weights)
        best = optimum(model, X, y, weights) if best is None else best
        reached = objective(model, X, y, weights)
        assert model.objective_ == pytest.approx(reached, rel=1e-4)
        assert -1e-6 <= (reached - best) / reached <= model.duality_gap_ + 1e-7
        assert model.duality_gap_ <= model.tol or not model.converged_
    assert model.converged_ or solver == "pegasos"


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("task", LOSSES)
@pytest.mark.parametrize("solver, handover", METHODS[:-1])
def test_a_gap_of_1e_9_is_reached(solver, handover, task, seed):
    estimator, X, y, weights = random_case(solver, handover, task, seed)
    model = estimator.set_params(tol=1e-9).fit(X, y, weights)
    assert model.converged_
    assert model.objective_ == pytest.approx(objective(model, X, y, weights), rel=1e-10)
    assert model.objective_ == pytest.approx(optimum(model, X, y, weights), rel=1e-6)


@pytest.mark.parametrize("task", LOSSES)
@pytest.mark.parametrize("C", [1, 100])
def test_single_precision_does_not_flatter_the_gap(task, C):
    X, y = make_data(0, n=1000, regress=task == "regress")
    model = make_estimator("smo", task, C=C, gamma=0.5).fit(X, y)
    exact = clone(model).set_params(tol=1e-7).fit(X, y)
    assert model.converged_ and exact.converged_
    reached = objective(model, X, y)
    assert (reached - objective(exact, X, y)) / reached <= model.duality_gap_


@pytest.mark.boundscheck
@pytest.mark.parametrize("seed", range(40))
def test_no_intercept_beats_the_best_one(seed):
    random = np.random.default_rng(seed)
    n, squared = int(random.integers(2, 40)), seed % 2 == 0
    outputs, costs = random.normal(size=n).round(1), random.choice([0.1, 1, 2], n)
    if seed % 4 < 2:
        problem = classification(np.arange(n) % 3 == 0, costs, squared)
    else:
        problem = regression(random.normal(size=n).round(1), costs, 0.2, squared)

    def loss(b):
        return sum_samples(problem, np.zeros(n), outputs, b, 0.0)[0]

    found = loss(best_intercept(problem, outputs))
    assert found <= min(map(loss, np.linspace(-5, 5, 401))) + 1e-12


@pytest.mark.parametrize("task", LOSSES)
@pytest.mark.parametrize("solver, handover", METHODS)
def test_history_brackets_the_optimum(solver, handover, task):
    X, y = make_data(1, n=30, regress=task == "regress")
    model = make_estimator(solver, task, loss=LOSSES[task][0], handover=handover, history=True)
    model.set_params(random_state=0).fit(X, y)
    seconds, primal, dual = model.history_[0].T
    best = optimum(model, X, y, np.ones(30))
    assert len(seconds) > 1 and (np.diff(seconds) >= 0).all()
    assert dual.max() - 1e-5 <= best <= primal.min() + 1e-5
    assert model.objective_ == primal.min()
    assert is_classifier(model) == (task == "classify")
