"""The store's schema history, applied when a store is opened."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Connection

FOLDER = Path(__file__).parent

_alembic_lock = threading.Lock()  # Alembic keeps the running migration in a global.


def upgrade(connection: "Connection") -> None:
    """Apply every missing migration inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    with _alembic_lock:
        command.upgrade(config, "head")
