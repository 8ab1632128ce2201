"""Labelled pages or rows: what the trainer knows of them, and the matrices that folds make."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.corpus import Corpus
from webclf.features.evidence import EVIDENCE, Evidence
from webclf.features.options import FeatureOptions
from webclf.features.weighting import Weighting, has_terms
from webclf.labels import as_cell
from webclf.model.decision import DecisionFunction
from webclf.model.fitted import Model, TableModel, hash_sites
from webclf.model.page_model import PageModel
from webclf.model.scaling import Scale
from webclf.model.targets import Target
from webclf.model.trust import StandIns
from webclf.sources.tables import Columns
from webclf.training.second_reading import KeptPages, SourceProfile
from webclf.wording import counted, listed

if TYPE_CHECKING:
    from webclf.training.few_labels.pool import Pool
    from webclf.training.settings import Settings

Rows = NDArray[np.intp]

_CONFLICTS_LISTED = 10


class Defaults(NamedTuple):
    """How training differs between pages and tables."""

    noun: str
    grid: tuple[float, ...]
    balanced: bool
    offsets: bool


PAGES = Defaults("page", (0.3, 1.0, 3.0, 10.0), balanced=True, offsets=True)
TABLES = Defaults("row", (0.01, 0.1, 1.0, 10.0), balanced=False, offsets=False)


@dataclass(kw_only=True, repr=False)
class Dataset:
    """What folds are made from and scored against. The features may be on other machines."""

    defaults: ClassVar[Defaults] = PAGES

    target: Target
    y: NDArray[Any]
    names: Sequence[str]
    sites: Sequence[str | None]
    fingerprints: NDArray[np.uint64]
    """Equal for duplicates."""
    features: FeatureOptions | None = None
    """How pages are weighted, unless the settings say otherwise."""
    notes: list[str] = field(default_factory=list)
    """What the user should hear about, such as pages that were left out."""
    weights: NDArray[np.float64] | None = None
    """How much each row counts in a fit, if not all alike."""
    weak: NDArray[np.bool_] | None = None
    """The rows whose label is only their group's, if any. They are never scored against."""
    pool: "Pool | None" = None
    """Unlabelled pages to learn from as well."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def fits_offsets(self) -> bool:
        """Whether held-out rows may shift each label's values. A teacher sets one label's sizes."""
        return self.target.needs_offsets or (self.defaults.offsets and self.pool is None)

    def conflicts(self) -> list[Rows]:
        """Return the sets of duplicates whose labels disagree."""
        order = np.argsort(self.fingerprints, kind="stable")
        order = order if self.weak is None else order[~self.weak[order]]
        hashes, y = self.fingerprints[order], self.y[order]
        disputed = np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (y[1:] != y[:-1])])
        ends = zip(
            *(hashes.searchsorted(disputed, side) for side in ("left", "right")), strict=True
        )
        return sorted((order[start:stop] for start, stop in ends), key=lambda rows: rows[0])

    def describe_conflicts(self) -> list[str]:
        conflicts, notes = self.conflicts(), []
        for rows in conflicts[:_CONFLICTS_LISTED]:
            one_for_each_label = rows[np.sort(np.unique(self.y[rows], return_index=True)[1])]
            labels = zip(
                one_for_each_label, self.target.decode(self.y[one_for_each_label]), strict=True
            )
            copies = [f"{self.names[row]} ({as_cell(label)})" for row, label in labels]
            notes.append(f"Conflict: the same page has different labels: {listed(copies)}.")
        if len(conflicts) > _CONFLICTS_LISTED:
            notes.append(
                f"And {counted(len(conflicts) - _CONFLICTS_LISTED, 'more conflict')}: "
                "in a store, `webclf label --suspects` lists them all."
            )
        return notes


class Matrices(NamedTuple):
    transformer: Any
    """What was fitted to the training rows: a Weighting or a Scale."""
    train: Any
    test: Any
    usable: NDArray[np.bool_]
    """Which test rows give a model anything to go on."""
    evidence: Evidence
    """For each test page. A table's rows have none."""


@dataclass(kw_only=True, repr=False)
class LocalDataset(Dataset, ABC):
    """A dataset whose features are in this process's memory."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """About the size of one fold's matrices."""

    @abstractmethod
    def matrices(self, train: Rows, test: Rows, settings: "Settings") -> Matrices:
        """Fit the features to the `train` rows alone, and transform both sides."""

    @abstractmethod
    def model(self, transformer: Any, svm: DecisionFunction) -> Model:
        """Join a transformer and a decision function that were fitted to all rows."""


@dataclass(kw_only=True, repr=False)
class PageDataset(LocalDataset):
    corpus: Corpus
    rows: Rows
    """Where each page stood among those that were read."""
    stand_ins: StandIns
    profile: SourceProfile | None = None
    """What decides whether the pages are read again, if the backend can do that."""
    kept_pages: KeptPages | None = None
    """The pages themselves, which the local backend reads again."""

    @property
    def nbytes(self) -> int:
        return 8 * len(self.corpus.terms)

    def matrices(self, train: Rows, test: Rows, settings: "Settings") -> Matrices:
        options = settings.features or self.features or self.corpus.options
        pages, sites = replace(self.corpus[train], options=options), [self.sites[i] for i in train]
        weighting = Weighting.fit(pages, sites, self.y[train].tolist())
        held_out, evidence = weighting.transform_with_evidence(self.corpus[test], settings.n_jobs)
        X = weighting.transform(pages, settings.n_jobs)
        return Matrices(weighting, X, held_out, has_terms(held_out), evidence)

    def model(self, transformer: Weighting, svm: DecisionFunction) -> Model:
        return PageModel(
            target=self.target,
            weighting=transformer,
            svm=svm,
            stand_ins=self.stand_ins,
            seen=np.unique(self.fingerprints),
            seen_sites=np.sort(hash_sites(set(self.sites) - {None})),
        )


@dataclass(kw_only=True, repr=False)
class TableDataset(LocalDataset):
    defaults = TABLES

    X: Any
    columns: Columns

    @property
    def nbytes(self) -> int:
        return 12 * self.X.size

    def matrices(self, train: Rows, test: Rows, settings: "Settings") -> Matrices:
        X = self.X if len(train) == len(self) else self.X[train]
        scale = Scale.fit(X) if settings.scale else Scale()
        held_out = scale.transform(self.X[test])
        return Matrices(
            scale,
            scale.transform(X),
            held_out,
            np.ones(len(test), bool),
            np.zeros(len(test), EVIDENCE),
        )

    def model(self, transformer: Scale, svm: DecisionFunction) -> Model:
        seen = np.unique(self.fingerprints)
        return TableModel(
            target=self.target, scale=transformer, columns=self.columns, svm=svm, seen=seen
        )
