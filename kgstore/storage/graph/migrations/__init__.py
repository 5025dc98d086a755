"""Upgrading a stored graph to the current format. The DDL is in `migrations/graph/`."""
