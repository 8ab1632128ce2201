import json
import os
import signal

import numpy as np
import pytest
from scipy.sparse import csr_matrix, vstack

from tests.features.test_characters import inflected_pages
from webclf import Page, train_on_cluster
from webclf.cluster import backend, boilerplate, fitting, shards
from webclf.cluster.backend import TOL, DaskBackend
from webclf.errors import InputError
from webclf.features.options import FeatureOptions
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.splits import Fold, make_splits
from webclf.training.trainer import train

ONE_FIT = Settings(C=0.1, folds=0)


def everything(data):
    return Fold(np.arange(len(data)), np.arange(0))


def matrix(data):
    return data.matrices(*everything(data), Settings()).train


@pytest.mark.parametrize("keep_templates", [False, True])
def test_a_folds_matrix_equals_that_of_one_machine(client, source, monkeypatch, keep_templates):
    monkeypatch.setattr(boilerplate, "PAGES_PER_GROUP", 50)
    settings = Settings(features=FeatureOptions(drop_templates=not keep_templates))
    data = load_dataset(source)
    fold = make_splits(data).folds[0]
    found = DaskBackend(client, *shards.read_shards(client, source, settings, 7)).blocks(
        fold, settings
    )
    fold = Fold(fold.train[np.argsort(data.rows[fold.train])], fold.test)  # The source's order.
    weighting, expected, *_ = data.matrices(*fold, settings)
    blocks = client.gather(found.blocks)
    X = vstack(
        [
            csr_matrix((b.X.data, b.columns[b.X.indices], b.X.indptr), (b.X.shape[0], found.width))
            for b in blocks
        ]
    )
    assert found.weighting.result().names() == weighting.names()
    assert any(name.startswith("text:brand") for name in weighting.names()) == keep_templates
    assert (expected != X).nnz == 0
    y = np.concatenate([block.problems.positives.argmax(axis=1) for block in blocks])
    assert y.tolist() == data.y[fold.train].tolist()


def objective(model, data, settings):
    """Return P, computed from the saved weights alone."""
    X = matrix(data).astype(float)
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
    optimum = settings.estimator(data, C=C, tol=1e-7).fit(matrix(data), data.y).objective_

    found = objective(model, data, settings)
    assert found == pytest.approx(model.info["objective"], rel=1e-9)
    assert -1e-7 <= 1 - optimum / found <= model.info["duality_gap"]
    assert model.info["converged"] == (model.info["duality_gap"] <= TOL) == (max_rounds > 8)


def test_a_cluster_trains_the_model_of_one_machine_on_the_same_folds(client, source):
    grid = {"folds": 2, "C": 0.3}
    there = train_on_cluster(source, client, Settings(**grid))
    here = train(load_dataset(source), Settings(**grid))
    assert there.model.classes_.tolist() == ["News", "shop", "sport"]
    assert there.measured == here.measured and there.measured.startswith("Measured on unseen sites")
    assert there.notes == here.notes and there.notes[1] == "Left out 1 page with no label."
    assert there.tested.tolist() == here.tested.tolist()
    assert there.held_out.values == pytest.approx(here.held_out.values, abs=0.15)
    assert there.model.weighting.names() == here.model.weighting.names()
    assert there.model.info["objective"] == pytest.approx(here.model.info["objective"], rel=TOL)
    assert there.model.target.inverse_temperature == pytest.approx(
        here.model.target.inverse_temperature, rel=0.1
    )
    assert np.array_equal(there.model.seen, here.model.seen)


def test_the_workers_alone_read_a_source_that_needs_characters(client, tmp_path, monkeypatch):
    pages = inflected_pages(0)
    records = [{"html": page.body.decode(), "label": page.label} for page in pages]
    (path := tmp_path / "pages.jsonl").write_text("\n".join(map(json.dumps, records)))
    expected = load_dataset(path).profile
    monkeypatch.setattr(Page, "__init__", None)  # Pages that come from a worker are unpickled.
    there = train_on_cluster(path, client, Settings(C=0.1, folds=2), 4)
    assert there.data.profile == expected
    assert "characters" in there.model.weighting.options.fields


def test_folds_from_a_sample_still_hold_out_whole_sites(client, source, monkeypatch):
    monkeypatch.setattr(shards, "MAX_SAMPLE", 60)
    there = DaskBackend(client, *shards.read_shards(client, source, Settings(), 3))
    assert 55 < len(there.data) <= 60
    fold, whole = make_splits(there.data).folds[0], load_dataset(source)
    held = {there.data.sites[row] for row in fold.test}
    expected = [site not in held for site in whole.sites]
    assert there.blocks(fold, Settings()).sizes.tolist() == np.bincount(whole.y[expected]).tolist()


@pytest.fixture(scope="module")
def undisturbed(client, source):
    return train_on_cluster(source, client, ONE_FIT, 4).model


@pytest.mark.parametrize(
    ("owner", "step", "calls"), [(backend, "map_beside", 2), (fitting.Fitting, "_round", 5)]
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
    client.wait_for_workers(2, timeout=60)
    assert killed[0] not in client.nthreads()
    assert model.info == undisturbed.info
    assert np.array_equal(model.svm.weights, undisturbed.svm.weights)


def test_what_a_cluster_cannot_train_is_refused(client, source, tmp_path):
    with pytest.raises(InputError, match="linear models on pages"):
        train_on_cluster(source, client, Settings(kernel="rbf"))
    (one_label := tmp_path / "a.jsonl").write_text('{"text": "red wine", "label": "shop"}')
    with pytest.raises(InputError, match="has the label 'shop'"):
        train_on_cluster(one_label, client)
