import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="A manifest, a folder with a subfolder for each label, JSON Lines, a WARC file, "
            "another store, or a browser's bookmark file.",
        ),
    ],
    db: Annotated[Path, typer.Option(help="The store. It is made if it does not exist.")],
) -> None:
    """Add pages that you already have to a store.

    Running it again makes no duplicates. Bookmarks become seeds for `webclf crawl --db FILE`.

    Example: webclf import saved-pages/ --db pages.db
    """
    from webclf.sources.importing import import_source

    for path in paths:
        result = import_source(path, db)
        for line in result.skipped.lines():
            print(line, file=sys.stderr)
        if result.bookmarks:
            done = f"{result.bookmarks:,} bookmarks, {result.new_bookmarks:,} new"
            print(f"To fetch them, run: webclf crawl --db {db}", file=sys.stderr)
        else:
            pages = result.pages
            done = (
                f"{pages.added:,} added, {pages.updated:,} updated, {pages.unchanged:,} unchanged"
            )
        print(f"{path}: {done}, {result.skipped.total:,} skipped")
