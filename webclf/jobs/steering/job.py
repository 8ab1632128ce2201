"""Crawling, plain or steered by examples."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

from webclf.crawler import crawl as crawler
from webclf.crawler.options import DEFAULT_DELAY, CrawlOptions
from webclf.crawler.result import CrawlResult
from webclf.crawler.scorer import Scorer
from webclf.errors import InputError
from webclf.sheets import FilePath
from webclf.store.database import Store
from webclf.store.seeds import read_seeds, typed_seed
from webclf.urls import absolute, host_of


def crawl(
    seeds: str | Iterable[str | tuple[str, Collection[str] | None]],
    db: FilePath,
    *,
    like: FilePath | Literal[False] | None = None,
    wanted: str | None = None,
    note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> CrawlResult:
    """Crawl from addresses or (address, label) pairs into `db`. Without any, resume its crawls.

    `like` steers the crawl to pages like those of a source, or to those that a model gives the
    label `wanted`. The store keeps the examples, so later runs are steered without it, until one
    has `like=False`. `note` gets messages about the examples.

    `options` are those of `webclf crawl`, such as `max_pages`, `any_site` and `allow_private`.
    One that is missing or None keeps its value from these seeds' last crawl, except for
    `refresh`, `retry`, `allow_private`, `render` and `middlewares`.
    """
    named = [seeds] if isinstance(seeds, str) else list(seeds)
    examples = None
    if like is not None and like is not False:
        examples = _read_examples(like, wanted, _seed_urls(named, db), options, note)
    elif wanted is not None:
        raise InputError("--wanted needs --like, with the model or the pages that have the label.")
    make_scorer = None if like is False else _make_scorer
    return crawler.crawl(named, db, examples=examples, make_scorer=make_scorer, **options)


def _read_examples(
    like: FilePath,
    wanted: str | None,
    seeds: list[str],
    options: dict[str, Any],
    note: Callable[[str], None],
) -> bytes:
    # Imported here, as in `_make_scorer`, since a plain crawl should not wait for numba.
    from webclf.jobs.like import read_like
    from webclf.jobs.steering.packing import pack
    from webclf.training.examples import Examples

    delay = DEFAULT_DELAY if options.get("delay") is None else options["delay"]
    CrawlOptions(delay=delay)  # A bad delay is refused before any example is fetched.
    allow_private = options.get("allow_private", False)
    read = read_like(like, wanted, delay=delay, allow_private=allow_private, seeds=seeds, note=note)
    if isinstance(read, Examples):
        hosts = {host_of(url) for page in read.pages if (url := absolute(page.url))}
        if not hosts.isdisjoint(map(host_of, seeds)):
            time.sleep(delay)  # The last example may have come from a seed's host just now.
    return pack(read)


def _seed_urls(named: list[Any], db: FilePath) -> list[str]:
    if named or not os.path.exists(db):
        return [typed_seed(seed if isinstance(seed, str) else seed[0]).url for seed in named]
    with Store.open(db) as store:
        return [seed.url for seed in read_seeds(store.connection)]


def _make_scorer(examples: bytes) -> Scorer:
    from webclf.jobs.steering.packing import unpack
    from webclf.jobs.steering.scorer import scorer_for

    return scorer_for(unpack(examples))
