import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from webclf.cli.options import AllowPrivate, MultiLabel, Render, Wanted
from webclf.cli.output import note, plain
from webclf.errors import InputError


def command(
    db: Annotated[Path, Option("--db", metavar="FILE", help="The store. It is made if missing.")],
    seeds: Annotated[
        list[str] | None,
        Argument(
            metavar="[SEED]...",
            help="URLs, or files with the columns url,label. None resumes the store's seeds.",
        ),
    ] = None,
    label: Annotated[
        str | None, Option("--label", metavar="L", help="The label of seeds that have none.")
    ] = None,
    multi_label: MultiLabel = None,
    like: Annotated[
        str | None,
        Option(
            metavar="EXAMPLES",
            help="Fetch first the links that promise pages like these: any source, or a model.",
        ),
    ] = None,
    wanted: Wanted = None,
    no_like: Annotated[
        bool, Option("--no-like", help="Go on with a steered crawl as a plain one.")
    ] = False,
    any_site: Annotated[
        bool | None,
        Option(
            "--any-site/--no-any-site",
            help="Let a steered crawl leave its seeds' sites. Needs --max-pages.",
        ),
    ] = None,
    pages_per_site: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Steered pages from each site. Default with --any-site: a quarter of the budget.",
        ),
    ] = None,
    depth: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Links to follow from a seed; 0 for a plain list. Default: 10, unless steered.",
        ),
    ] = None,
    max_pages: Annotated[
        int | None, Option(metavar="N", help="Pages in all, shared fairly between the seeds.")
    ] = None,
    pages_per_seed: Annotated[
        int | None,
        Option(metavar="N", help="Pages from each seed. Default: 10,000 without --max-pages."),
    ] = None,
    delay: Annotated[
        float | None, Option(metavar="S", help="Seconds between requests to a host. Default: 1.")
    ] = None,
    include: Annotated[
        list[str] | None,
        Option(metavar="REGEX", help="Follow only links that match. May be repeated."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="REGEX", help="Follow no link that matches. May be repeated."),
    ] = None,
    sitemaps: Annotated[
        bool | None, Option("--sitemaps/--no-sitemaps", help="Also fetch what sitemaps list.")
    ] = None,
    overview: Annotated[
        bool | None,
        Option("--overview/--no-overview", help="Take only a few telling pages from each seed."),
    ] = None,
    contact: Annotated[
        str | None, Option(metavar="TEXT", help="An email address or URL for the User-Agent.")
    ] = None,
    refresh: Annotated[
        bool, Option("--refresh", help="Fetch stored pages again if they have changed.")
    ] = False,
    retry: Annotated[bool, Option("--retry", help="Try failed and skipped URLs again.")] = False,
    allow_private: AllowPrivate = False,
    render: Render = False,
    middleware: Annotated[
        list[str] | None,
        Option(metavar="MODULE.CLASS", help="A Scrapy downloader middleware. May be repeated."),
    ] = None,
) -> None:
    """Crawl sites into a store, or resume when run again.

    An option that is left out keeps its value from the last crawl of the same seeds.

    Example: webclf crawl https://example.org/news/ --label news --db pages.db --max-pages 200

    Example: webclf crawl seeds.csv --like examples/ --any-site --max-pages 5000 --db pages.db
    """
    # Scrapy and SQLAlchemy make many objects that last as long as the process. Searching them
    # for garbage, during the import and ever after, would find none.
    gc.disable()
    from webclf.jobs.steering.job import crawl
    from webclf.sheets import SHEET_SUFFIXES, suffix_of
    from webclf.sources.seeds import Seed, read_seeds
    from webclf.store.database import spelling_for

    gc.freeze()
    gc.set_threshold(10_000)  # Most of what a request allocates is gone before then.
    gc.enable()

    if label and not seeds:
        raise InputError("--label needs the seeds that it is for.")
    if like is not None and no_like:
        raise InputError("--like and --no-like cannot both be given.")
    if middleware:
        sys.path.append("")  # As in a Scrapy project, its module may be in the current folder.
    found = []
    for typed in seeds or ():
        is_file = "://" not in typed and (
            suffix_of(typed) in SHEET_SUFFIXES
            or typed.startswith((".", "/"))
            or Path(typed).is_file()
        )
        found += read_seeds(typed, spelling_for(db, multi_label)) if is_file else [Seed(typed)]
    result = crawl(
        [(seed.url, seed.label or label) for seed in found],
        db,
        multi_label=multi_label,
        like=False if no_like else like,
        wanted=wanted,
        note=note,
        any_site=any_site,
        pages_per_site=pages_per_site,
        depth=depth,
        max_pages=max_pages,
        pages_per_seed=pages_per_seed,
        delay=delay,
        include=include or None,
        exclude=exclude or None,
        sitemaps=sitemaps,
        overview=overview,
        contact=contact,
        refresh=refresh,
        retry=retry,
        allow_private=allow_private,
        render=render,
        middlewares=middleware or (),
    )
    for text in result.notes():
        note(text)
    print(plain(f"Pages from these seeds in {db}: {result.pages:,} ({result.new_pages:,} new)."))
