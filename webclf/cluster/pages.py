"""Labelled pages that stay on the workers, and the patterns that are made of them there."""

import math
import operator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.cluster import boilerplate as templates
from webclf.cluster.cocoa import Block
from webclf.cluster.holdout import Holdout
from webclf.cluster.reading import add_up, count_worker_threads, map_beside, partitions_for
from webclf.cluster.shards import N_UNITS, Census, Shard, count_partition
from webclf.errors import InputError
from webclf.features.frequencies import Frequencies
from webclf.features.options import FeatureOptions
from webclf.features.weighting import Weighting
from webclf.labels import Labels
from webclf.model.fitted import Hashes
from webclf.progress import progress
from webclf.remote import in_order, spread, submit_near
from webclf.sheets import FilePath
from webclf.wording import counted


class Patterns(NamedTuple):
    weighting: Any
    """The future of a Weighting."""
    blocks: list[Any]
    """The futures of Blocks, none of them empty."""
    sizes: NDArray[np.intp]
    """The rows of each class."""
    width: int
    has_templates: bool


@dataclass(frozen=True)
class Coding:
    """What turns labels as typed into class numbers."""

    classes: NDArray[np.str_]
    code_of: dict[str, int]


@dataclass(frozen=True)
class SpreadPages:
    client: Any
    shards: list[Any]
    census: Census
    coding: Coding

    @classmethod
    def read(
        cls, client: Any, source: FilePath, options: FeatureOptions, n_parts: int | None = None
    ) -> "SpreadPages":
        """Count the terms of each partition on a worker."""
        n_threads = count_worker_threads(client)
        parts = partitions_for(client, source, n_parts or n_threads)
        shards, census, kept = [], Census(), []

        def censuses() -> Any:
            for shard in spread(client, "count", count_partition, parts, options):
                shards.append(shard)
                yield submit_near(client, None, "census", operator.attrgetter("census"), shard)

        with progress("Reading partitions") as advance:
            for number, found in enumerate(in_order(censuses(), ahead=3 * n_threads)):
                census.update(found)
                kept += [shards[number]] if found.by_unit else []
                advance()
        return cls(client, kept, census, _code_labels(census))

    def by_unit(self) -> NDArray[np.intp]:
        table = np.zeros((len(self.coding.classes), N_UNITS), np.intp)
        for label, pages in self.census.by_unit.items():
            table[self.coding.code_of[label]] += pages
        return table

    def one_site(self) -> NDArray[np.bool_]:
        sites: list[set[str]] = [set() for _ in self.coding.classes]
        for label, code in self.coding.code_of.items():
            sites[code] |= self.census.sites[label]
        return np.array([len(found) == 1 for found in sites])

    def map(self, name: str, function: Any, *shared: Any) -> list[Any]:
        return map_beside(self.client, name, function, self.shards, *shared)

    def patterns(self, holdout: Holdout | None = None, keep_templates: bool = False) -> Patterns:
        """Fit the vocabulary and its weights to the pages not held out, and weight those pages."""
        client, held = self.client, np.zeros(0, np.uint64)
        if holdout:
            held = add_up(client, np.union1d, self.map("held", _held_marks, self.coding, holdout))
        sizes, sites = zip(
            *client.gather(self.map("sizes", _sizes, self.coding, held)), strict=True
        )
        shards = [shard for shard, size in zip(self.shards, sizes, strict=True) if size.any()]
        if not shards:
            raise InputError("Every page is held out, or is a copy of one that is.")
        training = replace(self, shards=shards)
        find_templates = not keep_templates and len(set().union(*sites)) > 1
        n_groups = math.ceil(np.sum(sizes) / templates.PAGES_PER_GROUP) if find_templates else 0
        fitted = training._fit_weighting(held, n_groups)
        weighting = submit_near(client, None, "weighting", operator.itemgetter(0), fitted)
        width, has_templates = submit_near(client, None, "width", _describe, fitted).result()
        blocks = training.map("block", _block, self.coding, held, weighting)
        client.gather(map_beside(client, "wait", bool, blocks))
        return Patterns(weighting, blocks, np.sum(sizes, axis=0), width, has_templates)

    def _fit_weighting(self, held: Any, n_groups: int) -> Any:
        client, template_pages = self.client, None
        total = add_up(client, operator.add, self.map("sum", _frequencies, self.coding, held))
        if n_groups:
            keys = submit_near(client, None, "keys", templates.repeated_keys, total)
            dealt = self.map("deal", _deal, self.coding, held, keys, n_groups)
            template_pages = templates.count_in_groups(client, dealt, n_groups)
        return submit_near(client, None, "fit", _weighting, total, template_pages)

    def notes(self) -> list[str]:
        left_out = {"label": self.census.n_unlabelled, "text": self.census.n_unusable}
        return self.census.skipped.lines() + [
            f"Left out {counted(n, 'page')} with no {what}." for what, n in left_out.items() if n
        ]


def _code_labels(census: Census) -> Coding:
    labels = Labels()
    spelling = {typed: labels.tidy(typed, uses) for typed, uses in census.spellings.items()}
    labels.warn_of_typos()
    classes = sorted({str(spelling[typed]) for typed in census.by_unit})
    if len(classes) < 2:
        found = f"only {classes[0]!r}" if classes else "none"
        cause = f"Training needs pages with text under at least two labels, and found {found}."
        raise InputError(" ".join([cause, *census.skipped.lines()[:2]]))
    code_of = {typed: classes.index(str(spelling[typed])) for typed in census.by_unit}
    return Coding(np.array(classes), code_of)


def _held_marks(shard: Shard, coding: Coding, holdout: Holdout) -> Hashes:
    return shard.counts.fingerprints[holdout.rows(shard, shard.codes(coding.code_of))]


def _training_rows(shard: Shard, held: Hashes) -> NDArray[np.bool_]:
    """A copy of a held-out page is not trained on either, whichever site it is on."""
    return ~np.isin(shard.counts.fingerprints, held)


def _frequencies(shard: Shard, coding: Coding, held: Hashes, by_site: bool = False) -> Frequencies:
    rows = _training_rows(shard, held)
    sites, y = shard.sites[rows].tolist(), shard.codes(coding.code_of)[rows].tolist()
    return Frequencies.of(shard.counts[rows], sites, y, set(sites) if by_site else set())


def _deal(shard: Shard, coding: Coding, held: Hashes, keys: Any, n_groups: int) -> Any:
    return templates.deal(_frequencies(shard, coding, held, by_site=True), keys, n_groups)


def _weighting(total: Frequencies, of_repeated: Any) -> tuple[Weighting, bool]:
    template_pages = np.zeros_like(total.pages)
    if of_repeated is not None:
        template_pages[total.pages > 1] = of_repeated
    return Weighting.from_frequencies(total, template_pages), bool(template_pages.any())


def _describe(fitted: tuple[Weighting, bool]) -> tuple[int, bool]:
    return fitted[0].n_features, fitted[1]


def _block(shard: Shard, coding: Coding, held: Hashes, weighting: Weighting) -> Block:
    rows = _training_rows(shard, held)
    return Block.of(weighting.transform(shard.counts[rows], 1), shard.codes(coding.code_of)[rows])


def _sizes(shard: Shard, coding: Coding, held: Hashes) -> tuple[NDArray[np.intp], set[str | None]]:
    """Return the training rows of each class, and up to two of their sites."""
    rows = _training_rows(shard, held)
    sizes = np.bincount(shard.codes(coding.code_of)[rows], minlength=len(coding.classes))
    return sizes, set(islice(set(shard.sites[rows]), 2))
