"""`webclf train` as a scikit-learn classifier."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from webclf.errors import InputError
from webclf.features.html.decoding import AnyPage, as_pages
from webclf.features.vectorizer import PageVectorizer
from webclf.labels import members
from webclf.model.answers import MIN_CONFIDENCE, Answer
from webclf.model.explanation import Explanation
from webclf.model.label_sets import as_objects, from_indicator
from webclf.page import as_label
from webclf.training.few_labels.names import Names
from webclf.training.few_labels.pool import Teaching
from webclf.training.loading import load_pages
from webclf.training.settings import Settings
from webclf.training.trainer import train

Pages = Iterable[AnyPage]


class PageClassifier(ClassifierMixin, BaseEstimator):
    """Classify pages, given as HTML strings, bytes or `Page` records, with a linear SVM.

    Parameters
    ----------
    C : picked on folds grouped by site, unless given.
    solver : "dcd", "smo" or "pegasos".
    loss : "hinge" or "squared_hinge".
    balanced : give every label the same total weight, or with unlabelled pages nearly so.
    folds : up to five by default. 0 fits once, and gives no scores or probabilities.
    encoder : "english", "multilingual", a hub name or a folder, to learn from few labels with.
    names : labels to learn from their names: a list, or a mapping from name to description.
    vectorizer : a `PageVectorizer` whose options replace the defaults.

    Attributes
    ----------
    C_ : the C that was used.
    classes_ : the labels, in the order of `predict_proba`'s columns.
    scores_ : cross-validated `Scores`, or None. With unlabelled pages, the accuracy is for all.
    measured_ : a sentence that says what those scores mean.
    model_ : the trained model, as `load` returns it.
    """

    def __init__(
        self,
        *,
        C: float | None = None,
        solver: str = "dcd",
        loss: str | None = None,
        balanced: bool = True,
        folds: int | None = None,
        encoder: str | None = None,
        names: Names | None = None,
        vectorizer: PageVectorizer | None = None,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.solver = solver
        self.loss = loss
        self.balanced = balanced
        self.folds = folds
        self.encoder = encoder
        self.names = names
        self.vectorizer = vectorizer
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Pages, y: ArrayLike | None = None) -> Self:
        """Train on the pages X, which are read once. Without `y`, their own labels are used.

        Pages whose label is None, NaN or "" are learnt from as unlabelled pages.

        For several labels on a page, give each page a list of labels, or give an indicator
        matrix: an array, a sparse matrix or a data frame of 0 and 1, with a column for each
        label. A page with an empty list, or a row of zeros, is unlabelled.
        """
        settings = Settings(
            solver=self.solver,
            C=self.C,
            loss=self.loss,
            balanced=None if self.balanced else False,  # The default of `webclf train`.
            folds=self.folds,
            features=None if self.vectorizer is None else self.vectorizer.options(),
            seed=self.random_state,
            n_jobs=self.n_jobs,
        )
        teaching = Teaching.of(self.encoder, self.names, self.n_jobs)
        self._columns: NDArray[Any] | None
        labels, self._columns = (None, None) if y is None else _read_labels(y)
        training = train(load_pages(as_pages(X), settings, labels, teaching), settings)
        for note in training.notes:
            warnings.warn(note, stacklevel=2)
        self.model_ = training.model
        self.classes_ = training.model.classes_ if self._columns is None else self._columns
        self.C_ = training.C
        self.scores_ = training.scores
        self.measured_ = training.measured
        return self

    def predict(self, X: Pages) -> NDArray[Any]:
        """Return a label or a tuple of labels for each page, or a matrix if fitted to one.

        An unusable page gets "" (None, if labels are not text), or no labels.
        """
        model = self._model()
        if self._columns is None:
            return model.predict(X, self.n_jobs)
        predicted = model.target.indicator(model.target.decide(model.decide(X, self.n_jobs)))
        return self._by_column(predicted.toarray().astype(int), 0)

    def classify(self, X: Pages, min_confidence: float = MIN_CONFIDENCE) -> list[Answer]:
        """Return each page's label, confidence, runner_up, status and reason."""
        return self._model().classify(X, min_confidence, self.n_jobs)

    def explain(self, page: AnyPage, top: int = 10) -> Explanation:
        """Return a page's answer, with the `top` terms for its label and for the runner-up."""
        return self._model().explain(page, top)

    def predict_proba(self, X: Pages) -> NDArray[np.float64]:
        """Return each label's probability. Those of several labels need not add up to 1."""
        return self._by_column(self._model().predict_proba(X, self.n_jobs), 0)

    def decision_function(self, X: Pages) -> NDArray[np.float64]:
        return self._by_column(self._model().decision_function(X, self.n_jobs), -1)

    def score(self, X: Pages, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return the share of pages that get just the right labels. An unusable one is an error."""
        predicted, truth = self._model().predict(X, self.n_jobs).tolist(), _read_labels(y)[0]
        right = [members(a) == members(b) for a, b in zip(predicted, truth.tolist(), strict=True)]
        return float(np.average(right, weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `load` and the command line."""
        self._model().save(path)

    def _model(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def _by_column(self, values: NDArray[Any], absent: int) -> NDArray[Any]:
        """Lay values out as the indicator matrix was, with `absent` for a label on no page."""
        if self._columns is None:
            return values
        places = {label: place for place, label in enumerate(self._columns.tolist())}
        found = np.full((len(values), len(places)), absent, values.dtype)
        found[:, [places[label] for label in self.model_.classes_.tolist()]] = values
        return found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags


def _read_labels(y: Any) -> tuple[NDArray[np.object_], NDArray[Any] | None]:
    """Return each page's label or sorted tuple of labels, and an indicator matrix's columns.

    Lists of one length, such as [[0, 1], [1, 1]], are a matrix if they hold only 0 and 1.
    """
    table = y if sparse.issparse(y) else _as_array(y)
    if table.ndim == 2 and table.shape[1] > 1:
        cells = sparse.csr_array(table).data if sparse.issparse(table) else table
        if ((cells == 0) | (cells == 1)).all():
            columns = np.array(list(getattr(y, "columns", range(table.shape[1]))))
            sets = (_as_label(columns[list(row)]) for row in from_indicator(table))
            return as_objects(sets), columns
    # A frame or an array of one column is more likely a slip than a list of labels on each page.
    is_column = table.shape[1:] == (1,) and hasattr(y, "shape")
    is_numeric = sparse.issparse(table) or table.dtype.kind == "f"
    if is_numeric or is_column or table.ndim not in (1, 2):
        raise InputError(
            f"Got labels of shape {table.shape}. Give a label or a list of labels for each page, "
            "or a matrix of 0 and 1 with a column for each label."
        )
    try:
        labels = as_objects(map(_as_label, table))
        sorted({name for label in labels if as_label(label) for name in members(label)})
    except TypeError:
        raise InputError("Labels must be all text or all numbers, alone or in lists.") from None
    return labels, None


def _as_array(y: Any) -> NDArray[Any]:
    """Return labels as an array, without a copy of what may be a large matrix of numbers."""
    return np.asarray(y) if hasattr(y, "shape") and np.ndim(y) == 2 else np.asarray(y, object)


def _as_label(value: Any) -> Any:
    """Return a label as it is, or a collection of them as a sorted tuple: None if it is empty."""
    if not isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return value
    items = value.tolist() if isinstance(value, np.ndarray) else value
    return tuple(sorted({item for item in items if as_label(item)})) or None
