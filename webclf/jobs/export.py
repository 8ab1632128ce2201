"""Writing a store's pages in formats that other tools read."""

import gzip
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO, cast

from webclf.errors import InputError
from webclf.features.html.fields import read_fields
from webclf.files import replacing
from webclf.page import Page
from webclf.progress import progress
from webclf.sheets import FilePath, suffix_of, write_sheet
from webclf.sources.warc import write_warc
from webclf.store.database import Store
from webclf.store.records import Record

Format = Literal["jsonl", "csv", "warc", "svmlight"]

_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".warc": "warc",
    ".svm": "svmlight", ".svmlight": "svmlight", ".libsvm": "svmlight",
}  # fmt: skip
_COLUMNS = ("url", "label", "title", "text")


class Exported(NamedTuple):
    n_pages: int
    classes: list[str]
    """For svmlight, the label behind each class number."""


def export_store(db: FilePath, output: FilePath, format: Format | None = None) -> Exported:
    """Write the store in `format`, or else in the one that `output`'s name says."""
    compress = Path(output).suffix.lower() == ".gz"
    format = format or _FORMATS.get(suffix_of(output) if compress else Path(output).suffix.lower())
    if format is None:
        raise InputError(
            f"Cannot tell the format from the name {output}. "
            "End it in .jsonl, .csv, .warc or .svm, perhaps with .gz, or give --format."
        )
    with Store.open(db) as store:
        if Path(output).exists() and Path(output).samefile(db):
            raise InputError(f"{output} is the store itself. Name another file to write.")
        total = store.count_pages(labelled=format == "svmlight")
        if not total:
            raise InputError(f"{db} holds no {'labelled ' * (format == 'svmlight')}pages.")
        records = _with_progress(store.records(labelled=format == "svmlight"), total)
        pages = (record.page for record in records)
        with replacing(output) as scratch:
            if format == "warc":
                with scratch.open("wb") as file:
                    write_warc(file, records, compress)
                return Exported(total, [])
            with cast(Any, gzip.open if compress else open)(
                scratch, "wt", encoding="utf-8", newline=""
            ) as text:
                if format == "svmlight":
                    return Exported(total, _write_patterns(text, pages))
                if format == "csv":
                    write_sheet(text, _COLUMNS, map(_cells, pages))
                else:
                    text.writelines(map(_json_line, pages))
    return Exported(total, [])


def _with_progress(records: Iterable[Record], total: int) -> Iterator[Record]:
    with progress("Exporting", total) as advance:
        for record in records:
            yield record
            advance()


def _cells(page: Page) -> tuple[str, str | None, str, str]:
    return page.url, page.label, *read_fields(page)


def _json_line(page: Page) -> str:
    fields = dict(zip(_COLUMNS, _cells(page), strict=True))
    if page.group:
        fields["group"] = page.group
    return json.dumps(fields, ensure_ascii=False) + "\n"


def _write_patterns(text: TextIO, pages: Iterable[Page]) -> list[str]:
    """Write TF-IDF rows, with classes numbered from 0 in name order, and return the classes."""
    from webclf.features.corpus import read_corpus
    from webclf.features.weighting import Weighting

    corpus = read_corpus(pages)
    labels = [page.label for page in corpus.pages]
    X = Weighting.fit(corpus, corpus.sites.tolist(), labels).transform(corpus)
    codes = {label: code for code, label in enumerate(sorted(set(labels)))}
    for label, start, stop in zip(labels, X.indptr, X.indptr[1:], strict=False):
        pairs: list[Any] = [None] * (2 * (stop - start))
        pairs[::2], pairs[1::2] = (X.indices[start:stop] + 1).tolist(), X.data[start:stop].tolist()
        text.write(f"{codes[label]}{' %d:%.9g' * (stop - start) % tuple(pairs)}\n")
    return list(codes)
