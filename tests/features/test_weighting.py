import json
import pickle
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from webclf import DCDClassifier, Page
from webclf.errors import InputError
from webclf.features.boilerplate import large_sites
from webclf.features.corpus import read_corpus
from webclf.features.frequencies import Frequencies
from webclf.features.options import FIELDS, FeatureOptions
from webclf.features.weighting import Weighting

WORDS = FeatureOptions(fields=("text",), ngrams=1)


def crawl(seed, n_sites=4, n_pages=30):
    """Return pages, sites and labels. A site has one topic, and a template from a shared stock."""
    rng = random.Random(seed)
    rows = []
    for site in range(n_sites):
        label = ("sport", "food")[site % 2]
        template = " ".join(f"menu{number}" for number in rng.sample(range(200), 100))
        for _ in range(n_pages):
            story = " ".join(f"{rng.choice([label, 'any'])}{rng.randrange(60)}" for _ in range(12))
            rows.append((f"<p>{template}<p>{story}", f"site{seed}-{site}", label))
    return map(list, zip(*rows, strict=True))


def test_dropping_templates_carries_a_model_to_new_sites():
    pages, sites, labels = crawl(0)
    new_pages, _, new_labels = crawl(1, n_sites=40, n_pages=3)
    accuracy = {}
    for drop in (True, False):
        corpus = read_corpus(pages, FeatureOptions(drop_templates=drop))
        weighting = Weighting.fit(corpus, sites, labels)
        model = DCDClassifier().fit(weighting.transform(corpus), labels)
        X = weighting.transform(read_corpus(new_pages, weighting.options))
        accuracy[drop] = model.score(X, new_labels)
    assert accuracy[True] > 0.95 and accuracy[False] < 0.85


def test_a_term_that_follows_the_label_within_a_site_is_not_template():
    pages = ["menu goal"] * 8 + ["menu soup"] * 2 + ["goal", "soup"]
    labels = ["sport"] * 8 + ["food"] * 2 + ["sport", "food"]
    weighting = Weighting.fit(read_corpus(pages, WORDS), ["a"] * 10 + ["b", "c"], labels)
    assert set(weighting.names()) == {"text:goal", "text:soup"}


def test_templates_stay_when_nothing_else_is_left():
    corpus = read_corpus(["goal"] * 5 + ["soup"] * 5, WORDS)
    assert Weighting.fit(corpus, list("aaaaabbbbb"), list("sssssfffff")).n_features == 2


def test_importance_follows_its_formula():
    corpus = read_corpus(["both goal"] * 2 + ["both soup"] * 2, WORDS)
    weighting = Weighting.fit(corpus, labels=list("ssff"))
    importance = dict(zip(weighting.names(), weighting.importance, strict=True))
    p = np.array([2, 1]) / 3
    concentration = 1 + (p * np.log2(p)).sum()
    assert importance["text:goal"] == pytest.approx((1 + np.log(5 / 3)) ** 0.5 * concentration**0.4)
    assert importance["text:both"] < importance["text:goal"] / 10


def test_sites_behind_a_term():
    corpus = read_corpus(["one two", "one", "two none", "none"], WORDS)
    weighting = Weighting.fit(corpus[[0, 1, 2]], ["a", "a", "b"])
    assert dict(zip(weighting.names(), weighting.n_sites, strict=True)) == {
        "text:one": 1,
        "text:two": 2,
    }
    assert not Weighting.fit(corpus).n_sites.any()


def test_parts_add_up_to_the_whole():
    pages, sites, labels = crawl(2, n_pages=8)
    whole = Weighting.fit(read_corpus(pages), sites, labels)
    parts = [
        Frequencies.of(read_corpus(pages[part]), sites[part], labels[part], large_sites(sites))
        for part in (slice(0, None, 3), slice(1, None, 3), slice(0, 0), slice(2, None, 3))
    ]
    summed = Weighting.from_frequencies(sum(pickle.loads(pickle.dumps(parts[1:])), parts[0]))
    np.testing.assert_equal(summed.to_state(), whole.to_state())


def test_a_fold_learns_nothing_from_other_rows():
    pages, sites, labels = crawl(3)
    fold = Weighting.fit(read_corpus(pages)[40:], sites[40:], labels[40:])
    alone = Weighting.fit(read_corpus(pages[40:]), sites[40:], labels[40:])
    np.testing.assert_equal(fold.to_state(), alone.to_state())


def test_fingerprints_follow_the_visible_words():
    pages = ["<p>Red wine", "<div id=a>red  <b>w</b>ine.</div><script>1</script>", "wine red"]
    same, copy, other = read_corpus(pages).fingerprints
    assert same == copy != other


def test_locate_gives_positions_in_characters():
    weighting = Weighting.fit(read_corpus(["red wine 京都"] * 2))
    text = "é " * 2000 + "RED wine, or 京都"
    found = {(text[a:b], *weighting.names([column])) for a, b, column in weighting.locate(text)}
    assert found == {
        ("RED", "text:red"),
        ("wine", "text:wine"),
        ("RED wine", "text:red wine"),
        ("京都", "text:京都"),
    }


def test_a_saved_state_keeps_its_own_recipes():
    pages, sites, labels = crawl(4)
    options = FeatureOptions(recipes=tuple(f._replace(max_words=105, weight=1) for f in FIELDS))
    weighting = Weighting.fit(read_corpus(pages, options), sites, labels)
    settings, arrays = weighting.to_state()
    loaded = Weighting.from_state(json.loads(json.dumps(settings)), arrays)
    assert loaded.options == options != replace(options, recipes=FIELDS)
    X = loaded.transform(read_corpus(pages, loaded.options))
    assert (weighting.transform(read_corpus(pages, options)) != X).nnz == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda settings, arrays: settings.update(version=2),
        lambda settings, arrays: settings["options"].update(surprise=1),
        lambda settings, arrays: settings["options"].update(fields=["text"]),
        lambda settings, arrays: settings["options"].update(recipes=[["text", [99], 1, 1, 1]]),
        lambda settings, arrays: arrays.pop("bounds"),
        lambda settings, arrays: arrays.update(keys=arrays["keys"][::-1]),
        lambda settings, arrays: arrays.update(keys=arrays["keys"].astype(float)),
        lambda settings, arrays: arrays.update(spelling=arrays["spelling"][:-1]),
        lambda settings, arrays: arrays.update(importance=arrays["importance"][:-1]),
        lambda settings, arrays: arrays.update(importance=arrays["importance"] * np.nan),
    ],
)
def test_a_damaged_state_is_refused(damage):
    state = Weighting.fit(read_corpus(["red wine"] * 2)).to_state()
    damage(*state)
    with pytest.raises(InputError):
        Weighting.from_state(*state)


def test_weighting_does_not_import_scikit_learn():
    code = "import sys, webclf.features.weighting; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_corpus_grows_as_if_its_pages_had_been_read_together():
    pages = [
        Page(f"<p>red wine {n % 3}x {n}y".encode(), f"http://{n}.org/", id=n) for n in range(9)
    ]
    grown, whole = read_corpus(pages[:4]) + read_corpus(pages[4:]), read_corpus(pages)
    assert [page.id for page in grown.pages] == list(range(9))
    assert grown.sites.tolist() == [f"{n}.org" for n in range(9)]
    first, second = Weighting.fit(grown), Weighting.fit(whole)
    assert first.names() == second.names() and "text:2x" in first.names()
    assert (first.transform(grown) != second.transform(whole)).nnz == 0
