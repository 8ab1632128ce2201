"""Printing for people: results on stdout, notes on stderr, and page text kept harmless."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from webclf.errors import InputError
from webclf.files import replacing
from webclf.wording import METRICS, format_score

if TYPE_CHECKING:
    from webclf.model.scores import Scores
    from webclf.training.evaluation import Evaluation
    from webclf.training.trainer import Training

# Control characters drive a terminal, and direction overrides reorder what it shows.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?[\d,.]+(e[-+]?\d+)?%?|")
_MATRIX_LABELS = 30
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def plain(text: object) -> str:
    """Return `text` on one line, with nothing that a terminal would obey."""
    return _CONTROLS.sub(" ", str(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def check_output(output: Path, *inputs: str | Path) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy an input."""
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    if output.is_file() and any(os.path.exists(path) and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input, and would be lost. Name another output.")


def write_rows(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    output: Path | None = None,
    form: str | None = None,
) -> None:
    """Stream CSV or JSON Lines to a file, which appears only when whole, or to stdout."""
    from webclf.sheets import write_sheet

    rows = iter(rows)
    rows = chain(list(islice(rows, 1)), rows)  # Bad input fails here, before a header is printed.
    with ExitStack() as stack:
        stream: Any = sys.stdout
        if output:
            stream = stack.enter_context(stack.enter_context(replacing(output)).open("w"))
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        if form == "jsonl" or (not form and output and output.suffix.lower() in _JSON_SUFFIXES):
            stream.writelines(
                json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows
            )
            return
        if stream.isatty():
            rows = ([plain(c) if isinstance(c, str) else c for c in row] for row in rows)
        write_sheet(stream, header, rows)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, numbers to the right. Nothing is wrapped or cut."""
    lines = [[plain(cell) for cell in line] for line in (header, *rows)]
    columns = list(zip(*lines, strict=True))
    widths = [max(map(_width, column)) for column in columns]
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
    for line in lines:
        cells = []
        for cell, width, to_the_right in zip(line, widths, numeric, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if to_the_right else cell + padding)
        print("  ".join(cells).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (letter for letter in text if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in shown)


def print_scores(scores: "Scores") -> None:
    rows = []
    for name, value in scores.values.items():
        figures = value, *scores.intervals[name], scores.baseline[name]
        score, low, high, trivial = (format_score(name, figure) for figure in figures)
        rows.append((METRICS[name], score, f"{low} to {high}", trivial))
    baseline = "always the mean" if scores.confusion is None else "always the largest class"
    print_table(("", "score", "95% interval", baseline), rows)


def print_training(training: "Training") -> None:
    for text in training.notes:
        note(text)
    model = training.model
    rows = f"{model.info['rows']:,} {training.data.defaults.noun}s"
    labels = "" if model.classes_ is None else f" with {len(model.classes_)} labels"
    tried = ", ".join(f"{C:g}" for C in training.path)
    picked = f" (the best of {tried})" if len(training.path) > 1 else ""
    print(f"Trained on {rows}{labels}: {training.solver}, C={training.C:g}{picked}.")
    print(plain(training.measured))
    if training.scores:
        print()
        print_scores(training.scores)


def print_evaluation(evaluation: "Evaluation") -> None:
    scores, (identical, same_site) = evaluation.scores, evaluation.overlap
    things = "rows" if evaluation.interval_over == "rows" else "pages"
    print(f"Scored {scores.n:,} {things}; intervals are over {evaluation.interval_over}.")
    if identical or same_site:
        of_sites = f", and {same_site:,} more from the same sites" if same_site else ""
        print(f"Overlap with the training data: {identical:,} identical{of_sites}.")
    else:
        print("No overlap with the training data.")
    print()
    print_scores(scores)
    if evaluation.unseen:
        print(f"\nWithout the overlap ({evaluation.unseen.n:,} {things}):")
        print_scores(evaluation.unseen)
    print_classes(scores)


def print_classes(scores: "Scores") -> None:
    """Print each label's figures, and the confusion matrix if it would fit on a screen."""
    if scores.confusion is None:
        return
    shares = ("precision", "recall", "f1")
    print()
    print_table(
        ("label", "precision", "recall", "F1", "support"),
        [
            (row["label"], *(f"{row[name]:.3f}" for name in shares), row["support"])
            for row in scores.per_class
        ],
    )
    if len(scores.classes) > _MATRIX_LABELS:
        print("\nThe confusion matrix is too wide to show. --json has it.")
        return
    print("\nConfusion (a row for each true label, a column for each predicted one):")
    numbers = range(1, len(scores.classes) + 1)
    extra = ["unusable"] if any(row["unusable"] for row in scores.per_class) else []
    rows = zip(numbers, scores.per_class, scores.confusion.tolist(), strict=True)
    print_table(
        ("", "", *numbers, *extra),
        [(n, row["label"], *counts, *(row[name] for name in extra)) for n, row, counts in rows],
    )
