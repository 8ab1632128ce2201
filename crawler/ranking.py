"""Keeping the priorities of a steered crawl's links in step with what it has learnt.

All that the scorer learns from is in the store, so a resumed crawl learns it again. Lessons are
of a bounded size and grow rarer, so a page costs the same however many links wait.
"""

import statistics
from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from webclf.crawler.scorer import ScoredPage, Scorer
from webclf.page import Page
from webclf.store.frontier import URGENT, Batch, Link
from webclf.store.status import WANTED_SCORE
from webclf.store.steering import PARENT, LinkEvidence, SteeringTable
from webclf.urls import host_of

MAX_PARENTS = 64
MAX_ANCHOR_LENGTH = 200
PAGES_PER_LESSON = 300
LINKS_PER_LESSON = 1000

_ALMOST_URGENT = 0.999_999
_REMEMBERED_PAGES = 2**16
_LINKS_AT_ONCE = 5000
_PAID_LINKS = 100
_MOST_ROUNDS, _OVERRATED = 4, 0.8


class FoundLink(NamedTuple):
    link: Link
    anchor: str = ""
    parents: bytes = b""


class LinkRanking:
    """Decides when the scorer learns, and which links then get a new priority."""

    def __init__(self, table: SteeringTable, scorer: Scorer) -> None:
        self.promising = URGENT
        """The median priority that the last links which gave wanted pages would have now."""
        self._table, self._scorer = table, scorer
        self._n_pages = sum(1 for _ in table.page_urls())
        self._next_page_lesson = 0
        self._visits = deque(table.recent_visits(LINKS_PER_LESSON), LINKS_PER_LESSON)
        self._n_new_visits = 0
        self._first_with: dict[int, int] = {}
        """The row of the first page that had each fingerprint."""
        self._copies: deque[int] = deque(maxlen=LINKS_PER_LESSON)
        self._n_lessons = 0
        self._odds_factor = 1.0

    # Pages.

    def learn_pages(self, batch: Batch, new: Sequence[Page] = ()) -> None:
        """Learn from a sample of the stored pages and from `new` ones, and rescore the sample."""
        scored = self._scorer.learn_pages(chain(self._table.sample_pages(PAGES_PER_LESSON), new))
        batch.scores += [(page.score, page.url) for page in scored[: len(scored) - len(new)]]
        n = self._n_pages
        self._next_page_lesson = 2 * n if n > PAGES_PER_LESSON else n + max(2, n // 4)

    def score_pages(self, batch: Batch, pages: Sequence[Page]) -> list[ScoredPage]:
        """Score pages, after a lesson if those that the batch stores make one due."""
        self._n_pages += len(batch.pages)
        if batch.pages and self._n_pages >= self._next_page_lesson:
            self.learn_pages(batch, pages)
        return self._scorer.score_pages(pages) if pages else []

    def as_parent(self, row_id: int, page: ScoredPage, n_links: int) -> bytes:
        """Return what a page adds to each of its links. The more it has, the less each is worth.

        A copy of an earlier page counts as unwanted, or a trap could serve one page for ever.
        """
        if len(self._first_with) > _REMEMBERED_PAGES:
            self._first_with.clear()
        if is_copy := self._first_with.setdefault(page.fingerprint, row_id) != row_id:
            self._copies.append(row_id)
        return PARENT.pack(row_id, max(n_links, 1) ** -0.5, 0 if is_copy else page.score)

    # Links.

    def rank(self, batch: Batch, found: Sequence[FoundLink]) -> None:
        """Add to what is known of each link, and put its new priority in the batch."""
        # Of the links to one URL, the one that is queued is the shallowest, and then the plainest.
        preferred_first = sorted(
            (each.link for each in found), key=lambda k: (k.depth, k.request_url)
        )
        for_url = {link.url: link for link in reversed(preferred_first)}
        known = self._table.known_links(list(for_url))
        changed: dict[str, LinkEvidence] = {}
        for link, anchor, parents in found:
            url = link.url
            row = known.get(url)
            if row and row.request_url and not link.request_url:
                batch.links.append(link)  # The plainer spelling is the one to request.
            old = changed.get(url) or (row.evidence if row else LinkEvidence(url, link.depth))
            new = _with_link(old, link.depth, anchor, parents)
            if not row or row.priority is None or new != old:
                changed[url] = new
        links = list(changed.values())
        for (url, _, anchor, parents), priority in zip(links, self._score(links), strict=True):
            batch.ranked.append((*for_url[url], priority, host_of(url), anchor, parents))

    def _score(self, links: Sequence[LinkEvidence]) -> list[float]:
        parts = (links[at : at + _LINKS_AT_ONCE] for at in range(0, len(links), _LINKS_AT_ONCE))
        k = self._odds_factor
        unscaled = chain.from_iterable(map(self._scorer.links.priorities, parts))
        return [min(k * p / (k * p + 1 - p), _ALMOST_URGENT) for p in unscaled]

    def rank_again(self, links: Sequence[LinkEvidence]) -> list[float]:
        priorities = self._score(links)
        pairs = zip(priorities, links, strict=True)
        self._table.set_priorities([(p, host_of(link.url), link.url) for p, link in pairs])
        return priorities

    def note_visits(self, row_ids: Iterable[int]) -> None:
        """Remember links whose outcomes are in the store, and learn once enough are new."""
        for row_id in row_ids:
            self._visits.append(row_id)
            self._n_new_visits += 1
        if self._n_new_visits >= min(max(1, self._n_pages // 8), LINKS_PER_LESSON):
            self.learn_links()

    def learn_links(self) -> None:
        """Learn which links have led to wanted pages, and judge some of the waiting ones again."""
        self._n_new_visits = 0
        outcomes = self._table.outcomes(list(self._visits))
        for row_id in outcomes.keys() & self._copies:
            outcomes[row_id] = outcomes[row_id]._replace(score=0.0)
        lesson = outcomes.values()
        self._scorer.links.fit([o.evidence for o in lesson], [o.score for o in lesson])
        self._rank_sample_again()
        self._rank_best_again()
        if paid := [o.evidence for o in lesson if o.score >= WANTED_SCORE and o.evidence.depth]:
            self.promising = statistics.median(self._score(paid[-_PAID_LINKS:]))

    def _rank_sample_again(self) -> None:
        """Judge again an even sample of the waiting links, and another one the next time.

        A lesson may raise or lower all priorities alike. Where most links keep their old ones, new
        ones are scaled to match, or age alone would decide which link is next.
        """
        self._n_lessons += 1
        stride = self._table.last_id() // LINKS_PER_LESSON + 1
        ids = range(self._n_lessons % stride, stride * LINKS_PER_LESSON, stride)
        sample = self._table.waiting_links(ids)
        links = [link for link, _ in sample]
        self._odds_factor = 1.0
        if sample and stride > _MOST_ROUNDS:
            pairs = zip(sample, self._score(links), strict=True)
            self._odds_factor = statistics.median(_odds(old) / _odds(p) for (_, old), p in pairs)
        self.rank_again(links)

    def _rank_best_again(self) -> None:
        """Judge the best links again, and the next best if those turn out overrated."""
        for _ in range(_MOST_ROUNDS):
            best = self._table.best_links(LINKS_PER_LESSON)
            priorities = self.rank_again([link for link, _ in best])
            if len(best) < LINKS_PER_LESSON or max(priorities) > _OVERRATED * best[-1][1]:
                return


def _odds(priority: float) -> float:
    return priority / (1 - priority)


def _with_link(old: LinkEvidence, depth: int, anchor: str, parents: bytes) -> LinkEvidence:
    """Return the evidence with one more link to its URL."""
    depth = min(depth, old.depth)
    if len(old.parents) >= MAX_PARENTS * PARENT.size:
        return old if depth == old.depth else old._replace(depth=depth)
    if parents and array("I", parents)[0] in array("I", old.parents)[::3]:
        parents = b""  # The page has been fetched again, or spells the link in two ways.
    if anchor not in old.anchor:
        anchor = f"{old.anchor} {anchor}".lstrip()[:MAX_ANCHOR_LENGTH]
    else:
        anchor = old.anchor
    return LinkEvidence(old.url, depth, anchor, old.parents + parents)
