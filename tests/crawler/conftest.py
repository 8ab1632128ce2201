import re
import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from benchmarks.web_proxy import imitating
from webclf import crawl as crawl_into
from webclf.crawler import guard, politeness
from webclf.jobs.fetching import fetch_in_order


class Seen(NamedTuple):
    path: str
    headers: dict
    time: float


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        site.log.append(Seen(self.path, dict(self.headers), time.monotonic()))
        route = site.routes.get(self.path, site.fallback)
        if callable(route):
            route(self)
        else:
            self.reply(route)

    def reply(self, body="", status=200, **headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content_Type": "text/html", **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """A loopback server whose routes are HTML, or functions of the request's handler."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.routes, self.log = {}, []
        self.fallback = lambda request: request.reply(status=404)
        self.ending = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def page(self, path, *links):
        self.routes[path] = f"<p>{path}</p>" + "".join(f'<a href="{to}">x</a>' for to in links)

    def answer(self, path, body="", status=200, **headers):
        self.routes[path] = lambda request: request.reply(body, status, **headers)

    def redirect(self, path, target):
        self.answer(path, status=302, Location=target)

    def raw(self, path, data):
        def send(request):
            request.wfile.write(data)
            request.close_connection = True

        self.routes[path] = send

    def tree(self, folder, n_pages):
        """Add pages 0 to n_pages - 1, each linking to three more. Return the first's URL."""
        for n in range(n_pages):
            self.page(f"{folder}{n}", *range(3 * n + 1, min(3 * n + 4, n_pages)), 0)
        return f"{self.url}{folder}0"

    @property
    def paths(self):
        """What was requested, but for robots.txt and probes for soft 404s."""
        return [
            seen.path for seen in self.log if not re.fullmatch(r"/(robots.txt|\d{12,})", seen.path)
        ]


@pytest.fixture
def make_site():
    sites = []

    def make(**options):
        sites.append(Site(**options))
        return sites[-1]

    yield make
    for site in sites:
        site.ending.set()
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(autouse=True)
def short_backoff_and_no_proxy(monkeypatch):
    monkeypatch.setattr(politeness, "BACKOFF_SECONDS", 0.01)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def dead_url():
    """A port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


class Names(dict):
    """A fake DNS: name -> Site. Whatever the guard does, answers lead only to these servers.

    An answer counts as public while its name is in `public`.
    """

    def __init__(self):
        self.public = set()


@pytest.fixture
def names(monkeypatch):
    table = Names()

    class PublicAddress(str):
        pass

    class Resolver:
        async def resolve(self, host, port, family):
            if host not in table:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            address = (PublicAddress if host in table.public else str)("127.0.0.1")
            answer = {"host": address, "port": table[host].server_port, "family": socket.AF_INET}
            return [{"hostname": host, "proto": 0, "flags": 0, **answer}]

    is_public = guard.is_public
    monkeypatch.setattr(guard, "ThreadedResolver", Resolver)
    monkeypatch.setattr(guard, "is_public", lambda a: isinstance(a, PublicAddress) or is_public(a))
    return table


@pytest.fixture
def web(short_backoff_and_no_proxy):
    """Made-up `sites` behind a proxy. They serve `pages`, by domain and path, or else `default`."""

    def page(domain, path):
        return web.pages.get(domain + path) or web.default(path)

    with imitating(sites := {}, page) as web, web.in_this_process():
        web.sites, web.pages, web.default = sites, {}, lambda path: None
        yield web


class Database:
    """The test's store, read with plain SQL as a user would."""

    def __init__(self, path):
        self.path = path

    def sql(self, query):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(query).fetchall()

    def count(self):
        with suppress(sqlite3.OperationalError):
            return self.sql("SELECT count(*) FROM pages")[0][0] if self.path.exists() else 0
        return 0

    def labels(self):
        return {_path(url): label for url, label in self.sql("SELECT url, label FROM pages")}

    def pages(self):
        return set(self.labels())

    def causes(self):
        rows = self.sql("SELECT url, cause FROM frontier WHERE cause IS NOT NULL")
        return {_path(url): cause for url, cause in rows}


def _path(url):
    return "/" + url.split("/", 3)[3]


@pytest.fixture
def db(tmp_path):
    return Database(tmp_path / "pages.db")


@pytest.fixture
def crawl(db):
    def run(*seeds, delay=0, **options):
        return crawl_into(seeds, db.path, delay=delay, **options)

    return run


@pytest.fixture
def fetch():
    """Fetch a list as `predict` does, and return each page or else the cause of its failure."""

    def run(*urls, delay=0, allow_private=True):
        entries = fetch_in_order(urls, delay, allow_private)
        return [e.reason.partition(":")[0] if hasattr(e, "reason") else e for e in entries]

    return run
