"""Choosing what to compare pages by: their prose for a topic, and their markup too for a type."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from webclf.features.frequencies import Frequencies
from webclf.features.text.terms import FIELD_SHIFT
from webclf.features.weighting import Weighting
from webclf.training.dataset import Rows
from webclf.training.examples.pages import Mixture, ScoreFunction
from webclf.training.examples.templates import Templates

_PROSE_WEIGHTS = {"text": 1.2, "lead": 0.4, "title": 0.25, "heading": 0.2, "description": 0.2}
_PAIR_WEIGHT = 0.6
# The weight of any other field is its usual one, within these bounds.
_MAX_MARKUP_WEIGHT, _NO_WEIGHT = 0.33, 1e-3
_MANY_PAGES, _FEWEST_RIVALS = 500, 10
_HEAD_START = 0.25
# A view that ranks the examples worse than this has found nothing. Chance gives 0.4.
_FOUND_NOTHING = np.log(0.3)


class View(NamedTuple):
    weighting: Weighting
    X: csr_matrix
    """The pages as the model will see them."""
    content: csr_matrix
    """The pages as they are compared, which is usually without their sites' templates."""


def choose_view(pages: Mixture, templates: Templates, n_jobs: int | None) -> View:
    """Return the view in which held-out examples are most like the other examples."""
    seen = Frequencies.of(pages.corpus, pages.corpus.sites.tolist())
    weighting = _fit_weighting(seen, templates.own_terms)
    # Examples of one site are compared with its other pages, where being of that site is no help.
    rivals = templates.own_site if len(templates.own_site) >= _FEWEST_RIVALS else None
    views: list[View] = []
    losses: list[float] = []

    def consider(weighting: Weighting, markup_weight: float, keep_templates: bool = False) -> None:
        weighting = _with_field_weights(weighting, markup_weight)
        X = weighting.transform(pages.corpus, n_jobs)
        content = X if keep_templates else templates.remove(X, pages.n_wanted)
        views.append(View(weighting, X, content))
        losses.append(rank_loss(content, pages, rivals))

    consider(weighting, _NO_WEIGHT)
    # Without other pages of their one site, nothing tells the examples' markup from the site's.
    if not templates.is_own_site_unseen:
        consider(weighting, _MAX_MARKUP_WEIGHT)
    # "Add to cart" is in every shop's template. But only other sites can vouch for a template, so
    # that of the examples' one site is a last resort.
    has_templates = templates.sites or len(templates.own_terms)
    is_own = pages.main_site or len(templates.own_terms)
    if has_templates and (not is_own or min(losses) > _FOUND_NOTHING):
        whole = _fit_weighting(seen, templates.own_terms[:0]) if is_own else weighting
        consider(whole, _MAX_MARKUP_WEIGHT, keep_templates=True)
    losses[0] += _markup_head_start(pages, templates, seen)
    return views[np.argmin(losses)]


def _markup_head_start(pages: Mixture, templates: Templates, seen: Frequencies) -> float:
    """Return by how much the view of prose has to win. A few examples often choose wrongly."""
    if 0 < len(templates.own_site) < len(pages.others) / 2:
        return -_HEAD_START  # One site's markup says little of other sites' pages.
    is_link = seen.vocabulary.keys >> FIELD_SHIFT == seen.options.fields.index("link")
    if seen.pages[is_link].sum() < len(pages):
        return 0  # These are plain texts.
    # Markup helps a type more than it harms a topic, except where it tells the sites apart.
    n_templated = sum(map(len, templates.sites)) if len(templates.sites) > 1 else 0
    return _HEAD_START * (1 - n_templated / len(pages))


def centroid_scorer(X: Any, pages: Mixture) -> ScoreFunction:
    """Return the scorer that compares each row with the examples' mean, less the mean row."""
    mean, examples = X.T @ np.full(len(pages), 1 / len(pages), X.dtype), X[: pages.n_wanted]
    return lambda weights: X @ (examples.T @ weights.astype(X.dtype) - mean)


def rank_loss(X: Any, pages: Mixture, rivals: Rows | None = None) -> float:
    """Return the mean logarithm of the share of pages that outrank a held-out example."""
    rivals = pages.others if rivals is None else rivals
    ranks = pages.held_out_ranks(centroid_scorer(X, pages), rivals)
    return float(pages.weights @ np.log(ranks / (len(rivals) + 1) + 0.02))


def _fit_weighting(seen: Frequencies, left_out: Rows) -> Weighting:
    """Fit IDF to the terms that several pages have, but for those that are `left_out`."""
    n_pages = seen.pages.copy()
    n_pages[left_out] = 0
    min_df = min(3 if seen.by_cell.sizes.sum() > _MANY_PAGES else 2, int(n_pages.max(initial=1)))
    options = replace(seen.options, min_df=min_df, drop_templates=False)
    weighting = Weighting.from_frequencies(replace(seen, options=options, pages=n_pages))
    pairs = np.flatnonzero(weighting.vocabulary.are_phrases(len(weighting.profile.labels)))
    weighting.importance[pairs] *= _PAIR_WEIGHT
    return weighting


def _with_field_weights(weighting: Weighting, markup_weight: float) -> Weighting:
    recipes = tuple(
        field._replace(weight=_PROSE_WEIGHTS.get(field.name, min(field.weight, markup_weight)))
        for field in weighting.options.recipes
    )
    return replace(weighting, options=replace(weighting.options, recipes=recipes))
