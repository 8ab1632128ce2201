"""Opening a store's SQLite file: what it is, its version, and how it is written."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, event
from sqlalchemy.engine import ExceptionContext

from webclf import migrations
from webclf.errors import InputError
from webclf.store import tables

APPLICATION_ID = int.from_bytes(b"wclf")
LOCK_WAIT_SECONDS = 60


def connect(path: Path, create: bool) -> Connection:
    """Return a connection to a store with the current schema. Other files are left untouched."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a store, such as {path / 'pages.db'}.")
    if not path.exists():
        if not create:
            raise InputError(f"There is no store at {path}. `crawl` or `import` makes one.")
        path.parent.mkdir(parents=True, exist_ok=True)

    engine = create_engine(
        "sqlite://",
        creator=lambda: _open_file(path.resolve()),
        poolclass=NullPool,
        isolation_level="AUTOCOMMIT",
    )
    event.listen(engine, "handle_error", lambda context: _explain(path, context))
    connection = engine.connect()
    try:
        revision = _revision(connection, path, create)
        if revision != tables.REVISION:
            _migrate(connection)
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        # With WAL, a power cut can then cost the last commits but cannot damage the file.
        connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def transaction(connection: Connection) -> Iterator[Connection]:
    """Commit the block's writes together, or none of them.

    The write lock is taken first: SQLite waits for it then, but not halfway through.
    """
    driver = connection.connection.driver_connection
    assert driver is not None
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    try:
        yield connection
        connection.exec_driver_sql("COMMIT")
    except BaseException:
        if not connection.invalidated:  # SQLAlchemy closes a connection that Ctrl-C interrupts.
            driver.rollback()
        raise


def _open_file(path: Path) -> sqlite3.Connection:
    # Reading in WAL mode makes files beside the store, which a read-only place does not allow.
    # Existence is asked first: a file that another process is about to make is not read-only.
    frozen = (
        path.exists()
        and not (os.access(path.parent, os.W_OK) and os.access(path, os.W_OK))
        and not Path(f"{path}-wal").exists()
    )
    return sqlite3.connect(
        path.as_uri() + ("?immutable=1" if frozen else ""),
        uri=True,
        timeout=LOCK_WAIT_SECONDS,
        check_same_thread=False,
    )


def _revision(connection: Connection, path: Path, create: bool) -> str | None:
    """Return the store's schema revision, or None for an empty file that may become a store."""
    application_id, n_tables = connection.exec_driver_sql(
        "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
    ).one()
    # SQLite also takes any file of one byte for an empty database.
    if create and n_tables == 0 and path.stat().st_size != 1:
        return None
    if application_id != APPLICATION_ID:
        raise InputError(f"{path} is not a webclf store.")
    revision: str = connection.exec_driver_sql("SELECT * FROM alembic_version").scalar_one()
    if revision > tables.REVISION:
        raise InputError(
            f"{path} was written by a newer webclf (schema {revision}; this one reads up to "
            f"{tables.REVISION}). Upgrade webclf to open it."
        )
    return revision


def _switch_to_wal(connection: Connection) -> None:
    """SQLite refuses this at once, without its usual wait, while another opener holds a lock."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except InputError as error:
            if _code(error.__cause__) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _code(error: BaseException | None) -> int:
    """Return SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _migrate(connection: Connection) -> None:
    _switch_to_wal(connection)
    # A batch migration drops and rebuilds a table. Enforced keys would take child rows with it.
    connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    with transaction(connection):
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        migrations.upgrade(connection)


def _explain(path: Path, context: ExceptionContext) -> None:
    """Turn the SQLite errors that a user can act on into plain messages."""
    error = context.original_exception
    unwritable = f"Cannot write to {path}: {error}. What it holds is safe. Free some space"
    messages = {
        sqlite3.SQLITE_NOTADB: f"{path} is not a webclf store.",
        sqlite3.SQLITE_CORRUPT: f"{path} is damaged or cut short. Use another copy of it.",
        sqlite3.SQLITE_FULL: f"{unwritable} and run the command again.",
        sqlite3.SQLITE_IOERR: f"{unwritable} or check the disk, and run the command again.",
        sqlite3.SQLITE_READONLY: f"Cannot write to {path}: it or its folder is read-only.",
        sqlite3.SQLITE_CANTOPEN: f"Cannot open {path}. Check its permissions and its folder's.",
        sqlite3.SQLITE_BUSY: f"Another program keeps {path} locked. Close it and try again.",
    }
    if message := messages.get(_code(error)):
        raise InputError(message) from error
