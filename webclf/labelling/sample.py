"""The part of a store that is kept parsed in memory while a person labels. Its size is bounded."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.corpus import Corpus, read_corpus
from webclf.features.html.main_text import main_text
from webclf.labels import count_members, members
from webclf.model.label_sets import as_objects
from webclf.page import Label, Page
from webclf.progress import track
from webclf.sources.corpus_cache import read_store_corpus
from webclf.sources.skips import SkipLog
from webclf.store.actions import recent_pages
from webclf.store.database import JUNK, Store
from webclf.store.label_queries import (
    OwnLabel,
    read_group_labels,
    read_own_labels,
    read_page_ids,
)
from webclf.training.census import Census
from webclf.training.dataset import PageDataset
from webclf.training.few_labels.pool import Teaching, distinct_real_pages
from webclf.training.group_labels import GROUP, choose_examples, scattered
from webclf.training.loading import corpus_dataset
from webclf.training.settings import Settings

if TYPE_CHECKING:
    from webclf.features.encoder.embedding import Encoder

MAX_DRAWN = MAX_LABELLED = 10_000

_RECENT_PAGES = 200


class StoreLabels(NamedTuple):
    """A store's pages and labels at one moment."""

    ids: list[int]
    """In an order whose every start is a fair sample, and that changes little as pages come."""
    own: dict[int, OwnLabel]
    by_group: dict[int, Label]
    recent: list[int]
    """The pages that were labelled last."""

    @classmethod
    def read(cls, store: Store) -> "StoreLabels":
        connection = store.connection
        connection.exec_driver_sql("BEGIN")
        try:
            ids, recent = read_page_ids(connection), recent_pages(connection, _RECENT_PAGES)
            own, by_group = read_own_labels(connection), read_group_labels(connection)
        finally:
            connection.exec_driver_sql("COMMIT")
        return cls(sorted(ids, key=scattered), own, by_group, recent)

    def to_learn(self) -> dict[int, OwnLabel]:
        """Return the examples of groups, then the pages' own labels, the most telling first.

        Those are the newest, and then each label's pages in turn, with a person's before others.
        """
        own = {id_: found for id_ in self.ids if (found := self.own.get(id_)) and found.label}
        turns, sizes = dict.fromkeys(self.recent, 0), Counter[Label | None]()
        for id_ in sorted(own, key=lambda id_: own[id_].source != "manual"):
            sizes[own[id_].label] += 1
            turns.setdefault(id_, sizes[own[id_].label])
        examples = choose_examples(self.by_group, count_members(sizes.items()))
        return {id_: OwnLabel(label, GROUP) for id_, label in examples.items()} | {
            id_: own[id_] for id_ in sorted(own, key=turns.__getitem__)[:MAX_LABELLED]
        }


@dataclass(frozen=True)
class Sample:
    """A fair draw of a store's pages, and the labelled ones, in the order of `StoreLabels.ids`."""

    labels: StoreLabels
    taught: dict[int, OwnLabel]
    """What `StoreLabels.to_learn` gave, for the pages that could be read."""
    corpus: Corpus
    """Its pages' labels are out of date. `with_labels` gives them the current ones."""
    unreadable: set[int]
    texts: dict[int, str] = field(default_factory=dict)
    """The `main_text` of the pages that an encoder has read."""

    @classmethod
    def read(cls, store: Store, labels: StoreLabels, earlier: "Sample | None") -> "Sample":
        """Parse the pages that neither an `earlier` sample nor the store's cache has."""
        taught = labels.to_learn()
        wanted = {*labels.ids[:MAX_DRAWN], *taught}
        wanted -= {id_ for id_, own in labels.own.items() if own.source == JUNK}
        if earlier is None:
            corpus = read_store_corpus(
                store.path,
                SkipLog(),
                choose=lambda pages: (page for page in pages if page.id in wanted),
            ).compacted()
        else:
            corpus = earlier.corpus
            if missing := sorted(wanted - earlier.rows.keys() - earlier.unreadable):
                pages = track(store.intact_pages(missing), "Reading pages", len(missing))
                corpus += read_corpus(pages)
        rows = {page.id: row for row, page in enumerate(corpus.pages) if page.id in wanted}
        corpus = corpus[np.array([rows[id_] for id_ in sorted(rows, key=scattered)], np.intp)]
        if len(corpus.terms) > 1.5 * (corpus.ends - corpus.starts).sum():
            corpus = corpus.compacted()
        taught = {id_: own for id_, own in taught.items() if id_ in rows}
        texts = earlier.texts if earlier else {}
        return cls(labels, taught, corpus, wanted - rows.keys(), texts)

    @cached_property
    def rows(self) -> dict[int, int]:
        """Each page's row, by its id."""
        return {page.id: row for row, page in enumerate(self.corpus.pages)}

    @cached_property
    def drawn(self) -> list[int]:
        """The ids of the fair draw. Pages that are here only for their label are not among them."""
        return [id_ for id_ in self.labels.ids[:MAX_DRAWN] if id_ in self.rows]

    @cached_property
    def unlabelled(self) -> list[int]:
        """The drawn pages that have no label of their own."""
        return [id_ for id_ in self.drawn if id_ not in self.labels.own]

    @cached_property
    def own(self) -> dict[int, OwnLabel]:
        """What is taught, without the examples of groups."""
        return {id_: own for id_, own in self.taught.items() if own.source != GROUP}

    @cached_property
    def names(self) -> set[str]:
        """The labels that are taught."""
        return {name for own in self.taught.values() for name in members(own.label)}

    @cached_property
    def multi_label(self) -> bool:
        return any(isinstance(own.label, tuple) for own in self.taught.values())

    def select(self, ids: Iterable[int]) -> Corpus:
        return self.corpus[np.array([self.rows[id_] for id_ in ids], np.intp)]

    def real_pages(self) -> list[int]:
        """Return the drawn pages that have text, and are neither stand-ins nor copies."""
        rows = distinct_real_pages(self.select(self.drawn), np.zeros(len(self.drawn), bool))
        return [self.drawn[row] for row in np.sort(rows)]

    def with_labels(self, labelled: Mapping[int, OwnLabel], others: Iterable[int]) -> Corpus:
        """Return a corpus of the `labelled` pages with those labels, then `others` with none."""
        labels = dict(labelled) | {i: OwnLabel(None, None) for i in others if i not in labelled}
        corpus = self.select(labels).compacted()
        pages = (
            replace(page, label=label, label_source=source)
            for page, (label, source) in zip(corpus.pages, labels.values(), strict=True)
        )
        return replace(corpus, pages=as_objects(pages))

    def dataset(
        self,
        store: Store,
        labelled: Mapping[int, OwnLabel],
        pool_size: int,
        settings: Settings,
        encoder: "Encoder | None",
    ) -> PageDataset:
        """Return a dataset of the `labelled` pages, with a pool of unlabelled ones."""
        corpus = self.with_labels(labelled, self.unlabelled[:pool_size])
        return corpus_dataset(
            corpus,
            as_objects(page.label for page in corpus.pages),
            settings,
            Census(n_unlabelled=len(self.labels.ids) - len(self.labels.own)),
            Teaching(encoder),
            lambda row: self.text_of(store, corpus.pages[row]),
        )

    def embed(
        self, store: Store, pages: NDArray[np.object_], encoder: "Encoder | None"
    ) -> NDArray[np.float32] | None:
        texts = (self.text_of(store, page) for page in pages)
        return encoder.embed_texts(texts, len(pages)) if encoder else None

    def text_of(self, store: Store, page: Page) -> str:
        assert page.id is not None
        if page.id not in self.texts:
            self.texts[page.id] = main_text(next(store.intact_pages([page.id]), page))
        return self.texts[page.id]
