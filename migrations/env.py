"""Alembic's entry point. `webclf.migrations.upgrade` supplies the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
