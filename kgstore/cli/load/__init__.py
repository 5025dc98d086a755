"""The load commands, which add and delete sources."""

from kgstore.cli.load import attach, declarations, files, forget, replies

__all__ = ["attach", "declarations", "files", "forget", "replies"]
