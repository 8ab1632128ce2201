"""Labelled pages that stay on the workers, and the sample of them that the client gets."""

import operator
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.cluster.reading import partitions_for
from webclf.features.corpus import Corpus, read_corpus
from webclf.features.options import FeatureOptions
from webclf.labels import Labels, combined
from webclf.model.fitted import Hashes, hash_sites
from webclf.model.label_sets import as_objects
from webclf.progress import track
from webclf.remote import (
    add_up,
    count_worker_threads,
    homes_of,
    in_order,
    map_beside,
    share,
    spread,
    submit_near,
)
from webclf.sheets import FilePath
from webclf.sources.kinds import kind_of
from webclf.sources.pages import as_entries, check_source, source_labels, tidy_labels
from webclf.sources.partitions import Partition
from webclf.training.census import Census
from webclf.training.dataset import PageDataset, Rows
from webclf.training.loading import page_dataset
from webclf.training.second_reading import SourceProfile
from webclf.training.selection import Selection, join_repeats, page_keys
from webclf.training.settings import Settings

MAX_SAMPLE = 100_000
"""Folds are drawn from this many pages at most, so that the client's memory does not grow."""


@dataclass(frozen=True)
class Shard:
    """The labelled pages of one partition."""

    corpus: Corpus
    census: Census
    profile: SourceProfile
    spellings: Counter[str]
    labels: NDArray[np.object_]
    """Once all partitions have been read: in their one spelling, and "" for a page left out."""
    repeats: NDArray[np.bool_]
    """The rows that only give one more label to a page that an earlier row lists."""

    def __sizeof__(self) -> int:
        return self.corpus.__sizeof__()


class Sample(NamedTuple):
    """The pages whose keys are smallest, in the source's order and without their terms."""

    corpus: Corpus
    keys: Hashes
    labels: NDArray[np.object_]
    repeats: NDArray[np.bool_]
    places: Rows
    """For each page, the number of its shard and its row there."""

    @classmethod
    def of(cls, shard: Shard, number: int) -> "Sample":
        corpus = shard.corpus.without_terms()
        keys = corpus.fingerprints ^ hash_sites(page.name for page in corpus.pages)
        places = np.column_stack([np.full(len(keys), number), np.arange(len(keys))])
        return cls(corpus, keys, shard.labels, shard.repeats, places)

    def merge(self, other: "Sample", size: int) -> "Sample":
        kept = np.sort(np.argsort(np.concatenate([self.keys, other.keys]), kind="stable")[:size])
        columns: list[Any] = list(map(np.concatenate, zip(self[1:], other[1:], strict=True)))
        return Sample((self.corpus + other.corpus)[kept], *(column[kept] for column in columns))


def read_shards(
    client: Any, source: FilePath, settings: Settings, n_parts: int | None
) -> tuple[list[Any], PageDataset, Rows]:
    """Parse each partition on a worker.

    Return the futures of the shards, a dataset of the sample, and the `places` of its rows.
    """
    n_threads = count_worker_threads(client)
    shards, options, labels = [], settings.features, source_labels(source, settings.multi_label)
    if is_checked := kind_of(source) == "manifest":
        check_source(source, labels)
    parts = partitions_for(client, source, n_parts or n_threads, cells := deepcopy(labels))

    def submit(shard: Any) -> Any:
        shards.append(shard)
        return submit_near(client, None, "spellings", operator.attrgetter("spellings"), shard)

    spelling: dict[str, Any] = {}
    reading = map(submit, spread(client, "read", _read, parts, options, cells))
    for found in track(in_order(reading, ahead=3 * n_threads), "Reading partitions"):
        spelling |= {typed: labels.tidy(typed, uses) for typed, uses in found.items()}
    if not is_checked and any(map(cells.needs_check, spelling)):
        check_source(source, cells)
    labels.warn_of_typos()
    if not shards:
        Census().target()

    shards = map_beside(client, "respell", _respell, shards, share(client, spelling))
    if settings.multi_label:
        shards = _join_repeats(client, shards)
    samples = [submit_near(client, None, "sample", Sample.of, s, n) for n, s in enumerate(shards)]
    sample = add_up(client, partial(Sample.merge, size=MAX_SAMPLE), samples).result()
    selection = Selection.of(sample.corpus, sample.labels)
    shards = map_beside(client, "select", _select, shards, share(client, selection))
    census, profile = (_total(client, shards, name) for name in ("census", "profile"))
    reasons = selection.reasons(sample.corpus, sample.labels, sample.repeats)
    data = page_dataset(sample.corpus, sample.labels, reasons, selection, census, settings)
    return shards, replace(data, profile=profile), sample.places[data.rows]


def _total(client: Any, shards: list[Any], field: str) -> Any:
    """Return the sum of one field of all the shards."""
    parts = map_beside(client, field, operator.attrgetter(field), shards)
    return add_up(client, operator.add, parts).result()


def _read(part: Partition, options: FeatureOptions | None, known: Labels) -> Shard:
    census, profile, labels = Census(), SourceProfile(), deepcopy(known)
    pages = census.labelled(as_entries(tidy_labels(part(), labels)))
    corpus = read_corpus(profile.measure(pages), options, 1)
    no_repeats = np.zeros(len(corpus), bool)
    return Shard(corpus, census, profile, labels.counts, np.empty(0, object), no_repeats)


def _respell(shard: Shard, spelling: dict[str, Any]) -> Shard:
    def respell(label: Any) -> Any:
        return combined(*map(spelling.get, label)) if isinstance(label, tuple) else spelling[label]

    return replace(shard, labels=as_objects(respell(page.label) for page in shard.corpus.pages))


def _join_repeats(client: Any, shards: list[Any]) -> list[Any]:
    """Give a page that is listed once for each label all of them, whichever shards list it."""
    listings = map_beside(client, "listing", _keys_and_labels, shards)
    joined = submit_near(client, None, "join", _join_listings, *listings)
    relabelled = []
    for number, home in enumerate(homes_of(client, shards)):
        part = submit_near(client, None, "part", operator.itemgetter(number), joined)
        relabelled.append(submit_near(client, home, "relabel", _relabel, shards[number], part))
    return relabelled


def _keys_and_labels(shard: Shard) -> tuple[Hashes, NDArray[np.object_]]:
    return page_keys(shard.corpus), shard.labels


def _join_listings(*listings: tuple[Hashes, NDArray[np.object_]]) -> list[tuple[Any, Any]]:
    """Return each shard's part of what `join_repeats` gives for all of them."""
    labels, repeats = join_repeats(*map(np.concatenate, zip(*listings, strict=True)))
    ends = np.cumsum([len(keys) for keys, _ in listings[:-1]], dtype=int)
    return list(zip(np.split(labels, ends), np.split(repeats, ends), strict=True))


def _relabel(shard: Shard, joined: tuple[Any, Any]) -> Shard:
    labels, repeats = joined
    return replace(shard, labels=labels, repeats=repeats)


def _select(shard: Shard, selection: Selection) -> Shard:
    labels = shard.labels
    reasons = selection.reasons(shard.corpus, labels, shard.repeats)
    census = shard.census + Census.of(shard.corpus.names, labels.tolist(), reasons)
    return replace(shard, census=census, labels=np.where(reasons == "", labels, ""))
