"""The teacher: the probability of each label for every page of a pool, from a few labelled ones.

In each view, ridge regression gives first scores. Self-training then lets every page hear what
the pages like it were given. The labels' names alone give one more opinion. Held-out labels decide
how much each opinion counts. There, a page with several labels is an equal share of each. That
finds a page's main label, and its further ones are found apart, without competing for its shares.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from webclf.errors import InputError
from webclf.model.calibration import RULED_OUT, Floats, probabilities
from webclf.model.targets import Target
from webclf.threads import count_threads, map_threads
from webclf.training.dataset import Rows
from webclf.training.few_labels.name_matches import match_names
from webclf.training.few_labels.pool import Pool
from webclf.training.few_labels.similarity import Matrix, Similarity, View, centred_rows
from webclf.training.splits import Fold, number_units
from webclf.wording import listed

_SHARPNESS = 2.5
# The predicted sizes of the classes are trusted as much as a random sample of this many pages.
_SIZES_WORTH = 300
_DEFAULT_WEIGHT, _WEIGHT_PENALTY = 0.4, 3.0
# Names may mean nothing, so a unit of their weight must add this much to the log likelihood.
_PRICE_OF_NAMES = 6.0
_OUT_OF_REACH, _NEAR_ENOUGH = 0.05, 0.5
_FEWEST_FOR_A_LANGUAGE, _COMMON_WORDS, _FOREIGN_SHARE = 10, 30, 0.05
_PAGES_FOR_A_NAME = 15
# Where labelled pages are too few to tell, a further label needs this share of the best's chance.
_FURTHER_LABEL, _FEWEST_TO_COUNT = 0.5, 10


class _Recipe(NamedTuple):
    exact: float
    """The share of the view's own kernel in the first scores. The rest is that of its features."""
    ridge: float
    balance: float
    """A labelled page weighs its class's size to the power of minus this."""
    smoothing: float
    rounds: int
    anchor: float
    """The weight of the first scores in each round, beside what the other pages say."""


_TOPIC = _Recipe(exact=0.0, ridge=0.3, balance=0.5, smoothing=2.0, rounds=5, anchor=0.2)
_PAGE = _Recipe(exact=0.2, ridge=0.2, balance=1.0, smoothing=1.0, rounds=2, anchor=0.5)


class _Learner(NamedTuple):
    """What learns in one view."""

    view: View
    recipe: _Recipe
    smoother: Matrix

    @classmethod
    def of(cls, view: View, recipe: _Recipe) -> "_Learner":
        return cls(view, recipe, _leave_one_out_smoother(view.kernel, recipe.smoothing))

    def log_probabilities(self, known: Rows, Y: Floats, name_scores: Floats) -> Floats:
        """Return a row for each page, given that the pages `known` have the shares `Y`."""
        view, recipe, smoother = self
        examples, example_Y = _examples(known, Y, name_scores)
        kernel = (1 - recipe.exact) * view.features @ (examples @ view.features).T
        kernel += recipe.exact * (examples @ view.kernel).T
        scores = ridge_scores(kernel, examples @ kernel, example_Y, recipe.ridge, recipe.balance)
        names = _share_of_names(name_scores, len(Y)) * _standardised(name_scores)
        scores = _standardised(_standardised(scores) + names)
        return np.log(_self_train(scores, smoother, known, Y, recipe) + 1e-6)


@dataclass(frozen=True)
class Teacher:
    """The pool's first rows have the labels `y`. Each method is told which of them it may use."""

    pool: Pool
    similarity: Similarity
    learners: list[_Learner]
    target: Target
    y: NDArray[Any]
    name_scores: Floats
    """How well each page matches each name that the user gave. Zeros for the other classes."""
    by_name: Floats
    """The opinion of the names of all classes, given or not. It uses no label."""
    foreign: NDArray[np.bool_]
    """The pages in another language than the labelled ones. Their words cluster by language."""
    weights: Floats
    """Those of the opinions: the learners' own, then that by name."""
    _memo: dict[bytes, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, pool: Pool, y: NDArray[Any], target: Target, n_jobs: int | None) -> "Teacher":
        similarity = Similarity.of(pool.corpus, pool.embeddings, n_jobs)
        views = [(similarity.topic, _TOPIC), (similarity.page, _PAGE)]
        if pool.embeddings is not None:  # To fall back on, if the encoder does not suit the pages.
            views.append((similarity.words, _TOPIC))
        learners = map_threads(lambda pair: _Learner.of(*pair), views, count_threads(n_jobs))
        classes = target.names
        matches = match_names(pool, similarity, classes)
        name_scores = matches * [name in pool.teaching.names for name in classes]
        silent = np.setdiff1d(np.flatnonzero(~name_scores.any(axis=0)), target.learnt(y))
        if len(silent):
            raise InputError(
                f"The words of {listed([repr(classes[code]) for code in silent])} tell no pages "
                'apart. Describe each, as in "sport: football, tennis", or add --encoder english.'
            )
        # A name tells of a topic. Only labels can tell of a type of page.
        page_share = 1 - _share_of_names(name_scores, len(y))
        weights = _DEFAULT_WEIGHT * np.r_[2 - page_share, page_share, np.zeros(len(views) - 1)]
        foreign = _in_other_languages(similarity.weighting.transform(pool.corpus), len(y))
        by_name = _by_names_alone(learners[0], matches)
        return cls(pool, similarity, learners, target, y, name_scores, by_name, foreign, weights)

    @property
    def translates(self) -> bool:
        """Whether an encoder alone labels some pages, since they are in another language."""
        return self.pool.embeddings is not None and bool(self.foreign.any())

    def probabilities(self, known: Rows) -> Floats:
        """Return a row for each page and a column for each class, from the labels of `known`."""
        taught = self.taught(known)
        values = np.full(self.name_scores.shape, RULED_OUT)
        values[:, taught] = np.tensordot(self.weights, self._log_probabilities(known), 1)
        if self.pool.embeddings is not None and self.translates:
            rows, foreign = self.pool.embeddings[known], self.pool.embeddings[self.foreign]
            rows, foreign = centred_rows(rows), centred_rows(foreign)
            classes = self.target.learnt(self.y[known])
            Y = self._shares(known)[:, classes]
            scores = ridge_scores(foreign @ rows.T, rows @ rows.T, Y, _TOPIC.ridge, 1.0)
            values[self.foreign] = RULED_OUT
            values[np.ix_(self.foreign, classes)] = _SHARPNESS * _standardised(scores)
        return probabilities(values, 1.0)

    def further_labels(self, known: Rows, chances: Floats) -> NDArray[np.bool_]:
        """Tell which labels each page has besides its likeliest, as many as labelled pages have.

        Self-training leaves little chance for a second label. So ridge regression on each label
        by itself makes a first guess, and then each page hears what the pages like it were given.
        """
        codes = np.arange(chances.shape[1])
        is_main = codes == chances.argmax(axis=1, keepdims=True)
        is_open = np.isin(codes, self.taught(known)) & ~is_main
        if len(known) < _FEWEST_TO_COUNT:
            return is_open & (chances > _FURTHER_LABEL * chances.max(axis=1, keepdims=True))
        Y = self.target.indicator(self.y[known]).toarray().astype(np.float32)
        if not (n_further := round(len(chances) * (Y.sum() / len(Y) - 1))):
            return np.zeros_like(is_open)

        def best(scores: Floats) -> NDArray[np.bool_]:
            return is_open & (scores > np.sort(scores[is_open])[:-n_further].max(initial=0))

        topic, page = self.similarity.topic, self.similarity.page
        kernel: Any = topic.features @ topic.features[known].T
        kernel = (kernel + topic.kernel[:, known] + page.kernel[:, known]) / 3
        scores = ridge_scores(kernel, kernel[known], Y, _TOPIC.ridge, 0.0)
        beliefs = (is_main | best(scores + chances / 2)).astype(np.float32)
        beliefs[known] = Y
        mean = beliefs.mean(axis=0)
        heard = mean + np.mean([one.smoother @ (beliefs - mean) for one in self.learners], axis=0)
        return best(scores + chances + heard)

    def taught(self, known: Rows) -> Rows:
        """Return the classes that have a label among `known`, or a name that says something."""
        named = np.flatnonzero(self.name_scores.any(axis=0))
        return np.union1d(self.target.learnt(self.y[known]), named)

    def within_reach(self, known: Rows) -> NDArray[np.bool_]:
        """Tell which pages are about as near to a labelled page as labelled pages are to another.

        The others may be about none of the labels, and a student should not come to know them.
        """
        pool = self.pool
        if pool.teaching.names:
            return np.ones(len(pool.corpus), bool)
        # Only an encoder knows that a page and its translation are near.
        embeddings, sites = pool.embeddings, pool.corpus.sites[known].tolist()
        rows = self.similarity.topic.features if embeddings is None else centred_rows(embeddings)
        cosines, units = rows @ rows[known].T, number_units(sites, pool.corpus.fingerprints[known])
        usual = np.where(units == units[:, None], -1, cosines[known]).max(axis=1)
        near = cosines.max(axis=1) >= min(np.quantile(usual, _OUT_OF_REACH), _NEAR_ENOUGH)
        return near & ~self.foreign if embeddings is None else near

    def weighted(self, folds: list[Fold]) -> "Teacher":
        """Return a teacher whose weights make the folds' held-out labels likely."""
        from scipy.optimize import minimize

        held_out = []
        for known, test in folds:
            taught = self.taught(known)
            truth = self._shares(test)[:, taught]
            if (scored := truth.any(axis=1)).any() and len(taught) > 1:
                held_out.append((self._log_probabilities(known)[:, test[scored]], truth[scored]))

        def loss(weights: Floats) -> float:
            total = _WEIGHT_PENALTY * np.square(weights - self.weights).sum()
            total += _PRICE_OF_NAMES * weights[-1]
            for views, truth in held_out:
                chances = probabilities(np.tensordot(weights, views, 1), 1.0)
                total -= (truth[truth > 0] * np.log(chances[truth > 0])).sum()
            return float(total)

        bounds = [(1e-3, 4)] * len(self.learners) + [(0, 4)]
        return replace(self, weights=minimize(loss, self.weights, bounds=bounds).x)

    def _shares(self, rows: Rows) -> Floats:
        return label_shares(self.target, self.y[rows])

    def _log_probabilities(self, known: Rows) -> Floats:
        """Return values by opinion, page and taught class."""
        if (key := known.tobytes()) not in self._memo:
            taught = self.taught(known)
            Y, names = self._shares(known)[:, taught], self.name_scores[:, taught]
            views = [learner.log_probabilities(known, Y, names) for learner in self.learners]
            self._memo[key] = np.array([*views, self.by_name[:, taught]], np.float32)
        return self._memo[key]


def label_shares(target: Target, y: NDArray[Any]) -> Floats:
    """Return for each page a row that adds up to 1, in equal parts for its labels."""
    indicator = target.indicator(y).toarray()
    return indicator / np.maximum(indicator.sum(axis=1, keepdims=True), 1)


def ridge_scores(kernel: Matrix, gram: Matrix, Y: Floats, ridge: float, balance: float) -> Floats:
    """Return kernel ridge regression's score for each page and class, with an intercept.

    `kernel` compares the pages with the examples, and `gram` the examples with each other.
    `Y` has the examples' `label_shares`, or ones for their labels.
    """
    weights = (Y @ Y.sum(axis=0)) ** -balance
    system = gram + 1 + np.diag(ridge * weights.mean() / weights)
    coefficients = linalg.cho_solve(linalg.cho_factor(system), Y)
    return (kernel + 1) @ coefficients


def _by_names_alone(learner: _Learner, matches: Floats) -> Floats:
    """Return centred log probabilities, with zeros for a class whose name says nothing."""
    values, telling = np.zeros_like(matches), matches.any(axis=0)
    if telling.sum() > 1:
        logs = learner.log_probabilities(np.arange(0), matches[:0, telling], matches[:, telling])
        values[:, telling] = logs - logs.mean(axis=1, keepdims=True)
    return values


def _in_other_languages(X: sparse.csr_matrix, n_labelled: int) -> NDArray[np.bool_]:
    """Tell which unlabelled pages lack the commonest words of the labelled ones."""
    if n_labelled < _FEWEST_FOR_A_LANGUAGE:
        return np.zeros(X.shape[0], bool)
    commonest = np.argsort(-X[:n_labelled].getnnz(axis=0), kind="stable")[:_COMMON_WORDS]
    # A short page has room for only a few of them.
    n_words = X.getnnz(axis=1)
    room = np.clip(n_words / 5, 1, _COMMON_WORDS)
    shares = np.minimum(X[:, commonest].getnnz(axis=1) / room, 1)
    foreign = (shares < 0.3 * np.quantile(shares[:n_labelled], 0.1)) & (n_words >= _COMMON_WORDS)
    foreign[:n_labelled] = False
    # A few such pages are only odd ones, and form no cluster.
    return foreign & (foreign.sum() >= _FOREIGN_SHARE * len(foreign))


def _examples(known: Rows, Y: Floats, name_scores: Floats) -> tuple[sparse.csr_array, Floats]:
    """Return examples as weights on pages, and their shares of the classes.

    A labelled page is an example. So is, for each name, the mean of the pages that match it best.
    """
    n_pages, named = len(name_scores), np.flatnonzero(name_scores.any(axis=0))
    examples = np.zeros((len(known) + len(named), n_pages), np.float32)
    examples[np.arange(len(known)), known] = 1
    size = max(1, min(_PAGES_FOR_A_NAME, n_pages // (5 * name_scores.shape[1])))
    leads = name_scores - name_scores.mean(axis=1, keepdims=True)
    for example, column in zip(examples[len(known) :], named, strict=True):
        best = np.argsort(-leads[:, column], kind="stable")[:size]
        matches = best[name_scores[best, column] > 0]
        example[matches] = 1 / max(len(matches), 1)
    return sparse.csr_array(examples), np.vstack([Y, np.eye(Y.shape[1])[named]])


def _share_of_names(name_scores: Floats, n_labels: int) -> float:
    """Return the share of the examples that are names."""
    n_names = int(name_scores.any(axis=0).sum())
    return n_names / max(n_names + n_labels, 1)


def _standardised(scores: Floats) -> Floats:
    scores = scores - scores.mean(axis=1, keepdims=True)
    return scores / (scores.std() + 1e-12)


def _leave_one_out_smoother(kernel: Matrix, ridge: float) -> Matrix:
    """Return H: (H Y)[i] is what ridge regression on Y gives page i, when fitted without it."""
    system = kernel.copy()
    system[np.diag_indices(len(system))] += ridge
    factor = linalg.cholesky(system.T, overwrite_a=True)
    # This gives the inverse's upper triangle, with a third of the work of a general inverse.
    upper, _ = linalg.get_lapack_funcs("potri", [factor])(factor, overwrite_c=True)
    smoother = upper + upper.T
    smoother /= -upper.diagonal()[:, None]
    np.fill_diagonal(smoother, 0)
    return smoother


def _self_train(
    scores: Floats, smoother: Matrix, known: Rows, Y: Floats, recipe: _Recipe
) -> Floats:
    """Return probabilities. Each class is held to its size, or a large one would swallow others."""
    sizes = _class_sizes(scores)
    beliefs = _with_sizes(scores, sizes)
    for _ in range(recipe.rounds):
        beliefs[known] = Y
        heard = smoother @ (beliefs - beliefs.mean(axis=0)).astype(np.float32)
        beliefs = _with_sizes(_standardised(_standardised(heard) + recipe.anchor * scores), sizes)
    return beliefs


def _class_sizes(scores: Floats) -> Floats:
    """Return each class's share of the pages, pulled toward equal shares if those could be true.

    This is the posterior mean under a symmetric Dirichlet prior of unknown concentration. The
    labels' own shares would not do, since pages that were chosen to be labelled are not typical.
    """
    from scipy.special import gammaln, softmax

    n_pages, k = scores.shape
    counts = _SIZES_WORTH * (np.bincount(scores.argmax(axis=1), minlength=k) / n_pages + 1e-3)
    priors = np.geomspace(0.3, 50, 20)[:, None]
    totals = k * priors + counts.sum()
    evidence = (gammaln(counts + priors) - gammaln(priors)).sum(axis=1)
    evidence += (gammaln(k * priors) - gammaln(totals)).ravel()
    return softmax(evidence) @ ((counts + priors) / totals)


def _with_sizes(scores: Floats, sizes: Floats) -> Floats:
    """Return the softmax of the scores, scaled by Sinkhorn's method so that its mean is `sizes`."""
    odds, scale = probabilities(scores, _SHARPNESS) + 1e-30, sizes
    for _ in range(20):
        scale = sizes / (odds.T @ (1 / (odds @ scale)))
    odds *= scale
    return odds / odds.sum(axis=1, keepdims=True)
