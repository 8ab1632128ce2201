"""The teacher: a score for every page of a mixture, from its few examples.

Pages are reduced to their leading components and smoothed over their nearest neighbours. The
examples' centroid gives a first ranking. Its top probably holds wanted pages, so only the rest
serve as negatives for ridge regression. No unlabelled page is ever taken as a positive: that
drifts toward whatever dense cluster lies nearest.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from webclf.model.calibration import Floats
from webclf.training.examples.pages import Mixture, ScoreFunction
from webclf.training.examples.views import centroid_scorer, rank_loss
from webclf.training.few_labels.similarity import (
    Matrix,
    centred_cosines,
    centred_rows,
    diffuse,
    leading_components,
)

_DIFFUSION_DECAY = 0.5
_PAGES_PER_COMPONENT, _FEWEST_COMPONENTS = 8, 20
# An encoder helps with a topic, and blurs a type of page.
_ENCODER_WEIGHTS = (0.3, 0.8)
_RIDGE = 0.6
_MAX_SHARE_WANTED = 0.7
# A page counts as half a negative if its rank is this share of the number of wanted pages.
_SUSPECTED = 0.8


class Lesson(NamedTuple):
    """What the teacher passes on to a sparse model."""

    scores: Floats
    """For each page, about 1 if it is like the examples, and -1 if it is not."""
    held_out_ranks: Floats
    """Where each wanted example ranks among the other pages, when it is not learnt from."""


def teach(pages: Mixture, X: csr_matrix, embeddings: Matrix | None) -> Lesson:
    """Score the pages by their rows of X, and by their embeddings if there is an encoder."""
    features = _features(pages, X, embeddings)
    negatives = _negative_weights(pages, centroid_scorer(features, pages))
    score = _ridge_scorer(pages, features, negatives)
    return Lesson(score(pages.weights), pages.held_out_ranks(score, pages.others))


def _features(pages: Mixture, X: csr_matrix, embeddings: Matrix | None) -> Matrix:
    """Return a short row of length 1 for each page."""
    kernel = centred_cosines(X)
    vectors, values = leading_components(kernel)
    n_components = max(len(pages) // _PAGES_PER_COMPONENT, _FEWEST_COMPONENTS)
    features = centred_rows((vectors * np.sqrt(values))[:, -n_components:])
    if embeddings is not None:
        embeddings, words = centred_rows(embeddings), features
        choices = {weight: np.hstack([words, weight * embeddings]) for weight in _ENCODER_WEIGHTS}
        weight = min(choices, key=lambda weight: rank_loss(choices[weight], pages))
        features = choices[weight]
        kernel += weight / 2 * embeddings @ embeddings.T
    return centred_rows(diffuse(features, kernel, _DIFFUSION_DECAY))


def _negative_weights(pages: Mixture, score: ScoreFunction) -> Floats:
    """Return how much each page counts as a negative. The weights add up to 1."""
    n_wanted, n_labelled = pages.n_wanted, pages.n_labelled
    # The examples are spread evenly among the wanted pages, so the jth of k should rank at
    # j / (k + 1) of their number. The worse ones lie among other pages, and are left out.
    ranks = np.sort(pages.held_out_ranks(score, pages.others))
    estimates = (ranks * (n_wanted + 1) / np.arange(1, n_wanted + 1))[
        int(0.3 * n_wanted) : int(0.5 * n_wanted) + 2
    ]
    n_hidden = min(np.exp(np.log(estimates).mean()), _MAX_SHARE_WANTED * (len(pages) - n_wanted))
    places = np.argsort(np.argsort(-score(pages.weights)[n_wanted:])) + 0.5
    weights = np.r_[np.zeros(n_wanted), 1 / (1 + (_SUSPECTED * n_hidden / places) ** 4)]
    # An unwanted example is worth as much as a wanted one, up to the worth of all other pages.
    weights[n_wanted:n_labelled] = 1 + weights.sum() / max(n_labelled - n_wanted, n_wanted)
    return weights / weights.sum()


def _ridge_scorer(pages: Mixture, features: Matrix, negatives: Floats) -> ScoreFunction:
    """Return the scorer that minimises Σ a_i (f_i − 1)² + Σ b_i (f_i + 1)² + ridge ‖w‖².

    Here a are the weights of the wanted examples, and b those of the negatives.
    """
    F = np.column_stack([features, np.ones(len(pages))])
    penalties = np.r_[np.full(features.shape[1], _RIDGE / pages.n_wanted), 0]
    gram, pull = (F.T * negatives) @ F + np.diag(penalties), negatives @ F
    examples = F[: pages.n_wanted]

    def score(weights: Floats) -> Floats:
        system = gram + (examples.T * weights) @ examples
        return F @ np.linalg.solve(system, weights @ examples - pull)

    return score
