"""The whole job: from seeds to a store, a sweep, a report and a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webclf.crawler.crawl import crawl
from webclf.errors import InputError
from webclf.sources.seeds import Seed
from webclf.sweeps.plan import Plan
from webclf.sweeps.summary import SweepResult
from webclf.sweeps.sweep import run_plan
from webclf.sweeps.timing import stage

STORE = "pages.db"
MODEL = "model.webclf"


@dataclass(frozen=True)
class Run:
    pages: int
    new_pages: int
    result: SweepResult
    seconds: dict[str, float]


def run(
    seeds: Sequence[Seed], folder: Path, plan: Plan, note: Callable[[str], None], **limits: Any
) -> Run:
    """Crawl within `limits`, sweep, and save the best model. `note` hears of failures at once."""
    labels = sorted({seed.label for seed in seeds if seed.label})
    if len(labels) < 2:
        found = (
            f"Every labelled seed has the label {labels[0]!r}" if labels else "No seed has a label"
        )
        raise InputError(f"{found}. Training needs seeds of at least two labels.")
    folder.mkdir(parents=True, exist_ok=True)
    seconds: dict[str, float] = {}
    with stage("crawl", seconds):
        crawled = crawl(seeds, folder / STORE, **limits)
    for line in crawled.notes():
        note(line)
    try:
        result = run_plan(plan, folder / STORE, folder)
    except InputError as error:
        raise InputError(f"{error} The pages fetched are kept in {folder / STORE}.") from None
    result.training.model.save(folder / MODEL)
    return Run(crawled.pages, crawled.new_pages, result, seconds | result.seconds)
