import html
import json

import pytest

from webclf.features.corpus import read_corpus
from webclf.features.html.fields import read_fields

PROSE = (
    "The harvest came early this year, and the growers of Rioja say that the wine is the driest "
    "that they’ve made in a decade."
)
SETTINGS = {
    "buildId": "a1b2c3d4e5f6a7b8c9d0",
    "image": "https://cdn.example/pictures/a-long-name-for-a-picture-of-the-harvest.jpg",
    "wrapper": "flex items-center justify-between px-4 py-2 md:px-8 text-sm font-medium " * 3,
    "theme": "body { margin: 0 auto; color: red } a { color: blue; font: bold large serif } " * 3,
    "retry": "Something went wrong, so please try again",
    "login.hint": "Type the address that you signed up with, and we will send a link. " * 2,
    "i18n": {"en": {"text": "Your session has ended, so please sign in again to go on. " * 3}},
    "initialI18nStore": {"text": "Your basket is empty, so go and look at our offers. " * 3},
    "messages": {"body": "We could not find the page that you were looking for today. " * 3},
    "cookieBanner": {"description": "We and our partners use cookies to improve the site. " * 3},
}
DATA = json.dumps({"i18n": SETTINGS["i18n"], "post": {"id": 7, "body": f"<p>{PROSE}</p>"}})
NUXT = [
    ["ShallowReactive", 1],
    {"i18n": 3, "post": 2},
    {"loop": 1, "a": 4},
    "Sign in. " * 20,
    PROSE,
]


def shell(script, attributes=""):
    return f"<title>Wine</title><div id=root></div><script {attributes}>{script}</script>"


def streamed(rows):
    chunks = (json.dumps([1, rows[at : at + 50]]) for at in range(0, len(rows), 50))
    return "".join(f"<script>self.__next_f.push({chunk})</script>" for chunk in chunks)


SHELLS = {
    "json-ld": shell(
        json.dumps({"@type": "Article", "articleBody": PROSE}), "type=application/ld+json"
    ),
    "next": shell(DATA, "id=__NEXT_DATA__ type='application/json'"),
    "nuxt 3": shell(json.dumps(NUXT), "type=application/json"),
    "nuxt 2": shell(
        f"window.__NUXT__=(function(a){{return {{data:[{{text:'{PROSE}',b:a}}]}}}}(1));"
    ),
    "state": shell(
        f"window.config={{}};window['__INITIAL_STATE__'] = {DATA};alert('not this at all')"
    ),
    "parsed": shell(f"window.__PRELOADED_STATE__ = JSON.parse({json.dumps(DATA)})"),
    "attribute": f'<div id=app data-page="{html.escape(DATA)}"></div>',
    "stream": streamed(f'1:I[5,["a.js"],""]\n2:["$","p",null,{{"children":"{PROSE}"}}]\n'),
    "stream of text": streamed(f'1:T{len(PROSE.encode()):x},{PROSE}2:["$","p",null,{{}}]\n'),
    "deep": shell("[" * 100_000 + DATA, "type=application/json"),
    "twice": shell(DATA, "type=application/json") * 2,
}


@pytest.mark.parametrize("name", SHELLS)
def test_a_shell_has_the_prose_in_its_data_as_text(name):
    assert read_fields(SHELLS[name]).text == PROSE
    assert read_corpus(["", SHELLS[name], PROSE]).usable.tolist() == [False, True, True]


def test_prose_is_found_in_any_script_and_beside_a_notice():
    prose = "今年は収穫が早く、ワインは辛口です。" * 3
    source = shell(json.dumps({"a": prose}), "type=application/json") + "<p>Loading..."
    assert read_fields(source).text == f"{prose}\nLoading..."


@pytest.mark.parametrize(
    "source",
    [
        shell(json.dumps(SETTINGS), "type=application/json"),
        shell(f"window.__STATE__={json.dumps(SETTINGS)}"),
        shell(f"window.__APP_CONFIG__={DATA}"),
        shell(f"throw Error('{PROSE}')"),
        f"<!-- {SHELLS['next']} -->",
    ],
    ids=range(5),
)
def test_configuration_and_code_are_no_text(source):
    assert read_fields(source).text == ""


def test_a_page_with_text_of_its_own_keeps_to_that():
    text = "A late goal settled the derby. " * 8
    assert read_fields(SHELLS["next"] + text).text == text.strip()


@pytest.mark.parametrize("piece", ['"', "\\", "a", "{", "var data=", "__", "'<a ", " ", "1:T0,"])
def test_odd_data_takes_linear_time(piece):
    """At this size, quadratic time would take many minutes."""
    junk = piece * (400_000 // len(piece))
    source = shell(f"var data={junk}") + shell(json.dumps([junk]), "type=application/json")
    source += f"<script>self.__next_f.push({json.dumps([1, junk])})</script>"
    assert read_fields(source + SHELLS["next"]).text.endswith(PROSE)
