"""Counting the stand-in pages of a store, for `status`.

That takes parsing them, so the counts are kept in a file beside the store. It starts with a
digest of the rest and of all that the counts depend on. It names no page but by its id.
"""

import hashlib
import json
import math
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from webclf.files import open_private
from webclf.progress import track
from webclf.store.cache_file import code_digest, counts_path
from webclf.store.database import Store

MAX_EXAMINED = 10_000
# It makes the file binary, so that a reader of its folder does not take it for a page.
_AFTER_CHECKSUM = b"\0"

_Counts = list[tuple[str, int, int]]
"""For each kind, the commonest first: its name, its number of pages, and the id of the first."""


class StandInCount(NamedTuple):
    kind: str
    pages: int
    example: str


def count_stand_ins(store: Store) -> tuple[int, list[StandInCount]]:
    """Return how many pages were examined, evenly through the store, and their stand-ins.

    If others may be writing to the store, call `Store.freeze_view` first.
    """
    if not (n_pages := store.count_pages()):
        return 0, []
    names, digest = {}, hashlib.sha256(code_digest())
    for page, contents in islice(store.outlines(), 0, None, math.ceil(n_pages / MAX_EXAMINED)):
        assert page.id is not None
        names[page.id] = page.name or f"page {page.id}"
        digest.update(ascii((page.id, page.label, contents)).encode())
    path, inputs, n_examined = counts_path(store.path), digest.digest(), len(names)
    if (counts := _load(path, inputs)) is None:
        n_examined, counts = _examine(store, list(names))
        if n_examined == len(names):  # Mending a damaged page would not change the digest.
            _save(path, inputs, counts)
    return n_examined, [StandInCount(kind, n, names[first]) for kind, n, first in counts]


def _examine(store: Store, ids: list[int]) -> tuple[int, _Counts]:
    """Parse these pages. Return how many are intact, and their stand-ins."""
    from webclf.features.corpus import read_corpus
    from webclf.features.options import FeatureOptions
    from webclf.model.label_sets import as_objects
    from webclf.training.selection import Selection

    pages = track(store.intact_pages(ids), "Examining", len(ids))
    corpus = read_corpus(pages, FeatureOptions(fields=("title",), ngrams=1))
    labels = as_objects(page.label for page in corpus.pages)
    kinds = Selection.of(corpus, labels).stand_ins.kinds(corpus).tolist()
    firsts = dict(zip(kinds[::-1], corpus.pages[::-1], strict=True))
    sizes = Counter(filter(None, kinds)).most_common()
    return len(corpus), [(kind, n, firsts[kind].id) for kind, n in sizes]


def _load(path: Path, inputs: bytes) -> _Counts | None:
    """Return the saved counts, or None if they are missing, damaged or out of date."""
    with suppress(OSError):
        checksum, _, text = path.read_bytes().partition(_AFTER_CHECKSUM)
        if checksum == _checksum(inputs, text):
            return json.loads(text)
    return None


def _save(path: Path, inputs: bytes, counts: _Counts) -> None:
    """Write the counts, if the folder and the disk allow it."""
    text = json.dumps(counts).encode()
    with suppress(OSError):
        path.unlink(missing_ok=True)
        with open(path, "xb", opener=open_private) as file:
            file.write(_checksum(inputs, text) + _AFTER_CHECKSUM + text)


def _checksum(inputs: bytes, text: bytes) -> bytes:
    return hashlib.sha256(inputs + text).hexdigest().encode()
