"""A user's own downloader middlewares."""

import pytest
from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from webclf.errors import InputError


class Editor:
    def process_request(self, request):
        request.headers["Cookie"] = "mine=1"
        if request.url.endswith("/skip"):
            raise IgnoreRequest("not that")
        if request.url.endswith("/swap"):
            return request.replace(url=request.url.replace("/swap", "/no"))

    def process_response(self, request, response):
        if request.meta["kind"] == "page":
            return response.replace(body=response.css("main").get())
        return response


def test_a_middleware_edits_requests_and_responses_under_the_same_rules(site, crawl, db):
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /no"
    main = "<main><a href=skip></a><a href=swap></a><a href=last></a></main>"
    site.answer("/", f"<nav><a href=menu></a></nav>{main}", Set_Cookie="theirs=2")
    site.routes["/last"] = "<main>last</main>"
    crawl(site.url, middlewares=[Editor])
    assert site.paths == ["/", "/last"] and site.log[-1].headers["Cookie"] == "mine=1; theirs=2"
    assert db.causes() == {"/skip": "ignored by a middleware", "/swap": "blocked by robots.txt"}


def test_the_command_finds_a_middleware_in_the_current_folder(site, db, webclf, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class German:\n"
        "    def process_request(self, request):\n"
        "        request.headers['Accept-Language'] = 'de'\n"
    )
    arguments = "--db", db.path, "--delay", 0, "--middleware", "mine.German"
    webclf("crawl", site.tree("/", 2), *arguments, cwd=tmp_path)
    assert [seen.headers["Accept-Language"] for seen in site.log] == ["de"] * 3


class Faulty:
    def process_response(self, request, response):
        return 1 / 0 if request.url.endswith("/1") else response


class Unbuildable(Faulty):
    def __init__(self):
        raise KeyError("setting")


class Forgetful:
    def process_request(self, request):
        return Request(request.url) if request.url.endswith("/1") else None


@pytest.mark.parametrize(
    ("middleware", "error", "message"),
    [
        (Faulty, ZeroDivisionError, "division"),
        (Unbuildable, KeyError, "setting"),
        (Forgetful, InputError, "request.replace"),
        ("no_such.Thing", InputError, "Cannot load"),
        ("pathlib.Path", InputError, "is no middleware"),
    ],
)
def test_a_broken_middleware_ends_the_crawl_and_loses_nothing(
    site, crawl, middleware, error, message
):
    seed = site.tree("/", 9)
    with pytest.raises(error, match=message):
        crawl(seed, middlewares=[middleware])
    assert crawl(seed).pages == 9
