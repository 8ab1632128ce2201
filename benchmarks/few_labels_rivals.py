"""What people would use on a few random labels: an encoder with logistic regression, and SetFit."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import describe_machine, publish
from benchmarks.few_labels_data import CORPORA, split
from benchmarks.few_labels_learners import logistic_regression
from webclf.features.encoder import load_encoder
from webclf.features.html.main_text import main_text
from webclf.page import Page

SIZES = (25, 50, 100, 200, 400, 800)
DRAWS = 5
COSTED_SIZE = 100


def labelled_rows(pool: list[Page], size: int, draw: int) -> list[int]:
    return random.Random(draw).sample(range(len(pool)), len(pool))[:size]


def accuracy(answers: list[str], test: list[Page]) -> float:
    return float(np.mean([a == page.label for a, page in zip(answers, test, strict=True)]))


def learning_curve(name: str) -> list[str]:
    """Return logistic regression's mean accuracy at each size, with its standard deviation."""
    encoder, scores = load_encoder("english"), np.empty((DRAWS, len(SIZES)))
    for draw in range(DRAWS):
        pool, test = split(name, draw)
        X, X_test = encoder.embed_pages(pool), encoder.embed_pages(test)
        for column, size in enumerate(SIZES):
            rows = labelled_rows(pool, size, draw)
            answers = logistic_regression(X[rows], [pool[row].label for row in rows], X_test)
            scores[draw, column] = 100 * accuracy(answers, test)
    return [f"{draws.mean():.1f} ± {draws.std(ddof=1):.1f}" for draws in scores.T]


def costed_run(name: str, python: str, learner: str, *options: object) -> list[object]:
    """Train and answer once, in a process of its own that has no cached embeddings."""
    pool, test = split(name)
    train = [pool[row] for row in labelled_rows(pool, COSTED_SIZE, 0)]
    task = {
        "texts": [main_text(page) for page in train],
        "labels": [page.label for page in train],
        "test": [main_text(page) for page in test],
    }
    from huggingface_hub.constants import HF_HOME

    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        command = [python, "-m", "benchmarks.few_labels_learners", learner, result, *options]
        subprocess.run(
            list(map(str, command)),
            input=json.dumps(task).encode(),
            stdout=sys.stderr,
            env={**os.environ, "XDG_CACHE_HOME": folder, "HF_HOME": HF_HOME},
            check=True,
        )
        found = json.loads(result.read_bytes())
    return [
        name,
        learner,
        f"{100 * accuracy(found['answers'], test):.1f}",
        f"{found['cpu_seconds']:.0f}",
        f"{len(test):,}",
        f"{found['peak_mb']:,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA, help="all by default")
    parser.add_argument("--setfit", metavar="PYTHON", help="an interpreter that has SetFit")
    parser.add_argument("--steps", type=int, default=-1, help="a limit on SetFit's steps")
    arguments = parser.parse_args()
    print(describe_machine("onnxruntime", "scikit-learn"))
    curves = [[name, *learning_curve(name)] for name in arguments.corpora]
    publish("few-labels-logistic", ["random labels", *map(str, SIZES)], curves)
    rows = []
    for name in arguments.corpora:
        rows.append(costed_run(name, sys.executable, "logistic"))
        if arguments.setfit:
            rows.append(costed_run(name, arguments.setfit, "setfit", arguments.steps))
    header = ["data", "learner", "accuracy", "CPU seconds", "test pages", "peak MB"]
    publish("few-labels-rivals", header, rows)


if __name__ == "__main__":
    main()
