"""An interrupted `predict` goes on from its finished rows."""

import csv
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest import mock

import pytest

from webclf import Page, predict
from webclf.batching import timed_batches
from webclf.jobs.predict import PredictJob

FOOD = b"<p>bread, cheese and garlic soup"
N_URLS, N_QUICK = 30, 20


@pytest.fixture
def site():
    """A host that answers its first pages at once, and the rest only when it is let."""
    requests, released = Counter(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests[self.path] += 1
            if self.path[1:].isdecimal() and int(self.path[1:]) >= N_QUICK:
                released.wait(60)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(FOOD)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{n}" for n in range(N_URLS)]
        yield SimpleNamespace(urls=urls, requests=requests, released=released)
        released.set()
        server.shutdown()


def start(model_file, folder, source):
    arguments = [model_file, source, "-o", "out.csv", "--delay", "0", "--allow-private"]
    with (folder / "urls.txt").open() as urls:
        return subprocess.Popen(
            [sys.executable, "-m", "webclf", "predict", *arguments],
            cwd=folder,
            stdin=urls,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def wait_for_rows(process, folder):
    for _ in range(2400):
        if any(p.read_text().count('"food"') == N_QUICK for p in folder.glob(".*.partial")):
            return
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    pytest.fail("The finished rows never reached the disk.")


@pytest.mark.parametrize(("stop", "source"), [(signal.SIGINT, "urls.txt"), (signal.SIGKILL, "-")])
def test_finished_urls_are_not_fetched_again(model_file, site, tmp_path, stop, source):
    (tmp_path / "urls.txt").write_text("\n".join(site.urls))
    (tmp_path / "out.csv").write_text("an earlier output")
    first = start(model_file, tmp_path, source)
    wait_for_rows(first, tmp_path)
    second = start(model_file, tmp_path, source)
    assert "Waiting" in second.stderr.readline()
    assert (tmp_path / "out.csv").read_text() == "an earlier output"
    first.send_signal(stop)
    first.communicate(timeout=30)
    assert first.returncode == (130 if stop == signal.SIGINT else -stop)
    site.released.set()
    assert f"from {N_QUICK} finished rows" in second.stderr.read() and second.wait() == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["input"], row["label"]) for row in rows] == [(url, "food") for url in site.urls]
    assert {site.requests[f"/{n}"] for n in range(N_QUICK)} == {1}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "urls.txt"]


@pytest.fixture
def job(model_file, tmp_path):
    (tmp_path / "model").write_bytes(model_file.read_bytes())
    (tmp_path / "list.txt").write_text("https://a.test/\npage.html\n")
    (tmp_path / "page.html").write_bytes(FOOD)
    inputs = [str(tmp_path / "list.txt")]
    return PredictJob(model_path=tmp_path / "model", inputs=inputs, output=tmp_path / "out")


def run(job, stop_at=None):
    """Run a job on ten pages, perhaps interrupted, and return how many rows it began with."""
    skips = []

    def read_inputs(inputs, delay, skip, **options):
        skips.append(skip)
        for n in range(skip, 10):
            if n == stop_at:
                raise KeyboardInterrupt
            yield Page(FOOD, f"https://s{n % 3}.test/{n}", group="é" * (n % 2))

    ending = nullcontext() if stop_at is None else pytest.raises(KeyboardInterrupt)
    with mock.patch("webclf.jobs.predict.read_inputs", read_inputs), ending:
        predict(**vars(job))
    return skips[0]


@pytest.mark.parametrize("options", [{}, {"by": "site"}, {"format": "jsonl"}])
@pytest.mark.parametrize("torn", [b'[["https://s', b"[[1]]", b"\0\0\xff\n"])
def test_a_resumed_output_is_that_of_an_unbroken_job(job, options, torn):
    job = replace(job, **options)
    run(job)
    whole = job.output.read_bytes()
    assert run(job, stop_at=4) == 0
    (partial,) = job.output.parent.glob(".*")
    partial.write_bytes(partial.read_bytes() + torn)
    assert run(job, stop_at=7) == 4
    assert run(job) == 7
    assert job.output.read_bytes() == whole


@pytest.mark.parametrize("changed", ["model", "list.txt", "page.html", "threshold"])
def test_a_changed_job_starts_afresh(job, tmp_path, changed):
    run(job, stop_at=4)
    if changed == "threshold":
        job = replace(job, threshold=0.9)
    else:
        with (tmp_path / changed).open("a") as file:
            file.write("x")
    assert run(job) == 0


def test_a_timed_batch_ends_while_its_source_is_stalled():
    go_on = threading.Event()

    def items():
        yield 0
        assert go_on.wait(60)
        yield from range(1, 100)

    groups = timed_batches(items(), 0.01)
    assert list(next(groups)) == [0]
    go_on.set()
    assert [item for group in groups for item in group] == list(range(1, 100))


def test_a_job_in_which_all_failed_says_why(model_file, site, tmp_path):
    (tmp_path / "urls.txt").write_text("\n".join(site.urls[:2]))
    notes = []
    predict(model_file, tmp_path / "urls.txt", tmp_path / "out.csv", note=notes.append)
    assert len(notes) == 1 and "--allow-private" in notes[0] and not site.requests
