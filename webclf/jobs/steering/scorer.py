"""The scorers that a steered crawl is handed: one for examples, and one for a model."""

from collections.abc import Iterable, Sequence

import numpy as np

from webclf.crawler.scorer import ScoredPage, Scorer
from webclf.features.corpus import Corpus, read_corpus
from webclf.jobs.steering.likeness import FEWEST_TO_LEARN_FROM, Likeness
from webclf.jobs.steering.link_model import LinkModel
from webclf.jobs.steering.words import weights_from_model, weights_from_pages
from webclf.model.calibration import Floats
from webclf.model.matcher import Matcher
from webclf.page import Page
from webclf.training.examples import Examples, learn_from_examples


def scorer_for(like: Examples | Matcher) -> Scorer:
    return ModelScorer(like) if isinstance(like, Matcher) else ExampleScorer(like)


class ModelScorer:
    """Scores pages by a model that stays as it is. It learns only about links."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._options = matcher, matcher.model.weighting.options
        self._model_weights = weights_from_model(matcher)
        self.links = LinkModel(self._options.hash_bits)

    def learn_pages(self, pages: Iterable[Page]) -> list[ScoredPage]:
        corpus = read_corpus(pages, self._options)
        scores = self._matcher.scores(corpus, n_jobs=1)
        self.links.word_weights = (weights_from_pages((corpus, scores)) + self._model_weights) / 2
        return _scored(corpus, scores)

    def score_pages(self, pages: Sequence[Page]) -> list[ScoredPage]:
        return _matched(self._matcher, pages)


class ExampleScorer:
    """Scores pages by what it learns from the examples and from the crawl's other pages."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._page_scorer: Matcher | Likeness
        self.links = LinkModel(hash_bits=None)

    def learn_pages(self, pages: Iterable[Page]) -> list[ScoredPage]:
        examples, corpus = self._examples, read_corpus(pages)
        others = corpus[corpus.usable & ~np.isin(corpus.fingerprints, examples.corpus.fingerprints)]
        self._page_scorer = Likeness(examples.wanted, others)
        pool = self._page_scorer.choose_pool(others)
        if len(pool) + len(examples.corpus) - examples.n_wanted >= FEWEST_TO_LEARN_FROM:
            self._page_scorer = learn_from_examples(examples, pool, n_jobs=1)
        scores = self._page_scorer.scores(corpus)
        is_wanted = (np.arange(len(examples.corpus)) < examples.n_wanted).astype(float)
        self.links.word_weights = weights_from_pages((corpus, scores), (examples.corpus, is_wanted))
        return _scored(corpus, scores)

    def score_pages(self, pages: Sequence[Page]) -> list[ScoredPage]:
        if isinstance(self._page_scorer, Matcher):
            return _matched(self._page_scorer, pages)
        corpus = read_corpus(pages, n_jobs=1)
        return _scored(corpus, self._page_scorer.scores(corpus))


def _matched(matcher: Matcher, pages: Sequence[Page]) -> list[ScoredPage]:
    corpus = matcher.model.read(pages, n_jobs=1)
    return _scored(corpus, matcher.scores(corpus, n_jobs=1))


def _scored(corpus: Corpus, scores: Floats) -> list[ScoredPage]:
    urls = [page.url for page in corpus.pages]
    return list(map(ScoredPage, urls, scores.round(6).tolist(), corpus.fingerprints.tolist()))
