"""`webclf train` as a scikit-learn classifier."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from webclf.features.html.decoding import AnyPage, as_pages
from webclf.features.vectorizer import PageVectorizer
from webclf.model.answers import MIN_CONFIDENCE, Answer
from webclf.model.explanation import Explanation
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
    balanced : give every label the same total weight.
    folds : up to five by default. 0 fits once, and gives no scores or probabilities.
    encoder : "english", "multilingual", a hub name or a folder, to learn from few labels with.
    names : labels to learn from their names: a list, or a mapping from name to description.
    vectorizer : a `PageVectorizer` whose options replace the defaults.

    Attributes
    ----------
    C_ : the C that was used.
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
        """
        settings = Settings(
            solver=self.solver,
            C=self.C,
            loss=self.loss,
            balanced=self.balanced,
            folds=self.folds,
            features=None if self.vectorizer is None else self.vectorizer.options(),
            seed=self.random_state,
            n_jobs=self.n_jobs,
        )
        teaching = Teaching.of(self.encoder, self.names, self.n_jobs)
        labels = None if y is None else np.asarray(y, object)
        training = train(load_pages(as_pages(X), settings, labels, teaching), settings)
        for note in training.notes:
            warnings.warn(note, stacklevel=2)
        self.model_ = training.model
        self.classes_ = training.model.classes_
        self.C_ = training.C
        self.scores_ = training.scores
        self.measured_ = training.measured
        return self

    def predict(self, X: Pages) -> NDArray[Any]:
        """Return a label for each page. An unusable one gets "" (None, if labels are not text)."""
        return self._model().predict(X, self.n_jobs)

    def classify(self, X: Pages, min_confidence: float = MIN_CONFIDENCE) -> list[Answer]:
        """Return each page's label, confidence, runner_up, status and reason."""
        return self._model().classify(X, min_confidence, self.n_jobs)

    def explain(self, page: AnyPage, top: int = 10) -> Explanation:
        """Return a page's answer, with the `top` terms for its label and for the runner-up."""
        return self._model().explain(page, top)

    def predict_proba(self, X: Pages) -> NDArray[np.float64]:
        return self._model().predict_proba(X, self.n_jobs)

    def decision_function(self, X: Pages) -> NDArray[np.float64]:
        return self._model().decision_function(X, self.n_jobs)

    def score(self, X: Pages, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return the accuracy. An unusable page is an error."""
        return float(np.average(self.predict(X) == np.asarray(y), weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `load` and the command line."""
        self._model().save(path)

    def _model(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
