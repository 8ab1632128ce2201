"""What may be `ok`. The stand-in pages here are model-written."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scrapy.http import HtmlResponse

from webclf import Page, PageClassifier, load, read_pages
from webclf.crawler.crawl import crawl
from webclf.errors import InputError
from webclf.jobs.demo_site import serve
from webclf.model.by_site import by_site
from webclf.model.prediction import predict_pages
from webclf.store.database import Store
from webclf.training.loading import load_dataset
from webclf.training.trainer import train

PARKED = (
    "<title>{0}</title><h1>{0}</h1><p>This domain is for sale. Buy this domain, or make an offer."
    "<p>Related searches: bread, cheese, oven, recipe, soup, garlic"
)
STAND_INS = {
    "parked or for-sale domain": PARKED.format("bakery.example"),
    "bot check": "<title>Just a moment...</title><h1>Checking your browser</h1><p>Please verify "
    "you are human today.<form id=challenge-form></form><script src=/challenge.js></script>",
    "error page": "<title>404 Not Found</title><h1>Page not found</h1><p>Sorry, the page that "
    "you are looking for does not exist today.",
    "script shell": "<title>Hotel</title><div id=root>Loading...</div><script src=a.js></script>",
}
# In no language, and with no telling markup.
BABBLE = "<h1>{0}</h1><p>Zorbat {0} mi quenla tho varnish bread cheese oven ulmo sethra kip."


def parked(n, label, form=PARKED):
    hosts = [f"{label}{letter}{letter}.example" for letter in "abcdefghijklmnop"[:n]]
    return [Page(form.format(host), f"https://{host}/", label) for host in hosts]


def reasons(model, pages):
    return [(answer.status, answer.reason) for answer in model.classify(pages)]


@pytest.fixture(scope="module")
def newsgroups(public_data):
    def read(part, *labels):
        pages = read_pages(public_data / "20newsgroups" / f"{part}.jsonl")
        return [page for page in pages if page.label in labels]

    return read


def test_thin_and_foreign_pages_are_unsure(newsgroups):
    model = PageClassifier().fit(newsgroups("train", "rec.autos", "sci.med", "sci.space"))
    french = "<p>Nos médecins soignent les malades, car la santé est notre métier depuis toujours."
    assert reasons(model, ["<p>Office space to let", french]) == [
        ("unsure", "too little text to go on"),
        ("unsure", "most of its words are unknown"),
    ]


def test_other_topics_are_seldom_ok(newsgroups):
    known = "rec.autos", "sci.med", "comp.graphics"
    others = "talk.politics.mideast", "soc.religion.christian", "rec.sport.hockey"
    model = PageClassifier().fit(newsgroups("train", *known))
    ok_known, ok_others = (
        np.mean([answer.status == "ok" for answer in model.classify(newsgroups("test", *labels))])
        for labels in (known, others)
    )
    assert ok_known > 0.85 and ok_others < 0.3


def test_each_doubt_is_named_and_ordinary_pages_have_none(model_file, make_pages):
    model, filler = load(model_file), "today people often about really think little great every"
    foreign = "<p>Nos boulangers font du bread chaque matin avec une farine de la région voisine"
    assert reasons(model, ["<p>bread and cheese", foreign, f"<p>{filler} bread {filler}"]) == [
        ("unsure", "too little text to go on"),
        ("unsure", "most of its words are unknown"),
        ("unsure", "unlike anything trained on"),
    ]
    assert reasons(model, make_pages(seed=5)).count(("ok", "")) >= 58


@pytest.mark.parametrize("path", ["model_file", "0.1.0"])
def test_stand_ins_are_unusable_under_new_and_old_models(path, model_file):
    old = Path(__file__).with_name("released") / "0.1.0" / "pages.webclf"
    model = load(model_file if path == "model_file" else old)
    assert reasons(model, STAND_INS.values()) == [("unusable", kind) for kind in STAND_INS]
    assert model.predict(list(STAND_INS.values())).tolist() == [""] * 4
    word = next(name[5:] for name in model.weighting.names() if name.startswith("text:"))
    assert reasons(model, [f"<p>{word}"]) == [("unsure", "too little text to go on")]


def test_stand_ins_are_left_out_of_training_and_counted(make_pages, cli, tmp_path):
    pages = make_pages() + parked(2, "sport")
    training = train(load_dataset(pages))
    assert training.model.info["rows"] == 60
    assert training.notes == [
        "Left out 2 pages as unusable (parked or for-sale domain): "
        "https://sportaa.example/, https://sportbb.example/."
    ]
    with Store.open(tmp_path / "pages.db", create=True) as store:
        store.add_pages(pages)
    status = json.loads(cli("status", "--db", tmp_path / "pages.db", "--json").out)
    assert status["stand_ins"] == [
        {"kind": "parked or for-sale domain", "pages": 2, "example": "https://sportaa.example/"}
    ]
    assert "parked or for-sale domain" in cli("status", "--db", tmp_path / "pages.db").out


def test_a_label_of_stand_ins_is_learnt_and_answered(make_pages, tmp_path):
    train(load_dataset(make_pages() + parked(8, "junk"))).model.save(tmp_path / "m")
    (answer,) = load(tmp_path / "m").classify(parked(1, "new"))
    assert (answer.label, answer.status) == ("junk", "ok")


def test_a_stand_in_that_a_person_labelled_is_trained_on(make_pages):
    by_hand = [replace(page, label_source="manual") for page in parked(3, "sport")]
    model = train(load_dataset(make_pages() + by_hand)).model
    assert model.info["rows"] == 63
    assert model.predict([parked(1, "new")[0], STAND_INS["error page"]]).tolist() == ["sport", ""]


def test_copies_on_unrelated_sites_are_stand_ins_in_any_language(make_pages, training):
    copy = ("unusable", "copy of a page on unrelated sites")
    assert reasons(training.model, parked(3, "x", BABBLE)) == [copy] * 3
    hosts = [f"acme.{ending}" for ending in ("com", "de", "fr")]
    related = [Page(BABBLE.format(host), f"https://{host}/") for host in hosts]
    syndicated = [replace(make_pages(seed=7)[0], url=page.url) for page in parked(4, "x")]
    assert copy not in reasons(training.model, related + syndicated)

    model = train(load_dataset(make_pages() + parked(3, "sport", BABBLE))).model
    assert model.info["rows"] == 60 and reasons(model, parked(1, "new", BABBLE)) == [copy]


def test_a_seeds_directory_is_not_a_feature(make_pages, tmp_path):
    served, folders = {}, {"food": "/news/", "sport": "/2024/sport/"}
    for n, page in enumerate(make_pages(topics=("food", "sport"))):
        folder = folders[page.label]
        served[f"{folder}story-{n}"] = page.body + f"<a href='{folder}'>more</a>".encode()
        served[folder] = served.get(folder, b"") + f"<a href=story-{n}>next</a> ".encode()
    with serve(served) as port:
        seeds = [(f"http://127.0.0.1:{port}{path}", label) for label, path in folders.items()]
        crawl(seeds, tmp_path / "pages.db", delay=0)
    model = PageClassifier().fit(read_pages(tmp_path / "pages.db"))
    assert "url:story" in model.model_.weighting.names()
    body = make_pages(seed=1)[0].body.decode() + "<a href='{}'>more</a>"
    paths = [*folders.values(), "/"]
    moved = [Page(body.format(path), f"http://127.0.0.1{path}story-1") for path in paths]
    assert np.ptp(model.decision_function(moved)) == 0


def test_the_order_of_pages_changes_nothing(make_pages, model_file, tmp_path):
    pages = make_pages()
    random.Random(0).shuffle(pages)
    train(load_dataset(pages)).model.save(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == model_file.read_bytes()


def test_python_gives_the_commands_answers(cli, model_file, make_pages, write_manifest, tmp_path):
    pages = [*make_pages(seed=3)[::9], *parked(1, "x"), Page("<p>bread", "https://short.example/")]
    rows = cli("predict", model_file, write_manifest(tmp_path, pages)).rows
    model = load(model_file)
    answers = model.classify(HtmlResponse(page.url, body=page.body) for page in pages)
    assert [(a.label or "", a.status, a.reason) for a in answers] == [
        (row["label"], row["status"], row["reason"]) for row in rows
    ]
    assert [model.explain(page).answer for page in pages] == answers
    assert model.explain(pages[0]).terms[0].weight > 0
    gone = HtmlResponse(pages[0].url, status=404, body=pages[0].body)
    assert reasons(model, [gone]) == [("failed", "HTTP 404")]
    with pytest.raises(InputError, match="is a URL, not a page"):
        model.classify(["https://bakery.example/bread"])


def test_a_site_has_one_confidence_and_a_reason(training, make_pages):
    assert training.site_scores.n == 12 and training.site_scores.values["accuracy"] == 1
    food, sport = make_pages(seed=4)[:4], make_pages(seed=4)[20]
    pages = [replace(page, group="many") for page in food] + [replace(food[0], group="one")]
    pages += [replace(page, group="mixed") for page in (food[0], sport)]
    pages += [Page("<p>bread", group="thin"), parked(1, "x")[0]]
    pages += [replace(food[0], url=pages[-1].url + "privacy")]
    rows = predict_pages(training.model, pages, with_values=True)
    many, one, mixed, thin, sold = by_site(training.model, rows)
    assert 1 > many.confidence > one.confidence > mixed.confidence
    assert (many.label, many.status, many.pages) == ("food", "ok", 4)
    assert (thin.status, thin.reason) == ("unsure", "too little text to go on")
    assert (sold.label, sold.status, sold.reason) == (None, "unusable", "parked or for-sale domain")


def test_a_mislabelled_site_is_pointed_out(make_pages):
    pages = make_pages()
    pages[:5] = [replace(page, label="sport") for page in pages[:5]]
    (mistake,) = train(load_dataset(pages)).site_mistakes()
    assert mistake[:3] == ("s0-0-0.org", "sport", "food")


def test_a_page_that_is_nearly_a_stand_in_is_unsure(model_file, make_pages):
    page = make_pages(seed=5)[0].body.decode()
    notice = "<h1>Maintenance</h1><p>Sorry, we are resting today.<p>"
    recipe = "bread cheese oven recipe butter flour onion garlic soup pepper"
    assert reasons(load(model_file), [page, notice + recipe]) == [
        ("ok", ""),
        ("unsure", "may be a stand-in page"),
    ]
