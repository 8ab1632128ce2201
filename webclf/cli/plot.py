"""`webclf plot`: redraw a sweep's plots."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from webclf.wording import plain


def command(
    results: Annotated[
        Path, Argument(metavar="RESULTS.csv", help="A sweep's results.csv, or its folder.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Default: the folder of the results."),
    ] = None,
) -> None:
    """Redraw a sweep's plots as PNG and SVG, without fitting anything.

    Example: webclf plot out/results.csv -o figures
    """
    from webclf.sweeps.folder import redraw

    for path in redraw(results, output):
        print(plain(path))
