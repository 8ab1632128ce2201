import os
import signal

import numpy as np
import pytest
from scipy.sparse import csr_matrix, vstack

from webclf.cluster import boilerplate as templates
from webclf.cluster import fitting, pages
from webclf.cluster.pages import SpreadPages
from webclf.cluster.training import TOL, train_on_cluster
from webclf.errors import InputError
from webclf.features.options import FeatureOptions
from webclf.training.dataset import load_dataset
from webclf.training.settings import Settings

ONE_FIT = Settings(C=0.1, folds=0)


@pytest.mark.parametrize("keep_templates", [False, True])
def test_patterns_equal_those_of_one_machine(client, source, monkeypatch, keep_templates):
    monkeypatch.setattr(templates, "PAGES_PER_GROUP", 50)
    found = SpreadPages.read(client, source, FeatureOptions(), 7).patterns(None, keep_templates)
    data = load_dataset(
        source, Settings(features=FeatureOptions(drop_templates=not keep_templates))
    )
    weighting, expected, _ = data.patterns()
    blocks = client.gather(found.blocks)
    X = vstack(
        [
            csr_matrix((b.X.data, b.columns[b.X.indices], b.X.indptr), (len(b.y), found.width))
            for b in blocks
        ]
    )
    assert found.weighting.result().names() == weighting.names()
    assert ("text:branda" in weighting.names()) == keep_templates
    assert (expected != X).nnz == 0
    assert np.concatenate([block.y for block in blocks]).tolist() == data.y.tolist()


def objective(model, data, settings):
    """Return P, computed from the saved weights alone."""
    X = data.patterns().train.astype(float)
    W, b = model.svm.weights.astype(float), model.svm.intercept
    signs = np.where(data.y[:, None] == np.arange(3), 1, -1)
    losses = np.maximum(0, 1 - signs * (X @ W + b)) ** (2 if settings.loss else 1)
    sizes = np.bincount(data.y)
    return (W**2).sum() / 2 + settings.C * (sizes.mean() / sizes)[data.y] @ losses.sum(axis=1)


@pytest.mark.parametrize(
    ("partitions", "C", "loss", "max_rounds"),
    [(2, 0.01, None, 99), (4, 0.5, "squared_hinge", 99), (4, 0.5, None, 8)],
)
@pytest.mark.filterwarnings("ignore:Stopped after 8 rounds")
def test_the_certificate_holds(client, source, monkeypatch, partitions, C, loss, max_rounds):
    monkeypatch.setattr(fitting, "MAX_ROUNDS", max_rounds)
    settings = Settings(C=C, folds=0, loss=loss)
    model = train_on_cluster(source, client, settings, partitions).model
    data = load_dataset(source)
    optimum = settings.estimator(data, C=C, tol=1e-7).fit(data.patterns().train, data.y).objective_

    found = objective(model, data, settings)
    assert found == pytest.approx(model.info["objective"], rel=1e-9)
    assert -1e-7 <= 1 - optimum / found <= model.info["duality_gap"]
    assert model.info["converged"] == (model.info["duality_gap"] <= TOL) == (max_rounds > 8)


def test_c_is_picked_on_unseen_sites(client, source):
    training = train_on_cluster(source, client)
    assert training.model.classes_.tolist() == ["News", "shop", "sport"]
    assert training.measured.startswith("Measured on unseen sites")
    assert 15 < training.scores.n <= 36
    assert training.scores.values["accuracy"] > 0.8
    assert training.model.inverse_temperature > 0
    assert len(training.path) > 1
    assert training.notes[1:] == ["Left out 1 page with no label.", "Left out 1 page with no text."]


@pytest.fixture(scope="module")
def undisturbed(client, source):
    return train_on_cluster(source, client, ONE_FIT, 4).model


@pytest.mark.parametrize(
    ("owner", "step", "calls"), [(pages, "map_beside", 2), (fitting.Fitting, "_round", 5)]
)
def test_a_killed_worker_changes_nothing(
    client, source, undisturbed, monkeypatch, owner, step, calls
):
    original, killed = getattr(owner, step), []

    def with_a_kill(*arguments):
        nonlocal calls
        if (calls := calls - 1) == 0:
            killed.append(min(client.nthreads()))  # The one that also adds up the rounds.
            os.kill(client.run(os.getpid)[killed[0]], signal.SIGKILL)
        return original(*arguments)

    monkeypatch.setattr(owner, step, with_a_kill)
    model = train_on_cluster(source, client, ONE_FIT, 4).model
    client.wait_for_workers(2)
    assert killed[0] not in client.nthreads()
    assert model.info == undisturbed.info
    assert np.array_equal(model.svm.weights, undisturbed.svm.weights)


def test_what_a_cluster_cannot_train_is_refused(client, source, tmp_path):
    with pytest.raises(InputError, match="linear models on pages"):
        train_on_cluster(source, client, Settings(kernel="rbf"))
    (one_label := tmp_path / "a.jsonl").write_text('{"text": "red wine", "label": "shop"}')
    with pytest.raises(InputError, match="found only 'shop'"):
        train_on_cluster(one_label, client)
