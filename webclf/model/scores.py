"""Scores, each with a 95% interval and a baseline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNUSABLE = -1
"""The predicted code of a page with nothing to go on. It counts as an error."""

_MAX_BLOCKS = 200

Floats = NDArray[np.float64]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Scores:
    n: int
    values: dict[str, float]
    """accuracy and macro_f1, or mae, rmse and r2."""
    intervals: dict[str, Interval]
    baseline: dict[str, float]
    """The same figures for always answering with the largest class, or with the mean."""
    classes: list[str] = field(default_factory=list)
    per_class: list[dict[str, Any]] = field(default_factory=list)
    confusion: NDArray[np.intp] | None = None
    """A row for each true label and a column for each predicted one."""

    @property
    def selection_score(self) -> float:
        """What C is picked by. Accuracy alone would give up on small classes."""
        if self.confusion is None:
            return -self.values["mae"]
        return (self.values["accuracy"] + self.values["macro_f1"]) / 2

    def summary(self) -> dict[str, Any]:
        return {
            "n": self.n,
            **self.values,
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "baseline": self.baseline,
        }

    def as_json(self) -> dict[str, Any]:
        if self.confusion is None:
            return self.summary()
        detail = {"classes": self.classes, "per_class": self.per_class}
        return self.summary() | detail | {"confusion": self.confusion.tolist()}


def _blocks(n_rows: int, units: NDArray[np.intp] | None) -> NDArray[np.intp]:
    """Return the block of each row, for intervals that leave out a block at a time (a jackknife).

    Rows of one unit, such as a site, tend to be right or wrong together, so they share a block.
    """
    numbers = np.arange(n_rows) if units is None else np.unique(units, return_inverse=True)[1]
    return numbers % _MAX_BLOCKS


def score_labels(
    y: NDArray[np.intp],
    predicted: NDArray[np.intp],
    classes: list[str],
    units: NDArray[np.intp] | None = None,
) -> Scores:
    """Score codes into `classes`."""
    blocks = _blocks(len(y), units)
    K, n_blocks = len(classes), int(blocks.max()) + 1
    answered = predicted != UNUSABLE

    def tally(codes: NDArray[np.intp], rows: NDArray[np.bool_] | slice) -> NDArray[np.intp]:
        cells = blocks[rows] * K + codes[rows]
        return np.bincount(cells, minlength=n_blocks * K).reshape(n_blocks, K)

    sums = np.stack(
        [tally(y, y == predicted), tally(y, slice(None)), tally(predicted, answered)], axis=1
    )
    values, errors = _jackknife(_label_figures, sums)
    hits, support, claimed = sums.sum(axis=0)
    largest = np.arange(K) == support.argmax()
    confusion = np.bincount(y[answered] * K + predicted[answered], minlength=K * K).reshape(K, K)
    per_class = [
        {
            "label": label,
            "precision": float(hits[k] / max(claimed[k], 1)),
            "recall": float(hits[k] / max(support[k], 1)),
            "f1": float(2 * hits[k] / max(support[k] + claimed[k], 1)),
            "support": int(support[k]),
            "unusable": int(support[k] - confusion[k].sum()),
        }
        for k, label in enumerate(classes)
    ]
    intervals = {name: _wilson(values[name], errors[name], len(y), n_blocks) for name in values}
    baseline = _label_figures(np.stack([support * largest, support, len(y) * largest]))
    return Scores(len(y), values, intervals, baseline, classes, per_class, confusion)


def _label_figures(sums: NDArray[Any]) -> dict[str, float]:
    hits, support, claimed = sums
    present = support + claimed > 0
    f1 = 2 * hits[present] / (support + claimed)[present]
    return {"accuracy": float(hits.sum() / support.sum()), "macro_f1": float(f1.mean())}


def score_numbers(y: Floats, predicted: Floats, units: NDArray[np.intp] | None = None) -> Scores:
    blocks, centred = _blocks(len(y), units), y - y.mean()

    def tally(error: Floats) -> Floats:
        terms = (np.ones(len(y)), np.abs(error), error**2, centred, centred**2)
        return np.stack([np.bincount(blocks, term) for term in terms], axis=1)

    sums = tally(y - predicted)
    values, errors = _jackknife(_number_figures, sums)
    intervals = {}
    for name, value in values.items():
        reach = _quantile(len(sums)) * errors[name]
        low, high = value - reach, value + reach
        intervals[name] = (low, min(high, 1.0)) if name == "r2" else (max(low, 0.0), high)
    return Scores(len(y), values, intervals, _number_figures(tally(centred).sum(axis=0)))


def _number_figures(sums: Floats) -> dict[str, float]:
    n, absolute, squared, total, total_squared = sums.tolist()
    spread = total_squared - total**2 / n
    r2 = 1 - squared / spread if spread > 0 else float(squared == 0)
    return {"mae": absolute / n, "rmse": max(squared / n, 0.0) ** 0.5, "r2": r2}


def _jackknife(
    figures: Callable[[NDArray[Any]], dict[str, float]], sums: NDArray[Any]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the figures of the total of `sums`, which has a row a block, and standard errors."""
    total = sums.sum(axis=0)
    values = figures(total)
    without = [figures(total - block) for block in sums] if len(sums) > 1 else [values]
    inflation = (len(sums) - 1) ** 0.5
    return values, {name: inflation * float(np.std([f[name] for f in without])) for name in values}


def _quantile(n_blocks: int) -> float:
    from scipy.special import stdtrit  # Slow to import, and `predict` has no need of it.

    return float(stdtrit(max(n_blocks - 1, 1), 0.975))


def _wilson(share: float, error: float, n: int, n_blocks: int) -> Interval:
    """Return Wilson's interval for as many independent rows as give this standard error.

    Unlike share ± error, it stays inside [0, 1] and keeps a width when every answer is right.
    """
    effective = min(n, share * (1 - share) / error**2) if error > 0 and 0 < share < 1 else n
    t = _quantile(n_blocks)
    pull = t**2 / effective
    centre = (share + pull / 2) / (1 + pull)
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return max(0.0, min(centre - reach, share)), min(1.0, max(centre + reach, share))
