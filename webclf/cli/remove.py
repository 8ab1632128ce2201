"""`webclf remove`: delete seeds, sites or pages from a store."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from webclf.wording import counted, plain


def command(
    db: Annotated[Path, Option("--db", metavar="FILE", help="The store.")],
    names: Annotated[
        list[str],
        Argument(
            metavar="WHAT...",
            help="A seed's URL, a site such as example.org, or a page's URL, file or id.",
        ),
    ],
) -> None:
    """Delete seeds, sites or pages from a store.

    A seed goes with its pages, and a site with its seeds and pages. A later crawl fetches them
    again only if you name them as seeds.

    Example: webclf remove --db pages.db https://example.org/news/ example.com
    """
    from webclf.jobs.remove import remove

    for name, kind, seeds, pages in remove(db, names):
        parts = [counted(len(seeds), "seed")] if kind == "site" and seeds else []
        parts.append(counted(len(pages), "page"))
        if manual := sum(page.label_source == "manual" for page in pages):
            parts.append(counted(manual, "manual label"))
        print(plain(f"Removed the {kind} {name}: {', '.join(parts)}."))
