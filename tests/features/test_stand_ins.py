"""Stand-ins, judged from one page alone. Every page here and in the data file is model-written."""

import json

import pytest

from benchmarks.stand_ins import MODEL_WRITTEN, judge_labelled, kinds_of
from webclf import Page
from webclf.features.html.scanner import scan
from webclf.features.stand_ins import rules
from webclf.features.stand_ins.signs import find_signs
from webclf.features.stand_ins.survey import survey
from webclf.features.text.words import split_words
from webclf.page import PLAIN_TEXT

PARKED, BOT, ERROR, DEFAULT, CONSENT, SIGN_IN, SHELL = rules.KINDS[1:-1]
URL = "https://shop.example/"
RECORDS = list(map(json.loads, MODEL_WRITTEN.read_bytes().splitlines()))
PROSE = "The mill grinds rye and spelt from four farms in the valley, and bakes every morning. "
SCRIPT = "<script src=/app.js></script>"


def kind_of(html, url=URL):
    return next(kinds_of([Page(html, url)]))


def survey_of(*pages):
    scanned = scan(pages)
    return survey(pages, scanned, split_words(scanned.text, scanned.zones))


@pytest.mark.parametrize("url", [URL, "https://shop.example/a/b", ""])
@pytest.mark.parametrize(
    ("html", "kind"),
    [
        ("<title>shop.example</title><h1>This domain is for sale</h1>", PARKED),
        ("<p>This domain may be for sale.", PARKED),
        ("<h1>Diese Domain steht zum Verkauf</h1>", PARKED),
        ("<h1>此域名正在出售</h1>", PARKED),
        ("<title>Making sure you're not a bot!</title><p>Loading...", BOT),
        ("<title>Just a moment...</title><p>Checking your browser.", BOT),
        ("<title>Mill Bakery</title><p>Sorry, that page could not be found.", ERROR),
        ("<h1>Страница не найдена</h1>", ERROR),
        ("<title>Welcome to nginx!</title><p>" + PROSE * 20, DEFAULT),
        ("<p>Accept cookies to continue.<button>Accept</button><button>Reject</button>", CONSENT),
        ("<h1>Sign in</h1><form><input name=user><input type=password></form>", SIGN_IN),
        ("<div id=root>Loading...</div>", SHELL),
        ("<title>Mill Bakery</title>" + SCRIPT, SHELL),
    ],
)
def test_a_stand_in_gets_its_kind_at_any_address(html, kind, url):
    assert kind_of(html, url) == kind


@pytest.mark.parametrize(
    ("html", "kind"),
    [
        ("<p>ᏣᎳᎩ ᎦᏬᏂ<script src=//img.sedoparking.com/a.js></script>", PARKED),
        ("<p>ᏣᎳᎩ ᎦᏬᏂ<script>window._cf_chl_opt={}</script>", BOT),
        ("<h1>404</h1><p>ᏣᎳᎩ ᎦᏬᏂ", ERROR),
        ("<form><p>ᏣᎳᎩ<input name=user><input type=password></form>", SIGN_IN),
        ("<div id=app>ᏣᎳᎩ…</div>" + SCRIPT, SHELL),
    ],
)
def test_markup_is_enough_in_a_language_with_no_terms(html, kind):
    assert kind_of(html) == kind


@pytest.mark.parametrize(
    "record", [record for record in RECORDS if record["set"] == "common"], ids=lambda r: r["url"]
)
def test_common_stand_ins_and_their_real_lookalikes(record):
    assert kind_of(record["html"], record["url"]) == record["kind"]


@pytest.mark.parametrize(
    ("name", "least_right", "most_flagged"),
    [("plain", 0.95, 0.02), ("varied", 0.85, 0.08), ("oblique", 0.7, 0.1)],
)
def test_shares_of_the_model_written_pages(name, least_right, most_flagged):
    pairs = judge_labelled(MODEL_WRITTEN)[name]
    right = [found == truth for truth, found in pairs if truth]
    flagged = [bool(found) for truth, found in pairs if not truth]
    assert sum(right) / len(right) >= least_right
    assert sum(flagged) / len(flagged) <= most_flagged


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<p>Office space to let",
        "<p>/docs/a</p>",
        "<title>Rioja</title><p>A dry red wine",
        "<title>Clinique</title><p>Nos médecins soignent les malades.",
        "<h1>Mill Bakery</h1><p>Bread, daily." + SCRIPT,
        "<title>What is a parked domain?</title><p>It says that this domain is for sale.",
        f"<h1>Parking firms</h1><p>{PROSE} The largest are Sedoparking and ParkingCrew." + SCRIPT,
        f"<h1>Captchas</h1><p>Signs that say “verify you are human” annoy people. {PROSE}",
        "<h1>Page not found</h1><p>" + PROSE * 40,
    ],
)
def test_short_pages_and_articles_about_stand_ins_are_real(html):
    assert kind_of(html) == ""


def test_a_shell_with_prose_in_its_data_is_real():
    shell = "<div id=root class=spinner>Loading...</div><noscript>Please enable JavaScript."
    data = f'<script type="application/json">{json.dumps({"body": PROSE * 2})}</script>'
    assert kind_of(shell + "</noscript>" + SCRIPT) == SHELL
    assert kind_of(shell + "</noscript>" + data) == ""


def test_plain_text_is_a_stand_in_only_if_it_was_served():
    pages = [Page("404 page not found", url, content_type=PLAIN_TEXT) for url in (URL, "")]
    assert list(kinds_of(pages)) == [ERROR, ""]


def test_a_page_is_judged_the_same_in_any_batch():
    pages = [Page(record["html"], record["url"]) for record in RECORDS]
    alone = [next(kinds_of([page])) for page in pages]
    assert list(kinds_of(pages)) == alone
    assert list(kinds_of(pages[::-1])) == alone[::-1]


@pytest.mark.parametrize(
    "piece", ["<p ", "<form ", "<input ", "<div class=", "<title>", "“", "not ", "-", ">1", "\0"]
)
def test_a_huge_run_of_one_piece_is_read(piece):
    assert kind_of(SCRIPT + "<h1>Page not found</h1><!-- " + piece * 200_000) == ERROR


def test_copies_that_differ_in_numbers_and_addresses_share_a_signature():
    notice = "<p>The gardens of {} open on day {}."
    found = survey_of(
        Page(notice.format("a.example", 1)),
        Page(notice.format("big-b.test", 22)),
        Page("<p>The gardens close on day 1."),
        Page("<p>" + PROSE * 20),
    )
    first, second, other, long = found.signatures
    assert first == second != other
    assert first != long == 0
    assert found.has_address.tolist() == [True, True, False, False]


def test_words_are_counted_in_text_title_and_description():
    html = "<title>a b</title><meta name=description content=c><p class=x>d e! <a href=/y>f</a>"
    assert survey_of(Page(html, URL), Page("")).n_words.tolist() == [6, 0]


def test_every_sign_that_a_rule_names_is_found_on_some_page():
    found = set()
    for record in RECORDS:
        found |= find_signs(Page(record["html"], record["url"]), has_text=False)
    assert found == set(rules.REAL_SIGNS).union(*(rule.signs for rule in rules.RULES))
