"""Deleting a source together with all that was derived from it."""
