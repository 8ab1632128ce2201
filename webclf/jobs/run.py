"""The whole job: from seeds to a store, a model, a sweep and a report."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from webclf.crawler.crawl import crawl
from webclf.errors import InputError
from webclf.files import open_text_output
from webclf.jobs.remove import match_seeds
from webclf.labels import members
from webclf.sheets import FilePath
from webclf.sources.seeds import Seed, read_seeds
from webclf.store.database import spelling_for
from webclf.sweeps.defaults import MAX_TIME
from webclf.sweeps.folder import REPORT, claim_folder
from webclf.sweeps.plan import Plan
from webclf.sweeps.summary import SweepResult
from webclf.sweeps.sweep import run_plan
from webclf.sweeps.timing import stage
from webclf.training.census import describe_lost_labels
from webclf.training.loading import load_dataset
from webclf.training.trainer import Training, train
from webclf.wording import counted, listed

STORE = "pages.db"
MODEL = "model.webclf"
_LAST_SEEDS = ".webclf-seeds.json"


@dataclass(frozen=True)
class Run:
    pages: int
    new_pages: int
    training: Training
    """The model, and its scores."""
    seconds: dict[str, float]
    result: SweepResult | None = None
    """The comparison of the solvers, if one was made."""


def run(
    seeds: FilePath,
    output: FilePath,
    *,
    sweep: bool = True,
    max_time: float = MAX_TIME,
    multi_label: bool | None = None,
    note: Callable[[str], None] = lambda _: None,
    saved: Callable[[Run], None] = lambda _: None,
    **options: Any,
) -> Run:
    """Crawl a sheet of labelled seeds, save a model, and then compare the solvers.

    `options` are those of `crawl`. `note` is told what a user should hear, and `saved` is called
    as soon as the model is.
    """
    rows = read_seeds(seeds, spelling_for(Path(output, STORE), multi_label))
    plan = Plan(max_time=max_time)
    return run_seeds(rows, Path(output), plan, sweep, note, saved, [Path(seeds)], **options)


def run_seeds(
    seeds: Sequence[Seed],
    folder: Path,
    plan: Plan,
    sweep: bool,
    note: Callable[[str], None],
    saved: Callable[[Run], None],
    inputs: Sequence[Path] = (),
    **options: Any,
) -> Run:
    """Do `run` for seeds that were read from the files `inputs`."""
    labels = sorted({name for seed in seeds for name in members(seed.label)})
    if len(labels) < 2:
        found = "No seed has a label, in a column named 'label'"
        found = f"Every labelled seed has the label {labels[0]!r}" if labels else found
        raise InputError(f"{found}. Training needs seeds of at least two labels.")
    seconds: dict[str, float] = {}
    with claim_folder(folder, inputs, more_files=[MODEL]):
        with stage("crawl", seconds):
            _drop_deleted_seeds(seeds, folder, note)
            crawled = crawl(seeds, folder / STORE, multi_label=False, **options)
        for line in crawled.notes():
            note(line)
        try:
            with stage("patterns", seconds):
                data = load_dataset(folder / STORE, plan.settings)
            with stage("training", seconds):
                # Folds have no budget, so they leave out the sweep's unusually large C.
                largest = max(plan.settings.grid(data))
                training = train(data, plan.settings, [C for C in plan.grid if largest >= C])
        except InputError as error:
            raise InputError(f"{error} The pages fetched are kept in {folder / STORE}.") from None
        for line in describe_lost_labels(labels, training.model.target.names):
            note(line)
        training.model.save(folder / MODEL)
        saved(done := Run(crawled.pages, crawled.new_pages, training, seconds))
        if not sweep:
            if (folder / REPORT).exists():
                note(f"{folder / REPORT} is about an earlier model.")
            return done
        result = run_plan(plan, folder / STORE, data, folder, seconds, training=training)
    return replace(done, result=result)


def _drop_deleted_seeds(seeds: Sequence[Seed], folder: Path, note: Callable[[str], None]) -> None:
    """Drop the last run's seeds that this one lacks. Those that only `crawl` was given stay."""
    record, db = folder / _LAST_SEEDS, folder / STORE
    if db.exists() and db.stat().st_size:
        try:
            earlier = json.loads(record.read_bytes())
        except (FileNotFoundError, ValueError):
            earlier = None
        if dropped := match_seeds(db, seeds, earlier):
            note(
                f"Left out {counted(len(dropped), 'seed')} no longer listed: {listed(dropped)}. "
                "Their pages stay in the store, with no label but any that you set."
            )
    with open_text_output(record) as file:
        json.dump([seed.url for seed in seeds], file)
