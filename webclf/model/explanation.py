"""Why a linear model answers as it does. These are its own weights, not an approximation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.features.stand_ins.copies import CopyFinder
from webclf.model.answers import MIN_CONFIDENCE, Answer
from webclf.model.fitted import Model
from webclf.model.targets import Number, ranked
from webclf.page import Page

if TYPE_CHECKING:
    from webclf.model.page_model import PageModel


class Term(NamedTuple):
    name: str
    weight: float
    single_site: bool
    """Seen on one training site only, so it may say where a page is from, not what it is."""


@dataclass(frozen=True)
class Explanation:
    page: Page
    answer: Answer
    terms: list[Term]
    """The strongest for the label (positive), then the strongest for the runner-up."""
    contributions: dict[int, float]
    """Each column's part of the label's lead over the runner-up."""
    head_start: float
    """The part of that lead which comes from the intercepts."""

    @property
    def lead(self) -> float:
        return self.head_start + sum(self.contributions.values())


def top_terms(model: Model, limit: int = 10) -> dict[str, list[Term]]:
    """Return each label's heaviest terms or columns. A kernel model has none."""
    if model.svm.kernel is not None:
        return {}
    found = {}
    for name, weights in zip(
        model.target.names, model.target.columns(model.svm.linear_weights).T, strict=True
    ):
        # A label is shown what speaks for it, and a number what moves it either way.
        strongest = _largest(
            np.abs(weights) if isinstance(model.target, Number) else weights, limit
        )
        found[name] = _terms(model, strongest, weights[strongest])
    return found


def explain_page(model: "PageModel", page: Page, limit: int = 10) -> Explanation:
    """Split the label's lead over the runner-up among the page's terms, if it has a label."""
    require_linear(model)
    corpus = model.read([page])
    (answer,), values = model.answer(corpus, MIN_CONFIDENCE, None, CopyFinder())
    if answer.label is None:
        return Explanation(page, answer, [], {}, 0.0)

    X = model.weighting.transform(corpus)
    first, second = ranked(values)[0]
    weights = model.target.columns(model.svm.weights[X.indices])
    intercepts = model.target.columns(model.svm.intercept[None])[0]
    parts = X.data * (weights[:, first] - weights[:, second])
    shown = np.concatenate([_largest(parts, limit), _largest(-parts, limit)])
    return Explanation(
        page,
        answer,
        _terms(model, X.indices[shown], parts[shown]),
        dict(zip(X.indices.tolist(), parts.tolist(), strict=True)),
        float(intercepts[first] - intercepts[second]),
    )


def require_linear(model: Model) -> None:
    if model.svm.kernel is not None:
        raise InputError(
            f"A model with the {model.svm.kernel.name} kernel has no weight for each term. "
            "Train it without --kernel to explain it."
        )


def _largest(values: NDArray[Any], limit: int) -> NDArray[np.intp]:
    """Return the positions of the largest positive values, largest first."""
    candidates = np.flatnonzero(values > 0)
    if len(candidates) > limit:
        candidates = np.sort(candidates[np.argpartition(-values[candidates], limit)[:limit]])
    return candidates[np.argsort(-values[candidates], kind="stable")]


def _terms(model: Model, columns: NDArray[Any], weights: NDArray[Any]) -> list[Term]:
    names, single_site = model.describe_features(columns)
    return list(map(Term, names, weights.tolist(), single_site))
