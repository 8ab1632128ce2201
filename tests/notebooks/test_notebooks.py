import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_solvers_notebook_runs_with_no_data(tmp_path, monkeypatch):
    monkeypatch.delenv("WEBCLF_DATA", raising=False)
    notebook = NotebookClient(read("solvers"), timeout=600).execute(cwd=tmp_path)
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 6


@pytest.mark.parametrize("name", ["web-pages", "solar-radiation"])
@pytest.mark.parametrize("folder", ["", "empty"])
def test_without_its_data_a_notebook_says_what_to_get(name, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WEBCLF_DATA", folder)
    with pytest.raises(SystemExit, match=r"\ASet WEBCLF_DATA to a folder with [^\n]+\Z"):
        exec(code_cells(read(name))[0].source, {})


@pytest.mark.parametrize("name", ["web-pages", "solvers", "solar-radiation"])
def test_a_notebook_is_kept_with_clean_outputs(name):
    cells = code_cells(read(name))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        assert not re.search(r"site-packages|/tmp/|/Users/", output.get("text", ""))
