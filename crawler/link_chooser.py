"""Which of the URLs on a page or in a sitemap a crawl wants, and for which seed."""

from collections import Counter
from collections.abc import Iterable, Iterator

from scrapy.linkextractors import IGNORED_EXTENSIONS

from webclf.crawler.errors import EXCLUDED, FetchError
from webclf.crawler.items import PAGE, SITEMAP
from webclf.crawler.links import link_texts
from webclf.crawler.options import CrawlOptions
from webclf.crawler.scope import Scopes, path_in_section, site_name
from webclf.crawler.telling import choose_telling
from webclf.page import Page
from webclf.store.frontier import FrontierTable, Link
from webclf.store.keys import stored_key
from webclf.store.seeds import StoredSeed
from webclf.store.states import State
from webclf.urls import bare_host, host_of

MAX_SITEMAPS_PER_HOST = 200
MAX_TELLING_CANDIDATES = 300

_REMEMBERED_LINKS = 2**15
# /wiki/Node.js is a page, so endings that also end names are left to the Content-Type.
_FILE_ENDINGS = frozenset(IGNORED_EXTENSIONS) - {"js", "py", "sh", "ai", "rb", "cpp"}


class LinkChooser:
    """Turns URLs into links to queue, and remembers recent ones to spare the store."""

    def __init__(self, table: FrontierTable, scopes: Scopes, options: CrawlOptions) -> None:
        self._table, self._scopes, self._options = table, scopes, options
        self._seen_at_depth: dict[str, int] = {}
        self._n_sitemaps: Counter[str] = Counter()

    def forget(self, urls: Iterable[str]) -> None:
        """Let URLs that were chosen, but not queued, be chosen again."""
        for url in urls:
            self._seen_at_depth.pop(url, None)

    def refusal(self, key: str, url: str) -> FetchError | None:
        """Return the reason, if there is one, not to request a link."""
        if not self._options.wants(key, url):
            return FetchError(State.SKIPPED, EXCLUDED)
        ending = key.rpartition(".")[2].lower()
        if ending in _FILE_ENDINGS and "?" not in key:
            return FetchError(State.SKIPPED, "not HTML", f".{ending}")
        return None

    def link(self, url: str, seed: StoredSeed, depth: int, kind: str = PAGE, hops: int = 0) -> Link:
        key = stored_key(self._table.connection, url)
        return Link(key, "" if url == key else url, seed.id, depth, kind, hops)

    def on_page(self, page: Page, urls: list[str], seed: StoredSeed, depth: int) -> Iterator[Link]:
        if not seed.gives_few_pages:
            yield from self._page_links(urls, seed, depth)
        elif depth == 1:
            yield from self._telling_links(page, urls, seed)

    def _telling_links(self, page: Page, urls: list[str], seed: StoredSeed) -> Iterator[Link]:
        section, host, texts = site_name(seed), bare_host(seed.final_url), link_texts(page)
        paths = {path_in_section(seed.final_url, section), ""}
        links, described = {}, {}
        for url in [url for url in urls if host in url][:MAX_TELLING_CANDIDATES]:
            link = self.link(url, seed, 1)
            path = path_in_section(link.url, section)
            if path is None or path in paths or self.refusal(link.url, url):
                continue
            paths.add(path)
            owner = self._scopes.owner(link.url, seed.id)
            if owner and (owner is seed or site_name(owner) == section):
                links[url], described[url] = link, (path, texts.get(url, ""))
        return (links[url] for url in choose_telling(described))

    def _page_links(self, urls: list[str], seed: StoredSeed, depth: int) -> Iterator[Link]:
        """Yield the links in a seed's scope, those past the depth limit too: it may be raised."""
        seen, scopes, host = self._seen_at_depth, self._scopes, host_of(seed.final_url)
        if len(seen) > _REMEMBERED_LINKS:
            seen.clear()  # This only spares the store some work: its index has the last word.
        for url in urls:
            if seen.get(url, depth + 1) > depth and host in url:
                link = self.link(url, seed, depth)
                if scopes.holds(seed, link.url):
                    seen[url] = depth
                    yield link._replace(seed_id=(scopes.owner(link.url, seed.id) or seed).id)

    def listed(self, urls: list[str], seed: StoredSeed, sitemap: str) -> Iterator[Link]:
        """Yield a sitemap's pages, as links from their seeds. It serves every seed of its host."""
        host = bare_host(sitemap)
        for link in (self.link(url, seed, 1) for url in urls if bare_host(url) == host):
            if (owner := self._scopes.owner(link.url, seed.id)) and not owner.gives_few_pages:
                yield link._replace(seed_id=owner.id)

    def sitemaps(self, urls: list[str], seed: StoredSeed, hops: int) -> Iterator[Link]:
        for url in urls:
            if url not in self._seen_at_depth and bare_host(url) == bare_host(seed.final_url):
                self._seen_at_depth[url] = 1
                self._n_sitemaps[host_of(url)] += 1
                if self._n_sitemaps[host_of(url)] <= MAX_SITEMAPS_PER_HOST:
                    yield self.link(url, seed, 1, SITEMAP, hops)
