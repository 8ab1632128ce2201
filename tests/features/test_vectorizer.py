import pickle
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from webclf import Page, PageVectorizer
from webclf.errors import InputError
from webclf.features.options import FIELD_NAMES

PAGE = Page(
    b"""<title>Red Wine, 2020</title><meta name=description content="Dry one">
    <meta content=product property=og:type>
    <script type="application/ld+json">{"@type": "Offer", "mail": "a@b"}</script>
    <div class="top-menu"><div><a href="/">Home</a></div>Cart</div>
    <h1 class="price_tag">Rioja</h1><p>Aged <a href="https://www.shop.example/oak">oak</a>
    <a href="#top"></a><a href="../x"></a><a href="mailto:me"></a><a href="//other.example"></a>""",
    url="https://www.shop.example/wines/red-rioja.html?page=2",
)


def terms(page, field, **options):
    vectorizer = PageVectorizer(fields=[field], min_df=1, **options).fit([page])
    return {name.removeprefix(f"{field}:") for name in vectorizer.get_feature_names_out()}


def random_texts(n, seed=0):
    rng = random.Random(seed)
    return [" ".join(f"w{int(rng.paretovariate(0.4))}" for _ in range(80)) for _ in range(n)]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("text", {"rioja", "aged", "oak", "aged oak"}),
        ("title", {"red", "wine", "2020", "red wine", "wine 2020"}),
        ("heading", {"rioja"}),
        ("anchor", {"oak"}),
        ("navigation", {"home", "cart"}),
        ("description", {"dry", "one"}),
        ("url", {"www", "wines", "red", "rioja", "page", "2"}),
        ("url_place", {"wines/*.ext", "red.ext", "rioja.ext", "depth=2", "depth=2.ext", "?"}),
        ("class", {"top", "menu", "price", "tag"}),
    ],
)
def test_terms_of_a_field(field, expected):
    assert terms(PAGE, field) == expected


@pytest.mark.parametrize(
    ("field", "some"),
    [
        ("url_shape", {"host word phrase", "phrase .ext"}),
        ("metadata", {"description", "og type", "product", "offer"}),
        ("link", {"oak", "mailto"}),
        ("link_kind", {"same-host #fragment", "#fragment ../up", "not-http other-host"}),
        ("tag", {"h1 p", "p a"}),
        ("title_shape", {"| Aa Aa,", "Aa, 0 |"}),
        ("size", {"title~16", "title~32", "heading~4", "heading~8"}),
    ],
)
def test_some_terms_of_a_field(field, some):
    assert some <= terms(PAGE, field)


def test_the_case_of_markup_does_not_matter():
    assert terms("<P>a<Img>", "tag") == {"p", "img", "p img"}


def test_front_pages_have_one_address():
    urls = ["http://h/ann/", "http://h/ann", "http://h/ann/index.html", "http://h/%61nn/Ann.htm"]
    for url in urls:
        assert terms(Page(b"x", url), "url_place") == {"ann/", "depth=1", "depth=1/"}


def test_navigation_that_is_left_open_ends_at_the_content():
    assert terms("<div class='has-nav'>menu<main>story", "text") == {"story"}


@pytest.mark.parametrize("sublinear", [True, False])
@pytest.mark.parametrize("ngrams", [1, 3])
def test_text_matches_scikit_learn(sublinear, ngrams):
    texts, shared = (
        random_texts(300),
        {"sublinear_tf": sublinear, "stop_words": ["w2"], "min_df": 3},
    )
    ours = PageVectorizer(fields=["text"], ngrams=ngrams, **shared).fit(texts[:200])
    theirs = TfidfVectorizer(ngram_range=(1, ngrams), **shared).fit(texts[:200])
    names = [name.removeprefix("text:") for name in ours.get_feature_names_out()]
    assert sorted(names) == list(theirs.get_feature_names_out())
    expected = theirs.transform(texts)[:, [theirs.vocabulary_[name] for name in names]]
    np.testing.assert_allclose(ours.transform(texts).toarray(), expected.toarray(), atol=1e-6)


def test_a_row_depends_on_its_page_alone():
    """Pages of random markup, so that none can leave the scanner in a state for the next."""
    rng = random.Random(0)
    pieces = [*fragments(PAGE.body), b"<!--", b"<nav>", b"<template>", b"&nGt;", b"\xff", b" href"]
    pages = [
        Page(b"".join(rng.choices(pieces, k=rng.randrange(60))), rng.choice([PAGE.url, "", "/%0a"]))
        for _ in range(700)
    ]
    vectorizer = PageVectorizer(n_jobs=3)
    X = vectorizer.fit_transform(iter(pages))
    assert X.dtype == np.float32 and X.indices.dtype == np.int32
    assert all((np.diff(row.indices) > 0).all() for row in X)
    np.testing.assert_allclose(X.power(2).sum(axis=1).A1, np.diff(X.indptr) > 0, atol=1e-5)
    assert (PageVectorizer(n_jobs=1).fit_transform(pages) != X).nnz == 0
    for row in range(0, len(pages), 7):
        assert (X[row] != vectorizer.transform([pages[row]])).nnz == 0


def fragments(body):
    return body.replace(b"<", b"|<").replace(b">", b">|").replace(b"=", b"=|").split(b"|")


@pytest.mark.parametrize(
    ("source", "usable"),
    [
        ("", False),
        ("<html><title>Red wine</title><body> </body></html>", False),
        ("<title>Red wine</title><div id=app></div><img src=a><script>run()</script>", False),
        ("<title>Red wine</title><noscript>Enable scripts to see red wine</noscript>", False),
        ("<h1 class=price_tag>Unheard of</h1>", False),
        ("<title>Red wine</title><FRAMESET><FRAME src=a>", True),
        (f"<noscript>{'aged oak ' * 30}</noscript>", True),
        ("oak", True),
    ],
)
def test_a_page_with_nothing_to_go_on_gives_an_empty_row(source, usable):
    assert bool(PageVectorizer(min_df=1).fit([PAGE]).transform([source]).nnz) == usable


def test_hashing_and_max_features_bound_the_columns():
    texts = random_texts(100)
    hashed = PageVectorizer(fields=["text"], hash_bits=4).fit(texts)
    assert list(hashed.get_feature_names_out()) == [f"text:#{bucket}" for bucket in range(16)]
    commonest = PageVectorizer(fields=["text"], ngrams=1, max_features=2).fit(texts)
    assert set(commonest.get_feature_names_out()) == {"text:w1", "text:w2"}


def test_english_stop_words():
    assert terms("The wine of Spain", "text", stop_words="english") == {
        "wine",
        "spain",
        "wine spain",
    }


def test_in_a_pipeline():
    texts = [f"{text} {word}" for text in random_texts(20) for word in ("red", "white")]
    pipeline = make_pipeline(PageVectorizer(), LinearSVC())
    labels = ["red", "white"] * 20
    assert cross_val_score(pipeline, pd.Series(texts), labels, cv=2).min() == 1
    restored = pickle.loads(pickle.dumps(clone(pipeline).fit(texts, labels)))
    assert list(restored.predict(texts)) == labels
    assert restored[0].transform([]).shape[0] == 0


@pytest.mark.parametrize(
    ("options", "pages", "message"),
    [
        ({"fields": ["body"]}, ["a"], "one or more of " + FIELD_NAMES[0]),
        ({"fields": "text"}, ["a"], "list of strings"),
        ({"ngrams": (1, 2)}, ["a"], "ngrams must be a whole number"),
        ({"min_df": 0.5}, ["a"], "min_df must be a whole number"),
        ({"stop_words": "french"}, ["a"], "stop_words"),
        ({}, "<p>one page", "got one page"),
        ({}, [None], "not NoneType"),
        ({}, pd.DataFrame({"html": ["a"]}), "one column"),
        ({}, [], "No term"),
        ({}, ["", "<script>a</script>"], "0 usable pages"),
    ],
)
def test_mistakes_are_named(options, pages, message):
    with pytest.raises(InputError, match=message):
        PageVectorizer(**options).fit(pages)
