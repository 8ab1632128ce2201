"""A temporary file for pages that were fetched before their turn."""

import sqlite3

from isal import isal_zlib

from webclf.errors import InputError
from webclf.page import Page


class Spool:
    def __init__(self) -> None:
        self.n_bytes = 0
        # SQLite keeps a nameless database in a small cache, and the rest in an unlinked file.
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE pages (url, content_type, not_found, body)")

    def put(self, page: Page) -> int | None:
        """Keep a page, and return its id."""
        body = isal_zlib.compress(page.body)
        self.n_bytes += len(body)
        try:
            row = page.url, page.content_type, page.not_found, body
            return self._database.execute("INSERT INTO pages VALUES (?, ?, ?, ?)", row).lastrowid
        except sqlite3.OperationalError as error:
            raise InputError(
                f"Cannot keep fetched pages in a temporary file: {error}. "
                "Free some space, or set TMPDIR to another folder."
            ) from None

    def get(self, page_id: int | None, remove: bool) -> Page:
        found = self._database.execute("SELECT * FROM pages WHERE rowid = ?", (page_id,))
        url, content_type, not_found, body = found.fetchone()
        if remove:
            self._database.execute("DELETE FROM pages WHERE rowid = ?", (page_id,))
            self.n_bytes -= len(body)
        body = isal_zlib.decompress(body)
        return Page(body, url, content_type=content_type, not_found=bool(not_found))

    def close(self) -> None:
        self._database.close()
