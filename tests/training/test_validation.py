from dataclasses import replace

import numpy as np
import pytest

from webclf.model.decision import DecisionFunction, for_each_class
from webclf.model.targets import Decisions, OneLabel
from webclf.training.loading import load_dataset
from webclf.training.trainer import train
from webclf.training.validation import score_with_offsets


def trial_of(values, y):
    rows = np.arange(len(y))
    return score_with_offsets(
        OneLabel(np.array(list("abc"))), Decisions(values, rows >= 0), y, rows, rows % 5
    )


def test_offsets_undo_a_bias_towards_one_class():
    rng = np.random.default_rng(0)
    fair = rng.normal(size=(3000, 3))
    y = (4 * fair + rng.gumbel(size=fair.shape)).argmax(axis=1)
    trial = trial_of(fair + np.array([1.0, 0, 0]), y)
    assert trial.offsets - trial.offsets[2] == pytest.approx([-1, 0, 0], abs=0.06)
    best_possible = np.mean(fair.argmax(axis=1) == y)
    assert trial.scores.values["accuracy"] == pytest.approx(best_possible, abs=0.01)


def test_no_fold_is_shifted_by_its_own_labels():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 500)
    values = np.eye(3)[y] + [1.0, 0, 0] + rng.normal(size=(500, 3)) / 2
    relabelled = np.where(np.arange(500) % 5, y, 2)
    first, second = trial_of(values, y), trial_of(values, relabelled)
    assert (first.decisions.values[::5] == second.decisions.values[::5]).all()
    assert (first.decisions.values[::5] != values[::5]).all() and (
        first.offsets != second.offsets
    ).all()


@pytest.mark.parametrize("offsets", [[0.5, -0.2], [0.5, -0.2, 0.1]])
def test_a_decision_function_takes_on_the_differences_between_offsets(offsets):
    n_outputs = 1 if len(offsets) == 2 else 3
    svm = DecisionFunction(np.zeros((1, n_outputs)), np.zeros(n_outputs)).shifted(np.array(offsets))
    (values,) = for_each_class(svm.values(np.ones((1, 1))), len(offsets))
    assert np.diff(values) == pytest.approx(np.diff(offsets))


def test_a_phrase_on_every_page_of_every_shop_is_kept_and_a_sites_name_is_not(make_pages):
    on_topic = train(load_dataset(make_pages(each=20)))
    assert "text:brandaa" not in on_topic.model.weighting.names()

    pages = make_pages(sites=10, topics=["food"])
    shops = [replace(p, body=p.body + b"<p>add to cart", label="shop") for p in pages[:25]]
    training = train(load_dataset(shops + pages[25:]))
    assert "text:cart" in training.model.weighting.names()
    assert training.scores.values["accuracy"] == 1
