"""HTML to TF-IDF beside the usual parsers, and the time that a model takes for one page."""

import argparse
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from bs4 import BeautifulSoup
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.accuracy_data import corpus
from benchmarks.common import describe_machine, publish
from benchmarks.usual_scripts import text_of
from webclf import Page, PageClassifier, PageVectorizer


def with_webclf(pages: list[Page]) -> Any:
    return PageVectorizer().fit_transform(pages, [page.label for page in pages])


def with_selectolax(pages: list[Page]) -> Any:
    return TfidfVectorizer().fit_transform(text_of(page.body) for page in pages)


def with_beautifulsoup(pages: list[Page]) -> Any:
    texts = (BeautifulSoup(page.body, "lxml").get_text(" ") for page in pages)
    return TfidfVectorizer().fit_transform(texts)


def seconds(function: Callable[[list[Page]], Any], pages: list[Page]) -> float:
    start = time.perf_counter()
    function(pages)
    return time.perf_counter() - start


def compare(pages: list[Page], rounds: int) -> Iterator[str]:
    """Take medians of alternating runs. BeautifulSoup is slow enough to run once."""
    for function in (with_webclf, with_selectolax, with_beautifulsoup):
        function(pages[:20])
    runs = [(seconds(with_webclf, pages), seconds(with_selectolax, pages)) for _ in range(rounds)]
    ours, selectolax = map(median, zip(*runs, strict=True))
    yield f"{ours:.2f} s"
    for theirs in (selectolax, seconds(with_beautifulsoup, pages)):
        yield f"{theirs:.1f} s ({theirs / ours:.1f}×)"

    model = PageClassifier(C=1).fit(pages[::2], [page.label for page in pages[::2]])
    yield f"{1000 * median(seconds(model.predict, [page]) for page in pages[1::2]):.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the pages, once")
    quick = parser.parse_args().quick
    rows = []
    for name in ("webkb", "wcxb"):
        pages = [page for page, _ in corpus(name)][:: 20 if quick else 1]
        size = f"{median(len(page.body) for page in pages) / 1000:.0f} kB"
        rows.append([name, f"{len(pages):,}", size, *compare(pages, 1 if quick else 5)])
    print(describe_machine("scikit-learn", "selectolax", "beautifulsoup4", "lxml"))
    rivals = "selectolax + TfidfVectorizer", "BeautifulSoup (lxml) + TfidfVectorizer"
    header = ["data", "pages", "median page", "PageVectorizer", *rivals, "predict, median page"]
    publish("features", header, rows)


if __name__ == "__main__":
    main()
