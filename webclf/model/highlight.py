"""An explanation as one HTML file. It shows the page's text, never the page's own markup."""

from collections import Counter
from itertools import pairwise

import numpy as np

from webclf.features.html.fields import read_fields
from webclf.model.explanation import Explanation
from webclf.model.page_model import PageModel
from webclf.templates import render_template

_SHADES = 4


def highlight(model: PageModel, explanation: Explanation) -> str:
    fields = read_fields(explanation.page)
    return render_template(
        "model/explanation.html.jinja",
        explanation=explanation,
        answer=explanation.answer,
        title=_shaded(model, explanation, fields.title, ["title"]),
        text=_shaded(model, explanation, fields.text, ["text", "heading", "anchor"]),
    )


def _shaded(
    model: PageModel, explanation: Explanation, text: str, fields: list[str]
) -> list[tuple[str, int]]:
    """Cut the text into runs, each with a shade: positive for the label, negative against."""
    spans = [span for field in fields for span in model.weighting.locate(text, field)]
    occurrences = Counter(column for _, _, column in spans)
    pull = np.zeros(len(text))
    for start, stop, column in spans:
        pull[start:stop] += explanation.contributions.get(column, 0.0) / occurrences[column]
    # The square root keeps one very strong word from washing out the others.
    strength = np.sqrt(np.abs(pull) / (np.abs(pull).max(initial=0) or 1))
    shades = (np.sign(pull) * np.floor(strength * (_SHADES + 0.99))).astype(int)
    cuts = [0, *(np.flatnonzero(np.diff(shades)) + 1).tolist(), len(text)] if text else []
    return [(text[start:stop], int(shades[start])) for start, stop in pairwise(cuts)]
