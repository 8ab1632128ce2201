import math

import pytest

from webclf import sweep


def test_peers_are_timed_to_our_objective(make_pages):
    rows = sweep(
        make_pages(), C=1, solvers="dcd", repeats=1, tol=0.01, peers=True, max_time=60
    ).rows
    ours, *peers = rows
    assert [row["solver"] for row in peers] == ["libsvm", "liblinear", "sgd"]
    for row in peers:
        assert row["converged"]
        assert row["objective"] == pytest.approx(ours["objective"], rel=0.011)
        assert row["objective"] >= ours["objective"] * (1 - ours["duality_gap"])
        assert row["accuracy"] == pytest.approx(ours["accuracy"], abs=0.08)


def test_a_kernel_peer_gets_the_same_regression_problem(table):
    options = {"target": "number", "task": "regress", "kernel": "rbf", "epsilon": 0.3}
    result = sweep(table("number"), C=2, solvers="smo", repeats=2, peers=True, **options)
    assert [row["solver"] for row in result.rows] == ["smo", "smo", "libsvm", "libsvm"]
    assert all(row["converged"] for row in result.rows)
    assert result.rows[2]["objective"] == pytest.approx(result.rows[0]["objective"], rel=2e-3)


def test_a_peer_is_stopped_at_its_budget_and_recorded(table):
    options = {"target": "class", "kernel": "rbf", "max_time": 1e-5, "folds": 0}
    *_, peer = sweep(table("class", n=10_000), C=1, solvers="smo", peers=True, **options).rows
    assert (peer["solver"], peer["repeat"], peer["converged"]) == ("libsvm", 1, False)
    assert peer["seconds"] == 1e-5
    assert math.isnan(peer["objective"])
