"""`webclf plot`: redraw a sweep's plots."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from webclf.cli.output import plain
from webclf.errors import InputError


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
    from webclf.sweeps.folder import RESULTS, read_results
    from webclf.sweeps.plots import save_plots

    path = results / RESULTS if results.is_dir() else results
    fits = read_results(path)
    if all(fit.warm for fit in fits):
        raise InputError(f"{path} holds no fits.")
    folder = output or path.parent
    for name in save_plots(fits, folder):
        print(plain(folder / f"{name}.png"), plain(folder / f"{name}.svg"), sep="\n")
