"""Alembic's entry point. `kgstore migrate` hands it an open connection."""

from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
