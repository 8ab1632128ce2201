"""One against one has SVC's models, shapes and conventions, wherever the model is used."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from webclf import DCDClassifier, SMOClassifier
from webclf.solvers import pairs

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
LABELS = np.array(["pear", "fig", "apple", "kiwi", "date"])


def overlapping(n=200, width=4, n_classes=5):
    X, y = make_blobs(n, width, centers=n_classes, cluster_std=2 * width**0.5, random_state=1)
    return X / 5, LABELS[y]


@pytest.mark.boundscheck
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_attributes_and_decisions_are_libsvms(kernel, n_classes, layout):
    X, y = overlapping(n_classes=n_classes)
    settings = {"kernel": kernel, "tol": 1e-8, "class_weight": {"pear": 3}, "coef0": 1.0}
    ours, theirs = SMOClassifier(**settings).fit(layout(X), y), SVC(**settings).fit(X, y)
    for name in ("classes_", "class_weight_", "support_", "n_support_", "shape_fit_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    for name in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    np.testing.assert_array_equal(
        sparse.csr_array(ours.support_vectors_).toarray(), X[ours.support_]
    )
    for shape in ("ovr", "ovo"):
        values = (
            model.set_params(decision_function_shape=shape).decision_function(X[:30] + 0.1)
            for model in (ours, theirs)
        )
        np.testing.assert_allclose(*values, atol=2e-3)


def test_tied_votes_go_to_the_first_class_unless_ties_are_broken():
    X, y = overlapping(width=2)
    grid = np.random.default_rng(0).uniform(-3, 3, (3000, 2))
    answers = []
    for break_ties in (False, True):
        settings = {"kernel": "linear", "tol": 1e-9, "break_ties": break_ties}
        ours, theirs = (kind(**settings).fit(X, y).predict(grid) for kind in (SMOClassifier, SVC))
        np.testing.assert_array_equal(ours, theirs)
        answers.append(ours)
    assert (answers[0] != answers[1]).any()


@pytest.mark.parametrize(
    "n, width, settings",
    [
        (200, 4, {}),
        (200, 120, {}),
        (200, 4, {"history": True}),
        (200, 4, {"selection": "platt"}),
        (1800, 4, {}),
        (2400, 4, {}),
        (2400, 120, {}),
        (2400, 120, {"kernel": "linear", "C": 0.01}),
    ],
)
def test_small_and_large_pairs_are_certified_binary_fits(n, width, settings):
    X, y = overlapping(n, width)
    weights = np.random.default_rng(0).integers(0, 3, n)
    settings = {"gamma": 1 / width, **settings}
    model = SMOClassifier(**settings).fit(X, y, weights)
    optimum = 0
    for first, second in zip(*np.triu_indices(5, 1), strict=True):
        rows = np.isin(y, model.classes_[[first, second]])
        exact = SMOClassifier(**settings | {"tol": 1e-10, "selection": "second_order"})
        optimum += exact.fit(X[rows], y[rows], weights[rows]).objective_
    assert -1e-6 < model.objective_ / optimum - 1 <= 1.01 * model.duality_gap_ <= 1.01 * model.tol
    assert len(getattr(model, "history_", [])) == 10 * model.history


@pytest.mark.parametrize("n", [200, 2400])
def test_a_precomputed_kernel_gives_the_same_pairs(n):
    X, y = overlapping(n)
    K, settings = rbf_kernel(X, gamma=0.5), {"tol": 1e-7, "decision_function_shape": "ovo"}
    expected = SMOClassifier(gamma=0.5, **settings).fit(X, y).decision_function(X[:40])
    model = SMOClassifier(kernel="precomputed", **settings).fit(K, y)
    np.testing.assert_allclose(model.decision_function(K[:40]), expected, atol=5e-3)


@pytest.mark.parametrize("n", [200, 2400])
def test_a_warm_start_takes_fewer_steps_and_survives_other_labels(n):
    X, y = overlapping(n)
    warm, cold = SMOClassifier(warm_start=True).fit(X, y), SMOClassifier(C=1.1).fit(X, y)
    assert warm.set_params(C=1.1).fit(X, y).n_iter_.sum() < cold.n_iter_.sum()
    for labels, scheme in [(y[::-1], "ovo"), (y, "ovr"), (y == "fig", "ovo")]:
        fits = (m.set_params(multi_class=scheme).fit(X, labels).objective_ for m in (warm, cold))
        assert next(fits) == pytest.approx(next(fits), rel=1e-3)


@pytest.mark.parametrize("n", [200, 2400])
def test_classes_without_weight(n):
    X, y = overlapping(n)
    absent = SMOClassifier().fit(X, y, y != "fig")
    assert "fig" not in absent.classes_ and absent.intercept_.size == 6
    assert (absent.predict(X) == SMOClassifier().fit(X[y != "fig"], y[y != "fig"]).predict(X)).all()
    free = SMOClassifier(class_weight={"apple": 0, "date": 0}).fit(X, y)
    assert set(free.predict(X)) == {"fig", "kiwi", "pear"}


def test_one_against_the_rest_is_dcds_problem():
    X, y = overlapping()
    ours = SMOClassifier(kernel="linear", multi_class="ovr", tol=1e-8).fit(X, y)
    expected = DCDClassifier(loss="hinge", tol=1e-8, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.coef_, expected.coef_, atol=5e-3)
    assert ours.dual_coef_.shape == (5, ours.n_support_.sum())


def test_a_row_gets_the_same_values_alone_in_a_batch_and_after_pickling():
    X, y = overlapping(2400)
    model = SMOClassifier(decision_function_shape="ovo").fit(X, y)
    size, values = len(pickle.dumps(model)), model.decision_function(X)
    assert len(pickle.dumps(model)) == pytest.approx(size, abs=100)
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.decision_function(X[-1:]), values[-1:])


def test_many_classes_are_predicted_in_batches():
    X = np.repeat(np.arange(120.0), 2)[:, None]
    model = SMOClassifier(gamma=1.0).fit(X, X[:, 0])
    queries = np.tile(X, (3, 1))
    assert len(pairs.batches(len(queries), model.intercept_.size)) > 1
    np.testing.assert_array_equal(model.predict(queries), queries[:, 0])


def test_the_highest_least_margin_is_the_votes_winner():
    values = np.random.default_rng(0).normal(size=(500, 10))
    winners = pairs.votes(values > 0, 5).argmax(axis=1)
    np.testing.assert_array_equal(pairs.least_margins(values, 5).argmax(axis=1), winners)


def test_wide_pairs_build_their_weights_only_when_asked():
    X, y = overlapping()
    narrow = SMOClassifier(kernel="linear", tol=1e-8).fit(X - X.mean(axis=0), y)
    wide_rows = sparse.hstack(
        [sparse.csr_array(X - X.mean(axis=0)), sparse.csr_array((200, 2**18))]
    )
    wide = clone(narrow).fit(wide_rows, y)
    assert len(pickle.dumps(wide)) < 10**5
    np.testing.assert_array_equal(wide.predict(wide_rows), narrow.predict(X - X.mean(axis=0)))
    np.testing.assert_allclose(wide.coef_.toarray()[:, :4], narrow.coef_, atol=1e-3)
    assert not hasattr(SMOClassifier().fit(X, y), "coef_")
