import shutil
from xml.etree import ElementTree

import pytest

from webclf.errors import InputError
from webclf.sweeps.folder import as_row, read_results
from webclf.sweeps.plots import PLOTS, STYLES, draw, render

RESULTS = """\
solver,variant,C,seconds,converged
smo,,1,0.1,True
smo,,1,0.2,True
smo,,1,0.9,True
smo,selection=platt,1,2,True
pegasos,,1,3,True
pegasos,,10,5,False
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "results.csv").write_text(text, encoding="utf-8")
        return read_results(tmp_path / "results.csv")

    return read_text


def test_every_plot_is_saved_in_both_formats(study):
    _, folder = study
    for name in PLOTS:
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert ElementTree.parse(folder / f"{name}.svg").getroot().tag.endswith("svg")


def test_the_tables_hold_all_that_the_plots_need(study):
    result, folder = study
    again = {fit.key: fit for fit in read_results(folder / "results.csv")}
    assert len(again) == len(result.fits)
    for fit in result.fits:
        assert as_row(again[fit.key]) == pytest.approx(as_row(fit), nan_ok=True)
        assert again[fit.key].history == fit.history


def test_the_score_that_is_plotted_is_the_one_that_chose_c(study):
    result, _ = study
    accuracy, macro_f1, chosen = result.plot("score-vs-c").axes[0].lines
    for line, metric in ((accuracy, "accuracy"), (macro_f1, "macro_f1")):
        expected = [[C, scores.values[metric]] for C, scores in result.training.path.items()]
        assert line.get_xydata().tolist() == expected
    assert chosen.get_xdata()[0] == result.training.C


def test_time_is_drawn_log_log_with_its_spread_and_hollow_when_unconverged(read):
    [axes] = draw("time-vs-c", read(RESULTS)).axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    lines = {line.get_label(): line for line in axes.lines}
    assert lines["SMO"].get_xydata().tolist() == [[1, 0.2]]
    assert axes.collections[0].get_segments()[0].tolist() == [[1, 0.1], [1, 0.9]]
    assert lines["Pegasos"].get_xydata().tolist() == [[1, 3], [10, 5]]
    hollow = [line for line in axes.lines if line.get_markerfacecolor() == "white"]
    assert [point for line in hollow for point in line.get_xydata().tolist()] == [[10, 5]]

    variant = lines["SMO (selection=platt)"]
    assert variant.get_color() == lines["SMO"].get_color()
    assert variant.get_linestyle() != lines["SMO"].get_linestyle()


def test_a_fit_that_ran_out_of_a_short_budget_is_not_drawn_as_quick(read):
    rows = "1,0.5,True,2", "10,2,False,2", "100,0.2,False,0.2", "1000,0.1,True,0.2"
    text = "solver,C,seconds,converged,max_time\n" + "".join(f"pegasos,{row}\n" for row in rows)
    [axes] = draw("time-vs-c", read(text)).axes
    assert {x for line in axes.lines if line.get_marker() == "^" for x in line.get_xdata()} == {
        1,
        10,
        1000,
    }


def test_solvers_differ_in_marker_as_well_as_colour():
    for part in ("color", "marker"):
        assert len({style[part] for style in STYLES.values()}) == len(STYLES)


def test_a_name_with_dollar_signs_stays_text(read):
    figure = draw("time-vs-c", read("solver,C,seconds,converged\n$\\frac$,1,1,yes\n"))
    assert b"$\\frac$" in render(figure, "svg")


def test_results_saved_by_a_spreadsheet_read_the_same(read):
    saved = "\ufeff" + RESULTS.replace(",", ";").replace("\n", "\r\n").replace("True", "TRUE")
    assert repr(read(saved)) == repr(read(RESULTS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("url,label\nx,y\n", "no column named 'solver'"),
        ("solver,C,seconds,converged\nsmo,0,1,True\n", "line 2: C must be a positive number"),
        ("solver,C,seconds,converged\nsmo,1,soon,True\n", "line 2: seconds must be"),
        ("solver,C,seconds,converged\nsmo,1,1,maybe\n", "line 2: converged must be True or False"),
    ],
)
def test_a_table_that_is_not_results_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_plot_redraws_what_a_lone_results_file_allows(study, webclf, tmp_path):
    shutil.copy(study[1] / "results.csv", tmp_path)
    webclf("plot", tmp_path / "results.csv", "-o", tmp_path / "figures")
    drawn = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert drawn == set(PLOTS) - {"gap-vs-time", "warm-vs-cold"}
    redrawn, first = (folder / "time-vs-c.png" for folder in (tmp_path / "figures", study[1]))
    assert redrawn.read_bytes() == first.read_bytes()
