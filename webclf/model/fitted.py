"""Trained models: what `load` returns and `train` makes. Nothing here needs scikit-learn."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from webclf.errors import InputError
from webclf.features.counts import count_terms
from webclf.features.weighting import Weighting
from webclf.model.calibration import probabilities
from webclf.model.decision import DecisionFunction, for_each_class
from webclf.model.scaling import Scale
from webclf.page import Page
from webclf.sources.tables import Columns
from webclf.threads import count_threads

Hashes = NDArray[np.uint64]


class Decisions(NamedTuple):
    values: NDArray[np.float64]
    """A column for each class, or one of predictions. Zeros where the row is not usable."""
    usable: NDArray[np.bool_]


def _no_marks() -> Hashes:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    kind: ClassVar[str]

    svm: DecisionFunction
    classes_: NDArray[Any] | None
    """None for regression."""
    inverse_temperature: float | None = None
    """The calibration. None if no cross-validation took place."""
    info: dict[str, Any] = field(default_factory=dict)
    """How the model was trained, and its cross-validated scores."""
    seen: Hashes = field(default_factory=_no_marks)
    """Fingerprints of the training rows, by which `evaluate` finds overlap."""

    def decision_values(self, inputs: Any, n_jobs: int | None = None) -> Decisions:
        raise NotImplementedError

    def predict(self, inputs: Any, n_jobs: int | None = None) -> NDArray[Any]:
        """Return a label or number for each input. An unusable page gets "" (None, if not text)."""
        values, usable = self.decision_values(inputs, n_jobs)
        if self.classes_ is None:
            return values[:, 0]
        labels = self.classes_[values.argmax(axis=1)]
        if usable.all():
            return labels
        blank: Any = "" if isinstance(self.classes_[0], str) else None
        return np.where(usable, labels, blank)

    def predict_proba(self, inputs: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return calibrated probabilities, in the order of `classes_`."""
        if self.inverse_temperature is None:
            raise InputError("Only a classifier trained with cross-validation has probabilities.")
        return probabilities(self.decision_values(inputs, n_jobs).values, self.inverse_temperature)

    def decision_function(self, inputs: Any, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Return a column for each class or, for two classes, the values for the second."""
        values = self.decision_values(inputs, n_jobs).values
        return values[:, -1] if values.shape[1] <= 2 else values

    def save(self, path: str | os.PathLike[str]) -> None:
        from webclf.model.file import save

        save(self, path)

    def __repr__(self) -> str:
        task = "regression" if self.classes_ is None else f"{len(self.classes_)} labels"
        return f"<{type(self).__name__}: {task}, {self.svm.n_features:,} features>"

    def _values(self, X: Any, n_jobs: int | None) -> NDArray[np.float64]:
        values = self.svm.values(X, count_threads(n_jobs))
        return values if self.classes_ is None else for_each_class(values)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PageModel(Model):
    """Takes HTML strings, bytes or `Page` records."""

    kind = "pages"

    classes_: NDArray[Any]
    weighting: Weighting
    seen_sites: Hashes = field(default_factory=_no_marks)

    def decision_values(
        self, inputs: Iterable[Page | str | bytes], n_jobs: int | None = None
    ) -> Decisions:
        return self.decide_rows(self.patterns(inputs, n_jobs)[0], n_jobs)

    def patterns(
        self, pages: Iterable[Page | str | bytes], n_jobs: int | None = None
    ) -> tuple[Any, Hashes]:
        """Return the pages' TF-IDF rows and fingerprints."""
        counts = count_terms(pages, self.weighting.options, n_jobs)
        return self.weighting.transform(counts, n_jobs), counts.fingerprints

    def decide_rows(self, X: Any, n_jobs: int | None = None) -> Decisions:
        usable = has_terms(X)
        return Decisions(self._values(X, n_jobs) * usable[:, None], usable)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableModel(Model):
    """Takes unscaled rows: an array, a sparse matrix or a data frame."""

    kind = "table"

    columns: Columns
    scale: Scale

    def decision_values(self, inputs: ArrayLike, n_jobs: int | None = None) -> Decisions:
        X = self.scale.transform(self._checked(inputs))
        return Decisions(self._values(X, n_jobs), np.ones(X.shape[0], bool))

    def _checked(self, table: Any) -> Any:
        if self.columns.names and hasattr(table, "columns"):
            if missing := [name for name in self.columns.names if name not in table.columns]:
                raise InputError(f"The table has no column named {missing[0]!r}.")
            table = table[self.columns.names]
        is_sparse = sparse.issparse(table)
        X = sparse.csr_array(table, dtype=np.float64) if is_sparse else np.asarray(table, float)
        if X.ndim != 2 or X.shape[1] != self.svm.n_features:
            raise InputError(
                f"The model needs rows of {self.svm.n_features} columns, "
                f"and the table's shape is {X.shape}."
            )
        if not np.isfinite(X.data if is_sparse else X).all():
            raise InputError("The table holds NaN or infinity.")
        return X


def has_terms(X: Any) -> NDArray[np.bool_]:
    """An empty page, a script-only shell and a page with no known word all give an empty row."""
    return np.diff(X.indptr) > 0


def hash_sites(sites: Iterable[str | None]) -> Hashes:
    """Return a digest of each site's name, or 0 for none, so that a model need not list them."""
    digests = (
        hashlib.blake2b(site.encode(errors="replace"), digest_size=8).digest() if site else bytes(8)
        for site in sites
    )
    return np.frombuffer(b"".join(digests), "<u8")


def hash_rows(X: Any) -> Hashes:
    """Return numbers that are equal for equal rows of a table, whether it is dense or sparse."""
    rows = sparse.csr_array(X, dtype=np.float64)
    # Integers wrap around exactly, so the sum does not depend on the order or the machine.
    cells = _mix(rows.data.view(np.uint64) ^ _mix(rows.indices.astype(np.uint64) + np.uint64(1)))
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells * (rows.data != 0))])
    return np.diff(totals[rows.indptr])


def _mix(bits: Hashes) -> Hashes:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(32))
