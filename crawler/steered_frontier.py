"""The frontier of a steered crawl, which scores each page and ranks its links as it commits."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from webclf.crawler.best_links import BestLinks
from webclf.crawler.crawl_frontier import CrawlFrontier, OpenRow
from webclf.crawler.guard import Guard
from webclf.crawler.items import PAGE, SITEMAP, Visit, VisitItem
from webclf.crawler.links import link_texts, stored_links
from webclf.crawler.queues import Queues
from webclf.crawler.ranking import FoundLink, LinkRanking
from webclf.crawler.scorer import ScoredPage, Scorer
from webclf.crawler.steered_scope import SteeredScope
from webclf.page import Page
from webclf.store.frontier import Batch, FrontierRow, Link
from webclf.store.seeds import StoredSeed
from webclf.store.steering import SteeringTable
from webclf.urls import bare_host, host_of

_PAGES_AT_ONCE, _LINKS_AT_ONCE = 64, 10_000


class _Parent(NamedTuple):
    """A page whose links wait for its score."""

    row: FrontierRow
    page: Page
    links: list[Link]
    n_links: int
    """Counting those that the crawl does not want."""
    needs_score: bool = False
    """Whether it is a page of this crawl that an earlier run stored."""


class SteeredFrontier(CrawlFrontier):
    """A crawl's frontier whose queue is ordered by priority, and not confined to seeds' scopes."""

    def __init__(self, steering: SteeringTable, scorer: Scorer, guard: Guard, *base: Any) -> None:
        self._steering, self._guard = steering, guard
        self._ranking = LinkRanking(steering, scorer)
        self._parents: list[_Parent] = []
        self._found: list[FoundLink] = []
        """The links for the next commit that are from no page."""
        self._requested: list[int] = []
        super().__init__(*base)

    def _open_queues(self, on_seed_end: Callable[[], None]) -> Queues:
        self._scope = SteeredScope(self._seeds.values(), self._options)
        self._best = BestLinks(self._steering, self._seeds, self._scope, self._options, self._wake)
        return self._best

    # Starting a run.

    def prepare(self) -> None:
        """Learn from the store again, and rank its links unless that is done for these settings."""
        self._ranking.learn_pages(self._batch)
        options = self._options
        settings = json.dumps([sorted(self._seeds), options.any_site, options.max_depth > 0])
        if not self._steering.is_ranked_for(settings):
            self._steering.forget_ranking()
            self._rank_stored_links()
            self._steering.mark_ranked_for(settings)
        self._steering.release_held_back()
        for seed in self._seeds.values():
            self._batch.links.append(Link(seed.final_url, None, seed.id, 0))
            self._look_for_sitemaps(seed)
        self.commit()
        self._ranking.learn_links()
        self._best.promising = self._ranking.promising

    def _rank_stored_links(self) -> None:
        """Score the crawl's pages, and rank their links and those of other crawls on its sites."""
        any_seed = next(iter(self._seeds.values()))
        for row, seed_id in self._steering.crawled_rows():
            is_near = seed_id in self._seeds or self._scope.is_seeds_site(row.url)
            if is_near and (record := self._table.stored_record(row.url)):
                urls = stored_links(record) if self._options.max_depth else []
                seed = self._seeds.get(seed_id, any_seed)
                links = self._wanted_links(urls, seed, row.url, row.depth + 1)
                self._parents.append(
                    _Parent(row, record.page, links, len(urls), needs_score=seed_id in self._seeds)
                )
                if self._has_many_parents():
                    self._write(Batch())
        self._write(Batch())
        for unranked in self._steering.unranked_links():
            self._ranking.rank_again(unranked)

    # Links.

    def _owner(self, url: str, finder: StoredSeed) -> StoredSeed:
        return finder

    def _wanted_links(
        self, urls: list[str], seed: StoredSeed, source: str, depth: int
    ) -> list[Link]:
        links = (
            self._links.link(url, seed, depth)
            for url in urls
            if self._scope.holds(url) and self._guard.allows_referral(source, url)
        )
        return [link for link in links if link.url != source]

    def new_links(self, visit: Visit, urls: list[str], kind: str, page: Page | None) -> list[Link]:
        """Keep all of a page's links for the commit, since those seen before gain a parent."""
        if kind == SITEMAP:
            return super().new_links(visit, urls, kind, page)
        opened = self._rows[visit]
        seed, row = opened.seed, opened.row
        if page is None:
            listed = [url for url in urls if bare_host(url) == bare_host(row.url)]
            opened.new_links += self._wanted_links(listed, seed, row.url, 1)
        else:
            opened.page_links = urls
            opened.new_links += self._wanted_links(urls, seed, row.url, row.depth + 1)
        return []

    def _queue_links(self, opened: OpenRow, item: VisitItem) -> None:
        links = [link for link in opened.new_links if link.kind == PAGE]
        self._batch.links += [link for link in opened.new_links if link.kind == SITEMAP]
        if item.record:
            page = item.record.page
            self._parents.append(_Parent(opened.row, page, links, len(opened.page_links)))
        else:
            self._found += map(FoundLink, links)
        if opened.row.kind == PAGE and item.visit.n_requests and not opened.row.stale:
            self._requested.append(opened.row.id)

    def _links_of(self, parents: list[_Parent], scored: list[ScoredPage]) -> list[FoundLink]:
        found = []
        for (row, page, links, n_links, _), score in zip(parents, scored, strict=True):
            parent = self._ranking.as_parent(row.id, score, n_links)
            texts = link_texts(page) if links else {}
            found += [FoundLink(k, texts.get(k.request_url or k.url, ""), parent) for k in links]
        return found

    # Redirects.

    def _move(self, seed: StoredSeed, link: Link) -> None:
        if seed.id in self._seeds:
            self._scope.move_seed(seed.final_url, link.url)
        super()._move(seed, link)

    def _may_redirect(self, seed: StoredSeed, row: FrontierRow, target: str) -> bool:
        if row.kind == SITEMAP:
            return super()._may_redirect(seed, row, target)
        return self._scope.holds(target)

    def _redirect(self, seed: StoredSeed, row: FrontierRow, target: str) -> None:
        super()._redirect(seed, row, target)
        if row.kind == PAGE and row.depth:  # What spoke for the link speaks for its target.
            source = self._steering.known_links([row.url])[row.url].evidence
            link = self._links.link(target, seed, row.depth, hops=row.hops + 1)
            self._found.append(FoundLink(link, source.anchor, source.parents))

    # Commits.

    def _finish(self, opened: OpenRow, stored: bool, n_requests: int) -> None:
        super()._finish(opened, stored, n_requests)
        if self._has_many_parents():
            self.commit()

    def _has_many_parents(self) -> bool:
        n_links = sum(len(parent.links) for parent in self._parents)
        return len(self._parents) >= _PAGES_AT_ONCE or n_links >= _LINKS_AT_ONCE

    def _write(self, batch: Batch) -> None:
        parents, self._parents = self._parents, []
        found, self._found = self._found, []
        scored = self._ranking.score_pages(batch, [parent.page for parent in parents])
        scores = {parent.row.url: page.score for parent, page in zip(parents, scored, strict=True)}
        for columns in batch.pages:
            columns["score"] = scores[columns["url"]]
        batch.scores += [
            (scores[each.row.url], each.row.url) for each in parents if each.needs_score
        ]
        for link in (*batch.links, *batch.returns, *batch.moved_seeds):
            if link.kind == SITEMAP or not link.depth:
                batch.urgent.append((host_of(link.url), link.url))
        self._ranking.rank(batch, found + self._links_of(parents, scored))
        super()._write(batch)
        self._ranking.note_visits(self._requested)
        self._requested.clear()
        self._best.promising = self._ranking.promising
