"""Scoring a stream of pages, batch by batch, here or on a cluster's workers."""

import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from math import inf
from typing import Any, NamedTuple

from isal import isal_zlib

from webclf.features.stand_ins.copies import CopyFinder
from webclf.jobs.find.near_copies import Sketch, sketch_of
from webclf.model.answers import MIN_CONFIDENCE
from webclf.model.matcher import Matcher
from webclf.model.page_model import NO_KNOWN_TEXT
from webclf.page import Page
from webclf.remote import count_worker_threads, in_order, share, spread
from webclf.sources.pages import Item, within_limits
from webclf.sources.partitions import Partition
from webclf.sources.skips import Skip, SkipLog
from webclf.store.records import Record

NO_TEXT = "no text"
# Pages that may be written are held until their batch has been scored.
_HELD_BYTES = 2**25


class Match(NamedTuple):
    score: float
    name: str
    sketch: Sketch
    packed: bytes | None
    """The page's record, if it may be written. `unpack_record` restores it."""


class ScoredBatch(NamedTuple):
    """What became of some of a source's items."""

    matches: list[Match]
    unusable: Counter[str]
    """The stand-ins and the pages with no text, by kind."""
    skipped: SkipLog


def score_items(
    items: Iterable[Item], matcher: Matcher, floor: Callable[[], float], n_jobs: int | None
) -> Iterator[ScoredBatch]:
    """Score a stream. `floor` gives the least score at which a page's record is needed."""
    rest, copies, model = iter(items), CopyFinder(), matcher.model
    for first in rest:
        batch, least = ScoredBatch([], Counter(), SkipLog()), floor()
        held: list[Record] | None = None if least == inf else []
        taken = islice(chain([first], rest), model.batch_size)
        corpus = model.read(_take_pages(taken, held, batch.skipped), n_jobs)
        answers, values = model.answer(corpus, MIN_CONFIDENCE, n_jobs, copies)
        scores = matcher.scores_of(values).tolist()
        for row, (answer, score) in enumerate(zip(answers, scores, strict=True)):
            if answer.reason == NO_KNOWN_TEXT and corpus.usable[row]:
                score = 0.0  # It is a real page, perhaps in another language.
            elif answer.status in ("unusable", "failed"):
                batch.unusable[NO_TEXT if answer.reason == NO_KNOWN_TEXT else answer.reason] += 1
                continue
            packed = _pack(held[row]) if held and score >= least else None
            name = corpus.pages[row].name
            batch.matches.append(Match(score, name, sketch_of(corpus, row), packed))
        yield batch


def score_on_cluster(
    client: Any, source: str, matcher: Matcher, floor: Callable[[], float]
) -> Iterator[ScoredBatch]:
    """Yield the batches of `score_items`, in order, from a Dask cluster's workers."""
    from webclf.cluster.reading import PARTS_PER_THREAD, partitions_for

    n_threads = count_worker_threads(client)
    n_parts = max(PARTS_PER_THREAD * n_threads, os.path.getsize(source) // _HELD_BYTES)
    tasks = ((part, floor()) for part in partitions_for(client, source, n_parts))
    futures = spread(client, "find", _score_part, tasks, share(client, matcher))
    return chain.from_iterable(in_order(futures, ahead=2 * n_threads))


def _score_part(task: tuple[Partition, float], matcher: Matcher) -> list[ScoredBatch]:
    part, floor = task
    return list(score_items(part(), matcher, lambda: floor, n_jobs=1))


def _take_pages(
    items: Iterator[Item], held: list[Record] | None, skipped: SkipLog
) -> Iterator[Page]:
    """Yield the items' pages, and add their records to `held` until that is full."""
    n_bytes = 0
    for item in map(within_limits, items):
        if isinstance(item, Skip):
            skipped(item)
            continue
        record = item if isinstance(item, Record) else Record(item)
        yield record.page
        if held is not None:
            held.append(record)
            n_bytes += len(record.page.body)
            if n_bytes >= _HELD_BYTES:
                return


def _pack(record: Record) -> bytes:
    return isal_zlib.compress(pickle.dumps(record), 1)


def unpack_record(packed: bytes) -> Record:
    """Restore a record that this same job has packed."""
    return pickle.loads(isal_zlib.decompress(packed))
