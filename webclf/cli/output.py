"""Printing for people: results on stdout, notes on stderr, and page text kept harmless."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from webclf.model.metrics import Scores
    from webclf.model.training import Training

# Control characters drive a terminal, and direction overrides reorder what it shows.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?[\d,.]+(e[-+]?\d+)?%?|")
_TITLES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "mae": "MAE", "rmse": "RMSE", "r2": "R²"}


def plain(text: object) -> str:
    """Return `text` on one line, with nothing that a terminal would obey."""
    return _CONTROLS.sub(" ", str(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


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
        form = {"accuracy": ".1%", "macro_f1": ".3f", "r2": ".3f"}.get(name, ".5g")
        low, high = scores.intervals[name]
        interval = f"{low:{form}} to {high:{form}}"
        rows.append((_TITLES[name], f"{value:{form}}", interval, f"{scores.baseline[name]:{form}}"))
    baseline = "always the mean" if scores.confusion is None else "always the largest class"
    print_table(("", "score", "95% interval", baseline), rows)


def print_training(training: "Training") -> None:
    for text in training.notes:
        note(text)
    model = training.model
    rows = f"{model.info['rows']:,} {'pages' if model.kind == 'pages' else 'rows'}"
    labels = "" if model.classes_ is None else f" with {len(model.classes_)} labels"
    tried = ", ".join(f"{C:g}" for C in training.path)
    picked = f" (the best of {tried})" if len(training.path) > 1 else ""
    print(f"Trained on {rows}{labels}: {training.solver}, C={training.C:g}{picked}.")
    print(plain(training.measured))
    if training.scores:
        print()
        print_scores(training.scores)
