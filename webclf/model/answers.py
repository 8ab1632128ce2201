"""From decision values to an answer: a label, its confidence, and whether to rely on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from webclf.model.targets import Decisions, Target, ranked

MIN_CONFIDENCE = 0.6

LOW_CONFIDENCE = "low confidence"
UNCALIBRATED = "the model has no confidences"


class Answer(NamedTuple):
    label: Any
    confidence: float | None
    runner_up: Any
    status: str
    """ok, unsure, unusable or failed."""
    reason: str
    """Why the status is not ok."""

    @classmethod
    def without_label(cls, status: str, reason: str) -> "Answer":
        return cls(None, None, None, status, reason)


def answers(
    target: Target,
    decisions: Decisions,
    min_confidence: float = MIN_CONFIDENCE,
    reasons: Sequence[str] | None = None,
) -> list[Answer]:
    """Return an answer for each row. `reasons` says why a row is unusable, or is to be doubted."""
    values, usable = decisions
    best_two = target.classes[ranked(values)].tolist()
    confidences: list[Any] = [None] * len(values)
    if target.inverse_temperature is not None:
        confidences = target.probabilities(values).max(axis=1).round(4).tolist()

    found = []
    rows = zip(best_two, confidences, usable.tolist(), reasons or [""] * len(values), strict=True)
    for (label, second), confidence, is_usable, reason in rows:
        if not is_usable:
            found.append(Answer.without_label("unusable", reason))
            continue
        if not reason and (confidence or 0) < min_confidence:
            reason = UNCALIBRATED if confidence is None else LOW_CONFIDENCE
        found.append(Answer(label, confidence, second, "unsure" if reason else "ok", reason))
    return found
