"""Counts, lists and scores as they read in a message."""

from collections.abc import Sequence
from math import isnan

METRICS = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "mae": "MAE", "rmse": "RMSE", "r2": "R²"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], limit: int = 5) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def shown(value: float, style: str) -> str:
    return "–" if isnan(value) else format(value, style)


def format_score(metric: str, value: float) -> str:
    return shown(value, {"accuracy": ".1%", "macro_f1": ".3f", "r2": ".3f"}.get(metric, ".6g"))
