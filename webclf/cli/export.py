from pathlib import Path
from typing import Annotated, Literal

import typer

from webclf.cli.output import note
from webclf.wording import counted


def command(
    db: Annotated[Path, typer.Option(help="The store to read.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A .jsonl, .csv, .warc or .svm file, perhaps .gz."),
    ],
    format: Annotated[
        Literal["jsonl", "csv", "warc", "svmlight"] | None,
        typer.Option(help="The format, if the file's name does not say."),
    ] = None,
) -> None:
    """Write a store's pages as text, as a web archive, or as patterns.

    JSON Lines and CSV hold url, label, title and text. WARC holds the pages as fetched.
    svmlight holds the TF-IDF patterns of the labelled pages.

    Example: webclf export --db pages.db -o pages.jsonl
    """
    from webclf.jobs.export import export_store

    result = export_store(db, output, format)
    for line in result.skipped.lines():
        note(line)
    note(f"Wrote {counted(result.n_pages, 'page')} to {output}")
    for code, label in enumerate(result.classes):
        note(f"Class {code} is {label!r}")
