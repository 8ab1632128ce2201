"""Pools of pages to label, and pages outside each pool to score on."""

import json
import random
from functools import cache
from typing import NamedTuple

from benchmarks.accuracy_data import PARTS, corpus
from benchmarks.common import data_folder
from webclf.page import PLAIN_TEXT, Page

CORPORA = ("20newsgroups", "wikipedia", "wcxb", "webkb")
POOL_PAGES, TEST_PAGES = 2000, 1000


class Split(NamedTuple):
    """Every page carries its true label, which a benchmark hides until it is asked for."""

    pool: list[Page]
    test: list[Page]


def split(name: str, draw: int = 0) -> Split:
    """Return a corpus's pool and test pages.

    WCXB is scored on a fifth of its sites and WebKB on one university, which change with `draw`.
    The others have one pool and one random test set.
    """
    pages = _shuffled(name)
    if name in ("wcxb", "webkb"):
        held_out = PARTS[name][draw % len(PARTS[name])]
        pool = [page for page, part in pages if part != held_out]
        return Split(pool[:POOL_PAGES], [page for page, part in pages if part == held_out])
    pool = [page for page, _ in pages[: POOL_PAGES + TEST_PAGES]]
    return Split(pool[:POOL_PAGES], pool[POOL_PAGES:])


@cache
def _shuffled(name: str) -> list[tuple[Page, str]]:
    pages = _one_subject_articles() if name == "wikipedia" else corpus(name)
    if name == "20newsgroups":
        pages = [(page, part) for page, part in pages if part == "train"]
    return random.Random(0).sample(pages, len(pages))


def _one_subject_articles() -> list[tuple[Page, str]]:
    lines = (data_folder() / "wikipedia" / "articles.jsonl").read_bytes().splitlines()
    return [
        (Page(f"{row['title']}\n\n{row['text']}", label=label, content_type=PLAIN_TEXT), "all")
        for row in map(json.loads, lines)
        if len(row["label"]) == 1
        for label in row["label"]
    ]
