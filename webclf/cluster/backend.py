"""The trainer's Dask backend. Pages stay on the workers, and so do the matrices made of them."""

import math
import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.cluster import boilerplate
from webclf.cluster.cocoa import Block
from webclf.cluster.fitting import FitResult, Fitting, label_groups
from webclf.cluster.shards import Shard, read_shards
from webclf.errors import InputError
from webclf.features.frequencies import Frequencies
from webclf.features.options import FeatureOptions
from webclf.features.weighting import Weighting, has_terms
from webclf.model.decision import DecisionFunction
from webclf.model.fitted import Hashes, Model, hash_sites
from webclf.model.page_model import PageModel
from webclf.model.targets import LabelTarget
from webclf.remote import add_up, check_workers, map_beside, share, submit_near
from webclf.sheets import FilePath
from webclf.sources.tables import is_table
from webclf.training.backend import FOLD_TOL, TOL, FoldOutputs, Result
from webclf.training.dataset import PageDataset, Rows
from webclf.training.one_vs_rest import describe_pruning
from webclf.training.settings import Settings
from webclf.training.splits import Fold
from webclf.training.trainer import Training, train

MAX_SEEN = 10**6


def train_on_cluster(
    source: FilePath, client: Any, settings: Settings | None = None, partitions: int | None = None
) -> Training:
    """Train a linear model on a source of pages, over the workers of a Dask client.

    By default there is a partition for each worker thread, or more if they would be large.
    """
    settings = settings or Settings()
    if (
        settings.solver_name != "dcd"
        or settings.task != "classify"
        or settings.scale
        or is_table(source)
    ):
        raise InputError("A cluster trains linear models on pages, with dcd. Leave out --cluster.")
    check_workers(client)
    read = partial(read_shards, client, source, n_parts=partitions)
    backend = DaskBackend(client, *read(settings), read)
    training = train(backend.data, settings, backend=backend)
    if training.model.info["rows"] > MAX_SEEN:
        training.notes.append(f"`evaluate` will recognise only {MAX_SEEN:,} of the training pages.")
    return training


class TrainingSide(NamedTuple):
    """What a fit may train on, in a form that also covers the pages outside the sample."""

    target: LabelTarget
    held_fingerprints: Hashes
    held_sites: Hashes

    def of(self, shard: Shard) -> tuple[Rows, NDArray[Any]]:
        """Return a shard's training rows and their y."""
        held = np.isin(shard.corpus.fingerprints, self.held_fingerprints)
        held |= np.isin(hash_sites(shard.corpus.sites), self.held_sites)
        rows = np.flatnonzero((shard.labels != "") & ~held)
        return rows, self.target.codes(shard.labels[rows].tolist())


class Blocks(NamedTuple):
    """A fold's training side as matrices on the workers, with what was fitted to make them."""

    weighting: Any
    """The future of a Weighting."""
    blocks: list[Any]
    """The futures of Blocks, none of them empty."""
    sizes: Rows
    """The training rows of each class."""
    n_rows: int
    width: int
    mean_row: Any
    """The future of the training rows' mean."""


@dataclass(frozen=True)
class DaskBackend:
    """The trainer's `Backend` over shards on workers. `data` is the client's sample of them."""

    client: Any
    shards: list[Any]
    data: PageDataset
    places: Rows
    """For each row of `data`, the number of its shard and its row there."""
    read: Callable[[Settings], tuple[list[Any], PageDataset, Rows]] | None = None
    """Makes the shards, `data` and `places` for other settings."""

    def map_folds(
        self, task: Callable[[Fold, Settings], Result], folds: list[Fold], settings: Settings
    ) -> list[Result]:
        return [task(fold, settings) for fold in folds]  # Each already keeps every worker busy.

    def fit_path(self, fold: Fold, settings: Settings, grid: Sequence[float]) -> FoldOutputs:
        client, blocks = self.client, self.blocks(fold, settings)
        numbers, rows = self.places[fold.test].T
        tests = [
            submit_near(
                client, None, "test", _test_rows, shard, blocks.weighting, rows[numbers == n]
            )
            for n, shard in enumerate(self.shards)
        ]
        back_in_order = np.argsort(np.argsort(numbers, kind="stable"))

        def gather(function: Callable[..., Any], *shared: Any) -> NDArray[Any]:
            parts = client.gather(map_beside(client, "held-out", function, tests, *shared))
            return np.concatenate(parts)[back_in_order]

        path: list[list[NDArray[Any]]] = [[] for _ in grid]
        for fitting in self._fittings(blocks, settings):
            for C, outputs in zip(grid, path, strict=True):
                fitting.solve(C, FOLD_TOL)
                outputs.append(gather(_outputs, fitting.svm(blocks.mean_row)))
        evidence, learnt = gather(operator.itemgetter(1)), np.flatnonzero(blocks.sizes)
        return FoldOutputs(learnt, map(np.hstack, path), gather(_usable), evidence)

    def fit(self, settings: Settings, C: float) -> Model:
        blocks = self.blocks(Fold(np.arange(len(self.data)), np.arange(0)), settings)
        results, parts, loss = [], [], 0.0
        for fitting in self._fittings(blocks, settings):
            results.append(fitting.solve(C, TOL))
            part = (future := fitting.svm(blocks.mean_row)).result()
            parts.append((part.weights, part.intercept))
            loss += C * fitting.loss(future) if part.is_pruned else 0
        svm, result = DecisionFunction.side_by_side(parts), FitResult.total(results)
        info = {"rows": blocks.n_rows, **result._asdict(), "partitions": len(blocks.blocks)}
        if svm.is_pruned:
            info["pruned"] = describe_pruning(
                svm.weights, loss, result.objective, result.duality_gap
            )
        if not result.converged:
            warnings.warn(
                f"Stopped after {result.rounds:,} rounds, short of the optimum: the duality gap "
                f"is {result.duality_gap:.2g}. A smaller C needs fewer rounds.",
                stacklevel=2,
            )
        seen = map_beside(self.client, "seen", _seen, self.shards)
        seen_pages, seen_sites = add_up(self.client, _merge_seen, seen).result()
        return PageModel(
            target=self.data.target,
            weighting=blocks.weighting.result(),
            svm=svm,
            stand_ins=self.data.stand_ins,
            seen=seen_pages,
            seen_sites=seen_sites,
            info=info,
        )

    def read_again(self, settings: Settings) -> tuple[PageDataset, "DaskBackend"]:
        assert self.read
        backend = DaskBackend(self.client, *self.read(settings))
        return backend.data, backend

    def blocks(self, fold: Fold, settings: Settings) -> Blocks:
        """Fit the features to a fold's training side, and make that side's matrices."""
        client, data = self.client, self.data
        options = settings.features or data.features or data.corpus.options
        tested, trained = ({data.sites[row] for row in rows} for rows in (fold.test, fold.train))
        held_sites = hash_sites(tested - trained - {None})
        side = share(client, TrainingSide(self._target, data.fingerprints[fold.test], held_sites))
        by_shard = client.gather(map_beside(client, "sizes", _sizes, self.shards, side))
        shards = [shard for shard, size in zip(self.shards, by_shard, strict=True) if size.any()]
        totals = np.sum(by_shard, axis=0)
        sizes, n_rows = totals[:-1], int(totals[-1])

        def on_shards(function: Callable[..., Any], *shared: Any) -> list[Any]:
            return map_beside(client, function.__name__.strip("_"), function, shards, side, *shared)

        total, template_pages = add_up(client, operator.add, on_shards(_frequencies, options)), None
        if options.drop_templates and len(trained) > 1:
            n_groups = math.ceil(n_rows / boilerplate.PAGES_PER_GROUP)
            columns = submit_near(client, None, "keys", boilerplate.repeated_keys, total)
            dealt = on_shards(_deal, options, columns, n_groups)
            template_pages = boilerplate.count_in_groups(client, dealt, n_groups)
        weighting = submit_near(client, None, "weighting", _weighting, total, template_pages)
        width = submit_near(client, None, "width", operator.attrgetter("n_features"), weighting)
        balanced = "class_weight" in settings.parameters(data)
        blocks = on_shards(_block, weighting, balanced, sizes, n_rows)
        client.gather(map_beside(client, "wait", bool, blocks))
        shares = map_beside(client, "mean", _share_of_mean, blocks, width, n_rows)
        mean_row = add_up(client, operator.add, shares)
        return Blocks(weighting, blocks, sizes, n_rows, width.result(), mean_row)

    @property
    def _target(self) -> LabelTarget:
        assert isinstance(self.data.target, LabelTarget)
        return self.data.target

    def _fittings(self, blocks: Blocks, settings: Settings) -> Iterator[Fitting]:
        """Yield the fitting of each group of labels. Workers hold only those still in use."""
        columns = self._target.problem_columns(np.flatnonzero(blocks.sizes))
        for group in label_groups(blocks.sizes[columns], blocks.n_rows):
            yield Fitting(self.client, blocks.blocks, blocks.width, group, settings)


def _sizes(shard: Shard, side: TrainingSide) -> Rows:
    """Return a shard's number of training rows with each label, and then their number in all."""
    rows, y = side.of(shard)
    return np.append(side.target.indicator(y).sum(axis=0), len(rows))


def _frequencies(
    shard: Shard, side: TrainingSide, options: FeatureOptions, by_site: bool = False
) -> Frequencies:
    rows, y = side.of(shard)
    pages, sites = replace(shard.corpus[rows], options=options), shard.corpus.sites[rows].tolist()
    return Frequencies.of(pages, sites, y.tolist(), set(sites) if by_site else set())


def _deal(
    shard: Shard, side: TrainingSide, options: FeatureOptions, keys: Any, n_groups: int
) -> Any:
    return boilerplate.deal(_frequencies(shard, side, options, by_site=True), keys, n_groups)


def _weighting(total: Frequencies, of_repeated: Any) -> Weighting:
    template_pages = np.zeros_like(total.pages)
    if of_repeated is not None:
        template_pages[total.pages > 1] = of_repeated
    return Weighting.from_frequencies(total, template_pages)


def _block(
    shard: Shard, side: TrainingSide, weighting: Weighting, balanced: bool, sizes: Rows, n_rows: int
) -> Block:
    rows, y = side.of(shard)
    problems = side.target.problems(y, None, balanced, (sizes, n_rows))
    return Block.of(weighting.transform(shard.corpus[rows], 1), problems)


def _share_of_mean(block: Block, width: int, n_rows: int) -> NDArray[np.float32]:
    share = np.zeros(width, np.float32)
    share[block.columns] = np.ones(block.X.shape[0], np.float32) @ block.X / n_rows
    return share


def _test_rows(shard: Shard, weighting: Weighting, rows: Rows) -> Any:
    return weighting.transform_with_evidence(shard.corpus[rows], 1)


def _usable(test: Any) -> NDArray[np.bool_]:
    return has_terms(test[0])


def _outputs(test: Any, svm: DecisionFunction) -> NDArray[Any]:
    return svm.values(test[0]).astype(np.float32 if svm.is_pruned else np.float64)


def _seen(shard: Shard) -> tuple[Hashes, ...]:
    """Return the hashes of a shard's training pages and sites, by which overlap is found."""
    kept = shard.labels != ""
    sites = hash_sites(set(shard.corpus.sites[kept]) - {None})
    return np.unique(shard.corpus.fingerprints[kept]), np.sort(sites)


def _merge_seen(first: tuple[Hashes, ...], second: tuple[Hashes, ...]) -> tuple[Hashes, ...]:
    return tuple(np.union1d(a, b)[:MAX_SEEN] for a, b in zip(first, second, strict=True))
