"""A store's corpus, kept in a file beside it, so that no page is parsed twice.

The file is a series of NumPy arrays: a stamp, a key for each page, the corpus's arrays, and a
checksum. A key stands for all that parsing reads of a page. Labels, groups and ids are not kept.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, fields, replace
from itertools import groupby
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.lib.format import read_array, write_array
from numpy.typing import NDArray

from webclf.features.corpus import Corpus, read_corpus
from webclf.features.options import FeatureOptions
from webclf.features.text.vocabulary import Vocabulary
from webclf.files import open_private
from webclf.labels import Labels
from webclf.page import Page
from webclf.progress import track
from webclf.sheets import FilePath
from webclf.sources.pages import tidy_labels
from webclf.sources.skips import Skip
from webclf.store.cache_file import cache_path, code_digest, delete_cached_corpus
from webclf.store.database import DAMAGED, JUNK, MARKED_AS_JUNK, Store
from webclf.store.records import Record

# A corpus with fewer terms than this is parsed in a moment, and is not worth a file.
MIN_TERMS = 100_000

_ARRAYS = [f.name for f in fields(Corpus) if f.name not in ("options", "vocabulary", "pages")]
_KEY = np.dtype("V16")


class _Parsed(NamedTuple):
    """Parsed pages and their keys."""

    keys: list[bytes]
    corpus: Corpus


def read_store_corpus(
    path: FilePath,
    skipped: Callable[[Skip], None],
    options: FeatureOptions | None = None,
    n_jobs: int | None = None,
    choose: Callable[[list[Page]], Iterable[Page]] = list,
) -> Corpus:
    """Return the corpus of a store as it is now, parsing only pages that are new or changed.

    `choose` is given the pages without their bodies, and returns those that are wanted, in order.
    What cannot be read is passed to `skipped`.
    """
    options = options or FeatureOptions()
    with Store.open(path) as store:
        store.freeze_view()
        pages, key_of = _list_pages(store, skipped)
        pages = list(choose(pages))
        old = _load(path, options)
        kept = _keep_only(old, set(key_of.values()))
        known = set(kept.keys)
        ids = sorted(page.id for page in pages if page.id and key_of[page.id] not in known)
        bodies = track(_read_pages(store, ids, skipped), "Reading pages", len(ids))
        new = read_corpus(bodies, options, n_jobs)
    keys = kept.keys + [key_of[page.id] for page in new.pages]
    corpus = kept.corpus if kept.keys else new
    if kept.keys and len(new):
        corpus += new
    if keys != old.keys or not keys:
        _save(path, _Parsed(keys, corpus))
    row_of = {key: row for row, key in enumerate(keys)}
    pages = [page for page in pages if key_of[page.id] in row_of]
    corpus = corpus[np.array([row_of[key_of[page.id]] for page in pages], np.int64)]
    return replace(corpus, pages=np.fromiter(pages, object, len(pages)))


def _list_pages(
    store: Store, skipped: Callable[[Skip], None]
) -> tuple[list[Page], dict[int | None, bytes]]:
    """Return the pages without their bodies and with tidy labels, and the key for each id."""
    listed, key_of = [], {}
    for page, contents in store.outlines():
        if page.label_source == JUNK:
            skipped(Skip(page.name, MARKED_AS_JUNK))
        else:
            listed.append(page)
        key_of[page.id] = hashlib.sha256(contents.encode()).digest()[: _KEY.itemsize]
    labels, pages = Labels(), []
    for item in tidy_labels(listed, labels):
        if isinstance(item, Skip):
            skipped(item)
        elif isinstance(item, Page):
            pages.append(item)
    labels.warn_of_typos()
    return pages, key_of


def _read_pages(store: Store, ids: list[int], skipped: Callable[[Skip], None]) -> Iterator[Page]:
    """Stream the pages with these ids, with one query for each run of consecutive ones."""
    for _, pairs in groupby(enumerate(ids), lambda pair: pair[1] - pair[0]):
        run = [page_id for _, page_id in pairs]
        for item in store.read(range(run[0], run[-1] + 1)):
            if isinstance(item, Record):
                yield item.page
            else:
                skipped(Skip(item.name, DAMAGED, item.label))


def _keep_only(parsed: _Parsed, current: set[bytes]) -> _Parsed:
    """Drop the pages whose keys are not current, and every term that only they had."""
    rows = [row for row, key in enumerate(parsed.keys) if key in current]
    if len(rows) == len(parsed.keys):
        return parsed
    corpus = parsed.corpus[np.array(rows, np.int64)].compacted()
    return _Parsed([parsed.keys[row] for row in rows], corpus)


def _load(path: FilePath, options: FeatureOptions) -> _Parsed:
    """Return what the file holds, or no pages if it is missing, damaged or out of date."""
    # NumPy's reader raises many kinds of error on a damaged header.
    with suppress(Exception), cache_path(path).open("rb") as file:
        is_own = os.name != "posix" or os.fstat(file.fileno()).st_uid == os.geteuid()
        if is_own and np.array_equal(read_array(file), _stamp(options, file)):
            n_parts = len(Vocabulary._fields)
            arrays = [read_array(file) for _ in range(1 + n_parts + len(_ARRAYS))]
            if read_array(file) == _checksum(arrays):
                keys, *rest = arrays
                columns: dict[str, Any] = dict(zip(_ARRAYS, rest[n_parts:], strict=True))
                vocabulary, pages = Vocabulary(*rest[:n_parts]), np.empty(len(keys), object)
                return _Parsed(keys.tolist(), Corpus(options, vocabulary, pages=pages, **columns))
    return _Parsed([], read_corpus([], options))


def _save(path: FilePath, parsed: _Parsed) -> None:
    """Write a new file, if that is possible. The checksum tells a reader when it is whole."""
    keys, corpus = parsed
    delete_cached_corpus(path)
    if len(corpus.terms) < MIN_TERMS:
        return
    arrays = [np.array(keys, _KEY), *corpus.vocabulary, *(getattr(corpus, n) for n in _ARRAYS)]
    try:
        with open(cache_path(path), "xb", opener=open_private) as file:
            for array in (_stamp(corpus.options, file), *arrays, np.array(_checksum(arrays))):
                write_array(file, array, allow_pickle=False)
    except OSError:
        delete_cached_corpus(path)


def _checksum(arrays: list[NDArray[Any]]) -> int:
    checksum = 0
    for array in arrays:
        checksum = isal_zlib.crc32(f"{array.dtype}{array.shape}".encode(), checksum)
        checksum = isal_zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data, checksum)
    return checksum


def _stamp(options: FeatureOptions, file: BinaryIO) -> NDArray[np.uint8]:
    """Return a digest of the options, webclf's code and the file's place on its disk.

    Compiled loops check no bounds, so a file that came from elsewhere must not be used.
    """
    described = repr((astuple(options), sys.version, os.fstat(file.fileno()).st_ino)).encode()
    return np.frombuffer(hashlib.sha256(code_digest() + described).digest(), np.uint8)
