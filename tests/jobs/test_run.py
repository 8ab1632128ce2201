import socket

import pytest

from webclf import Page, load, read_pages
from webclf.jobs.demo_site import serve


@pytest.fixture
def site(make_pages):
    """Two directories of one host, a label for each."""
    served = {}
    for label in ("food", "sport"):
        bodies = [page.body for page in make_pages(sites=5, each=10, topics=[label])]
        served |= {f"/{label}/{i}": body for i, body in enumerate(bodies)}
        served[f"/{label}/"] = "".join(f"<a href={i}>next</a> " for i in range(50)).encode()
    with serve(served) as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def dead():
    """An address on a port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def run(webclf, tmp_path):
    def run_on(seeds, *more, code=0):
        (tmp_path / "seeds.csv").write_text(seeds, encoding="utf-8")
        options = ("--delay", 0, "--max-time", 0.05, *more)
        return webclf("run", "seeds.csv", "-o", "out", *options, code=code, cwd=tmp_path)

    return run_on


def test_run_goes_on_past_a_failed_seed_and_lists_it(run, site, dead, tmp_path, make_pages):
    done = run(f"url,label\n{site}/food/,food\n{site}/sport/,sport\n{dead}/,music\n")
    assert dead in done.stderr and "The model lacks 'music'" in done.stderr
    assert "102 pages" in done.stdout
    for name in ("pages.db", "results.csv", "time-vs-c.png", "report.html"):
        assert (tmp_path / "out" / name).stat().st_size
    fresh = make_pages(seed=1, topics=["food", "sport"])
    model = load(tmp_path / "out" / "model.webclf")
    predicted = model.predict([Page(page.body) for page in fresh])
    assert sum(predicted == [page.label for page in fresh]) >= 0.75 * len(fresh)


def test_the_score_comes_first_and_the_sweep_changes_no_model(run, site, tmp_path, make_pages):
    seeds, out = f"url,label\n{site}/food/,food\n{site}/sport/,sport\n", tmp_path / "out"
    assert "Gap" not in run(seeds, "--no-sweep").stdout
    assert not (out / "results.csv").exists() and not (out / "report.html").exists()
    fresh = make_pages(seed=1)
    values = load(out / "model.webclf").decision_function(fresh)

    printed = run(seeds).stdout
    assert printed.index("Accuracy") < printed.index("Model: ") < printed.index("Gap")
    assert (load(out / "model.webclf").decision_function(fresh) == values).all()
    assert "about an earlier model" in run(seeds, "--no-sweep").stderr


def test_pages_are_kept_when_only_one_label_could_be_fetched(run, site, dead, tmp_path):
    done = run(f"url,label\n{site}/food/,food\n{dead}/,sport\n", code=1)
    assert dead in done.stderr
    assert "at least two labels" in done.stderr.splitlines()[-1]
    assert len(list(read_pages(tmp_path / "out" / "pages.db"))) == 51


@pytest.mark.parametrize(
    ("seeds", "cause"),
    [
        ("", "seeds.csv"),
        ("url,label\n{dead}/a/,shop\n{dead}/b/,Shop \n", "seeds of at least two labels"),
        ("url\n{dead}/a/\n{dead}/b/\n", "No seed has a label"),
        ("url,label\n{dead}/a/,shop\n{dead}/b/,news\n", "{dead}"),
    ],
)
def test_a_hopeless_run_gets_one_line(run, dead, seeds, cause):
    [line] = run(seeds.format(dead=dead), code=1).stderr.splitlines()
    assert cause.format(dead=dead) in line


def test_a_file_that_is_not_a_store_is_left_alone(run, site, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "pages.db").write_text("my notes")
    done = run(f"url,label\n{site}/food/,food\n{site}/sport/,sport\n", code=1)
    [line] = done.stderr.splitlines()
    assert "pages.db" in line
    assert (tmp_path / "out" / "pages.db").read_text() == "my notes"


def test_run_learns_several_labels_from_a_seeds_cell(run, site, tmp_path, make_pages):
    done = run(f"url,label\n{site}/food/,food; home\n{site}/sport/,sport\n", "--multi-label")
    assert "Micro-F1" in done.stdout and "Micro-F1" in (tmp_path / "out/report.html").read_text()
    page = Page(make_pages(seed=1, topics=["food"])[0].body)
    assert load(tmp_path / "out" / "model.webclf").predict([page])[0] == ("food", "home")
