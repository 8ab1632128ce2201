"""Time and peak memory of `webclf train` on up to 100,000 pages. Linux only."""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.accuracy_data import corpus
from benchmarks.common import describe_machine, publish
from webclf.features.html.decoding import decode

_UNREAD = re.compile(r"(?s)<(script|style|svg)\b.*?</\1>| (?:data-[\w-]+|srcset|style)=\"[^\"]*\"")
_TEXT = re.compile(r"(?<=>)([^<>]{40,})(?=<)")


def write_pages(name: str, n_pages: int, path: Path) -> None:
    """Copy real pages again and again, as new sites. In each copy a tenth of the words of longer
    passages are swapped for others from the page, so that no page repeats and pairs keep growing.
    """
    rng = random.Random(0)
    # What webclf never reads is taken out, only to keep the file small.
    originals = [(page, _TEXT.split(_UNREAD.sub("", decode(page)))) for page, _ in corpus(name)]
    rng.shuffle(originals)
    with path.open("w", encoding="utf-8") as stream:
        for number in range(n_pages):
            page, parts = originals[number % len(originals)]
            passages = [passage.split() for passage in parts[1::2]]
            stock = [word for words in passages for word in words]
            for words in passages:
                for at in range(rng.randrange(10), len(words), 10):
                    words[at] = rng.choice(stock)
            parts = parts.copy()
            parts[1::2] = map(" ".join, passages)
            group = f"{page.label}-{number // len(originals)}-{number % 4}"
            record = {"url": page.url, "label": page.label, "group": group, "html": "".join(parts)}
            stream.write(json.dumps(record) + "\n")


def measure_training(source: Path) -> tuple[float, int]:
    """Return seconds and peak bytes."""
    command = [sys.executable, "-m", "webclf", "train", source, "-o", source.with_suffix(".webclf")]
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"webclf train failed on {source}.")
    return time.perf_counter() - start, 1024 * usage.ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", choices=["webkb", "wcxb"], default="webkb")
    parser.add_argument("--quick", action="store_true", help="up to 1,000 pages")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "pages.jsonl")
        for n_pages in (500, 1000) if arguments.quick else (10_000, 100_000):
            # Written by another process, since a child's peak starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_pages, arguments.corpus, n_pages, source).result()
            seconds, peak = measure_training(source)
            per_page = f"{1000 * seconds / n_pages:.2f}"
            rows.append([f"{n_pages:,}", f"{seconds:.1f}", per_page, f"{peak / 1e9:.2f}"])
    print(describe_machine())
    publish(f"train-scale-{arguments.corpus}", ["pages", "seconds", "ms a page", "peak GB"], rows)


if __name__ == "__main__":
    main()
