"""`webclf demo`: the whole job on a built-in site."""

from pathlib import Path

from webclf.cli.output import note
from webclf.cli.run import print_run
from webclf.cli.sweep import Folder


def command(output: Folder = Path("demo-output")) -> None:
    """Do what run does on a built-in site, with no network.

    Serves SciPy's docstrings on 127.0.0.1, crawls them, and learns which subpackage a page is
    from. The first run also compiles the solvers.

    Example: webclf demo -o demo-output
    """
    from webclf.jobs.demo import run_demo

    print_run(run_demo(output, note), output)
