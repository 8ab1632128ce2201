"""What a model predicts. A target encodes the truth, decides from values, calibrates and scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from webclf.errors import InputError
from webclf.labels import Labels
from webclf.model.calibration import Floats, fit_inverse_temperature, probabilities
from webclf.model.decision import for_each_class
from webclf.model.scores import UNUSABLE, Scores, score_labels, score_numbers

Codes = NDArray[np.intp]


class Decisions(NamedTuple):
    """What a decision function says of some pages or rows."""

    values: Floats
    """A column for each class, or one of predicted numbers."""
    usable: NDArray[np.bool_]
    """False where there was nothing to go on."""


def ranked(values: Floats) -> Codes:
    """Return each row's best class and its runner-up."""
    return np.argsort(-values, axis=1, kind="stable")[:, :2]


class Target(ABC):
    task: ClassVar[str]
    classes: Any = None
    inverse_temperature: float | None = None
    """The calibration. None if there was no cross-validation, or there are no classes."""

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """A name for each column of decision values."""

    @property
    def n_problems(self) -> int:
        """The number of SVM problems. Two classes share one."""
        return 1 if len(self.names) <= 2 else len(self.names)

    def columns(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Turn a column for each problem into a column for each name."""
        return for_each_class(outputs, len(self.names))

    @abstractmethod
    def encode(self, truth: Iterable[Any]) -> tuple[NDArray[Any], Self]:
        """Return y for true answers as they were typed, and a target that has all of them."""

    @abstractmethod
    def strata(self, y: NDArray[Any]) -> Codes:
        """Return for each row the column of decision values that it teaches."""

    @abstractmethod
    def decide(self, decisions: Decisions) -> NDArray[Any]:
        """Return the predictions, encoded as y is."""

    def decode(self, predicted: NDArray[Any]) -> NDArray[Any]:
        """Return predictions as the user knows them."""
        return predicted

    def calibrated(self, held_out: Decisions, y: NDArray[Any]) -> Self:
        """Return this target with confidences that suit the held-out answers."""
        return self

    def probabilities(self, values: Floats) -> Floats:
        if self.inverse_temperature is None:
            raise InputError("Only a classifier trained with cross-validation has probabilities.")
        return probabilities(values, self.inverse_temperature)

    @abstractmethod
    def score(self, y: NDArray[Any], predicted: NDArray[Any], units: Any = None) -> Scores:
        """Score predictions, with intervals over `units`: by default, over rows."""


@dataclass(frozen=True)
class Number(Target):
    """A number for each row."""

    task = "regress"

    @property
    def names(self) -> list[str]:
        return ["prediction"]

    def __str__(self) -> str:
        return "regression"

    def encode(self, truth: Iterable[Any]) -> tuple[Floats, Self]:
        return np.asarray(truth, float), self

    def strata(self, y: Floats) -> Codes:
        return np.zeros(len(y), np.intp)

    def decide(self, decisions: Decisions) -> Floats:
        return decisions.values[:, 0]

    def score(self, y: Floats, predicted: Floats, units: Any = None) -> Scores:
        return score_numbers(y, predicted, units)


@dataclass(frozen=True, eq=False)
class OneLabel(Target):
    """One of `classes` for each page or row. y holds positions in them."""

    task = "classify"

    classes: NDArray[Any]
    inverse_temperature: float | None = None

    @classmethod
    def of(cls, labels: Any, noun: str) -> Self:
        """Return the target for the labels of some training examples, each called a `noun`."""
        classes = np.unique(labels)
        if not len(classes):
            raise InputError(f"There is no labelled {noun} to train on.")
        if len(classes) == 1:
            raise InputError(
                f"Every {noun} has the label {classes.tolist()[0]!r}. "
                "Training needs at least two labels: add examples of another."
            )
        return cls(classes)

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.classes.tolist()]

    def __str__(self) -> str:
        return f"{len(self.classes)} labels"

    def encode(self, truth: Iterable[Any]) -> tuple[Codes, Self]:
        """Turn labels, in any spelling, into class numbers. New ones come after the known."""
        spelling = Labels(self.names)
        codes = {name: code for code, name in enumerate(self.names)}
        tidy = (label if label in codes else spelling.tidy(str(label)) or "" for label in truth)
        y = np.array([codes.setdefault(label, len(codes)) for label in tidy], np.intp)
        return y, replace(self, classes=np.array(list(codes), object))

    def strata(self, y: Codes) -> Codes:
        return y

    def decide(self, decisions: Decisions) -> Codes:
        return np.where(decisions.usable, decisions.values.argmax(axis=1), UNUSABLE)

    def decode(self, predicted: Codes) -> NDArray[Any]:
        """Turn class numbers into labels. Unusable is "", or None if labels are not text."""
        labels, usable = self.classes[predicted], predicted != UNUSABLE
        blank: Any = "" if isinstance(self.classes[0], str) else None
        return labels if usable.all() else np.where(usable, labels, blank)

    def calibrated(self, held_out: Decisions, y: Codes) -> Self:
        if not held_out.usable.any():
            return self
        values, right = held_out.values, self.decide(held_out) == y
        fitted = fit_inverse_temperature(values[held_out.usable], right[held_out.usable])
        return replace(self, inverse_temperature=fitted)

    def score(self, y: Codes, predicted: Codes, units: Any = None) -> Scores:
        return score_labels(y, predicted, self.names, units)
