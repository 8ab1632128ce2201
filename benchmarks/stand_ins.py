"""How many stand-in pages are recognised, and how many real pages are taken for stand-ins."""

import argparse
import html
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from benchmarks.common import data_folder, publish
from webclf import Page, read_pages
from webclf.features.html.scanner import scan
from webclf.features.stand_ins.rules import KINDS
from webclf.features.stand_ins.survey import survey
from webclf.features.text.words import split_words

MODEL_WRITTEN = Path(__file__).parents[1] / "tests/features/model_written_pages.jsonl"
_BATCH_PAGES = 100


def kinds_of(pages: Iterable[Page]) -> Iterator[str]:
    """Yield each page's kind, which is empty for a real page."""
    pages = iter(pages)
    while batch := list(islice(pages, _BATCH_PAGES)):
        scanned = scan(batch)
        found = survey(batch, scanned, split_words(scanned.text, scanned.zones))
        yield from (KINDS[kind] for kind in found.stand_ins)


def judge_labelled(path: Path) -> dict[str, list[tuple[str, str]]]:
    """Return the true and the found kind of each page of a file, by the set that it is in."""
    records = list(map(json.loads, path.read_bytes().splitlines()))
    found = kinds_of(Page(record["html"], record["url"]) for record in records)
    sets = defaultdict(list)
    for record, kind in zip(records, found, strict=True):
        truth = "" if record["kind"] == "real" else record["kind"]
        sets[record.get("set", path.stem)].append((truth, kind))
    return sets


def texts_as_pages(folder: Path) -> Iterator[Page]:
    """Give each text of a corpus a URL and a title: its own, its subject or its first words."""
    for path in sorted(folder.glob("*.jsonl")):
        for number, record in enumerate(map(json.loads, path.read_bytes().splitlines())):
            text = record["text"]
            subject = text.partition("Subject: ")[2].partition("\n")[0]
            title = record.get("title") or subject or " ".join(text.split()[:6])
            body = "".join(f"<p>{html.escape(part)}</p>" for part in text.split("\n\n"))
            yield Page(f"<title>{html.escape(title)}</title>{body}", f"https://a.example/{number}")


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.2%})" if flags else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pages",
        nargs="?",
        type=Path,
        default=MODEL_WRITTEN,
        help='JSON Lines with url, html and kind: a reason, or "" or "real" for a real page',
    )
    parser.add_argument("--real", nargs="*", default=[], help="more real pages, such as folders")
    arguments = parser.parse_args()

    rows = [
        (
            name,
            share([bool(found) for truth, found in pairs if truth]),
            share([found == truth for truth, found in pairs if truth in KINDS[1:]]),
            share([bool(found) for truth, found in pairs if not truth]),
        )
        for name, pairs in judge_labelled(arguments.pages).items()
    ]
    publish("stand-ins", ["set", "recognised", "with the right kind", "real pages flagged"], rows)

    data = data_folder()
    corpora = {name: read_pages(data / name / "pages.csv") for name in ("webkb", "wcxb")}
    corpora |= {Path(path).name: read_pages(path) for path in arguments.real}
    for name in "20newsgroups", "imdb", "wikipedia", "registers":
        corpora[name] = texts_as_pages(data / name)
    alarms = []
    for name, pages in corpora.items():
        kinds = list(kinds_of(pages))
        counts = ", ".join(f"{n} {kind}" for kind, n in Counter(filter(None, kinds)).items())
        alarms.append((name, share(list(map(bool, kinds))), counts))
    publish("stand-ins-false-alarms", ["corpus", "flagged", "as"], alarms)


if __name__ == "__main__":
    main()
