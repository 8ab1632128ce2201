import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from webclf import Page, load
from webclf.labelling import suspects
from webclf.model import by_site, page_model
from webclf.model.explanation import top_terms
from webclf.model.prediction import Prediction
from webclf.sites import site_of
from webclf.store.database import Store
from webclf.training import one_vs_rest, splits
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.trainer import Training, train


def word(number):
    return "".join("abcdefghijklmnopqrstuvwxyz"[number // 26**place % 26] for place in range(4))


def make_pages(n_labels, each, seed=0, several=False):
    """Return pages with common words, and some of five that are each label's own."""
    random, pages = np.random.default_rng(seed), []
    for first in np.repeat(range(n_labels), each).tolist():
        labels = {first, int(random.integers(n_labels))} if several else {first}
        own = [10_000 + 5 * label + k for label in labels for k in random.integers(5, size=8)]
        common = (9000 ** random.random(40)).astype(int)
        text = " ".join(map(word, random.permutation([*own, *common]).tolist()))
        names = [f"topic {word(label)}" for label in sorted(labels)]
        pages.append(Page(f"<p>{text}".encode(), label=names if several else names[0]))
    return pages


def fit(source, **options):
    settings = Settings(**options)
    return train(load_dataset(source, settings), settings)


def accuracy(model, pages):
    return np.mean([a == page.label for a, page in zip(model.predict(pages), pages, strict=True)])


@pytest.fixture
def small_quotas(monkeypatch):
    """Prune a small model as hard as a large one is."""
    monkeypatch.setattr(one_vs_rest, "share_weights", lambda sizes: np.full(len(sizes), 400))


@pytest.mark.parametrize("several", [False, True])
def test_a_pruned_model_is_saved_used_and_explained(small_quotas, several, tmp_path):
    training = fit(make_pages(70, 6, several=several))
    training.model.save(tmp_path / "model")
    model, pages = load(tmp_path / "model"), make_pages(70, 1, seed=1, several=several)
    assert model.info["pruned"]["weights"] == pytest.approx(70 * 400, rel=0.2)
    assert accuracy(model, pages) > 0.9 and training.scores.values["accuracy"] > 0.9
    assert np.array_equal(model.predict_proba(pages), training.model.predict_proba(pages))
    second, best = np.sort(model.decision_function(pages[:1])[0])[-2:]
    assert model.explain(pages[0]).lead == pytest.approx(best - second * (not several), abs=1e-5)
    own_words = {word(10_000 + k) for k in range(5)}
    assert top_terms(model)["topic aaaa"][0].name.partition(":")[2] in own_words


@pytest.mark.parametrize("solver", ["dcd", "smo", "pegasos"])
def test_both_certificates_are_true(small_quotas, solver, monkeypatch):
    pages = make_pages(40, 4)
    model = fit(pages, folds=0, solver=solver).model
    monkeypatch.setattr("webclf.training.backend.FEW_LABELS", 100)
    whole = fit(pages, folds=0).model
    signs = np.where(model.classes_ == [[page.label] for page in pages], 1, -1)
    loss = np.maximum(1 - signs * model.decision_function(pages), 0).sum()
    pruned, optimum = model.info["pruned"], whole.info["objective"]
    assert pruned["objective"] == pytest.approx((model.svm.weights**2).sum() / 2 + loss, rel=1e-4)
    for certificate in (model.info, pruned):
        assert certificate["objective"] * (1 - certificate["duality_gap"]) <= optimum
    assert model.info["objective"] == pytest.approx(optimum, rel=0.01)
    new = make_pages(40, 1, seed=1)
    assert np.abs(model.decision_function(new) - whole.decision_function(new)).mean() < 0.02


def test_a_models_size_is_bounded_and_large_labels_get_more():
    sizes = np.repeat([1, 4], 500)
    quotas = one_vs_rest.share_weights(sizes)
    assert quotas[[0, -1]] == pytest.approx([2000, 4000])
    assert one_vs_rest.share_weights(10**6 * sizes).sum() == pytest.approx(8e6)


def test_few_labels_keep_every_weight(small_quotas):
    model = fit(make_pages(32, 3), folds=0).model
    assert isinstance(model.svm.weights, np.ndarray) and "pruned" not in model.info


def test_the_number_of_threads_does_not_change_the_model(small_quotas):
    pages = make_pages(70, 3)
    one, three = (fit(pages, folds=0, n_jobs=n_jobs).model for n_jobs in (1, 3))
    assert np.array_equal(one.decision_function(pages), three.decision_function(pages))
    assert one.info["pruned"] == three.info["pruned"]


def test_memory_is_far_below_labels_times_features(small_quotas):
    fit(make_pages(40, 2), folds=0)  # Compiling takes memory too.
    data = load_dataset(make_pages(1000, 2))
    tracemalloc.start()
    model = train(data, Settings(folds=0, n_jobs=1)).model
    top_terms(model)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 1000 * model.svm.n_features / 2


@pytest.mark.parametrize("several", [False, True])
def test_a_kernel_is_fitted_in_blocks(several):
    model = fit(make_pages(40, 6, several=several), kernel="rbf", gamma=0.5, C=10, folds=2).model
    assert accuracy(model, make_pages(40, 1, seed=1, several=several)) > 0.8


@pytest.mark.parametrize("solver", ["dcd", "smo", "pegasos"])
@pytest.mark.parametrize("n_labels", [3, 40])
def test_a_label_on_every_page_is_always_given(solver, n_labels):
    pages = [replace(page, label=[page.label, "all"]) for page in make_pages(n_labels, 3)]
    model = fit(pages, solver=solver, C=1, balanced=False, folds=2).model
    assert all("all" in labels for labels in model.predict(make_pages(n_labels, 1, seed=1)))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_table_has_many_labels(is_sparse, tmp_path):
    random, y = np.random.default_rng(0), np.repeat(range(40), 5)
    X = 5 * np.eye(40)[y] + (0 if is_sparse else 100 + random.random((200, 40)))
    X[:, 0] += random.random(200)
    cells = (" ".join(f"{j + 1}:{row[j]}" for j in np.flatnonzero(row)) for row in X)
    (tmp_path / "t.svm").write_text(
        "".join(f"{k} {row}\n" for k, row in zip(y, cells, strict=True))
    )
    fit(tmp_path / "t.svm", C=10).model.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.svm.is_pruned == is_sparse and (model.predict(X) == y.astype(str)).all()


@pytest.mark.parametrize("several", [False, True])
def test_suspects_are_found_without_a_value_for_every_page_and_label(
    several, tmp_path, monkeypatch
):
    pages, wrong = make_pages(40, 10, several=several), range(3, 400, 40)
    for row in wrong:
        pages[row] = replace(pages[row], label=pages[row - 180].label)
    sizes, mistakes = [], Training.mistakes
    monkeypatch.setattr(
        Training, "mistakes", lambda self: sizes.append(len(self.tested)) or mistakes(self)
    )
    for module in (suspects, splits):
        monkeypatch.setattr(module, "MAX_TESTED_VALUES", 40 * 200)
    monkeypatch.setattr(page_model, "BATCH", 50)
    with Store.open(tmp_path / "pages.db", create=True) as store:
        store.add_pages(replace(page, url=f"https://s{n}.org/") for n, page in enumerate(pages))
        found = suspects.find_suspects(store, 15, Settings())
        urls = {store.page(suspect.id).url for suspect in found}
    assert len(urls & {f"https://s{row}.org/" for row in wrong}) >= 9
    assert sum(sizes) == 400 and max(sizes) == 50


def test_answers_by_site_do_not_hold_a_value_for_every_site_and_label(monkeypatch):
    model = fit(make_pages(1000, 2), folds=0).model
    values = np.eye(1000, dtype=np.float32)
    labels = model.target.names
    pages = (
        Prediction(
            "", f"https://s{n}.org/", labels[n], 1, None, "ok", "", None, values[n].tobytes()
        )
        for n in [*range(1000)] * 2
    )
    monkeypatch.setattr(by_site, "_SUMS_IN_MEMORY", 2**16)
    site_of(Page(b"", "https://example.org/"))  # This loads the list of public suffixes.
    tracemalloc.start()
    found = [(site.label, site.pages) for site in by_site.by_site(model, pages)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [(label, 2) for label in labels] and peak < values.nbytes / 2
