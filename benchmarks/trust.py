"""How often `ok` is given to pages of known labels, and to pages of topics that were left out.

python -m benchmarks.trust [--seed N] [topics] [sites] [stand-ins]
"""

import argparse
import json
import random
import warnings
from collections import Counter
from html import escape

import numpy as np

from benchmarks.accuracy_data import PARTS, corpus
from benchmarks.common import data_folder, publish
from benchmarks.stand_ins import MODEL_WRITTEN
from webclf import Page, PageClassifier

KNOWN_LABELS = (2, 3, 3, 4, 5, 7)
MAX_TESTED = 1000


def wikipedia(rng: random.Random) -> list[tuple[Page, str]]:
    """Return the articles that have one top subject, a random third of them to test on."""
    lines = (data_folder() / "wikipedia" / "articles.jsonl").read_bytes().splitlines()
    return [
        (
            Page(f"<title>{escape(a['title'])}</title>{escape(a['text'])}", label=a["label"][0]),
            rng.choice(["train", "train", "test"]),
        )
        for a in map(json.loads, lines)
        if len(a["label"]) == 1
    ]


def shares(classifier: PageClassifier, pages: list[Page]) -> tuple[float, float, float]:
    """Return the share that is `ok`, the accuracy among those, and the accuracy of all."""
    answers = classifier.classify(pages)
    ok = np.array([answer.status == "ok" for answer in answers])
    right = np.array([a.label == page.label for a, page in zip(answers, pages, strict=True)])
    return ok.mean(), right[ok].sum() / max(ok.sum(), 1), right.mean()


def topics(seed: int) -> None:
    """Train on a few topics of each corpus, and test on those and on all the others."""
    rng, rows = random.Random(seed), []
    for name, pages in ("20 Newsgroups", corpus("20newsgroups")), ("Wikipedia", wikipedia(rng)):
        sizes = Counter(page.label for page, _ in pages)
        labels, found = sorted(str(label) for label, n in sizes.items() if n >= 90), []
        test = [page for page, part in pages if part == "test"]
        rng.shuffle(test)
        for n_known in KNOWN_LABELS:
            known = set(rng.sample(labels, n_known))
            train = [page for page, part in pages if part == "train" and page.label in known]
            classifier = PageClassifier().fit(train)
            sides = ([p for p in test if (p.label in known) == side] for side in (True, False))
            found.append([shares(classifier, side[:MAX_TESTED])[0] for side in sides])
            rows.append([name, n_known, *(f"{share:.1%}" for share in found[-1])])
        rows.append([name, "mean", *(f"{share:.1%}" for share in np.mean(found, axis=0))])
    publish("trust-topics", ["data", "labels", "known topics ok", "other topics ok"], rows)


def sites(_seed: int) -> None:
    """Hold out each part of the sites in turn."""
    rows = []
    for name in ("wcxb", "webkb"):
        found, sizes = [], []
        for held in PARTS[name]:
            train, test = ([p for p, at in corpus(name) if (at == held) == side] for side in (0, 1))
            found.append(shares(PageClassifier().fit(train), test))
            sizes.append(len(test))
        means = np.average(found, axis=0, weights=sizes)
        rows.append([name, sum(sizes), *(f"{share:.1%}" for share in means)])
    publish("trust-sites", ["data", "pages", "ok", "accuracy among those", "accuracy"], rows)


def stand_ins(_seed: int) -> None:
    """Classify model-written pages, one at a time so that copies are no help."""
    records = map(json.loads, MODEL_WRITTEN.read_bytes().splitlines())
    pages = [
        Page(record["html"], record["url"])
        for record in records
        if record["set"] == "held-out" and record["kind"] not in ("", "real")
    ]
    rows = []
    for name in ("wcxb", "webkb", "20newsgroups"):
        classifier = PageClassifier().fit([page for page, _ in corpus(name)][:7500])
        counts = Counter(classifier.classify([page])[0].status for page in pages)
        rows.append([name, len(pages), counts["unusable"], counts["unsure"], counts["ok"]])
    publish("trust-stand-ins", ["model of", "stand-ins", "unusable", "unsure", "ok"], rows)


PARTS_TO_RUN = {"topics": topics, "sites": sites, "stand-ins": stand_ins}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="topics, sites, stand-ins, or by default all")
    parser.add_argument("--seed", type=int, default=0, help="draws the topics")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts or PARTS_TO_RUN:
        PARTS_TO_RUN[part](arguments.seed)


if __name__ == "__main__":
    main()
