"""Fetching a plain list of URLs under the crawler's rules, without a store."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from webclf.crawler.links import read_page
from webclf.crawler.manners import Manners, Redirect
from webclf.crawler.options import DEFAULT_DELAY, Options
from webclf.crawler.pace import MAX_CONNECTIONS_PER_HOST
from webclf.crawler.problem import Problem
from webclf.crawler.scope import check_redirect, seed_may_move
from webclf.crawler.spider import run_spider
from webclf.page import Page
from webclf.progress import progress
from webclf.urls import host_of, normalise


class Fetched(NamedTuple):
    url: str
    """As it was given."""
    final_url: str
    page: Page | None
    failure: str | None


def fetch_pages(
    urls: Sequence[str], *, delay: float = DEFAULT_DELAY, allow_private: bool = False
) -> list[Fetched]:
    """Return one result for each URL, in order. Each counts as a seed, and is fetched once."""
    options = Options(delay=delay, allow_private=allow_private)
    normalised = [normalise(url) for url in urls]
    distinct = [url for url in dict.fromkeys(normalised) if url]
    results: dict[str, Fetched] = {}
    if distinct:
        with progress("Fetching", len(distinct)) as advance:
            results = run_spider(
                lambda manners: _fetch_all(manners, distinct, advance), distinct, options, {}
            )
    return [
        results[key]._replace(url=url) if key else Fetched(url, url, None, "invalid address")
        for url, key in zip(urls, normalised, strict=True)
    ]


async def _fetch_all(
    manners: Manners, urls: list[str], advance: Callable[[], None]
) -> dict[str, Fetched]:
    results = {}
    queues: defaultdict[str, deque[str]] = defaultdict(deque)
    for url in urls:
        queues[host_of(url)].append(url)

    async def drain(queue: deque[str]) -> None:
        while queue:
            url = queue.popleft()
            results[url] = await _follow(manners, url)
            advance()

    await asyncio.gather(
        *(
            drain(queue)
            for queue in queues.values()
            for _ in range(min(len(queue), MAX_CONNECTIONS_PER_HOST))
        )
    )
    return results


async def _follow(manners: Manners, url: str) -> Fetched:
    trail = [url]
    try:
        while True:
            try:
                page = (await manners.get(trail[-1])).page
                target = read_page(page).redirect
                if target is None:
                    return Fetched(url, trail[-1], page, None)
            except Redirect as redirect:
                target = redirect.target
            check_redirect(target, seed_may_move(url, target), len(trail) - 1, target in trail)
            trail.append(target)
    except Problem as problem:
        return Fetched(url, trail[-1], None, str(problem))
