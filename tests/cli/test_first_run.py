import os
import subprocess
import sys
from collections import Counter

import pytest

from webclf.cli.first_run import STAGES


@pytest.fixture
def options(make_pages, tmp_path):
    """Where and how to run a command on some `pages`, with no compiled code."""
    for number, page in enumerate(make_pages(sites=2, each=3)):
        (tmp_path / "pages" / page.label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "pages" / page.label / f"{number}.html").write_bytes(page.body)
    return {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}


def test_only_the_first_run_says_that_it_compiled(webclf, options):
    first, second = (webclf("train", "pages", "-o", name, **options) for name in "ab")
    assert "Compiling for this machine took" in first.stderr
    assert "Compiling" not in second.stderr
    assert first.stdout == second.stdout


def test_helpers_compile_for_the_types_that_training_uses(webclf, options, tmp_path):
    def versions():
        return Counter(file.name.split("-")[0] for file in tmp_path.glob("cache/*/*.nbc"))

    subprocess.run([sys.executable, "-m", "webclf.cli.warm_up", *STAGES], check=True, **options)
    by_helpers = versions()
    assert {name.split(".")[0] for name in by_helpers} >= {"words", "scoring", "dcd_steps"}
    webclf("train", "pages", "-o", "model", **options)
    assert {name: versions()[name] for name in by_helpers} == by_helpers


def test_commands_that_read_no_text_import_neither_numba_nor_scrapy(webclf, tmp_path):
    (tmp_path / "pages.csv").write_text("url,html,label\nhttps://a.org/,<p>Hello,greeting\n")
    (tmp_path / "labels.csv").write_text("url,label\nhttps://a.org/,other\n")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    for command in (
        "import pages.csv --db pages.db",
        "label --db pages.db --read labels.csv",
        "export --db pages.db -o pages.warc.gz",
        "remove --db pages.db a.org",
    ):
        done = webclf(*command.split(), cwd=tmp_path, env=environment)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "sqlalchemy" in imported
        assert not imported & {"numba", "scrapy", "sklearn"}, command
