"""Label the Debian Handbook's English pages by chapter, and classify its translations."""

import argparse
import json
import re
import tempfile
from pathlib import Path

import lxml.html
import numpy as np

from benchmarks.accuracy import webclf
from benchmarks.common import publish

LANGUAGES = ("de-DE", "es-ES", "fr-FR", "ru-RU", "ja-JP", "zh-CN", "ar-MA")
MIN_CHARACTERS = 300

_CHAPTER = re.compile(r"(?:Chapter\s)?(\d+)\.")
_SECTION_NUMBER = re.compile(r"\d+(\.\d+)+")


def paragraphs(path: Path) -> list[str]:
    """Return a page's prose. Markup, links and section numbers would give its chapter away."""
    found = lxml.html.parse(path).xpath("//div[@class='para'][not(.//div[@class='para'])]")
    for link in (link for element in found for link in element.find_class("xref")):
        link.drop_tree()  # Its words are translated even in a paragraph that is not.
    return [" ".join(_SECTION_NUMBER.sub("", each.text_content()).split()) for each in found]


def read_handbook(folder: Path, languages: list[str]) -> dict[str, list[tuple[str, str]]]:
    """Return each language's texts and chapters. Paragraphs still in English are left out."""
    pages: dict[str, list[tuple[str, str]]] = {name: [] for name in ["en-US", *languages]}
    for path in sorted((folder / "en-US").glob("*.html")):
        if not (chapter := _CHAPTER.match(lxml.html.parse(path).findtext(".//title"))):
            continue
        english = paragraphs(path)
        for name, found in pages.items():
            own = paragraphs(folder / name / path.name)
            text = "\n".join(each for each in own if name == "en-US" or each not in english)
            if len(text) >= MIN_CHARACTERS:
                found.append((text, f"chapter {chapter[1]}"))
    return pages


def write_texts(path: Path, labelled: list[tuple[str, str]], unlabelled: list[str]) -> Path:
    records = [{"text": text, "label": label} for text, label in labelled]
    records += [{"text": text} for text in unlabelled]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the html folder of the package debian-handbook")
    parser.add_argument("languages", nargs="*", default=LANGUAGES)
    arguments = parser.parse_args()
    pages = read_handbook(arguments.folder, arguments.languages)
    english = pages.pop("en-US")
    texts, chapters = zip(*(page for found in pages.values() for page in found), strict=True)
    sizes = [len(found) for found in pages.values()]
    rows: list[list[object]] = [["pages", *sizes]]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.webclf")
        alone = write_texts(Path(folder, "english.jsonl"), english, [])
        both = write_texts(Path(folder, "both.jsonl"), english, list(texts))
        translations = write_texts(Path(folder, "translations.jsonl"), [], list(texts))
        for name, source in {
            "English pages alone": [alone],
            "and the translations, unlabelled": [both],
            "and `--encoder multilingual`": [both, "--encoder", "multilingual"],
        }.items():
            webclf("train", *source, "-o", model)
            lines = webclf("predict", model, translations, "--format", "jsonl").splitlines()
            right = np.array([json.loads(line)["label"] for line in lines]) == np.array(chapters)
            by_language = np.split(right, np.cumsum(sizes)[:-1])
            rows.append([name, *(f"{100 * each.mean():.0f}" for each in by_language)])
    print(f"{len(english)} English pages in {len(set(chapters))} chapters")
    publish("across-languages", ["trained on", *pages], rows)


if __name__ == "__main__":
    main()
