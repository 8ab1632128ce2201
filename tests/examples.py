"""Small pages, tables and models that the tests of several packages share."""

import csv
import random
from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from types import SimpleNamespace

import numpy as np
import pytest

from webclf import Page
from webclf.cli import app
from webclf.training.loading import load_dataset
from webclf.training.trainer import train

TOPICS = {
    "food": "bread cheese oven recipe butter flour onion garlic soup pepper",
    "sport": "goal match league coach tennis referee stadium striker season trophy",
    "travel": "hotel flight beach passport luggage museum ferry island visa hostel",
}
FILLER = "today people often about really think little great every place again while since"


def write_page(rng, topic, extra=""):
    words = rng.choices(TOPICS[topic].split(), k=8) + rng.choices(FILLER.split(), k=20)
    rng.shuffle(words)
    return f"<title>{' '.join(words[:3])}</title><p>{' '.join(words)} {extra}</p>"


@pytest.fixture(scope="session")
def make_pages():
    """Pages about three topics, on sites that each keep to one."""

    def make(sites=4, each=5, seed=0, topics=tuple(TOPICS)):
        rng = random.Random(seed)
        return [
            Page(
                write_page(rng, topic, f"brand{chr(97 + number)}{chr(97 + site)}").encode(),
                f"https://www.s{seed}-{number}-{site}.org/{page}",
                topic,
            )
            for number, topic in enumerate(topics)
            for site in range(sites)
            for page in range(each)
        ]

    return make


@pytest.fixture(scope="session")
def write_manifest():
    def write(folder, pages):
        folder.mkdir(exist_ok=True)
        with (folder / "pages.csv").open("w", newline="", encoding="utf-8") as stream:
            rows = csv.writer(stream)
            rows.writerow(["path", "url", "label", "group"])
            for number, page in enumerate(pages):
                (folder / f"{number}.html").write_bytes(page.body)
                rows.writerow([f"{number}.html", page.url, page.label, page.group])
        return folder / "pages.csv"

    return write


@pytest.fixture(scope="session")
def training(make_pages):
    return train(load_dataset(make_pages()))


@pytest.fixture(scope="session")
def model_file(training, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.webclf"
    training.model.save(path)
    return path


@pytest.fixture
def rings(tmp_path):
    """A table that only a kernel can separate, and only once its columns are scaled."""
    points = np.random.default_rng(0).uniform(-1, 1, (240, 2))
    inside = np.hypot(*points.T) < 0.75
    rows = [
        f"{x * 1e4 + 5e4},{'in' if near else 'out'},{y / 100}"
        for (x, y), near in zip(points, inside, strict=True)
    ]
    path = tmp_path / "rings.csv"
    path.write_text("\n".join(["wide,place,narrow", *rows]))
    return path


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. Errors are raised."""

    def run(*arguments):
        out, err = (TextIOWrapper(BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with redirect_stdout(out), redirect_stderr(err):
            app([str(argument) for argument in arguments], standalone_mode=False)
        out.flush()
        text = out.buffer.getvalue().decode()
        rows = list(csv.DictReader(text.splitlines()))
        return SimpleNamespace(out=text, err=err.buffer.getvalue().decode(), rows=rows)

    return run
