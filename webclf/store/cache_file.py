"""The files beside a store that save parsing its pages again. Each may be deleted at any time."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from webclf.sheets import FilePath


def cache_path(store_path: FilePath) -> Path:
    """Return the file that holds a store's parsed pages."""
    return Path(f"{os.path.realpath(store_path)}-cache")


def counts_path(store_path: FilePath) -> Path:
    """Return the file that holds a store's counts of stand-in pages."""
    return Path(f"{os.path.realpath(store_path)}-counts")


def delete_cached_corpus(store_path: FilePath) -> None:
    """Delete the parsed pages."""
    with suppress(OSError):
        cache_path(store_path).unlink()


def delete_caches(store_path: FilePath) -> None:
    """Delete both files, and with them any trace of pages that were removed."""
    delete_cached_corpus(store_path)
    with suppress(OSError):
        counts_path(store_path).unlink()


@cache
def code_digest() -> bytes:
    """Return a digest of webclf's code and rules, so that no other version's cache is used."""
    package = Path(__file__).parents[1]
    paths = sorted(path for pattern in ("*.py", "*.toml") for path in package.rglob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()
