import re
import socket

import pytest

from webclf import Page, PageVectorizer, read_pages
from webclf.errors import InputError
from webclf.jobs import demo
from webclf.jobs.demo_site import SECTIONS, build_site
from webclf.sweeps.plan import Plan


@pytest.fixture(scope="module")
def site():
    return build_site()


def test_no_url_or_qualified_name_gives_the_label_away(site):
    assert len(site) > 800
    qualified = re.compile(rf"\b({'|'.join(SECTIONS)})\.\w".encode())
    assert not any(map(qualified.search, site.values()))
    twins = [Page(b"<p>same text", f"http://127.0.0.1{path}") for path in SECTIONS.values()]
    patterns = PageVectorizer(min_df=1).fit_transform(twins).toarray()
    assert patterns.any()
    assert (patterns == patterns[0]).all()


def test_the_demo_runs_again_in_its_folder_even_if_its_port_is_taken(site, tmp_path, monkeypatch):
    small = dict(site)
    for directory in SECTIONS.values():
        entries = [path for path in site if path.startswith(directory)][:10]
        small[directory] = "".join(f"<a href={path}>entry</a> " for path in entries).encode()
    monkeypatch.setattr(demo, "build_site", lambda: small)
    monkeypatch.setattr(demo, "_PLAN", Plan(solvers=["dcd"], grid=[1.0], repeats=1))
    monkeypatch.setattr("webclf.sweeps.sweep.save_plots", lambda fits, folder: {})

    first = demo.run_demo(tmp_path, print)
    assert first.pages == first.new_pages == 88
    scores = first.result.training.scores
    assert scores.values["accuracy"] > 3 * scores.baseline["accuracy"]

    second = demo.run_demo(tmp_path, print)
    assert (second.pages, second.new_pages) == (88, 0)
    assert second.result.rows == first.result.rows

    port = int(re.search(r":(\d+)/", (tmp_path / demo.SEEDS).read_text())[1])
    with socket.create_server(("127.0.0.1", port)), pytest.warns(UserWarning, match="anew"):
        demo.run_demo(tmp_path, print)
    for folder in (tmp_path, tmp_path / "earlier-1"):
        assert len(list(read_pages(folder / "pages.db"))) == 88


def test_the_demo_keeps_out_of_a_folder_of_real_work(tmp_path):
    (tmp_path / "model.webclf").write_text("mine")
    with pytest.raises(InputError, match="of your own"):
        demo.run_demo(tmp_path, print)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
