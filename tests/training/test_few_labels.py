import codecs
import json
import random
import zlib
from dataclasses import replace

import numpy as np
import pytest
from typer import BadParameter

from tests.features.test_encoder import downloaded
from webclf import Page, PageClassifier, load
from webclf.errors import InputError
from webclf.features.options import FeatureOptions
from webclf.labelling.suspects import find_suspects
from webclf.model.label_sets import as_objects
from webclf.page import PLAIN_TEXT
from webclf.sources.pages import read_pages
from webclf.store.database import Store
from webclf.training.few_labels import pool, student
from webclf.training.few_labels.names import read_names
from webclf.training.few_labels.pool import PageSample, Teaching
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.trainer import train

TOPICS = ("cooking", "football", "travel")
# A topic's words here share an ending, which runs of characters would give away.
WHOLE_WORDS = FeatureOptions(min_df=None)


def topical_pages(n, seed=0, topics=TOPICS, noise=0.0):
    """Pages that each use a few of their topic's many words, so a few labels miss most words."""
    rng, pages = random.Random(seed), []
    for number in range(n):
        topic = topics[number % len(topics)]
        words = [topic, *(f"{a}{b}{topic[:3]}" for a in "bcdfghjklm" for b in "aeiouyxz")]
        filler = [f"{a}{b}and" for a in "bcdfghjklm" for b in "aeiou"]
        text = " ".join(rng.choices(words, k=8) + rng.choices(filler, k=14))
        label = rng.choice(topics) if rng.random() < noise else topic
        pages.append(Page(f"<p>{text}</p>", f"https://site{seed}-{number}.org/", label))
    return pages


def sometimes_two_topics(n, seed=0):
    """Pages of six topics, a fifth of which have a second one too."""
    rng, topics = random.Random(seed), (*TOPICS, "music", "garden", "money")
    firsts, others = topical_pages(n, seed, topics), topical_pages(n, seed + 100, topics)
    pairs = [(page, rng.choice(others)) if rng.random() < 0.2 else (page,) for page in firsts]
    return [
        Page(b" ".join(page.body for page in pair), pair[0].url, [page.label for page in pair])
        for pair in pairs
    ]


def hide(pages, n_labelled):
    return pages[:n_labelled] + [replace(page, label=None) for page in pages[n_labelled:]]


def fit(pages, teaching=None, **settings):
    settings = Settings(**settings)
    return train(load_dataset(pages, settings, teaching=teaching or Teaching()), settings)


def accuracy(model, pages):
    return np.mean(model.predict(pages) == [page.label for page in pages])


def store_of(folder, pages):
    with Store.open(folder / "pages.db", create=True) as store:
        store.add_pages(pages)
    return folder / "pages.db"


def test_unlabelled_pages_teach_words_that_the_labelled_ones_lack():
    pages, test = topical_pages(300), topical_pages(150, seed=1)
    training = fit(hide(pages, 9))
    alone = fit(pages[:9], features=WHOLE_WORDS).model
    assert accuracy(training.model, test) > 0.95 > 0.85 > accuracy(alone, test)
    assert (training.scores.n, training.model.info["unlabelled"]) == (9, 291)
    assert len(training.model.seen) == 9


def test_the_names_of_labels_count_as_far_as_they_fit_the_labelled_pages(public_data):
    lines = (public_data / "20newsgroups" / "train.jsonl").read_bytes().splitlines()
    posts = [json.loads(line) for line in random.Random(0).sample(lines, 1000)]
    names = sorted({post["label"] for post in posts})

    def accuracy_with(new_names):
        renamed = dict(zip(names, new_names, strict=True))
        pages = [Page(p["text"], label=renamed[p["label"]], content_type=PLAIN_TEXT) for p in posts]
        return accuracy(fit(hide(pages, 60)).model, pages)

    meaningless = accuracy_with(f"zq{number}" for number in range(20))
    assert accuracy_with(names) > meaningless + 0.02
    assert accuracy_with(names[10:] + names[:10]) > meaningless - 0.02


def test_a_label_that_is_told_by_its_sites_words_is_still_given_on_new_sites(monkeypatch):
    def pages_of(sites):
        for site in sites:
            for n, page in enumerate(topical_pages(60, ord(site) - ord("a"))):
                words = page.body.decode()[3:-4].split()
                if n % 2:
                    words[3:8] = [f"{word[:2]}site{site}" for word in words[3:8]]
                yield Page(" ".join(words), page.url, "other" if n % 2 else page.label, site)

    pages = hide(random.Random(0).sample(list(pages_of("abcdef")), 360), 60)
    new = list(pages_of("ghi"))
    with_offsets = accuracy(fit(pages, features=WHOLE_WORDS).model, new)
    monkeypatch.setattr(student, "_offsets_for_new_sites", lambda *_: None)
    assert with_offsets > accuracy(fit(pages, features=WHOLE_WORDS).model, new) + 0.05


def test_the_model_depends_on_neither_the_threads_nor_the_order():
    pages = hide(topical_pages(200), 15)
    first, second = fit(pages, n_jobs=1).model, fit(pages[::-1], n_jobs=3).model
    assert np.array_equal(first.decision_function(pages), second.decision_function(pages))


def test_a_pool_that_misleads_is_left_out():
    # The labels follow one word, which is too rare for the teacher's views to make much of.
    pages = [
        replace(page, body=page.body + (b" yes", b" nay")[n % 2], label=("in", "out")[n % 2])
        for n, page in enumerate(topical_pages(60))
    ]
    training = fit(pages + hide(topical_pages(500, seed=2), 0))
    assert "did not help" in training.notes[-1]
    assert np.array_equal(
        training.model.decision_function(pages), fit(pages).model.decision_function(pages)
    )


def test_the_score_is_for_the_pool_and_not_for_the_hard_pages_that_were_labelled():
    rng, easy = random.Random(0), topical_pages(330)
    mixed = zip(topical_pages(30, seed=1), topical_pages(31, seed=2)[1:], strict=True)
    hard = [replace(a, body=a.body + b.body, label=rng.choice([a, b]).label) for a, b in mixed]
    training = fit(hide(hard + easy, 60))
    low, high = training.scores.intervals["accuracy"]
    held_out = training.path[training.C].values["accuracy"]
    assert held_out < low < accuracy(training.model, hard + easy) <= high + 0.03


def test_labels_that_are_noise_get_a_low_score_and_low_confidences():
    pages = topical_pages(400, noise=1.0)
    training = fit(hide(pages, 90))
    assert training.scores.intervals["accuracy"][0] < 0.36
    assert training.model.predict_proba(pages[90:]).max(axis=1).mean() < 0.55


def test_train_says_whether_more_labels_help(cli, tmp_path):
    model = tmp_path / "model.webclf"
    db = store_of(tmp_path, hide(topical_pages(300), 120))
    out = cli("train", db, "-o", model).out
    assert "120 labelled and 180 unlabelled" in out
    assert "unlikely to help" in out
    with Store.open(db) as store:
        assert store.count_pages(labelled=True) == 120
    alone = json.loads(cli("train", db, "-o", model, "--no-unlabelled", "--json").out)
    assert "unlabelled" not in alone


def test_more_labels_help_while_a_label_has_clusters_that_none_has_reached():
    topics = tuple(f"{letter}pic" for letter in "abcdefghijkl")
    pages = [replace(p, label=p.label < "g") for p in topical_pages(360, topics=topics)]
    assert fit(hide(pages, 14)).estimate.more_labels_help


def test_stand_ins_and_copies_stay_out_of_the_pool():
    pages = hide(topical_pages(60), 9)
    parked = "<title>{0}</title><p>The domain {0} is for sale. Buy this domain.</p>"
    extra = [Page(parked.format(f"x{n}.org"), f"https://x{n}.org/") for n in range(9)]
    extra += [Page(page.body, f"{page.url}copy") for page in pages[5:15]]
    assert fit(pages + extra).model.info["unlabelled"] == 51


def test_unlabelled_pages_about_none_of_the_labels_do_not_become_ok():
    foreign = hide(topical_pages(100, seed=1, topics=("opera",)), 0)
    model = fit(hide(topical_pages(300), 30) + foreign).model
    assert model.info["unlabelled"] < 280
    assert np.mean([answer.status == "ok" for answer in model.classify(foreign)]) < 0.1


def test_an_encoder_that_does_not_suit_the_pages_does_no_harm():
    class Unsuited:
        def embed_texts(self, texts, total=None):
            clusters = [zlib.crc32(text.encode()) % 8 for text in texts]
            return np.eye(8, dtype=np.float32)[clusters]

    topics = tuple(f"{letter}pic" for letter in "abcdefgh")
    pages = [
        replace(page, label=str(topics.index(page.label))) for page in topical_pages(400, 0, topics)
    ]
    alone = accuracy(fit(hide(pages, 32)).model, pages)
    assert accuracy(fit(hide(pages, 32), Teaching(Unsuited())).model, pages) > alone - 0.02


def test_an_encoder_alone_labels_the_pages_of_another_language():
    class Bilingual:
        def embed_texts(self, texts, total=None):
            stems = [[topic[:3], codecs.encode(topic[:3], "rot13")] for topic in TOPICS]
            return np.float32([[sum(map(t.count, pair)) for pair in stems] for t in texts])

    def long_pages(n, seed, cipher):
        parts = zip(*(topical_pages(n, seed + part) for part in range(3)), strict=True)
        for pages in parts:
            text = b" ".join(page.body[3:-4] for page in pages).decode()
            yield replace(pages[0], body=codecs.encode(text, "rot13") if cipher else text)

    pages = hide([*long_pages(60, 0, False), *long_pages(90, 3, True)], 30)
    assert fit(pages).model.info.get("unlabelled", 0) <= 30
    assert accuracy(fit(pages, Teaching(Bilingual())).model, list(long_pages(30, 6, True))) > 0.9


def test_the_pool_is_bounded_and_a_small_one_is_not_used(monkeypatch):
    pages = topical_pages(150)
    few = load_dataset(hide(pages, 140), teaching=Teaching())
    assert few.pool is None
    assert "Left out 10 pages with no label." in few.notes

    monkeypatch.setattr(pool, "MAX_PAGES", 50)
    assert len(load_dataset(hide(pages, 10), teaching=Teaching()).pool.corpus) == 50
    monkeypatch.setattr(pool, "MAX_CLASSES", 2)
    crowded = load_dataset(hide(pages, 10), teaching=Teaching.of(names="travel"))
    assert crowded.pool is None
    assert "--names was not used: there are over 2 labels." in crowded.notes
    samples = PageSample(0, 50), PageSample(0, 50)
    for page, other in zip(pages, pages[::-1], strict=True):
        samples[0].add(page)
        samples[1].add(other)
    assert list(samples[0].take(20)) == list(samples[1].take(20))


def test_names_alone_give_a_model_that_claims_no_confidence(cli, tmp_path):
    db, model = store_of(tmp_path, hide(topical_pages(300), 0)), tmp_path / "model.webclf"
    out = cli("train", db, "--names", "cooking; football; travels", "-o", model).out
    assert "accuracy is unknown" in out
    assert "--next" in out
    test = topical_pages(90, seed=1, topics=("cooking", "football", "travels"))
    assert accuracy(load(model), test) > 0.9
    assert {(a.status, a.confidence) for a in load(model).classify(test)} == {("unsure", None)}


@pytest.mark.parametrize("n_labelled", [1, 4, 20])
def test_names_combine_with_labels_that_leave_a_name_out(n_labelled):
    labelled = topical_pages(n_labelled, seed=3, topics=TOPICS[:2])
    teaching = Teaching.of(names="COOKING; football; Trips: travel")
    model = fit(labelled + hide(topical_pages(300), 0), teaching).model
    assert model.classes_.tolist() == ["Trips", "cooking", "football"]
    assert np.mean(model.predict(topical_pages(60, seed=1, topics=("travel",))) == "Trips") > 0.8


def test_names_come_as_text_a_list_a_mapping_or_a_sheet(tmp_path):
    expected = {"sport": "ball games", "a:b": ""}
    sheet = tmp_path / "names.csv"
    sheet.write_text("Name,Description\nsport,ball games\na:b,\n")
    for given in (" sport: ball games ;; a:b;", ["sport: ball games", "a:b"], expected, str(sheet)):
        assert read_names(given) == expected


def test_names_may_be_on_lines_and_hold_commas(tmp_path):
    text = "sport: football, tennis\r\n\r\nArts, Crafts\r\n"
    (tmp_path / "names.txt").write_bytes(text.encode("utf-8-sig"))
    for given in (text, tmp_path / "names.txt"):
        assert read_names(given) == {"sport": "football, tennis", "Arts, Crafts": ""}
    assert read_names("Arts, Crafts;") == {"Arts, Crafts": ""}


@pytest.mark.parametrize("path", ["absent.csv", "absent.XLSM", "absent.tsv.gz"])
def test_a_missing_sheet_is_not_taken_for_a_name(path):
    with pytest.raises((InputError, FileNotFoundError), match="absent"):
        read_names(path)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (" ; ", "empty"),
        ("cooking", "two names or more"),
        ("cooking, travel", "Part names by ';'"),
        ("cooking; zebras", "'zebras' tell no pages apart"),
        (";".join(map(str, range(501))), "at most 500"),
    ],
)
def test_bad_names_are_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        fit(hide(topical_pages(60), 0), Teaching.of(names=names))


def test_options_that_need_unlabelled_pages_say_so(cli, tmp_path, rings):
    db, model = store_of(tmp_path, topical_pages(30)), tmp_path / "model.webclf"
    assert "--names was not used" in cli("train", db, "--names", "travel", "-o", model).err
    with pytest.raises(InputError, match="Cannot learn 'music' without labelled pages"):
        cli("train", db, "--names", "music", "-o", model)
    with pytest.raises(InputError, match="are for pages"):
        cli("train", rings, "--target", "place", "--names", "a; b", "-o", model)
    with pytest.raises(BadParameter, match="--cluster"):
        cli("train", db, "--names", "a; b", "--cluster", "local", "-o", model)


@pytest.mark.parametrize("blank", [None, np.nan, ""])
def test_the_classifier_learns_from_pages_with_a_blank_label(blank):
    pages = topical_pages(150)
    y = [blank if n % 10 else n % 3 for n in range(150)]
    classifier = PageClassifier().fit([page.body for page in pages], y)
    assert classifier.model_.info["rows"] == 15 < classifier.model_.info["unlabelled"]
    assert classifier.score(topical_pages(60, seed=1), np.arange(60) % 3) > 0.9


def test_an_encoder_matches_names_that_no_page_has(make_pages, tmp_path, monkeypatch):
    folder = downloaded("english")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = {"food": "cuisine", "sport": "athletics", "travel": "tourism"}
    classifier = PageClassifier(encoder=str(folder), names=names).fit(hide(make_pages(each=4), 0))
    assert accuracy(classifier.model_, make_pages(seed=1)) > 0.9


@pytest.mark.parametrize("with_encoder", [False, True])
def test_a_student_gives_second_labels(with_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    teaching = Teaching.of(str(downloaded("english"))) if with_encoder else Teaching()
    model = fit(hide(sometimes_two_topics(400), 50), teaching, folds=0).model
    new = sometimes_two_topics(400, seed=1)
    right = model.predict(new) == as_objects(page.label for page in new)
    assert model.info["unlabelled"] > 300 and right.mean() > 0.9
    assert right[[len(page.label) > 1 for page in new]].mean() > 0.7


def test_second_labels_of_real_pages_survive_self_training(public_data):
    pages = [page for page in read_pages(public_data / "wikipedia/articles.jsonl") if page.label]
    random.Random(0).shuffle(pages)
    model = fit(hide(pages[:1000], 150)).model
    new = [page for page in pages[1000:] if len(page.label) > 1]
    right = model.predict(new) == as_objects(page.label for page in new)
    assert model.info["unlabelled"] > 500 and right.mean() > 0.35


def test_a_source_with_no_label_is_not_called_empty(tmp_path):
    pages = hide(topical_pages(60), 0)
    with pytest.raises(InputError, match="None of the 60 pages has a label"):
        fit(pages)
    with Store.open(tmp_path / "pages.db", create=True) as store:
        store.add_pages(pages)
        with pytest.raises(InputError, match="has a label to check"):
            find_suspects(store, 5, Settings())
