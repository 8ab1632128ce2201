"""`--render` in a real Chromium. Every address in these pages is one of the test's own sockets."""

import select
import shutil
import socket
import subprocess
import sys
from itertools import pairwise

import pytest

from webclf import Page, PageClassifier, predict, read_pages
from webclf.crawler import render
from webclf.errors import InputError

needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
TEXT = "Our bakery makes bread, cakes and café pastries every morning for the whole town."


def shell(script):
    return f'<div id="root">Loading...</div><script>{script}</script>'


@pytest.fixture
def app(site):
    site.routes["/"] = site.routes["/more"] = (
        '<div id="root"></div><img src="/logo.png"><script type="module" src="/old.js"></script>'
    )
    site.redirect("/old.js", "/app.js")
    code = "root.innerHTML = await (await fetch('/data')).text() + '<a href=/more>More</a>'"
    site.answer("/app.js", code, Content_Type="text/javascript")
    site.answer("/data", TEXT, Content_Type="text/plain")
    return site


def texts(db):
    return [TEXT.encode() in page.body for page in read_pages(db.path)]


@needs_browser
def test_stored_shells_are_rendered_by_a_later_run_and_only_once(app, crawl, db):
    app.routes["/plain"] = f"<p>{TEXT}<script>fetch('/never')</script>"
    seeds = app.url, app.url + "/plain"
    assert "1 page" in crawl(*seeds).notes()[0] and texts(db) == [False, True]
    app.log.clear()
    assert crawl(*seeds, render=True, delay=0.1).notes() == [] and texts(db) == [True] * 3
    assert app.paths == ["/", "/old.js", "/app.js", "/data", "/more", "/data"]
    assert min(b.time - a.time for a, b in pairwise(app.log)) >= 0.1
    assert crawl(*seeds, render=True).new_pages == 0 and len(app.paths) == 6


@needs_browser
def test_predict_counts_shells_or_renders_them(app, tmp_path):
    pages = [Page(f"{TEXT} {n}", label="food") for n in "abc"]
    pages += [Page(f"We mend cars and sell tyres {n}", label="cars") for n in "abc"]
    PageClassifier().fit(pages).save(model := tmp_path / "model")
    app.routes["/go"] = shell("location = '/more'")
    notes, output = [], tmp_path / "out.csv"
    options = {"delay": 0, "allow_private": True, "note": notes.append}
    assert predict(model, app.url, output, **options) == {"unusable": 1}
    assert "1 page" in notes[0] and "--render" in notes[0]
    predict(model, app.url + "/go", output, render=True, **options)
    assert f"{app.url}/more,food" in output.read_text() and len(notes) == 1


@needs_browser
def test_the_browser_reaches_nothing_that_the_crawler_would_not(site, crawl, db, tmp_path):
    (secret := tmp_path / "secret.js").write_text("root.append('a local file')")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        closed, stun = (f"127.0.0.1:{each.getsockname()[1]}" for each in (tcp, udp))
        site.routes["/robots.txt"] = "User-agent: *\nDisallow: /private"
        site.redirect("/hop", f"http://{closed}/")
        site.redirect("/in", "/private")
        site.routes["/"] = shell(f"""
            const url = 'http://{closed}/', add = (tag, fields) =>
                document.body.append(Object.assign(document.createElement(tag), fields));
            for (const attempt of [
                () => [url, '/hop', '/in', '/private'].map(to => fetch(to)),
                () => [new WebSocket('ws://{closed}/'), new WebSocket('ws://' + location.host)],
                () => [new EventSource(url), navigator.sendBeacon(url), open(url)],
                () => new WebTransport('https://{stun}/'),
                () => navigator.serviceWorker.register('/worker.js'),
                () => new Worker(URL.createObjectURL(new Blob([`fetch('${{url}}')`]))),
                () => new SharedWorker(URL.createObjectURL(new Blob([`fetch('${{url}}')`]))),
                () => ['prefetch', 'preconnect'].map(rel => add('link', {{rel, href: url}})),
                () => add('script', {{type: 'speculationrules',
                    text: JSON.stringify({{prefetch: [{{urls: [url, '/private']}}]}})}}),
                () => [add('iframe', {{src: url}}), add('script', {{src: '{secret.as_uri()}'}})],
                () => {{
                    const urls = ['stun:{stun}', 'turn:{closed}?transport=tcp'];
                    const iceServers = [{{urls, username: 'a', credential: 'b'}}];
                    const peer = new RTCPeerConnection({{iceServers}});
                    peer.createDataChannel('x');
                    peer.setLocalDescription();
                }},
            ]) try {{ attempt() }} catch {{}}
            setTimeout(() => root.innerText = atob('{"QnVpbHQg" * 30}'), 1500)""")
        crawl(site.url, render=True)
        assert select.select([tcp, udp], [], [], 0)[0] == []
    assert sorted(site.paths) == ["/", "/hop", "/in"]
    (page,) = read_pages(db.path)
    assert b"Built Built" in page.body and b"a local file" not in page.body


@needs_browser
def test_each_page_has_bounds(site, crawl, db, monkeypatch):
    monkeypatch.setattr(render, "MAX_SECONDS", 4)
    monkeypatch.setattr(render, "MAX_REQUESTS", 5)
    site.routes["/busy"] = shell("while (true);")
    site.routes["/huge"] = shell("root.hidden = true; root.append('word '.repeat(2.2e6))")
    site.routes["/asks"] = shell(
        f"for (let n = 0; n < 99; n++) fetch('/' + n); root.append('{TEXT}')"
    )
    crawl(*(site.url + path for path in ("/busy", "/huge", "/asks")), render=True, depth=0)
    assert len(site.paths) <= 3 + 5
    assert db.sql("SELECT rendered, size < 1000 FROM pages") == [(1, 1)] * 3


def test_what_is_missing_is_said_before_any_work(site, crawl, db, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    with pytest.raises(InputError, match="playwright install chromium"):
        crawl(site.url, render=True)
    monkeypatch.setitem(sys.modules, "playwright.async_api", None)
    with pytest.raises(InputError, match=r"the extra \[render\]"):
        crawl(site.url, render=True)
    assert site.log == [] and not db.path.exists()


def test_a_plain_crawl_loads_neither_numba_nor_playwright(app, db):
    script = "import sys, webclf; webclf.crawl(*sys.argv[1:], delay=0); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, app.url, db.path], text=True)
    assert not {"numba", "playwright"} & set(loaded.split())
