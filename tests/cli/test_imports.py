"""Each command imports only the slow libraries that it needs."""

import subprocess
import sys

import pytest

from webclf.store.database import Store

SLOW = {
    "alembic", "bs4", "dask", "jinja2", "matplotlib", "numba", "numpy", "openpyxl", "scipy",
    "scrapy", "sklearn", "sqlalchemy", "twisted",
}  # fmt: skip
STORE = {"sqlalchemy"}
PARSING = {"numba", "numpy", "scipy"}
URL = "https://www.s0-0-0.org/0"


@pytest.fixture
def slow_imports(tmp_path, make_pages, write_manifest):
    """Run a command beside a store and some sheets, and return the slow libraries it imports."""
    write_manifest(tmp_path, pages := make_pages(1, 2))
    with Store.open(tmp_path / "pages.db", create=True) as store:
        store.add_pages(pages)
    with Store.open(tmp_path / "empty.db", create=True):
        pass
    (tmp_path / "sheet.csv").write_text(f"url,label\n{URL},food\n")
    (tmp_path / "results.csv").write_text("solver,C,seconds,converged\ndcd,1,0.5,True\n")

    def run(line):
        command = [sys.executable, "-X", "importtime", "-m", "webclf", *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
        return SLOW & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    return run


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("--help", set()),
        ("train --help", set()),
        ("status --db empty.db", STORE),
        ("import pages.csv --db new.db", STORE),
        ("export --db pages.db -o pages.warc", STORE),
        ("export --db pages.db -o pages.jsonl", STORE | PARSING),
        (f"remove --db pages.db {URL}", STORE),
        (f"label --db pages.db --set sport {URL}", STORE),
        ("label --db pages.db --read sheet.csv", STORE),
        ("label --db pages.db --sample 2 -o new.csv", STORE | PARSING),
        ("label --db pages.db --score sheet.csv", STORE | {"numpy", "scipy"}),
        ("plot results.csv", {"matplotlib", "numpy"}),
    ],
)
def test_a_command_imports_only_what_it_needs(slow_imports, line, needed):
    assert slow_imports(line) <= needed


def test_status_imports_numba_only_for_pages_that_it_has_not_seen(slow_imports):
    assert slow_imports("status --db pages.db") == STORE | PARSING
    assert slow_imports("status --db pages.db") == STORE
