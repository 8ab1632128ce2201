"""Embeddings kept between commands, in the user's cache folder. It holds no text."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from webclf.files import open_private

MAX_VECTORS = 250_000

_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, checksum INTEGER)"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class EmbeddingCache:
    """Vectors by key. A cache that cannot be read or written acts as an empty one."""

    def __init__(self) -> None:
        self.path = user_cache_path("webclf") / "embeddings.sqlite"

    def get(self, keys: Sequence[bytes]) -> dict[bytes, NDArray[np.float32]]:
        """Return the vectors that are kept whole for any of the keys."""
        found = {}
        query = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE key = ?"
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            for key in keys:
                vector, checksum = database.execute(query, (key,)).fetchone() or (None, None)
                if vector and zlib.crc32(key + vector) == checksum:
                    found[key] = np.frombuffer(vector, "<f4")
        return found

    def put(self, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
        """Keep the vectors, and drop the oldest ones beyond MAX_VECTORS."""
        if not vectors:
            return
        blobs = {key: vector.astype("<f4").tobytes() for key, vector in vectors.items()}
        rows = [(key, blob, zlib.crc32(key + blob)) for key, blob in blobs.items()]
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?",
                (MAX_VECTORS,),
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Open the file, which only its owner may read. If it proves damaged, delete it."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(open_private(str(self.path), os.O_CREAT | os.O_EXCL))
        try:
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute(_TABLE)
                yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                self.path.unlink()
            raise
