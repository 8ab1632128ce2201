"""Models that earlier releases saved. Never remake them: add a folder for a new format."""

import json
from pathlib import Path

import numpy as np
import pytest

from webclf import Page, load

MODELS = sorted(Path(__file__).with_name("released").glob("*/*.webclf"))


def test_the_first_release_is_among_them():
    assert [path.name for path in MODELS if path.parent.name == "0.1.0"] == [
        "pages.webclf",
        "table.webclf",
        "turkish.webclf",
    ]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_model_gives_the_same_predictions(path):
    expected = json.loads(path.with_name("expected.json").read_text("utf-8"))[path.name]
    model, inputs = load(path), expected["inputs"]
    if model.kind == "pages":
        inputs = [Page(page["html"].encode(), page["url"]) for page in inputs]
    assert model.predict(inputs).tolist() == expected["labels"]
    chances = np.array(expected["probabilities"])
    assert model.predict_proba(inputs) == pytest.approx(chances, abs=1e-4)
