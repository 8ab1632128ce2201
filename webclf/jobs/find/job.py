"""The job: learn from the examples and a sample of the source, then rank all of the source."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from webclf.errors import InputError
from webclf.features.corpus import read_corpus
from webclf.features.encoder import load_encoder
from webclf.features.html.main_text import main_text
from webclf.jobs.find.near_copies import sketch_of
from webclf.jobs.find.ranking import Ranking, open_ranking
from webclf.jobs.find.sampling import SAMPLE_PAGES, sample_source
from webclf.jobs.find.scoring import ScoredBatch, score_items, score_on_cluster
from webclf.jobs.find.writing import COLUMNS, MatchFormat, choose_format, write_matches
from webclf.jobs.inputs import check_inputs, is_url, path_of
from webclf.jobs.like import is_model, read_like
from webclf.jobs.pipes import as_file
from webclf.model.matcher import Matcher
from webclf.model.page_model import PageModel
from webclf.page import Page
from webclf.progress import progress, track
from webclf.sheets import FilePath
from webclf.sources.outputs import check_outputs
from webclf.sources.pages import read_items
from webclf.sources.skips import SkipLog
from webclf.training.dataset import Rows
from webclf.training.examples import Examples, learn_from_examples
from webclf.training.few_labels.similarity import Matrix
from webclf.wording import counted

if TYPE_CHECKING:
    from webclf.features.encoder.embedding import Encoder


@dataclass(frozen=True)
class Found:
    """What `find` did."""

    n_ranked: int
    n_written: int
    cut: int
    """The suggested number of pages to keep: those that score 0.5 or more."""
    n_examples: int
    """The source's pages that were left out for being examples, or near-copies of one."""
    n_copies: int
    unusable: Counter[str]
    """The stand-ins and the pages with no text, by kind."""
    skipped: SkipLog
    model: PageModel

    def notes(self) -> list[str]:
        """Return a line for each kind of page that is not in the ranking."""
        left_out = {
            "that the examples have already": self.n_examples,
            "that nearly repeat another": self.n_copies,
            **{f"as unusable ({kind})": size for kind, size in self.unusable.most_common()},
        }
        lines = [f"Left out {counted(n, 'page')} {why}." for why, n in left_out.items() if n]
        return self.skipped.lines() + lines


def find(
    source: FilePath,
    like: FilePath,
    output: FilePath | None = None,
    *,
    wanted: str | None = None,
    top: int | None = None,
    format: MatchFormat | None = None,
    encoder: str | None = None,
    save_model: FilePath | None = None,
    delay: float = 1.0,
    allow_private: bool = False,
    n_jobs: int | None = None,
    cluster: str | None = None,
    note: Callable[[str], None] = lambda _: None,
) -> Found:
    """Write the pages of `source`, best match first, to `output` or else to standard output.

    `like` is a source of examples, a list of their addresses, or a model. `wanted` picks one of its
    labels. The other options are those of `webclf find`. `note` is told what a user should hear.
    """
    source, like = os.fspath(source), os.fspath(like)
    chosen_format = choose_format(output, format)
    if top is not None and top < 1:
        raise InputError(f"top must be 1 or more, not {top}.")
    _check_files(source, like, output, save_model)
    with ExitStack() as stack:
        loaded = None if encoder is None else load_encoder(encoder, n_jobs)
        client = None
        if cluster is not None:
            from webclf.cluster.connection import connect

            client = stack.enter_context(connect(cluster))
        path = stack.enter_context(as_file(source))
        examples = read_like(
            like, wanted, source=path, delay=delay, allow_private=allow_private, n_jobs=n_jobs,
            note=note,
        )  # fmt: skip
        ranking = stack.enter_context(open_ranking())
        if isinstance(examples, Matcher):
            if encoder or save_model:
                option = "--encoder" if encoder else "--save-model"
                raise InputError(f"{option} is for learning from examples, and {like} is a model.")
            matcher = examples
        else:
            matcher = _learn(examples, path, loaded, n_jobs)
            ranking.exclude(sketch_of(examples.corpus, row) for row in range(examples.n_wanted))
            if save_model:
                matcher.model.save(save_model)

        def floor() -> float:
            return inf if chosen_format == "csv" else ranking.score_at(top) if top else 0.0

        if client:
            batches = score_on_cluster(client, path, matcher, floor)
        else:
            batches = score_items(read_items(path), matcher, floor, n_jobs)
        found = _rank(batches, ranking, top, matcher)
        if not found.n_ranked:
            raise InputError(" ".join([f"{source} holds no page to rank.", *found.notes()[:4]]))
        rows = track(ranking.best(found.n_written), "Writing", found.n_written)
        if path != source:  # A page with no URL is not named after the folder of a pipe's copy.
            folder = os.path.dirname(path) + os.sep
            rows = ((name.removeprefix(folder), score, packed) for name, score, packed in rows)
        write_matches(output, chosen_format, rows)
    return found


def _check_files(
    source: str, like: str, output: FilePath | None, save_model: FilePath | None
) -> None:
    """Refuse inputs that are not there, and outputs that would replace one, or each other."""
    if is_url(source):
        raise InputError(f"find reads saved pages. To search {source}, run `webclf crawl --like`.")
    if source == like == "-":
        raise InputError("Standard input can give the source or the examples, but not both.")
    if source != "-" and not os.path.exists(source):
        raise InputError(f"{source}: no such file.")
    check_inputs([like])
    outputs = [path for path in (output, save_model) if path is not None]
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise InputError(f"{output} cannot hold both the matches and the model. Name two files.")
    sources = [name for name in (source, like) if os.path.exists(name) and not is_model(name)]
    check_outputs(outputs, map(path_of, (source, like)), sources, COLUMNS)


def _learn(examples: Examples, path: str, encoder: "Encoder | None", n_jobs: int | None) -> Matcher:
    pages = sample_source(path).take(SAMPLE_PAGES)
    texts: list[str] = []

    def keep_texts(pages: Iterable[Page]) -> Iterator[Page]:
        for page in pages:
            texts.append(main_text(page))
            yield page

    def embed(rows: Rows) -> Matrix:
        assert encoder is not None
        every = [*map(main_text, examples.pages), *texts]
        return encoder.embed_texts((every[row] for row in rows), len(rows))

    corpus = read_corpus(
        track(keep_texts(pages) if encoder else pages, "Reading the sample"), n_jobs=n_jobs
    )
    return learn_from_examples(examples, corpus, n_jobs, embed if encoder else None)


def _rank(
    batches: Iterable[ScoredBatch], ranking: Ranking, top: int | None, matcher: Matcher
) -> Found:
    unusable, skipped = Counter[str](), SkipLog()
    with progress("Scoring") as advance:
        for batch in batches:
            for match in batch.matches:
                ranking.add(match)
            unusable += batch.unusable
            skipped.update(batch.skipped)
            advance(len(batch.matches))
    n_ranked, cut = ranking.count()
    return Found(
        n_ranked=n_ranked,
        n_written=min(n_ranked, top or n_ranked),
        cut=cut,
        n_examples=ranking.n_examples,
        n_copies=ranking.n_copies,
        unusable=unusable,
        skipped=skipped,
        model=matcher.model,
    )
